"""Runs of a market, measured for groups of products."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from abm.day import Replicate
from abm.ensemble import Ensemble, batches
from abm.market import Market
from abm.runtime.executor import using
from abm.stages.base import Stage
from abm.stages.expectation import ExpectedSales
from abm.stages.metrics import metric_table
from abm.state.occasions import Purchases
from footfall.studies.costs import store_premiums
from footfall.studies.runs import ratio

AMOUNTS = ["units", "revenue", "margin"]
MEASURES = [*AMOUNTS, "share", "penetration", "repeat_rate"]
MOST_PRODUCTS_OVER_TIME = 1000
LEADING_METRICS = ["click_through", "conversion", "concentration"]
EVERYONE = "all"
_NO_METRICS = pd.MultiIndex.from_arrays([[], []], names=["metric", "segment"])


class Groups:
    """The whole market, the `named` sets, each brand and each product, over the products of all `markets`."""

    def __init__(self, markets: list[Market], named: Mapping[tuple[str, str], pd.Index]) -> None:
        tables = [market.catalog.table.filter(["product", "brand"]) for market in markets]
        table = pd.concat(tables).drop_duplicates("product")
        self.products = pd.Index(table["product"])
        brands = dict(list(table.groupby("brand")["product"])) if "brand" in table else {}
        sets = {("market", EVERYONE): self.products, **named}
        sets |= {("brand", brand): ids for brand, ids in brands.items()}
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
class Measurement:
    totals: np.ndarray  # (segments, groups, MEASURES); the first segment is everyone
    by_step: np.ndarray  # (steps, followed groups, AMOUNTS)
    by_day: np.ndarray  # (days, named groups): units
    metrics: pd.Series  # by metric and segment


class _DailyUnits(Stage):
    """For each day, (runs × segments, groups): the expected units since its step began."""

    def __init__(self, expected: np.ndarray, members: np.ndarray, step_days: int) -> None:
        self._expected, self._members, self._step_days = expected, members, step_days
        self.step_so_far: list[np.ndarray] = []

    def end_day(self, day: int) -> None:
        self.step_so_far.append(self._expected[day // self._step_days, ..., 0] @ self._members)


class _Buyers(Stage):
    def __init__(self) -> None:
        self.days = [np.zeros((2, 0), np.int32)]

    def observe(self, purchases: Purchases) -> None:
        self.days.append(np.array([purchases.consumer, purchases.product]))


def measure(market: Market, groups: Groups, cost: np.ndarray, runs: Sequence[Replicate]) -> list[Measurement]:
    return [each for some in batches(market, runs) for each in _measure(market, groups, cost, some)]


def _measure(
    market: Market, groups: Groups, cost: np.ndarray, runs: Sequence[Replicate]
) -> Iterator[Measurement]:
    members = groups.members[:, groups.products.get_indexer(market.catalog.ids)].tocsr()
    steps, days = market.clock.steps, market.clock.step_days
    ensemble = Ensemble(market, runs)
    stages = ensemble.stages
    extra_cost = store_premiums(market, cost)
    sold = ExpectedSales(stages, steps, lambda block: block.day // days, True, extra_cost).totals
    daily = _DailyUnits(sold, members[groups.named].toarray().T, days)
    bought = _Buyers()
    stages.replace(daily=daily, buyers=bought)
    with using(workers=1):  # sums then have one order
        ensemble.run()
    so_far = np.reshape(daily.step_so_far, (steps, days, len(runs), len(market.segments), -1)).sum(axis=3)
    by_day = np.concatenate(np.diff(so_far, axis=1, prepend=0))
    consumer, product = np.concatenate(bought.days, axis=1)
    run, consumer = np.divmod(consumer, len(market.population))
    metrics = _over_the_run(metric_table(stages["metrics"], stages["sales"]))

    def amounts(sold: np.ndarray, members: sparse.csr_array) -> np.ndarray:
        units, revenue = sold[..., 0], sold[..., 1]
        margin = np.where(units > 0, revenue - units * cost - sold[..., 2:].sum(axis=-1), 0)
        return np.stack([(members @ each.T).T for each in (units, revenue, margin)], axis=-1)

    def with_everyone(by_segment: np.ndarray) -> np.ndarray:
        return np.concatenate([by_segment.sum(axis=0, keepdims=True), by_segment])[: len(groups.segments)]

    for number, expected in enumerate(np.split(sold, len(runs), axis=1)):
        own = run == number
        totals = amounts(with_everyone(expected.sum(axis=0)), members)
        reach = _buyers(market, consumer[own], product[own], members)
        people, buyers, repeaters = map(with_everyone, reach)
        rates = [ratio(totals[..., 0], totals[:, :1, 0]), ratio(buyers, people), ratio(repeaters, buyers)]
        by_step = amounts(expected.sum(axis=1), members[: groups.followed])
        yield Measurement(np.dstack([totals, *rates]), by_step, by_day[:, number], metrics)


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
