"""Several runs of a small market as one larger population. Its day costs little more than one run's.

With N consumers and S segments, run r has the consumers from r × N on, and the coefficients from r × S on.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from abm.behavior import Coefficients
from abm.market import Market
from abm.model import MarketModel, appeal_errors, coefficient_errors
from abm.runtime.draws import stream
from abm.stages.demand import ERRORS, CategoryDemand
from abm.state.occasions import Block, Occasions, Purchases, arrivals
from abm.state.population import NUMBERS
from abm.terms import Appeal, Term, TermKey, term_class
from abm.values import Table, Values, as_values, dense

MOST_RUNS, MOST_CONSUMERS, MOST_DAILY_PURCHASES, MOST_SALES_CELLS = 16, 200_000, 1000, 10_000_000
PRIVATE = ("memory", "frequency", "last_choice", "recency", "social")
"""These terms keep their state by consumer, so that no run sees another's purchases."""
FIXED = ("ideal_point", "taste", "loyalty", "lookalikes", "leaning", "popularity", "past_deals")
"""These give a consumer at their own store the same values throughout a run."""
MOST_FIXED_CELLS = 1 << 23


class Run(NamedTuple):
    replicate: int
    uncertain: bool = False


def batches(market: Market, runs: Sequence[Run]) -> list[list[Run]]:
    """The runs, in groups that one `Ensemble` can step."""
    population, spec = market.population, market.scenario
    daily = 1 + population.purchase_rate.sum() / spec.step_days
    cells = spec.steps * len(market.segments) * len(market.catalog)
    room = MOST_CONSUMERS / len(population), MOST_DAILY_PURCHASES / daily, MOST_SALES_CELLS / cells
    size = max(1, int(min(MOST_RUNS, *room)))
    interacts = spec.world or spec.platform or market.delivery or spec.network.kind == "complete"
    is_plain = len(market.catalog.markets) == 1 and spec.consumers.arrivals != "daily"
    if interacts or not is_plain or not all(_keeps_runs_apart(key) for key in market.coefficients.terms):
        size = 1
    return [list(runs[first : first + size]) for first in range(0, len(runs), size)]


def _keeps_runs_apart(key: TermKey) -> bool:
    kind = term_class(key.name)
    never_learns = kind.stable or (kind.observe, kind.share) == (Term.observe, Term.share)
    return kind.name in PRIVATE or (never_learns and not (kind.personal and _stands_alone(kind)))


def _stands_alone(kind: type[Term]) -> bool:
    """Whether the engine needs its values apart from the other terms'."""
    return kind.reads_shelf or kind.followed_alone or kind.learns


class Ensemble(MarketModel):
    """Each run chooses as it would in a `MarketModel` of its own. Only a single run keeps `sales`."""

    def __init__(self, market: Market, runs: Sequence[Run]) -> None:
        super().__init__(market, replicate=runs[0].replicate)
        self.runs, self.people = runs, len(market.population)
        self.run_of = np.arange(len(runs), dtype=np.int32).repeat(self.people)
        """Each consumer's run."""
        errors = [coefficient_errors(market, run.replicate) if run.uncertain else {} for run in runs]
        if len(runs) > 1:
            self._multiply()
        by_consumer = pd.DataFrame(errors, columns=ERRORS, dtype=float).fillna(0).iloc[self.run_of]
        self.demand = CategoryDemand(self.market, {name: by_consumer[name].to_numpy() for name in ERRORS})
        for term in self.terms:
            if isinstance(term, Appeal):
                term.miss_by(np.array([appeal_errors(market, run.replicate) * run.uncertain for run in runs]))
        self._add_up_tastes([market.coefficients.shifted(each) for each in errors])

    def _multiply(self) -> None:
        market, count = self.market, len(self.runs)
        rows = np.tile(np.arange(self.people), count)
        self.market = crowd = copy(market)
        crowd.population = people = copy(market.population)
        for name in ("keys", "local", "segment", "purchase_rate"):
            setattr(people, name, getattr(people, name)[rows])
        people.stays = None if people.stays is None else people.stays[rows]
        people.table, people.edges = people.table.filter(NUMBERS).iloc[rows], people.edges * count
        crowd.home_store = market.home_store[rows]
        if any(term.name == "social" for term in self.terms):
            crowd.network = sparse.block_diag([market.network] * count, "csr")
        self.recorders, self.last_product = [], self.last_product[rows]
        keys = self.coefficients.terms
        private = {i: keys[i].build(crowd) for i, term in enumerate(self.terms) if term.name in PRIVATE}
        for day in market.history():
            run, line = np.divmod(np.arange(count * len(day), dtype=np.int32), len(day))
            each = day.take(line)
            each.consumer += run * self.people
            for term in private.values():
                term.observe(each)
        self.terms = [private.get(i, term) for i, term in enumerate(self.terms)]

    def _firsts(self) -> range:
        return range(0, len(self.run_of), self.people)

    def _add_up_tastes(self, rules: list[Coefficients]) -> None:
        """One term takes the place of all that no shelf changes, so that they are added up only once."""
        rule, count = rules[0], len(rules)
        beta = np.concatenate([each.beta for each in rules])
        alone = np.array([_stands_alone(type(term)) for term in self.terms], bool)
        kept, merged = np.flatnonzero(alone), np.flatnonzero(~alone & beta.any(axis=0))
        tastes = _Tastes(self, [self.terms[i] for i in merged], beta[:, merged])
        self.terms = [*(self.terms[i] for i in kept), tastes]
        self.coefficients = Coefficients(
            (*(rule.terms[i] for i in kept), TermKey("appeal")),  # like appeal, the sum has a weight of 1
            np.pad(beta[:, kept], [(0, 0), (0, 1)], constant_values=1),
            np.tile(rule.tremble, count),
            np.tile(rule.logit, count),
            None
            if rule.follow is None
            else np.tile(np.pad(rule.follow[:, kept], [(0, 0), (0, 1)]), (count, 1)),
        )

    def occasions(self) -> list[Occasions]:
        if len(self.runs) == 1:
            return super().occasions()
        market, rates = self.market, (self.demand.trip_rate, self.demand.no_trip)
        lucks = (stream(market.scenario.seed, run.replicate, "day", self.day) for run in self.runs)
        parts = (
            arrivals(market.population.keys, *rates, luck, first, first + self.people)
            for luck, first in zip(lucks, self._firsts(), strict=True)
        )
        consumer, key = self.of_those_present(*map(np.concatenate, zip(*parts, strict=True)))
        return [Occasions(self.day, consumer, market.home_store[consumer], key, 0)] * bool(len(key))

    def block(self, occasions: Occasions) -> Block:
        block = super().block(occasions)
        block.segment = block.segment + len(self.market.segments) * self.run_of[block.consumer]
        return block


