"""Counter-based random draws: each depends on what it is for alone, which gives common random numbers."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np
import pandas as pd
from scipy.special import ndtri

from abm.runtime.kernels import kernel


@lru_cache(maxsize=4096)
def stream(*parts: int | str) -> np.uint64:
    """The key of a purpose, such as `stream(seed, replicate, "arrivals", day)`."""
    text = "\0".join(map(str, parts)).encode()
    return np.uint64(int.from_bytes(blake2b(text, digest_size=8).digest(), "little"))


def keys_of(ids: Sequence[str] | pd.Index | np.ndarray) -> np.ndarray:
    """A key per id, the same on every machine and in any order."""
    return pd.util.hash_array(np.asarray(ids, dtype=object), categorize=False)


@kernel
def mix(key: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014). Takes one key or an array."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def unit(key: np.uint64) -> float:
    """A mixed key as a number strictly between 0 and 1, from as many top bits as a float64 holds: 52."""
    return (np.int64(key >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def _uniform(keys: np.ndarray, purpose: np.uint64) -> np.ndarray:
    draws = np.empty(len(keys))
    for i in range(len(keys)):
        draws[i] = unit(mix(keys[i] ^ purpose))
    return draws


def uniform(keys: np.ndarray, *purpose: int | str) -> np.ndarray:
    return _uniform(keys.ravel(), stream(*purpose)).reshape(keys.shape)


def normal(keys: np.ndarray, *purpose: int | str) -> np.ndarray:
    return ndtri(uniform(keys, *purpose))


def categorical(shares: np.ndarray, keys: np.ndarray, *purpose: int | str) -> np.ndarray:
    """An index per key, from one row of shares or from a row per key."""
    edges = np.cumsum(shares, axis=-1)
    edges = (edges / edges[..., -1:])[..., :-1]
    draws = uniform(keys, *purpose)
    picked = np.searchsorted(edges, draws) if edges.ndim == 1 else (edges < draws[:, None]).sum(axis=1)
    return picked.astype(np.int32)


@kernel
def poisson_quantile(draw: float, mean: float, none: float) -> int:
    """Inversion, so that a higher mean never gives a lower count. `none` is exp(-mean)."""
    count, mass = 0, none
    while draw > mass and mass > 0.0:
        draw -= mass
        count += 1
        mass *= mean / count
    return count


@kernel
def _poisson(draws: np.ndarray, means: np.ndarray) -> np.ndarray:
    counts = np.empty(len(draws), np.int32)
    for i in range(len(draws)):
        counts[i] = poisson_quantile(draws[i], means[i], np.exp(-means[i]))
    return counts


def poisson(means: np.ndarray, keys: np.ndarray, *purpose: int | str) -> np.ndarray:
    return _poisson(uniform(keys, *purpose), means.astype(np.float64))
