"""The shelves of a log's days, from what the user supplied and from what the log shows."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from abm.state.delivery import is_open
from abm.state.occasions import Occasions
from abm.state.shelf import Shelf
from calibration.replay.hours import hour_of, opening_hours
from calibration.replay.panel import Panel
from calibration.replay.sightings import Sightings
from calibration.replay.spells import Spells, listed_on, price_spells

View = Literal["known", "others", "rebuilt", "actual"]
"""Where prices that the user did not supply come from.

known: earlier days only. Every scored prediction uses these.
others: other customers' training lines of the same week, since stale prices would hide a price response.
rebuilt: as `others`, with only the products that those lines show, so that having sold is no signal.
    Lasting differences between stores are taken out, also from a price list.
actual: all lines of the same week. The backtest is given these.
"""
LEVEL_DAYS = 25


class ShelfFacts:
    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.prices, self.available = price_spells(panel, "price"), price_spells(panel, "available")
        calendar = panel.dataset.promotions if panel.dated else None
        self.promotions: dict[str, Spells] = {}
        if calendar is not None:
            kinds = {
                kind: calendar[calendar["kind"] == kind] for kind in panel.market.scenario.promotion_kinds
            }
            for kind, rows in ({"": calendar} | kinds).items():
                self.promotions[kind] = Spells(panel, rows, np.ones(len(rows)))
        everything = [*self.prices, *self.available, *self.promotions.values()]
        self.by_store = any(spells.by_store for spells in everything)
        self.hours = opening_hours(panel.log[panel.training], panel.market.catalog.table)
        offers = panel.dataset.offers
        if offers is not None:
            offers = offers.sort_values("occasion", kind="stable")
            self._offered = panel.market.catalog.rows(offers["product"])
            self._offer = {name: offers[name].to_numpy(float) for name in ("price", "promotion")}
            wanted = panel.log["occasion"].to_numpy()
            self._offers_of = [
                np.searchsorted(offers["occasion"], wanted, side=side) for side in ("left", "right")
            ]

    @property
    def supplied(self) -> bool:
        """Whether the user gave the prices of the products that were not bought."""
        return bool(self.prices) or self.panel.dataset.offers is not None

    @property
    def shows_response(self) -> bool:
        """Whether the `known` shelves do. Taste takes in a store's lasting prices, and would hide theirs."""
        has_taste = self.panel.job.wants(lambda kind: kind.measures_taste)
        by_store = has_taste and any(spells.by_store for spells in self.prices)
        return self.supplied and not (by_store and self.store_levels.any())

    @cached_property
    def store_levels(self) -> np.ndarray:
        """(stores, products): how far the listed log price usually lies from the chain's, in training."""
        panel, shelves = self.panel, [spells.reader() for spells in self.prices]
        stores, gaps = np.arange(len(panel.market.stores)), []
        for day in np.unique(
            np.quantile(panel.day[panel.training], np.linspace(0, 1, LEVEL_DAYS)).astype(int)
        ):
            price = pd.DataFrame(np.log(listed_on(shelves, day, stores, slice(None))))
            gaps.append(price - price.median())
        return pd.concat(gaps).groupby(level=0).median().fillna(0).to_numpy()

    @cached_property
    def promoted(self) -> np.ndarray:
        """1 for each line that the calendar shows on promotion."""
        panel, calendar = self.panel, self.promotions.get("")
        return calendar.at(panel.day, panel.store, panel.product) if calendar else np.zeros(len(panel))

    @cached_property
    def sightings(self) -> Sightings:
        return Sightings(self.panel, self.promoted)

    @cached_property
    def _hour(self) -> np.ndarray:
        return hour_of(self.panel.log)

    def while_open(
        self, shelf: Shelf, row: np.ndarray, line: np.ndarray, products: slice
    ) -> tuple[Shelf, np.ndarray]:
        """Each shelf once per stretch of the day in which the same restaurants are open."""
        assert self.hours is not None
        hours, hour = self.hours[:, products], self._hour[line]
        edges = np.unique(np.nan_to_num(hours))
        stretch = row * (len(edges) + 1) + edges.searchsorted(hour, side="right")
        _, first, which = np.unique(stretch, return_index=True, return_inverse=True)
        shelf = shelf.take(row[first])
        shelf.available &= is_open(hour[first, None], *hours)
        return shelf, which.astype(np.int32)

    def offered(self, line: np.ndarray, products: slice) -> Shelf:
        first, last = (edges[line] for edges in self._offers_of)
        occasion = np.repeat(np.arange(len(line)), last - first)
        offer = np.arange(len(occasion)) + np.repeat(last - np.cumsum(last - first), last - first)
        inside = (self._offered[offer] >= products.start) & (self._offered[offer] < products.stop)
        offer = offer[inside]
        cells, shape = (
            (occasion[inside], self._offered[offer] - products.start),
            (len(line), products.stop - products.start),
        )
        shelf = Shelf.plain(np.full(shape, np.nan), np.zeros(shape, bool))
        shelf.price[cells] = np.where(self._offer["price"][offer] > 0, self._offer["price"][offer], np.nan)
        shelf.promotion[cells], shelf.available[cells] = np.nan_to_num(self._offer["promotion"][offer]), True
        return shelf


