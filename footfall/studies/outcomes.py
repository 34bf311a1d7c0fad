"""Runs of a market, measured for groups of products."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from abm.ensemble import Ensemble, Run, batches
from abm.market import Market
from abm.runtime.executor import using
from abm.state.occasions import Block
from abm.terms.mixture import choice_probabilities
from abm.values import Values
from footfall.studies.runs import finish, ratio

AMOUNTS = ["units", "revenue", "margin"]
MEASURES = [*AMOUNTS, "share", "penetration", "repeat_rate"]
MOST_PRODUCTS_OVER_TIME = 1000
LEADING_METRICS = ["click_through", "conversion", "concentration"]
EVERYONE = "all"
SAMPLED = 3  # trips per purchase
_NO_METRICS = pd.MultiIndex.from_arrays([[], []], names=["metric", "segment"])


class Groups:
    """The whole market, the `named` sets, each brand and each product, over the products of all `markets`."""

    def __init__(self, markets: list[Market], named: Mapping[tuple[str, str], pd.Index]) -> None:
        tables = [market.catalog.table.filter(["product", "brand"]) for market in markets]
        table = pd.concat(tables).drop_duplicates("product")
        self.products = pd.Index(table["product"])
        brands = dict(list(table.groupby("brand")["product"])) if "brand" in table else {}
        sets = {("market", EVERYONE): self.products, **named} | {
            ("brand", b): ids for b, ids in brands.items()
        }
        rows = np.repeat(np.arange(len(sets)), [len(ids) for ids in sets.values()])
        columns = np.concatenate([self.products.get_indexer(ids) for ids in sets.values()])
        members = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(sets), len(table)))
        self.members = sparse.vstack([members, sparse.eye_array(len(table))], format="csc")
        labels = [*sets, *(("product", product) for product in self.products)]
        self.labels = pd.MultiIndex.from_tuples(labels, names=["level", "name"])
        self.followed = len(labels) if len(table) <= MOST_PRODUCTS_OVER_TIME else len(sets)
        """The first this many groups are also measured step by step."""
        self.named = slice(1, 1 + len(named))
        """These are also measured day by day, since an event may start or end within a step."""
        segments = markets[0].segments
        shared = len(segments) > 1 and all(market.segments.equals(segments) for market in markets)
        self.segments = [EVERYONE, *(segments if shared else [])]


@dataclass
class Outcome:
    totals: np.ndarray  # (segments, groups, MEASURES); the first segment is everyone
    by_step: np.ndarray  # (steps, followed groups, AMOUNTS)
    by_day: np.ndarray  # (days, named groups): units
    metrics: pd.Series  # by metric and segment


class _Expecting(Ensemble):
    """Also adds up what each occasion was likely to buy, which is far less noisy than what it drew."""

    def __init__(self, market: Market, runs: Sequence[Run], watched: np.ndarray) -> None:
        """`watched` is (products, groups): the members of those whose units are kept by day."""
        super().__init__(market, runs)
        self._watched, self.step_so_far = watched, list[np.ndarray]()
        """For each day, (runs × segments, watched groups): the units since its step began."""
        self.expected = np.zeros((market.scenario.steps, len(self.coefficients.beta), len(market.catalog), 2))
        """(steps, runs × segments, products, units and revenue)"""
        self.bought = [np.zeros((2, 0), np.int32)]
        self.recorders.append(lambda day: self.bought.append(np.array([day.consumer, day.product])))
        self._sampled = np.minimum(1, SAMPLED * self.demand.buy_probability(np.r_[: len(self.run_of)], 0.0))

    def run_day(self) -> None:
        super().run_day()
        self.step_so_far.append(self.expected[self.current_step - 1, ..., 0] @ self._watched)

    def _in_sample(self, block: Block) -> np.ndarray:
        """Where purchases are rare, a sample of the trips stands for all. No event changes which."""
        return self.demand.luck(block.key) < self._sampled[block.consumer]

    def may_buy(self, block: Block) -> np.ndarray:
        return super().may_buy(block) | self._in_sample(block)

    def choose(self, block: Block, values: list[Values]) -> np.ndarray:
        if not self.demand.responds:
            self._expect(block, values, np.ones(len(block)))
        return super().choose(block, values)

    def gain(self, block: Block, values: list[Values]) -> np.ndarray | float:
        gain = super().gain(block, values)
        stands_for = self._in_sample(block) / self._sampled[block.consumer]
        purchases = stands_for * self.demand.buy_probability(block.consumer, gain)
        if 0 < len(rows := np.flatnonzero(stands_for)) < len(block) / 2:  # a launch might tempt any trip
            block, purchases = block.take(rows), purchases[rows]
            values = [[form.take(rows) for form in forms] for forms in values]
        self._expect(block, values, purchases)
        return gain

    def _expect(self, block: Block, values: list[Values], purchases: np.ndarray) -> None:
        shelf, totals = block.shelf, self.expected[self.current_step - 1, :, block.products]
        units = choice_probabilities(block, values, self.coefficients)
        price = shelf.price if len(shelf.price) == 1 else shelf.price[block.row]
        if self.demand.several:
            units *= self.demand.mean_quantity(block.consumer[:, None], np.r_[block.products], price)
        weights = ((np.arange(len(totals))[:, None] == block.segment) * purchases).astype(np.float32)
        totals[..., 0] += (sold := weights @ units)
        price = np.fmax(price, 0)
        totals[..., 1] += sold * price if len(price) == 1 else weights @ (units * price)


def measure(market: Market, groups: Groups, cost: np.ndarray, runs: Sequence[Run]) -> list[Outcome]:
    return [each for some in batches(market, runs) for each in _measure(market, groups, cost, some)]


def _measure(market: Market, groups: Groups, cost: np.ndarray, runs: Sequence[Run]) -> Iterator[Outcome]:
    members = groups.members[:, groups.products.get_indexer(market.catalog.ids)].tocsr()
    model = _Expecting(market, runs, members[groups.named].toarray().T)
    with using(workers=1):  # sums then have one order
        finish(model)
    steps, days = market.scenario.steps, market.scenario.step_days
    so_far = np.reshape(model.step_so_far, (steps, days, len(runs), len(market.segments), -1)).sum(axis=3)
    by_day = np.concatenate(np.diff(so_far, axis=1, prepend=0))
    consumer, product = np.concatenate(model.bought, axis=1)

    def amounts(sold: np.ndarray, members: sparse.csr_array) -> np.ndarray:
        units, revenue = sold[..., 0], sold[..., 1]
        margin = np.where(units > 0, revenue - units * cost, 0)
        return np.stack([(members @ each.T).T for each in (units, revenue, margin)], axis=-1)

    def with_everyone(by_segment: np.ndarray) -> np.ndarray:
        return np.concatenate([by_segment.sum(axis=0, keepdims=True), by_segment])[: len(groups.segments)]

    for number, expected in enumerate(np.split(model.expected, len(runs), axis=1)):
        own = model.run_of[consumer] == number
        totals = amounts(with_everyone(expected.sum(axis=0)), members)
        reach = _buyers(market, consumer[own] % len(market.population), product[own], members)
        people, buyers, repeaters = map(with_everyone, reach)
        rates = [ratio(totals[..., 0], totals[:, :1, 0]), ratio(buyers, people), ratio(repeaters, buyers)]
        by_step = amounts(expected.sum(axis=1), members[: groups.followed])
        yield Outcome(np.dstack([totals, *rates]), by_step, by_day[:, number], _over_the_run(model.metrics()))


def _over_the_run(metrics: pd.DataFrame) -> pd.Series:
    """The mean over the steps; or the last step, of what is cumulative."""
    if metrics.empty:
        return pd.Series([], _NO_METRICS, float)
    values = metrics.groupby(["metric", "segment"], sort=False)["value"]
    means = values.mean()
    names = means.index.get_level_values("metric")
    means = means.mask(names.str.startswith("cumulative"), values.last())
    return means.iloc[np.argsort(~names.isin(LEADING_METRICS), kind="stable")]


def _buyers(
    market: Market, consumer: np.ndarray, product: np.ndarray, members: sparse.csr_array
) -> list[np.ndarray]:
    """By segment: its people; and per group, how many of them bought at least once, and at least twice."""
    segment, shape = market.population.segment, (len(market.segments), members.shape[0])
    bought = sparse.csr_array((np.ones(len(product)), (consumer, product)), (len(segment), members.shape[1]))
    counts = (bought @ members.T).tocoo()
    cell = segment[counts.row].astype(np.int64) * shape[1] + counts.col
    reached = [
        np.bincount(cell, counts.data >= least, shape[0] * shape[1]).reshape(shape) for least in (1, 2)
    ]
    return [np.bincount(segment, minlength=shape[0])[:, None], *reached]
