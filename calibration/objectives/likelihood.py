"""The gradient and the Fisher information of a logit, mixed with the trembling hand and with copying."""

from typing import NamedTuple

import numpy as np

from calibration.objectives.fit import Fit, chance_of
from calibration.replay.recording import Chunk

DENSE_CELLS = 1 << 19  # values written out at once: 2 MB, to stay in the cache
MAX_COUPLED = 1500  # products in one market; beyond this, their appeals' information is taken as diagonal


class Gradient(NamedTuple):
    log_chance: np.ndarray  # (occasions,)
    scores: np.ndarray  # (occasions, terms + 1): the gradient in each coefficient, then in the trembling hand
    appeal: np.ndarray  # (products,), weighted and summed


class Information(NamedTuple):
    coefficients: np.ndarray  # (terms + 1, terms + 1)
    cross: np.ndarray  # (terms + 1, products)
    appeal: np.ndarray  # (products, products), or its diagonal


def gradient(fit: Fit, chunk: Chunk, segment: int, weight: np.ndarray) -> Gradient:
    modes = fit.modes(chunk, segment)
    chosen = np.arange(len(chunk.line)), chunk.chosen
    of_chosen = [mode[chosen].astype(float) for mode in modes]
    own, others = of_chosen[0], dict(zip(fit.mode_terms, of_chosen[1:], strict=True))
    chance = chance_of(chunk, fit.mixed(of_chosen, segment), fit.tremble)
    own_rule = _own_chance(fit, segment) * own / chance  # that the purchase followed the own rule
    excess = modes[0]  # of each product's chance over what happened
    excess[chosen] -= 1
    scores = np.empty((len(chance), len(fit.names) + 1))
    for k, name in enumerate(fit.names):
        if k in others:
            scores[:, k] = (others[k] - own) / chance
        else:
            scores[:, k] = -own_rule * sum(form.dot(excess) for form in chunk.values[name])
    scores[:, -1] = (1 / chunk.offered - own) / chance
    appeal = np.zeros(0) if fit.appeal is None else -(weight * own_rule).astype(np.float32) @ excess
    return Gradient(np.log(chance), scores, appeal)


def _own_chance(fit: Fit, segment: int) -> float:
    return 1 - fit.tremble - fit.beta[segment][fit.mode_terms].sum(axis=0)


def information(fit: Fit, chunk: Chunk, segment: int, weight: np.ndarray) -> Information:
    """The expected square of the gradient. It ignores the choices, so a sample estimates it well."""
    size = max(1, DENSE_CELLS // (chunk.shape[1] * (len(fit.names) + 1)))
    pieces = [slice(first, first + size) for first in range(0, len(chunk.line), size)]
    scaled = _Scaled(fit, chunk, segment, weight)
    shares, scale = scaled.shares, scaled.scale
    square = np.zeros((len(fit.names) + 1,) * 2)
    cross = np.zeros((len(fit.names) + 1, chunk.shape[1]))
    for rows in pieces:
        scores = scaled.scores(rows)
        flat = scores.reshape(len(scores), -1)
        square += flat @ flat.T
        if fit.appeal is not None:
            scores *= scale[rows]
            cross += scores.sum(axis=1) - scores.sum(axis=2) @ shares[rows]
    if fit.appeal is None:
        return Information(square, cross[:, :0], np.zeros((0, 0)))
    scale *= scale
    if chunk.shape[1] > MAX_COUPLED:
        return Information(square, cross, scale.sum(axis=0, dtype=float))
    half = ((scale - scale.sum(axis=1, keepdims=True) / 2 * shares).T @ shares).astype(float)
    return Information(square, cross, np.diag(scale.sum(axis=0, dtype=float)) - half - half.T)


def line_information(fit: Fit, chunk: Chunk) -> np.ndarray:
    """(occasions, terms + 1, terms + 1), for a fit without segments or appeal."""
    scores = _Scaled(fit, chunk, 0, np.ones(1)).scores(slice(None))
    return np.einsum("kij,lij->ikl", scores, scores)


class _Scaled:
    """With scores scaled by the root of each product's chance, the information is their plain square."""

    def __init__(self, fit: Fit, chunk: Chunk, segment: int, weight: np.ndarray) -> None:
        self.fit, self.chunk = fit, chunk
        modes = fit.modes(chunk, segment)
        self.shares, *self.others = modes
        columns = (_own_chance(fit, segment), fit.tremble, weight)
        own, tremble, weight = (np.reshape(each, (-1, 1)).astype(np.float32) for each in columns)
        at_random = chunk.on_shelf / chunk.offered[:, None].astype(np.float32)
        own_rule = own * self.shares
        steady = (1 - tremble) * fit.mixed(modes, segment) if self.others else own_rule
        self.root = np.sqrt(weight / np.maximum(steady + tremble * at_random, 1e-9))
        self.scale = own_rule * self.root
        self.trembling = (at_random - self.shares) * self.root

    def scores(self, rows: slice) -> np.ndarray:
        """(terms + 1, occasions, products)"""
        scores = self.chunk.take(rows).dense(self.fit.names, spare=1)
        shares = self.shares[rows]
        scores -= np.einsum("kij,ij->ki", scores, shares)[:, :, None]
        scores *= self.scale[rows]
        for k, other in zip(self.fit.mode_terms, self.others, strict=True):
            scores[k] = (other[rows] - shares) * self.root[rows]
        scores[-1] = self.trembling[rows]
        return scores
