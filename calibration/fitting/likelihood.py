"""The slope and the Fisher information of a logit, mixed with the trembling hand and with copying."""

from collections.abc import Sequence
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
    shares, *followed = modes = fit.modes(chunk, segment)
    at_random = (chunk.absent.values == 0)[chunk.absent.row] / chunk.offered[:, None].astype(np.float32)
    meant = np.float32(_own_chance(fit, segment)) * shares
    steady = np.float32(1 - fit.tremble) * fit.mixed(modes, segment) if followed else meant
    # With scores scaled by the root of each product's chance, the information is their plain square.
    root = np.sqrt(
        weight[:, None].astype(np.float32) / np.maximum(steady + np.float32(fit.tremble) * at_random, 1e-9)
    )
    scale, trembling = meant * root, (at_random - shares) * root
    square, cross = np.zeros((len(fit.names) + 1,) * 2), np.zeros((len(fit.names) + 1, chunk.shape[1]))
    for rows in pieces:
        scores = _scaled_scores(chunk.take(rows), fit.names, shares[rows], scale[rows], trembling[rows])
        for k, other in zip(fit.alone, followed, strict=True):
            scores[k] = (other[rows] - shares[rows]) * root[rows]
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


def _scaled_scores(
    chunk: Chunk, names: Sequence[str], shares: np.ndarray, scale: np.ndarray, trembling: np.ndarray
) -> np.ndarray:
    scores = chunk.dense(names, spare=1)
    scores -= np.einsum("kij,ij->ki", scores, shares)[:, :, None]
    scores *= scale
    scores[-1] = trembling
    return scores
