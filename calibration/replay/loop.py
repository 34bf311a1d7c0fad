"""The market's own stages, with a log's occasions, shelves and choices in place of drawn ones."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import pairwise

import numpy as np

from abm.day import stages_of
from abm.market import Market
from abm.runtime.executor import using
from abm.stages.arrivals import Arrivals
from abm.stages.base import Observer, Stage
from abm.stages.choice import Choice
from abm.stages.loop import Stages
from abm.stages.shelves import Shelves
from abm.state.occasions import Block, Occasions, Purchases, occasion_keys
from abm.state.shelf import Shelf
from abm.terms import Term, TermKey, term_class
from abm.terms.mixture import Coefficients
from calibration.replay.panel import Panel
from calibration.replay.recording import CHUNK_CELLS, Chunk, Recording
from calibration.replay.shelves import LogShelves, ShelfFacts, View


def on_log(facts: ShelfFacts, view: View, market: Market, choice: Choice, replicate: int = 0) -> Stages:
    """A market that makes its own choices, on a log's occasions and shelves."""
    stages = stages_of(market, choice, [replicate])
    stages.replace(
        arrivals=_LoggedArrivals(facts.panel, market, replicate),
        shelves=_LoggedShelves(market, LogShelves(facts, view)),
        metrics=None,
        sales=None,
    )
    return stages


def following_log(
    facts: ShelfFacts, view: View, market: Market, choice: "Following", wanted: np.ndarray, shelves: bool
) -> Stages:
    """A market that also buys what the log bought. Only `wanted` lines get `shelves`."""
    stages = stages_of(market, choice)
    stages.replace(
        arrivals=_LoggedArrivals(facts.panel, market, 0, wanted),
        shelves=_LoggedShelves(market, LogShelves(facts, view), wanted & shelves),
        checkout=_LoggedPurchases(facts.panel),
        metrics=None,
        outcomes=None,
        sales=None,
    )
    return stages


def run_days(stages: Stages, days: np.ndarray) -> None:
    with using(workers=1):  # a log's shelves are read in order
        for day in np.unique(days).tolist():
            stages.run_day(day)


class _LoggedArrivals(Arrivals):
    def __init__(
        self, panel: Panel, market: Market, replicate: int, wanted: np.ndarray | None = None
    ) -> None:
        self.panel, self.market, self.replicates, self._wanted = panel, market, [replicate], wanted

    def occasions(self, day: int, factor: np.ndarray | float | None) -> list[Occasions]:
        panel, day_key = self.panel, self.day_key(day)
        first, last = np.searchsorted(panel.day, [day, day + 1])
        group = panel.local[first:last]
        if self._wanted is not None:  # Markets in which no line is wanted are only observed, all together.
            group = np.where(np.bincount(group, self._wanted[first:last])[group] > 0, group, -1)
        edges = [first, *(first + 1 + np.flatnonzero(np.diff(group))), last]
        occasions = []
        for rows in (slice(*bounds) for bounds in pairwise(edges) if first < last):
            consumer, local = panel.consumer[rows], int(panel.local[rows.start])
            key = occasion_keys(self.market.population.keys, consumer, panel.number[rows], day_key)
            line = np.arange(rows.start, rows.stop)
            occasions.append(Occasions(day, consumer, panel.store[rows], key, local, line))
        return occasions


class _LoggedShelves(Shelves):
    def __init__(self, market: Market, shelves: LogShelves, wanted: np.ndarray | None = None) -> None:
        super().__init__(market, market.timeline)
        self._shelves, self._wanted = shelves, wanted

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        if self._wanted is None or occasions.line is None or self._wanted[occasions.line].any():
            return self._shelves(occasions)
        return self.timeline.regular(occasions.local), np.zeros(len(occasions), np.int32)


