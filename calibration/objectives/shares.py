"""The weekly sales of a market that makes its own choices on given occasions, with common random numbers."""

from copy import copy
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from abm.day import stages_of
from abm.market import Market
from abm.rules import pick
from abm.runtime.executor import using
from abm.stages.arrivals import Arrivals
from abm.stages.choice import Choice
from abm.stages.expectation import ExpectedSales
from abm.stages.shelves import Shelves
from abm.state.occasions import Block, Occasions
from abm.terms import Appeal
from abm.values import Table, Values
from calibration.objectives.fit import Fit

PRIOR_SALES = 1.0  # hold a product that hardly sells near the appeal that it starts with
FIRST_STRIDE = 0.7  # habit magnifies a change of appeal, so a whole step would overshoot
SETTLING_RUNS = 7
RECENT_WEEKS = 8  # in which a week's part in today's appeal halves
TINY = 1e-30


@dataclass
class GivenOccasions(Block):
    """Occasions and their shelves, made once for all runs."""

    week: int = 0
    held: np.ndarray | None = None  # (occasions, products): the utility that no candidate changes


class _GivenArrivals(Arrivals):
    def __init__(self, days: dict[int, list[GivenOccasions]]) -> None:
        self._days = days

    def occasions(self, day: int, factor: np.ndarray | float | None) -> list:
        return self._days[day]


class _GivenShelves(Shelves):
    def block(self, occasions: Occasions) -> Block:
        return copy(cast(GivenOccasions, occasions))  # stages write to it, and other runs share it


class _SharedDrawChoice(Choice):
    """One draw from the mixed probabilities, so that a small change of weights moves few choices."""

    def values(self, block: Block) -> list[Values]:
        values, held = super().values(block), cast(GivenOccasions, block).held
        if held is None:
            return values
        return [[*values[0], Table(held, np.arange(len(block), dtype=np.int32))], *values[1:]]

    def shop(self, block: Block) -> Block:
        assert block.probabilities is not None
        odds, logit = np.log(np.maximum(block.probabilities, np.float32(TINY))), np.ones(len(block), bool)
        block.chosen = pick(odds, logit, block.key, self.market.product_keys[block.products])
        return block


@dataclass(frozen=True)
class WeeklySales:
    market: Market  # without history
    days: dict[int, list[GivenOccasions]]
    actual: np.ndarray  # (weeks, products)
    runs: int = 2  # for each candidate whose appeal is solved for

    def simulate(self, fit: Fit) -> np.ndarray:
        """(weeks, products), with the actual total in each week and local market."""
        market = self.market
        rule = replace(
            fit, names=(Appeal.name, *fit.names), beta=np.column_stack([[1], fit.beta])
        ).coefficients()
        rule = rule.shifted({})  # as in a run, a weight that may not be negative stops at 0
        terms = market.terms(rule.terms)
        if fit.appeal is not None:
            cast(Appeal, terms[0]).appeal = fit.appeal[None]
        stages = stages_of(market, _SharedDrawChoice(market, terms, rule))
        shelves = _GivenShelves(market, market.timeline)
        stages.replace(arrivals=_GivenArrivals(self.days), shelves=shelves, metrics=None, sales=None)
        expected = ExpectedSales(stages, len(self.actual), lambda block: cast(GivenOccasions, block).week)
        with using(workers=1):
            for day in self.days:
                stages.run_day(day)
        return self.to_totals(expected.totals[:, 0, :, 0])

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