class LogShelves:
    """One view of the shelves, for one pass through the days."""

    def __init__(self, facts: ShelfFacts, view: View) -> None:
        self.facts, self.view, self.panel = facts, view, facts.panel
        self._prices = [spells.reader() for spells in facts.prices]
        self._available = [spells.reader() for spells in facts.available]
        self._promotions = {kind: spells.reader() for kind, spells in facts.promotions.items()}
        self._weeks: dict[int, tuple] = {}

    def __call__(self, occasions: Occasions) -> tuple[Shelf, np.ndarray]:
        """Rows of shelves, and the one that each occasion sees."""
        facts, day = self.facts, occasions.day
        products = self.panel.market.catalog.slices[occasions.local]
        stores = occasions.store
        row: np.ndarray = np.arange(len(occasions), dtype=np.int32)
        if self.panel.dataset.offers is not None and occasions.line is not None:
            return facts.offered(occasions.line, products), row
        if self.view in ("known", "actual"):
            apart = facts.by_store or self.view == "actual"
            stores, row = np.unique(stores if apart else np.zeros_like(stores), return_inverse=True)
        running = {
            kind: np.nan_to_num(spells.on(day, stores, products)) for kind, spells in self._promotions.items()
        }
        promoted = running.pop("", np.zeros((len(stores), products.stop - products.start), np.float32))
        sightings, available = facts.sightings, np.ones(promoted.shape, bool)
        guess = sightings.expected(day, products)
        levelled_list = self.view == "rebuilt" and facts.supplied
        if self.view != "known" and not levelled_list:
            week = self._this_week(occasions, products, stores)
            available = np.isfinite(week) | (self.view != "rebuilt")
            guess = np.where(np.isfinite(week), week, guess)
        price = (sightings.reference[products] * np.exp(guess + sightings.discount * promoted)).astype(
            np.float32
        )
        for listed in (spells.on(day, stores, products) for spells in self._prices):
            price = np.where(listed > 0, listed, price)
        if levelled_list:
            price /= np.exp(facts.store_levels[stores, products])
        for listed in (spells.on(day, stores, products) for spells in self._available):
            available &= listed != 0
        shelf = Shelf(price, price, promoted, available, running)
        if facts.hours is None or occasions.line is None:
            return shelf, row.astype(np.int32)
        return facts.while_open(shelf, row, occasions.line, products)

    def _this_week(self, occasions: Occasions, products: slice, stores: np.ndarray) -> np.ndarray:
        week, others = self.panel.week_of(occasions.day), self.view != "actual"
        if self._weeks.get(occasions.local, (None,))[0] != week:
            lines = self.panel.training if others else np.broadcast_to(True, len(self.panel))
            means = self.facts.sightings.of_week(week, products, lines, levelled=self.view == "rebuilt")
            self._weeks[occasions.local] = week, means
        return self._weeks[occasions.local][1](stores, occasions.consumer if others else None)
