"""The shelves of a scenario on any day: its regular shelves with the running events applied."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np
import pandas as pd

from abm.events.base import Event
from abm.events.plan import PlannedShelves
from abm.runtime.errors import InputError, blame, positions_of
from abm.runtime.memory import SHELF_CELL_BYTES, TARGET_BYTES, require_memory
from abm.state.clock import MAX_STEPS, WEEK
from abm.state.market_state import MarketState
from abm.state.shelf import Shelf

FOREVER = 1 << 30
_TRACING = Lock()  # runs on several threads share a timeline


@dataclass
class Scheduled:
    event: Event
    first_day: int
    last_day: int
    products: np.ndarray  # catalog rows
    stores: np.ndarray | None
    segments: np.ndarray | None


@dataclass
class _LocalShelves:
    """Row 0 serves every store that has no row of its own. Segments get rows only if an event names them."""

    regular: Shelf
    stores: np.ndarray
    segments: int
    events: list[tuple[Scheduled, tuple[np.ndarray, ...]]] = field(default_factory=list)
    changes: list[int] = field(default_factory=list)
    planned: PlannedShelves | None = None
    recent_cuts: list[np.ndarray] = field(default_factory=list)  # at the start of each week so far


class Timeline:
    def __init__(
        self,
        market: MarketState,
        events: list[Event],
        plan: pd.DataFrame | None = None,
        deal_half_life: float | None = None,
    ) -> None:
        """With a `deal_half_life` in days, shelves also carry the trace of earlier weeks' deals."""
        self.market, self.plan = market, plan
        self._deals_kept = deal_half_life and 0.5 ** (WEEK / deal_half_life)
        self.events = []
        sweeping = sum(not (e.products or e.brand or e.where or e.launches) for e in events)
        require_memory({"Give fewer events for all products.": sweeping * len(market.catalog) * TARGET_BYTES})
        for number, event in enumerate(events):
            with blame(f"events.{number} ({event.kind})"):
                self.events.append(self._schedule(event))
        self.events.sort(key=lambda scheduled: (scheduled.event.priority, scheduled.first_day))
        local = market.catalog.local[market.assortment["product"].to_numpy()]
        listed = dict(list(market.assortment.groupby(local)))
        self._locals = [self._prepare(part, listed.get(i)) for i, part in enumerate(market.catalog.slices)]
        self._latest: dict[int, tuple[int, Shelf]] = {}

    def _schedule(self, event: Event) -> Scheduled:
        market = self.market
        first = market.clock.day_of(event.start)
        last = FOREVER if event.end is None else market.clock.day_of(event.end, last=True)
        if last < first:
            raise InputError(f"it ends ({event.end}) before it starts ({event.start}).")
        if last < 0:
            raise InputError(
                f"it ends ({event.end}) before the market starts ({market.clock.start}), so it has no "
                "effect. Give a later date, or a step number."
            )
        if first >= MAX_STEPS * market.clock.step_days:
            raise InputError(
                f"it starts after step {MAX_STEPS:,}, the last of any run. Write a date as 2018-01-31."
            )
        products = event.targets(market)
        stores = None if event.stores is None else positions_of(event.stores, market.stores, "store")
        segments = (
            None if event.segments is None else positions_of(event.segments, market.segments, "segment")
        )
        return Scheduled(event, first, min(last, FOREVER), products, stores, segments)

    def _prepare(self, products: slice, listed: pd.DataFrame | None) -> _LocalShelves:
        inside = [
            (e, e.products[(e.products >= products.start) & (e.products < products.stop)])
            for e in self.events
        ]
        events = [(scheduled, rows - products.start) for scheduled, rows in inside if len(rows)]
        named = [scheduled.stores for scheduled, _ in events if scheduled.stores is not None]
        plan = self.plan
        if plan is not None:
            plan = plan[plan["product"].between(products.start, products.stop - 1)]
            named.append(plan["store"].to_numpy())
        stores = np.unique(np.concatenate([[-1], *named, [] if listed is None else listed["store"]])).astype(
            int
        )
        segments = len(self.market.segments) if any(e.segments is not None for e, _ in events) else 1
        size = len(stores) * segments * (products.stop - products.start)
        require_memory({"Give fewer stores or segments a shelf of their own.": size * SHELF_CELL_BYTES})
        price = np.tile(self.market.catalog.price[products], (len(stores), 1))
        available = np.tile(self.market.catalog.listed[products], (len(stores), 1))
        recent_cut = np.zeros(price.shape)
        if listed is not None:
            cells = np.searchsorted(stores, listed["store"]), listed["product"].to_numpy() - products.start
            recent_cut[cells] = listed["recent_cut"].fillna(0)
            available[cells[0]] = False
            available[cells] = True
            price[cells] = np.where(listed["price"].isna(), price[cells], listed["price"])
        available[:, self.market.catalog.numbers("off_shelf")[products] > 0] = False
        for scheduled, columns in events:
            if scheduled.event.launches:
                available[:, columns] = False
        store_of, segment_of = np.repeat(stores, segments), np.tile(np.arange(segments), len(stores))
        regular = Shelf.plain(price, available).take(np.repeat(np.arange(len(stores)), segments))
        local = _LocalShelves(regular, stores, segments, recent_cuts=[recent_cut.repeat(segments, axis=0)])
        if plan is not None and len(plan):
            local.planned = PlannedShelves(plan, regular, store_of, products, self.market.promotion_kinds)
        for scheduled, columns in events:
            reached = np.ones(len(store_of), bool)
            for wanted, actual in ((scheduled.stores, store_of), (scheduled.segments, segment_of)):
                reached &= wanted is None or np.isin(actual, wanted)
            local.events.append((scheduled, np.ix_(reached, columns)))
        changes = {-FOREVER} | {day for e, _ in events for day in (e.first_day, e.last_day + 1)}
        if local.planned:
            changes.update(range(WEEK, WEEK * local.planned.weeks + 1, WEEK))
        local.changes = sorted(changes)
        return local

    def without_products(self) -> list[Scheduled]:
        """The events whose products are never on any shelf that they reach."""
        found = set()
        for local in self._locals:
            ever = local.regular.available | (local.planned is not None)
            for scheduled, cells in local.events:
                ever[cells] |= scheduled.event.launches
            found |= {id(scheduled) for scheduled, cells in local.events if ever[cells].any()}
        return [scheduled for scheduled in self.events if id(scheduled) not in found]

    def _shelf_from(self, local: int, day: int) -> Shelf:
        shelves = self._locals[local]
        running = [(e.event, cells) for e, cells in shelves.events if e.first_day <= day <= e.last_day]
        shelf = shelves.regular.copy() if running or shelves.planned else shelves.regular
        if shelves.planned:
            shelves.planned.apply(shelf, day)
        for event, cells in running:
            event.apply(shelf, cells, self.market)
        return shelf

    def regular(self, local: int) -> Shelf:
        """The shelf with no event running, and without the products that events launch."""
        return self._locals[local].regular

    def on(self, day: int, local: int) -> Shelf:
        since = self._unchanged_since(day, local)
        if self._deals_kept:
            since = max(since, day - day % WEEK)
        latest = self._latest.get(local)
        if latest is None or latest[0] != since:
            shelf = self._shelf_from(local, since)
            if self._deals_kept:
                shelf = replace(shelf, recent_cut=self._recent_cut(local, max(day, 0) // WEEK))
            latest = self._latest[local] = since, shelf
        return latest[1]

    def _unchanged_since(self, day: int, local: int) -> int:
        changes = self._locals[local].changes
        return changes[bisect_right(changes, day) - 1]

    def _recent_cut(self, local: int, week: int) -> np.ndarray:
        traces, kept = self._locals[local].recent_cuts, float(self._deals_kept or 0)
        with _TRACING:
            for past in range(len(traces) - 1, week):
                days = Counter(
                    self._unchanged_since(day, local) for day in range(WEEK * past, WEEK * (past + 1))
                )
                cut = sum(self._shelf_from(local, since).cut * count / WEEK for since, count in days.items())
                traces.append(kept * traces[-1] + (1 - kept) * cut)
        return traces[week]

    def changes(self, local: int) -> list[int]:
        """The days on which the shelf may differ from the day before."""
        return self._locals[local].changes[1:]

    def rows(self, local: int, store: np.ndarray, segment: np.ndarray) -> np.ndarray:
        """The shelf row that each occasion sees."""
        shelves = self._locals[local]
        if len(shelves.regular.price) == 1:
            return np.zeros(len(store), np.int32)
        row = np.searchsorted(shelves.stores, store, side="right") - 1
        row[shelves.stores[row] != store] = 0
        return (row * shelves.segments + (segment if shelves.segments > 1 else 0)).astype(np.int32)
