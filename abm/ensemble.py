"""Several runs of a small market as one larger population. Its day costs little more than one run's.

With N consumers and S segments, run r has the consumers from r × N on, and the coefficients from r × S on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from abm.day import Replicate, stages_of
from abm.market import Market
from abm.runtime.progress import report_progress
from abm.stages.choice import Choice
from abm.state.occasions import Block, Purchases
from abm.terms import Appeal, Term, TermKey, term_class
from abm.terms.mixture import Coefficients
from abm.values import Table, as_values, dense

MOST_RUNS = 16
MOST_CONSUMERS = 200_000
MOST_DAILY_PURCHASES = 1000  # beyond this, a day's cost is in its kernels, and sharing saves nothing
MOST_SALES_CELLS = 10_000_000
MOST_FIXED_CELLS = 1 << 23


def batches(market: Market, runs: Sequence[Replicate]) -> list[list[Replicate]]:
    """The runs, in groups that one `Ensemble` can step."""
    population, clock = market.population, market.clock
    daily = 1 + population.purchase_rate.sum() / clock.step_days
    cells = clock.steps * len(market.segments) * len(market.catalog)
    room = MOST_CONSUMERS / len(population), MOST_DAILY_PURCHASES / daily, MOST_SALES_CELLS / cells
    size = max(1, int(min(MOST_RUNS, *room))) if _keeps_runs_apart(market) else 1
    return [list(runs[first : first + size]) for first in range(0, len(runs), size)]


def _keeps_runs_apart(market: Market) -> bool:
    spec = market.scenario
    interacts = (
        spec.world or spec.platform or spec.stages or market.delivery or spec.network.kind == "complete"
    )
    if interacts or len(market.catalog.markets) > 1 or market.population.shops_daily:
        return False
    return all(_serves_several_runs(term_class(key.name)) for key in market.coefficients.terms)


def _serves_several_runs(kind: type[Term]) -> bool:
    never_learns = kind.stable or (kind.observe, kind.share) == (Term.observe, Term.share)
    return kind.state == "consumer" or (never_learns and not (kind.personal and _is_needed_apart(kind)))


def _is_needed_apart(kind: type[Term]) -> bool:
    """Whether the engine needs its values apart from the other terms'."""
    return kind.reads_shelf or kind.is_choice_mode or kind.learns


class _Crowd(Market):
    """A market with its consumers, their history and their network several times over."""

    def __init__(self, market: Market, copies: int) -> None:
        vars(self).update(vars(market), copies=copies, _single=market, _warm={})
        vars(self).pop("network", None)
        self.population = market.population.repeated(copies)
        self.home_store = np.tile(market.home_store, copies)

    _single: Market

    @cached_property
    def network(self) -> sparse.csr_array:
        return sparse.block_diag([self._single.network] * self.copies, "csr")

    def history(self) -> Iterator[Purchases]:
        for day in self._single.history():
            run, line = np.divmod(np.arange(self.copies * len(day), dtype=np.int32), len(day))
            each = day.take(line)
            each.consumer += run * self.people
            yield each


class Ensemble:
    """Each run chooses as it would in a `MarketModel` of its own. Only a single run keeps `sales`."""

    def __init__(self, market: Market, runs: Sequence[Replicate]) -> None:
        market.require_outcomes()
        self.market = crowd = market if len(runs) == 1 else _Crowd(market, len(runs))
        keys = market.coefficients.terms
        apart = [key for key in keys if crowd is not market and term_class(key.name).state == "consumer"]
        shared = [key for key in keys if key not in apart]
        terms = dict(zip([*apart, *shared], [*crowd.terms(apart), *market.terms(shared)], strict=True))
        for term in terms.values():
            term.draw_errors([run.error_key(market) for run in runs])
        errors = [run.coefficient_errors(market) for run in runs]
        rules = [market.coefficients.shifted(each) for each in errors]
        choice = _summing_choice(crowd, [terms[key] for key in keys], rules)
        by_run = pd.DataFrame(errors, index=range(len(runs)), dtype=float).fillna(0)
        by_consumer = {name: column.to_numpy().repeat(crowd.people) for name, column in by_run.items()}
        self.stages = stages_of(crowd, choice, [run.number for run in runs], by_consumer)
        if len(runs) > 1:
            self.stages.replace(sales=None)

    def run(self) -> None:
        clock, sales = self.market.clock, self.stages["sales"]
        for step in range(clock.steps):
            if sales:
                sales.open_step()
            for day in range(step * clock.step_days, (step + 1) * clock.step_days):
                self.stages.run_day(day)
            report_progress("Simulating", step + 1, clock.steps)


