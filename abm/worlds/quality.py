"""How good products really are. No term reads this: consumers have to find out."""

from functools import cache
from math import erf

import numpy as np
from scipy.special import betaincinv, ndtr

from abm.runtime.draws import keys_of, mix, normal, uniform
from abm.runtime.errors import InputError
from abm.runtime.kernels import kernel
from abm.state.catalog import Catalog
from abm.worlds.spec import WorldSpec

LIMITS = {"gaussian": (-np.inf, np.inf), "bernoulli": (0, 1), "rating": (1, 5)}
BATCHES, WAVES = 8, 32  # a landscape is summed in batches, which bound the memory


def waves(catalog: Catalog, length_scale: float, count: int, *purpose: int | str) -> np.ndarray:
    """(products, 2 × count) random Fourier features (Rahimi and Recht 2007).

    Under independent weights of variance 1, their sum has variance 1 and a Gaussian kernel's correlations.
    """
    space = catalog.space
    frequency = normal(keys_of(space.names)[:, None] ^ _wave_keys(count), *purpose) / length_scale
    angle = (space.positions[:, : len(space.names)] @ frequency).astype(np.float32)
    return np.hstack([np.cos(angle), np.sin(angle)]) / np.float32(count**0.5)


def wave_weights(keys: np.ndarray, count: int, *purpose: int | str) -> np.ndarray:
    """A row of weights for `waves` per key."""
    draws = uniform(keys[:, None] ^ _wave_keys(2 * count), *purpose)
    return ((draws - 0.5) * 12**0.5).astype(np.float32)  # a uniform draw has the variance 1/12


@cache
def _wave_keys(count: int) -> np.ndarray:
    return mix(np.arange(1, count + 1, dtype=np.uint64))


def _drawn(catalog: Catalog, spec: WorldSpec, seed: int) -> np.ndarray:
    markets = keys_of(catalog.markets)
    score = (1 - spec.correlation) ** 0.5 * normal(keys_of(catalog.ids), seed, "quality")
    for batch in range(BATCHES if spec.correlation else 0):
        features = waves(catalog, spec.length_scale, WAVES, seed, "landscape", batch)
        weights = wave_weights(markets, WAVES, seed, "landscape weights", batch)
        score += (spec.correlation / BATCHES) ** 0.5 * np.einsum("ij,ij->i", features, weights[catalog.local])
    score *= np.exp(spec.market_variety * normal(markets, seed, "market variety"))[catalog.local]
    score += spec.market_spread * normal(markets, seed, "market quality")[catalog.local]
    mean, spread, _ = spec.moments
    if spec.outcomes == "bernoulli":
        strength = mean * (1 - mean) / spread**2 - 1  # of a beta distribution, by the method of moments
        return betaincinv(mean * strength, (1 - mean) * strength, ndtr(score))
    return np.clip(mean + spread * score, *LIMITS[spec.outcomes])


@kernel
def mean_stars(quality: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The mean of quality plus normal noise, once rounded to 1 to 5 stars."""
    stars = np.empty(len(quality))
    for i in range(len(quality)):
        stars[i] = 3.0  # 1 + the chance of passing each edge, which is 1/2 + erf / 2
        for edge in (1.5, 2.5, 3.5, 4.5):
            stars[i] += erf((quality[i] - edge) / (max(noise[i], 1e-9) * 2**0.5)) / 2
    return stars


def before_rounding(stars: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The inverse of `mean_stars`, by bisection. Near the ceiling it takes more than 4.8 to average 4.8."""
    quality, noise = np.full(len(stars), 3.0), np.maximum(noise, 0.3)
    for step in 2.0 ** np.arange(1, -12, -1):
        quality += step * np.sign(stars - mean_stars(quality, noise))
    return quality


def add_quality(catalog: Catalog, spec: WorldSpec, seed: int) -> tuple[float, float]:
    """Complete the catalog's `true_quality` and `mean_rating`. Returns the typical outcome and its spread."""
    quality = catalog.numbers("true_quality")
    mean, spread, noise = spec.moments
    low, high = LIMITS[spec.outcomes]
    rated = spec.outcomes == "rating"
    if rated:
        quality = np.where(np.isnan(quality), catalog.numbers("mean_rating"), quality)
    for product in catalog.ids[(quality < low) | (quality > high)][:1]:
        raise InputError(f"products: the true_quality or rating of '{product}' must be {low} to {high}.")
    given = quality[catalog.listed]
    if np.isfinite(given).all() and spec.outcomes != "bernoulli":
        mean = given.mean() if spec.mean is None else mean
        spread = spec.spread or given.std() or spread
        spec = spec.model_copy(update={"mean": mean, "spread": spread})
    quality = np.where(np.isnan(quality), _drawn(catalog, spec, seed), quality)
    catalog.table["true_quality"] = quality
    if rated and "mean_rating" not in catalog.table and "rating_count" in catalog.table:
        count = catalog.numbers("rating_count")
        standard_error = np.hypot(noise, spec.taste * spread) / np.sqrt(np.where(count > 0, count, np.nan))
        shown = quality + standard_error * normal(keys_of(catalog.ids), seed, "earlier ratings")
        catalog.table["mean_rating"] = shown.clip(low, high).round(2)
    return float(mean), float(spread)
