"""What each consumer thinks of the products, kept only for those that they have tried.

Beliefs are in standard units: an outcome less `scales.outcome_mean`, over `scales.outcome_spread`.
"""

from collections.abc import Mapping
from threading import get_ident
from typing import ClassVar, NamedTuple

import numpy as np

from abm.learning.draws import beta_draws, normal_draws, product_keys
from abm.ragged import Entries, Ragged
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter, SeenChoices
from abm.values import Sparse, Table, dense

PRIOR_MEAN = Parameter(
    "prior_mean", 0, -1e3, 1e3, "What an untried product is expected to give, in standard units.", fit=False
)
PRIOR_VARIANCE = Parameter(
    "prior_variance", 1, 1e-6, 1e6, "How unsure that is, in standard units.", log=True, fit=False
)
NOISE_VARIANCE = Parameter(
    "noise_variance", 1, 1e-6, 1e6, "How noisy one outcome is thought to be.", log=True, fit=(1e-3, 100)
)
WIN_ABOVE = Parameter(
    "win_above", 0, -1e3, 1e3, "An outcome above this, in standard units, is a win.", fit=False
)


class Posterior(NamedTuple):
    """Means and standard deviations for a block: one per entry of `tried`, or (occasions, products)."""

    mean: np.ndarray
    spread: np.ndarray
    shape: tuple[int, int]
    tried: Entries | None = None
    untried_mean: float = 0.0
    untried_spread: float = 0.0

    def form(self, values: np.ndarray, untried: float) -> Sparse | Table:
        """Values less an untried product's. That moves no choice, and keeps them sparse."""
        values = (values - untried if untried else values).astype(np.float32, copy=False)
        if self.tried is None:
            return Table(values, np.arange(self.shape[0], dtype=np.int32))
        return Sparse(self.tried.start, self.tried.stop, self.tried.key, values)

    def in_full(self, values: np.ndarray, untried: float) -> np.ndarray:
        return dense([self.form(values, untried)], self.shape) + np.float32(untried)

    def means(self) -> np.ndarray:
        return self.in_full(self.mean, self.untried_mean)

    def spreads(self) -> np.ndarray:
        return self.in_full(self.spread, self.untried_spread).clip(0)


def standard_outcomes(market: MarketState, purchases: Purchases) -> np.ndarray:
    """NaN where there is none."""
    if purchases.outcome is None:
        return np.full(len(purchases), np.nan)
    mean, spread = market.outcome_scale
    return (purchases.outcome - mean) / spread


