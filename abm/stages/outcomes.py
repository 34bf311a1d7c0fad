"""What each order gives to the consumer who made it."""

import numpy as np

from abm.runtime.draws import mix, normal, uniform
from abm.runtime.kernels import summing_kernel
from abm.stages.base import Stage
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.listing import PublicRatings
from abm.worlds.quality import LIMITS, before_rounding, mean_stars, wave_weights, waves
from abm.worlds.spec import WorldSpec

TASTE_WAVES = 16


class Outcomes(Stage):
    """One run's outcomes, with what is left in each patch and the public ratings."""

    def __init__(self, market: MarketState, spec: WorldSpec) -> None:
        catalog, self.market, self.spec = market.catalog, market, spec
        self._quality = catalog.numbers("true_quality").astype(np.float32)
        self._noise = np.nan_to_num(catalog.numbers("true_noise"), nan=spec.moments[2])
        if spec.outcomes == "rating":
            scatter = np.hypot(self._noise, spec.taste * market.quality_scale[1])
            self._quality = before_rounding(self._quality, scatter).astype(np.float32)
        self.stock = np.ones(len(catalog), np.float32)
        """The share of each patch that is left."""
        self.ratings = PublicRatings(catalog)
        for purchases in market.history():
            self.ratings.observe(purchases)
        if spec.taste:
            features = waves(catalog, spec.length_scale, TASTE_WAVES, market.seed, "tastes")
            features *= np.float32(spec.taste * market.quality_scale[1])
            self._tastes = [features[products].T.copy() for products in catalog.slices]

    def quality(self, block: Block) -> np.ndarray:
        """(occasions, products): how good each product is for each consumer, before noise and depletion."""
        quality = self._quality[block.products]
        if not self.spec.taste:
            return np.broadcast_to(quality, block.shape)
        keys = self.market.population.keys[block.consumer]
        weights = wave_weights(keys, TASTE_WAVES, self.market.seed, "taste")
        return _with_taste(quality, weights, self._tastes[block.local])

    def shop(self, block: Block) -> Block:
        assert block.bought is not None and block.chosen is not None
        block.bought.outcome, block.bought.regret = self._appraise(block, block.chosen)
        return block

    def _appraise(self, block: Block, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quality of each choice, and how far it falls short of the best on the shelf."""
        quality, rows = self.quality(block), np.arange(len(block))
        worth = quality * self.stock[block.products]
        worth += block.shelf.absent.take(block.row, axis=0)
        both = np.array([worth.argmax(axis=1), column])
        quality = quality[rows, both]
        best, chosen = self._mean_outcome(quality.ravel(), both.ravel() + block.products.start).reshape(2, -1)
        return quality[1], np.maximum(best - chosen, 0)

    def _mean_outcome(self, quality: np.ndarray, product: np.ndarray) -> np.ndarray:
        if self.spec.outcomes == "rating":
            return mean_stars(quality.astype(float), self._noise[product])
        worth = quality * self.stock[product]
        return worth.clip(0, 1) if self.spec.outcomes == "bernoulli" else worth

    def settle(self, bought: Purchases) -> None:
        """Turn the qualities that a day's orders hold in `outcome` into what they really give."""
        spec, product = self.spec, bought.product
        assert bought.outcome is not None
        keys = mix(bought.key ^ self.market.product_keys[product])
        crowd = np.bincount(product, minlength=len(self.stock))
        share = self.stock[product].astype(float)
        if spec.depletion:
            left = (1 - spec.depletion) ** crowd
            share *= (1 - left[product]) / (spec.depletion * crowd[product])  # a day's visitors take equally
            self.stock *= left
        if spec.outcomes == "bernoulli":
            outcome = (uniform(keys, "outcome") < bought.outcome * share).astype(float)
        else:
            outcome = (bought.outcome + self._noise[product] * normal(keys, "outcome")) * share
        bought.outcome = outcome / crowd[product] if spec.split else outcome
        if spec.outcomes == "rating":
            bought.outcome = outcome.round().clip(*LIMITS["rating"])
            bought.rating = np.where(uniform(bought.key, "rates") < spec.share_rated, bought.outcome, np.nan)
            bought.listing = np.column_stack([self.ratings.mean[product], self.ratings.count[product]])
            self.ratings.observe(bought)

    def end_day(self, day: int) -> None:
        self.stock += self.spec.regrowth * (1 - self.stock)


@summing_kernel
def _with_taste(quality: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`quality + weights @ columns`. BLAS would start threads of its own, which stall the engine's."""
    result = np.empty((len(weights), len(quality)), np.float32)
    for i in range(len(weights)):
        for j in range(len(quality)):
            result[i, j] = quality[j]
        for d in range(0, len(columns), 2):
            one, other = weights[i, d], weights[i, d + 1]
            for j in range(len(quality)):
                result[i, j] += one * columns[d, j] + other * columns[d + 1, j]
    return result
