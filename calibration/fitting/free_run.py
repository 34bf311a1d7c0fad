"""The weekly sales of a market that runs on its own choices, on given occasions and under shared luck."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from abm.market import Market
from abm.model import MarketModel
from abm.rules import NOTHING, pick
from abm.runtime.executor import using
from abm.state.occasions import Block, Occasions, Purchases
from abm.terms import Appeal
from abm.terms.mixture import choice_probabilities
from abm.values import Table, Values
from calibration.fitting.fit import Fit

BURN_IN = -1  # the week of an occasion that is not counted
PRIOR_SALES = 1.0  # hold a product that hardly sells near the appeal that it starts with
FIRST_STRIDE = 0.7  # habit magnifies a change of appeal, so a whole step would overshoot
SETTLING_RUNS = 7
RECENT_WEEKS = 8  # in which a week's part in today's appeal halves
TINY = 1e-30


@dataclass
class Visits(Block):
    """Occasions and their shelves, made once for all runs."""

    week: int = BURN_IN
    held: np.ndarray | None = None  # (occasions, products): the utility that no candidate changes
    idle: np.ndarray | None = None  # those whose probabilities count, but who buy nothing today


class _Run(MarketModel):
    """Tallies each occasion's probabilities, which are steadier than its one choice."""

    def __init__(self, sales: "WeeklySales", fit: Fit) -> None:
        rule = replace(fit, names=("appeal", *fit.names), beta=np.column_stack([[1], fit.beta]))
        super().__init__(sales.market, coefficients=rule.coefficients())
        if fit.appeal is not None and isinstance(self.terms[0], Appeal):
            self.terms[0].appeal = fit.appeal
        self._days, self.recorders = sales.days, []
        self.expected = np.zeros((len(sales.actual) + 1, len(sales.market.catalog)))

    def occasions(self) -> list:
        return self._days[self.day]

    def block(self, occasions: Occasions) -> Block:
        assert isinstance(occasions, Visits)
        return occasions

    def choose(self, block: Block, values: list[Values]) -> np.ndarray:
        assert isinstance(block, Visits)
        if block.held is not None:
            values[0] = [*values[0], Table(block.held, np.arange(len(block), dtype=np.int32))]
        chances = choice_probabilities(block, values, self.coefficients)
        self.expected[block.week, block.products] += np.ones(len(block), np.float32) @ chances
        buying = slice(None) if block.idle is None else np.flatnonzero(~block.idle)
        odds, keys = np.log(np.maximum(chances[buying], np.float32(TINY))), block.key[buying]
        column = np.full(len(block), NOTHING, np.int32)
        column[buying] = pick(odds, np.ones(len(keys), bool), keys, self.market.product_keys[block.products])
        return column


@dataclass(frozen=True)
class WeeklySales:
    market: Market  # without history
    days: dict[int, list[Visits]]
    actual: np.ndarray  # (weeks, products)
    runs: int = 2  # for each candidate whose appeal is solved for

    def simulate(self, fit: Fit, recorder: Callable[[Purchases], None] | None = None) -> np.ndarray:
        """(weeks, products), with the actual total in each week and local market."""
        model = _Run(self, fit)
        model.recorders = [recorder] if recorder else []
        with using(workers=1):
            for model.day in self.days:
                model.run_day()
        return self.to_totals(model.expected[:BURN_IN])

    def to_totals(self, sales: np.ndarray) -> np.ndarray:
        catalog = self.market.catalog
        firsts = [products.start for products in catalog.slices]
        real, ours = (np.add.reduceat(each, firsts, axis=1) for each in (self.actual, sales))
        return sales * (real / np.maximum(ours, TINY))[:, catalog.local]

    def matched(self, fit: Fit, runs: int, weights: np.ndarray | None = None) -> tuple[Fit, np.ndarray]:
        """The inner step: the appeal at which each product sells its real total, and the sales with it.

        Each run moves appeal by the logarithm of the shortfall. How far the last move closed the gap sets the
        next one's length.
        """
        sales, start = self.simulate(fit), fit.appeal
        if start is None:
            return fit, sales
        weights = np.ones(len(sales)) if weights is None else weights
        real, appeal, stride, before = weights @ self.actual + PRIOR_SALES, start, FIRST_STRIDE, None
        for _ in range(runs - 1):
            ours = weights @ sales + PRIOR_SALES
            gap = np.log(real / ours) - (appeal - start) * PRIOR_SALES / ours
            if before is not None:
                closed = 1 - (real * gap) @ before / max((real * before) @ before, TINY)
                stride = float(np.clip(stride / max(closed, 0.1), 0.2, 1.2))
            appeal, before = appeal + stride * gap.clip(-3, 3), gap
            sales = self.simulate(fit := replace(fit, appeal=appeal))
        return fit, sales

    def fitted(self, fit: Fit) -> np.ndarray:
        """A candidate's sales. What the inner step leaves of a product's gap is scaled away."""
        sales = self.matched(fit, self.runs)[1]
        for _ in range(0 if fit.appeal is None else 4):
            scale = (self.actual.sum(axis=0) + PRIOR_SALES) / (sales.sum(axis=0) + PRIOR_SALES)
            sales = self.to_totals(sales * scale)
        return sales

    def settled(self, fit: Fit) -> Fit:
        """With the appeal of the latest weeks, which is what a forecast starts from."""
        age = np.arange(len(self.actual))[::-1]
        overall = self.matched(fit, SETTLING_RUNS)[0]
        return self.matched(overall, SETTLING_RUNS, 0.5 ** (age / RECENT_WEEKS))[0]

    def error(self, sales: np.ndarray) -> float:
        """The divergence of the simulated weekly shares from the actual ones, in nats per purchase."""
        sold = self.actual > 0
        real = self.actual[sold]
        return float(real @ np.log(real / np.maximum(sales[sold], 1e-6 * real)) / real.sum())
