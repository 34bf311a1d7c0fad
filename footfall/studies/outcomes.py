"""One run of a market, measured for groups of products."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from abm.executor import using
from abm.market import Market
from abm.mixture import choice_probabilities
from abm.model import MarketModel
from abm.occasions import Block, Purchases
from abm.values import Values
from footfall.studies.runs import finish, ratio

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
        segments = markets[0].segments
        shared = len(segments) > 1 and all(market.segments.equals(segments) for market in markets)
        self.segments = [EVERYONE, *(segments if shared else [])]


@dataclass
class Outcome:
    totals: np.ndarray  # (segments, groups, MEASURES); the first segment is everyone
    by_step: np.ndarray  # (steps, followed groups, AMOUNTS)
    metrics: pd.Series  # by metric and segment


class _Expecting(MarketModel):
    """Also adds up what each occasion was likely to buy, which is far less noisy than what it drew."""

    expected: np.ndarray  # (steps, segments, products, units and revenue)

    def choose(self, block: Block, values: list[Values]) -> np.ndarray:
        if not self.demand.responds:
            self._expect(block, values, 0.0)
        return super().choose(block, values)

    def gain(self, block: Block, values: list[Values]) -> np.ndarray | float:
        gain = super().gain(block, values)
        self._expect(block, values, gain)
        return gain

    def _expect(self, block: Block, values: list[Values], gain: np.ndarray | float) -> None:
        shelf, totals = block.shelf, self.expected[self.current_step - 1, :, block.products]
        units = choice_probabilities(block, values, self.coefficients)
        price = shelf.price if len(shelf.price) == 1 else shelf.price[block.row]
        if self.demand.several:
            units *= self.demand.mean_quantity(block.consumer[:, None], np.r_[block.products], price)
        buys = self.demand.buy_probability(block.consumer, gain)
        weights = ((np.arange(len(totals))[:, None] == block.segment) * buys).astype(np.float32)
        totals[..., 0] += (sold := weights @ units)
        price = np.fmax(price, 0)
        totals[..., 1] += sold * price if len(price) == 1 else weights @ (units * price)


def measure(
    market: Market, groups: Groups, cost: np.ndarray, replicate: int, uncertain: bool = False
) -> Outcome:
    model, days = (
        _Expecting(market, replicate=replicate, uncertain=uncertain),
        list[tuple[np.ndarray, np.ndarray]](),
    )
    model.expected = np.zeros((market.scenario.steps, len(market.segments), len(market.catalog), 2))

    def keep(bought: Purchases) -> None:
        days.append((bought.consumer, bought.product))

    model.recorders.append(keep)
    with using(workers=1):  # sums then have one order
        finish(model)
    members = groups.members[:, groups.products.get_indexer(market.catalog.ids)].tocsr()

    def amounts(sold: np.ndarray, members: sparse.csr_array) -> np.ndarray:
        units, revenue = sold[..., 0], sold[..., 1]
        margin = np.where(units > 0, revenue - units * cost, 0)
        return np.stack([(members @ each.T).T for each in (units, revenue, margin)], axis=-1)

    def with_everyone(by_segment: np.ndarray) -> np.ndarray:
        return np.concatenate([by_segment.sum(axis=0, keepdims=True), by_segment])[: len(groups.segments)]

    totals = amounts(with_everyone(model.expected.sum(axis=0)), members)
    people, buyers, repeaters = map(with_everyone, _buyers(market, days, members))
    rates = [ratio(totals[..., 0], totals[:, :1, 0]), ratio(buyers, people), ratio(repeaters, buyers)]
    by_step = amounts(model.expected.sum(axis=1), members[: groups.followed])
    return Outcome(np.dstack([totals, *rates]), by_step, _over_the_run(model.metrics()))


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
    market: Market, days: list[tuple[np.ndarray, np.ndarray]], members: sparse.csr_array
) -> list[np.ndarray]:
    """By segment: its people; and per group, how many of them bought at least once, and at least twice."""
    segment, shape = market.population.segment, (len(market.segments), members.shape[0])
    consumer, product = np.concatenate([np.zeros((2, 0), np.int32), *map(np.array, days)], axis=1)
    bought = sparse.csr_array((np.ones(len(product)), (consumer, product)), (len(segment), members.shape[1]))
    counts = (bought @ members.T).tocoo()
    cell = segment[counts.row].astype(np.int64) * shape[1] + counts.col
    reached = [
        np.bincount(cell, counts.data >= least, shape[0] * shape[1]).reshape(shape) for least in (1, 2)
    ]
    return [np.bincount(segment, minlength=shape[0])[:, None], *reached]
