"""The slope and the Fisher information of a logit, mixed with the trembling hand and with copying."""

from typing import NamedTuple

import numpy as np

from calibration.fitting.fit import Fit, chance_of
from calibration.replay.tape import Chunk

DENSE_CELLS = 1 << 19
MAX_COUPLED = 1500  # products in one market; beyond this, their appeals' information is taken as diagonal


class Slope(NamedTuple):
    log_chance: np.ndarray  # (occasions,)
    scores: np.ndarray  # (occasions, terms + 1): the slope in each coefficient, then in the trembling hand
    appeal: np.ndarray  # (products,), weighted and summed


class Information(NamedTuple):
    coefficients: np.ndarray  # (terms + 1, terms + 1)
    cross: np.ndarray  # (terms + 1, products)
    appeal: np.ndarray  # (products, products), or its diagonal


def slope(fit: Fit, chunk: Chunk, segment: int, weight: np.ndarray) -> Slope:
    modes, chosen = fit.modes(chunk, segment), (np.arange(len(chunk.line)), chunk.chosen)
    of_chosen = [mode[chosen].astype(float) for mode in modes]
    shares, deliberate, followed = modes[0], of_chosen[0], dict(zip(fit.alone, of_chosen[1:], strict=True))
    chance = chance_of(chunk, fit.mixed(of_chosen, segment), fit.tremble)
    meant = _own_chance(fit, segment) * deliberate / chance  # that the purchase followed the own rule
    shares[chosen] -= 1
    scores = np.empty((len(chance), len(fit.names) + 1))
    for k, name in enumerate(fit.names):
        if k in followed:
            scores[:, k] = (followed[k] - deliberate) / chance
        else:
            scores[:, k] = -meant * sum(form.dot(shares) for form in chunk.values[name])
    scores[:, -1] = (1 / chunk.offered - deliberate) / chance
    appeal = np.zeros(0) if fit.appeal is None else -(weight * meant).astype(np.float32) @ shares
    return Slope(np.log(chance), scores, appeal)


def _own_chance(fit: Fit, segment: int) -> float:
    return 1 - fit.tremble - fit.beta[segment][fit.alone].sum(axis=0)


def information(fit: Fit, chunk: Chunk, segment: int, weight: np.ndarray) -> Information:
    """The expected square of the slope. It does not depend on the choices, so a sample estimates it well."""
    size = max(1, DENSE_CELLS // (chunk.shape[1] * (len(fit.names) + 1)))
    pieces = [slice(first, first + size) for first in range(0, len(chunk.line), size)]
    scaled = _Scaled(fit, chunk, segment, weight)
    shares, scale = scaled.shares, scaled.scale
    square, cross = np.zeros((len(fit.names) + 1,) * 2), np.zeros((len(fit.names) + 1, chunk.shape[1]))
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
        self.fit, self.chunk, modes = fit, chunk, fit.modes(chunk, segment)
        self.shares, *self.followed = modes
        columns = (_own_chance(fit, segment), fit.tremble, weight)
        own, tremble, weight = (np.reshape(each, (-1, 1)).astype(np.float32) for each in columns)
        at_random = (chunk.absent.values == 0)[chunk.absent.row] / chunk.offered[:, None].astype(np.float32)
        meant = own * self.shares
        steady = (1 - tremble) * fit.mixed(modes, segment) if self.followed else meant
        self.root = np.sqrt(weight / np.maximum(steady + tremble * at_random, 1e-9))
        self.scale, self.trembling = meant * self.root, (at_random - self.shares) * self.root

    def scores(self, rows: slice) -> np.ndarray:
        """(terms + 1, occasions, products)"""
        scores, shares = self.chunk.take(rows).dense(self.fit.names, spare=1), self.shares[rows]
        scores -= np.einsum("kij,ij->ki", scores, shares)[:, :, None]
        scores *= self.scale[rows]
        for k, other in zip(self.fit.alone, self.followed, strict=True):
            scores[k] = (other[rows] - shares) * self.root[rows]
        scores[-1] = self.trembling[rows]
        return scores