class _Tastes(Term):
    """The weighted sum of some terms. Those that no purchase changes serve all runs."""

    reads_shelf = False

    def __init__(self, ensemble: Ensemble, terms: list[Term], beta: np.ndarray) -> None:
        self._people, self._terms, self._beta, self._runs = ensemble.people, terms, beta, len(ensemble.runs)
        self._fixed: np.ndarray | None = None
        market, fixed = ensemble.market, np.array([term.name in FIXED for term in terms], bool)
        if (
            len(market.catalog.markets) == 1
            and len(ensemble.run_of) * len(market.catalog) <= MOST_FIXED_CELLS
        ):
            self._fixed = self._once(market, list(compress(terms, fixed)), beta[:, fixed])
            self._terms, self._beta = list(compress(terms, ~fixed)), beta[:, ~fixed]

    def _once(self, market: Market, terms: list[Term], beta: np.ndarray) -> np.ndarray:
        """(runs × people, products): the sum of the fixed terms."""
        who, shelf = np.arange(self._people, dtype=np.int32), market.timeline.regular(0)
        store, key, segment = (
            market.home_store[who],
            market.population.keys[who],
            market.population.segment[who],
        )
        block = Block(0, who, store, key, 0, market.catalog.slices[0], segment, shelf, np.zeros_like(who))
        total = np.zeros((self._runs, *block.shape), np.float32)
        for term, weights in zip(terms, beta.T.astype(np.float32), strict=True):
            values = Table(dense(as_values(term.values(block), block.shape), block.shape), who)
            for of_run, by_segment in zip(total, np.split(weights, self._runs), strict=True):
                values.add_to(of_run, by_segment[segment])
        return total.reshape(-1, block.shape[1])

    def values(self, block: Block) -> Table:
        run, consumer = np.divmod(block.consumer, self._people)
        original = replace(block, consumer=consumer)

        def of(term: Term) -> Values:
            if isinstance(term, Appeal):
                return [Table(term.appeal[:, block.products].astype(np.float32), run)]
            return as_values(term.values(block if term.name in PRIVATE else original), block.shape)

        total = (
            np.zeros(block.shape, np.float32)
            if self._fixed is None
            else self._fixed.take(block.consumer, axis=0)
        )
        for term, weight in zip(
            self._terms, self._beta.T.astype(np.float32).take(block.segment, axis=1), strict=True
        ):
            for form in of(term):
                form.add_to(total, weight)
        return Table(total, np.arange(len(block), dtype=np.int32))

    def observe(self, purchases: Purchases) -> None:
        for term in self._terms:
            if not term.stable:
                term.observe(purchases)