class _LoggedPurchases(Stage):
    def __init__(self, panel: Panel) -> None:
        self.panel = panel

    def shop(self, block: Block) -> Block:
        panel, line = self.panel, np.asarray(block.line)
        outcome = None if panel.outcome is None else panel.outcome[line]
        facts = panel.product[line], panel.quantity[line], panel.price[line], outcome
        # Without dates, one customer's held-out purchase may lie in another's future.
        private = None if panel.dated else ~panel.training[line]
        listing = None if panel.listing is None else panel.listing[line]
        who = block.day, block.consumer, block.store, block.key
        block.bought = Purchases(*who, *facts, private=private, listing=listing)
        return block


class Following(Choice):
    """Chooses nothing, and lets every term learn from the log, the stable ones too."""

    def shop(self, block: Block) -> Block:
        return block

    def observers(self) -> list[Observer]:
        return [
            partial(_observe_shared, term) if term.across_customers else term.observe for term in self.terms
        ]


def _observe_shared(term: Term, bought: Purchases) -> None:
    if len(shared := bought.shareable()):
        term.observe(shared)


class _Recorder(Following):
    """Records each term's values just before each wanted purchase."""

    def __init__(
        self, panel: Panel, market: Market, terms: Mapping[str, TermKey], wanted: np.ndarray
    ) -> None:
        keys, none = tuple(terms.values()), np.zeros(1)
        super().__init__(
            market, market.terms(keys), Coefficients(keys, np.ones((1, len(keys))), none, none > 0)
        )
        self.panel, self._names, self._wanted = panel, list(terms), wanted
        self._pending: dict[int, list[Chunk]] = {}
        self._pending_cells = Counter[int]()
        self._recording = Recording()

    def shop(self, block: Block) -> Block:
        wanted = self._wanted[block.line]
        if wanted.any():
            self._record_values(block if wanted.all() else block.take(wanted))
        return block

    def _record_values(self, block: Block) -> None:
        block.shelf, block.row = block.shelf.narrowed(block.row)
        line = np.asarray(block.line)
        chosen = self.panel.product[line] - np.int32(block.products.start)
        values = dict(zip(self._names, self.values(block), strict=True))
        chunk = Chunk(block.local, block.products, line, chosen, block.per_shelf(block.shelf.absent), values)
        self._pending.setdefault(block.local, []).append(chunk)
        self._pending_cells[block.local] += block.shape[0] * block.shape[1]
        if self._pending_cells[block.local] >= CHUNK_CELLS:
            self._recording.append(Chunk.join(self._pending.pop(block.local)))
            del self._pending_cells[block.local]

    def recording(self) -> Recording:
        return Recording([*self._recording, *map(Chunk.join, self._pending.values())])


def record(
    facts: ShelfFacts,
    terms: Mapping[str, TermKey],
    wanted: np.ndarray,
    view: View = "known",
    shelves: bool = True,
    market: Market | None = None,
) -> Recording:
    """A recording of the `wanted` lines. Without `shelves` it is quicker, but has only the values."""
    shelves = shelves or any(term_class(key.name).reads_shelf for key in terms.values())
    market, days = market or facts.panel.market, facts.panel.day
    recorder = _Recorder(facts.panel, market, terms, wanted)
    stages = following_log(facts, view, market, recorder, wanted, shelves)
    run_days(stages, days[days <= days[wanted].max(initial=days[0])])
    return recorder.recording()


class Replay:
    """The recording of some lines, kept up with the terms' parameters."""

    def __init__(self, facts: ShelfFacts, keys: Mapping[str, TermKey], lines: np.ndarray) -> None:
        self._facts, self._keys, self._lines = facts, keys, lines
        self.recording = record(facts, keys, lines)

    def update(self, keys: Mapping[str, TermKey]) -> Recording:
        """Record again the terms whose parameters have changed."""
        if changed := {name: key for name, key in keys.items() if key != self._keys[name]}:
            self.recording = self.recording.without(changed)  # first: a learner's are most of the memory
            self.recording = self.recording.with_values(self.record(changed))
            self._keys = {**self._keys, **changed}
        return self.recording

    def record(self, keys: Mapping[str, TermKey], market: Market | None = None) -> Recording:
        """More values for the same lines: of other terms, or of terms as they are in another market."""
        return record(self._facts, keys, self._lines, shelves=False, market=market)
