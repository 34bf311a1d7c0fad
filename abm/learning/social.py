"""Learning from neighbours: copying their choices, seeing their rewards, and being shaped by either."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from abm.learning.beliefs import DeltaRule, standard_outcomes
from abm.rules import NOTHING
from abm.runtime.draws import mix, stream
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter, SeenChoices, Term

UNSEEN_COUNT = 0.1  # added to every count, as by Toyokawa, Whalen and Laland (2019), so that none is 0
SOCIAL_WINDOW = Parameter(
    "social_window", 30, 1, 100_000, "Days for which a neighbour's latest choice stays in view.", fit=False
)


class Latest:
    """Each consumer's latest product, with its day and outcome."""

    def __init__(self, market: MarketState) -> None:
        count, self._product_keys = len(market.population), market.product_keys
        self.product, self.day = np.full(count, NOTHING, np.int32), np.zeros(count, np.int32)
        self.outcome = np.full(count, np.nan, np.float32)

    def remember(self, purchases: Purchases, outcome: np.ndarray) -> None:
        """Of several purchases on one day, a draw picks the latest, so that their order does not matter."""
        draw = mix(self._product_keys[purchases.product] ^ stream("latest of a day", purchases.day))
        order = np.lexsort((outcome, draw))
        who, first = np.unique(purchases.consumer[order], return_index=True)
        self.product[who], self.outcome[who] = purchases.product[order[first]], outcome[order[first]]
        self.day[who] = purchases.day


def tally(market: MarketState, who: np.ndarray, product: np.ndarray, amount: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((amount, (who, product)), shape=(len(market.population), len(market.catalog)))


def among_neighbours(
    market: MarketState, consumers: np.ndarray, tallied: sparse.csr_array
) -> sparse.csr_array:
    """A (consumers, products) tally, summed over the neighbours of each of `consumers`."""
    if market.network_spec.kind != "complete":
        return market.network[consumers] @ tallied
    population = market.population
    shape, everyone = (len(population.edges) - 1, len(population)), np.arange(len(population))
    members = sparse.csr_array((np.ones(len(population)), everyone, population.edges), shape=shape)
    markets, which = np.unique(population.local[consumers], return_inverse=True)
    return (members[markets] @ tallied)[which] - tallied[consumers]


class _Watching(Term):
    """Sees each neighbour's latest purchase, for `social_window` days."""

    parameters: ClassVar[tuple[Parameter, ...]] = (SOCIAL_WINDOW,)
    reads_shelf = False
    across_customers = reads_network = True
    social_window: float

    def prepare(self) -> None:
        self.latest = Latest(self.market)
        self._tallies: dict[tuple[str, int], sparse.csr_array] = {}

    def observe(self, purchases: Purchases) -> None:
        self._tallies.clear()
        self.latest.remember(purchases, standard_outcomes(self.market, purchases))

    def seen(self, block: Block, what: str) -> np.ndarray:
        """Per occasion and product: the neighbours' `choices`, how many had `outcomes`, or their `sum`."""
        if (what, block.day) not in self._tallies:
            latest = self.latest
            in_view = (latest.product != NOTHING) & (block.day - latest.day <= self.social_window)
            who = np.flatnonzero(in_view if what == "choices" else in_view & np.isfinite(latest.outcome))
            amount = latest.outcome[who].astype(float) if what == "sum" else np.ones(len(who))
            self._tallies[what, block.day] = tally(self.market, who, latest.product[who], amount)
        summed = among_neighbours(self.market, block.consumer, self._tallies[what, block.day])
        return summed[:, block.products].toarray()


class Copying(_Watching):
    """Decision biasing. Its weight is the chance of copying, by (neighbours + 0.1)^conformity."""

    name = "copying"
    parameters = (
        SOCIAL_WINDOW,
        Parameter(
            "conformity", 1, -20, 20, "Above 1, the majority is copied out of proportion.", fit=(-2, 8)
        ),
    )
    is_choice_mode = is_learner = True
    conformity: float
    _counts: np.ndarray | None = None

    def watch(self, seen: SeenChoices) -> None:
        self._counts = seen.counts

    def observe(self, purchases: Purchases) -> None:
        if self._counts is None:
            super().observe(purchases)

    def values(self, block: Block) -> np.ndarray:
        counts = self._counts
        choices = self.seen(block, "choices") if counts is None else counts[block.line, block.products]
        return self.conformity * np.log1p(choices / UNSEEN_COUNT)


class PeerReward(_Watching):
    """The mean outcome of the neighbours who last chose the product, in standard units; 0 if none did."""

    name = "peer_reward"
    signed = True
    learns = True

    def values(self, block: Block) -> np.ndarray:
        return self.seen(block, "sum") / self.seen(block, "outcomes").clip(1e-9)


class ShapedValues(DeltaRule):
    """Value shaping: delta-rule values that neighbours' choices also move, and for good.

    Each choice seen pulls the value toward 1, in standard units, or toward the outcome that it earned.
    """

    name = "shaped"
    across_customers = reads_network = True
    parameters = (
        *DeltaRule.parameters,
        Parameter("shaping_rate", 0.1, 0, 1, "How far one neighbour's choice moves a value."),
        Parameter(
            "rewards_seen", 0, 0, 1, "0 if neighbours' choices shape values, 1 if their outcomes.", fit=False
        ),
    )
    shaping_rate: float
    rewards_seen: float

    def learn(self, purchases: Purchases, outcome: np.ndarray) -> None:
        super().learn(purchases, outcome)
        if self.seen:
            self._shape_by_counts(purchases, self.seen)
        else:
            self._shape_by_neighbours(purchases, outcome)

    def _shape_by_counts(self, purchases: Purchases, seen: SeenChoices) -> None:
        """What others did today is what the next trial's counts show."""
        consumers = np.unique(purchases.consumer)
        following = seen.line_after(consumers, np.full(len(consumers), purchases.day))
        counts = seen.counts[following] * (following >= 0)[:, None]
        who, product = np.nonzero(counts)
        slots = self.record.slots(consumers[who], product.astype(np.int32))
        self.move(slots, np.ones(len(slots)), 1 - (1 - self.shaping_rate) ** counts[who, product])

    def _shape_by_neighbours(self, purchases: Purchases, outcome: np.ndarray) -> None:
        market, everyone = self.market, np.arange(len(self.market.population))
        target = np.where(np.isnan(outcome), 1, 1 + self.rewards_seen * (outcome - 1))
        # The real part counts the choices, and the imaginary part sums their targets.
        chosen = tally(market, purchases.consumer, purchases.product, 1 + 1j * target)
        seen = among_neighbours(market, everyone, chosen).tocoo()
        some = seen.data.real > 1e-9
        count, targets = seen.data.real[some], seen.data.imag[some]
        slots = self.record.slots(seen.row[some].astype(np.int32), seen.col[some].astype(np.int32))
        self.move(slots, targets / count, 1 - (1 - self.shaping_rate) ** count)