class Belief:
    """Keeps, per consumer and product tried: the orders, those with an outcome, and the outcomes' sum."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    across_customers: ClassVar[bool] = False
    reads_network: ClassVar[bool] = False
    reads_attributes: ClassVar[bool] = False
    seen: SeenChoices | None = None

    @classmethod
    def reads_ratings(cls, settings: Mapping[str, float]) -> bool:
        return False

    def __init__(self, market: MarketState, settings: Mapping[str, float]) -> None:
        self.market = market
        self.settings = {each.name: settings[each.name] for each in self.parameters}
        vars(self).update(self.settings)
        self.record = Ragged(len(market.population), fields=3)
        self._latest: dict[int, tuple[Block, Posterior]] = {}

    def observe(self, purchases: Purchases) -> None:
        self._latest.clear()
        self.learn(purchases, standard_outcomes(self.market, purchases))

    def learn(self, purchases: Purchases, outcome: np.ndarray) -> None:
        slots, known = self.record.slots(purchases.consumer, purchases.product), np.isfinite(outcome)
        for field, amount in enumerate((np.ones(len(slots)), known, np.where(known, outcome, 0)), 1):
            np.add.at(self.record.arena[:, field], slots, amount.astype(np.float32))

    def posterior(self, block: Block) -> Posterior:
        """Computed once for all the terms that share this belief. Each thread has its own block."""
        latest = self._latest.get(get_ident())
        if latest is None or latest[0] is not block:
            latest = self._latest[get_ident()] = block, self.infer(block)
        return latest[1]

    def infer(self, block: Block) -> Posterior:
        raise NotImplementedError

    def sample(self, block: Block) -> np.ndarray:
        """One draw from the belief in each product."""
        posterior = self.posterior(block)
        keys = product_keys(block.key, self.market.product_keys[block.products])
        return posterior.means() + posterior.spreads() * normal_draws(keys)

    @property
    def scale(self) -> tuple[float, float]:
        """The origin and unit that turn this belief back into outcomes."""
        return self.market.outcome_scale


class MeanTracker(Belief):
    """The Bayesian mean tracker: a normal belief per product, with no generalisation.

    An order without an outcome leaves the mean alone, and still reduces the uncertainty.
    """

    name = "tracker"
    parameters = (PRIOR_MEAN, PRIOR_VARIANCE, NOISE_VARIANCE)
    prior_mean: float
    prior_variance: float
    noise_variance: float

    def infer(self, block: Block) -> Posterior:
        tried = self.record.read(block.consumer, block.products)
        orders, known, total = tried.fields
        prior_orders = self.noise_variance / self.prior_variance
        mean = (total + prior_orders * self.prior_mean) / (known + prior_orders)
        spread = np.sqrt(self.noise_variance / (orders + prior_orders))
        return Posterior(mean, spread, block.shape, tried, self.prior_mean, self.prior_variance**0.5)


class BetaCounts(Belief):
    """Wins and losses from a uniform prior, so that the chance of a win is (w + 1) / (w + l + 2)."""

    name = "beta"
    parameters = (WIN_ABOVE,)
    win_above: float

    def learn(self, purchases: Purchases, outcome: np.ndarray) -> None:
        super().learn(purchases, np.where(np.isnan(outcome), np.nan, outcome > self.win_above))

    def infer(self, block: Block) -> Posterior:
        tried = self.record.read(block.consumer, block.products)
        orders, known, wins = tried.fields
        mean = (wins + 1) / (known + 2)
        return Posterior(mean, np.sqrt(mean * (1 - mean) / (orders + 3)), block.shape, tried, 0.5, 12**-0.5)

    def sample(self, block: Block) -> np.ndarray:
        posterior = self.posterior(block)
        assert posterior.tried is not None
        _, known, wins = posterior.tried.fields
        keys = product_keys(block.key, self.market.product_keys[block.products])
        return beta_draws(posterior.in_full(wins + 1, 1), posterior.in_full(known - wins + 1, 1), keys)

    @property
    def scale(self) -> tuple[float, float]:
        return 0.0, 1.0


class DeltaRule(Belief):
    """A value that moves part of the way to each outcome. It knows no uncertainty."""

    name = "delta"
    parameters: ClassVar[tuple[Parameter, ...]] = (
        PRIOR_MEAN,
        Parameter("learning_rate", 0.3, 0, 1, "The share of a surprise that is learned.", fit=(0.01, 1)),
    )
    prior_mean: float
    learning_rate: float

    def learn(self, purchases: Purchases, outcome: np.ndarray) -> None:
        known = np.isfinite(outcome)
        slots = self.record.slots(purchases.consumer[known], purchases.product[known])
        # A day's outcomes at one product count as their mean, so that their order does not matter.
        slots, which, count = np.unique(slots, return_inverse=True, return_counts=True)
        self.move(slots, np.bincount(which, outcome[known]) / count, 1 - (1 - self.learning_rate) ** count)

    def move(self, slots: np.ndarray, target: np.ndarray, rate: np.ndarray) -> None:
        gained = self.record.arena[:, 3]
        gained[slots] += rate * (target - self.prior_mean - gained[slots])

    def infer(self, block: Block) -> Posterior:
        tried = self.record.read(block.consumer, block.products)
        gained = tried.fields[2]
        return Posterior(gained + self.prior_mean, np.zeros_like(gained), block.shape, tried, self.prior_mean)
