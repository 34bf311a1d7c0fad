"""Keyed draws per occasion and product, for Thompson sampling."""

import numpy as np
from scipy.special import ndtri

from abm.runtime.draws import mix, stream, uniform, unit
from abm.runtime.kernels import kernel

_NEXT = np.uint64(0x9E3779B97F4A7C15)


def product_keys(occasions: np.ndarray, products: np.ndarray) -> np.ndarray:
    """(occasions, products) keys that follow a product's id, not its column."""
    return occasions[:, None] ^ mix(products.astype(np.uint64) ^ stream("thompson"))


def normal_draws(keys: np.ndarray) -> np.ndarray:
    return ndtri(uniform(keys, "normal belief")).astype(np.float32)


def beta_draws(alpha: np.ndarray, beta: np.ndarray, keys: np.ndarray) -> np.ndarray:
    shapes = (np.asarray(each, np.float64).ravel() for each in (alpha, beta))
    return _beta(*shapes, keys.ravel()).reshape(keys.shape)


@kernel
def _gamma(shape: float, key: np.uint64) -> float:
    """Marsaglia and Tsang's (2000) method. A shape below 1 is raised by 1, and the draw scaled back."""
    scale = 1.0
    if shape < 1:
        scale, shape = unit(mix(key)) ** (1 / shape), shape + 1
    d = shape - 1 / 3
    while True:
        key = mix(key + _NEXT)
        second = mix(key)
        x = np.sqrt(-2 * np.log(unit(key))) * np.cos(2 * np.pi * unit(second))
        v, u = (1 + x / np.sqrt(9 * d)) ** 3, unit(mix(second))
        if v > 0 and (u < 1 - 0.0331 * x**4 or np.log(u) < x * x / 2 + d * (1 - v + np.log(v))):
            return d * v * scale


@kernel
def _beta(alpha: np.ndarray, beta: np.ndarray, keys: np.ndarray) -> np.ndarray:
    draws = np.empty(len(keys))
    for i in range(len(keys)):
        wins, losses = _gamma(alpha[i], keys[i]), _gamma(beta[i], ~keys[i])
        draws[i] = wins / (wins + losses + 1e-300)
    return draws