def _summing_choice(crowd: Market, terms: list[Term], rules: list[Coefficients]) -> Choice:
    """One term takes the place of all that no shelf changes, so that they are added up only once."""
    first, count = rules[0], len(rules)
    beta = np.concatenate([each.beta for each in rules])
    apart = np.array([_is_needed_apart(type(term)) for term in terms], bool)
    summed = ~apart & beta.any(axis=0)
    one_more = [(0, 0), (0, 1)]
    coefficients = Coefficients(
        (*compress(first.terms, apart), TermKey(Appeal.name)),  # like appeal, the sum has a weight of 1
        np.pad(beta[:, apart], one_more, constant_values=1),
        np.tile(first.tremble, count),
        np.tile(first.logit, count),
        None if first.follow is None else np.tile(np.pad(first.follow[:, apart], one_more), (count, 1)),
    )
    total = _Sum(crowd, list(compress(terms, summed)), beta[:, summed].astype(np.float32))
    return Choice(crowd, [*compress(terms, apart), total], coefficients)


class _Sum(Term):
    """The weighted sum of some terms. Those that no purchase changes serve all runs."""

    reads_shelf = False

    def __init__(self, crowd: Market, terms: list[Term], beta: np.ndarray) -> None:
        self.market, self._terms, self._beta = crowd, terms, beta
        self._fixed: np.ndarray | None = None
        if len(crowd.catalog.markets) == 1 and len(crowd.population) * len(crowd.catalog) <= MOST_FIXED_CELLS:
            fixed = np.array([term.state == "fixed" for term in terms], bool)
            self._fixed = _summed_once(crowd, list(compress(terms, fixed)), beta[:, fixed])
            self._terms, self._beta = list(compress(terms, ~fixed)), beta[:, ~fixed]

    def values(self, block: Block) -> Table:
        run, consumer = np.divmod(block.consumer, self.market.people)
        in_own_run = replace(block, consumer=consumer)
        if self._fixed is None:
            total = np.zeros(block.shape, np.float32)
        else:
            total = self._fixed.take(block.consumer, axis=0)
        weights = self._beta.T.take(block.segment + len(self.market.segments) * run, axis=1)
        for term, weight in zip(self._terms, weights, strict=True):
            values = term.values(block if term.state == "consumer" else in_own_run)
            for form in as_values(values, block.shape):
                form.add_to(total, weight)
        return Table(total, np.arange(len(block), dtype=np.int32))

    def observe(self, purchases: Purchases) -> None:
        for term in self._terms:
            if not term.stable:
                term.observe(purchases)


def _summed_once(crowd: Market, terms: list[Term], beta: np.ndarray) -> np.ndarray:
    """(consumers, products), for consumers at their own stores."""
    who, population = np.arange(crowd.people, dtype=np.int32), crowd.population
    segment = population.segment[who]
    visit = 0, who, crowd.home_store[who], population.keys[who], 0
    block = Block(*visit, crowd.catalog.slices[0], segment, crowd.timeline.regular(0), np.zeros_like(who))
    total = np.zeros((crowd.copies, *block.shape), np.float32)
    for term, weights in zip(terms, beta.T, strict=True):
        values = Table(dense(as_values(term.values(block), block.shape), block.shape), who)
        for of_run, by_segment in zip(total, np.split(weights, crowd.copies), strict=True):
            values.add_to(of_run, by_segment[segment])
    return total.reshape(-1, block.shape[1])
