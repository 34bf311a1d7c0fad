"""The market's own step loop, with a log's occasions, shelves and choices in place of drawn ones."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

import numpy as np

from abm.behavior import Coefficients
from abm.market import Market
from abm.model import MarketModel
from abm.runtime.executor import using
from abm.state.occasions import Block, Occasions, Purchases, occasion_keys
from abm.state.shelf import Shelf
from abm.terms import Term, TermKey, term_class
from calibration.replay.shelves import LogShelves, ShelfFacts, View
from calibration.replay.tape import CHUNK_CELLS, Chunk, Tape


class OnLog(MarketModel):
    """A market whose occasions and shelves are a log's."""

    def __init__(
        self,
        facts: ShelfFacts,
        view: View,
        coefficients: Coefficients,
        replicate: int = 0,
        market: Market | None = None,
    ) -> None:
        self.panel, self.shelves = facts.panel, LogShelves(facts, view)
        super().__init__(market or self.panel.market, coefficients=coefficients, replicate=replicate)

    def run_days(self, days: np.ndarray) -> None:
        for self.day in np.unique(days).tolist():
            self.run_day()

    def apart(self, lines: slice) -> np.ndarray:
        """A label for each of a day's lines. Neighbours with the same one go through the loop together."""
        return self.panel.local[lines]

    def occasions(self) -> list[Occasions]:
        panel, luck = self.panel, self.luck("day", self.day)
        first, last = np.searchsorted(panel.day, [self.day, self.day + 1])
        edges = [first, *(first + 1 + np.flatnonzero(np.diff(self.apart(slice(first, last))))), last]
        occasions = []
        for rows in (slice(*bounds) for bounds in pairwise(edges) if first < last):
            key = occasion_keys(self.market.population.keys, panel.consumer[rows], panel.number[rows], luck)
            line = np.arange(rows.start, rows.stop)
            occasions.append(
                Occasions(
                    self.day, panel.consumer[rows], panel.store[rows], key, int(panel.local[rows.start]), line
                )
            )
        return occasions

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        return self.shelves(occasions)

    def logged(self, block: Block | Occasions) -> Purchases:
        """What these occasions really bought."""
        panel, line = self.panel, np.asarray(block.line)
        outcome = None if panel.outcome is None else panel.outcome[line]
        facts = panel.product[line], panel.quantity[line], panel.price[line], outcome
        # Without dates, one customer's held-out purchase may lie in another's future.
        private = None if panel.dated else ~panel.training[line]
        listing = None if panel.listing is None else panel.listing[line]
        who = block.day, block.consumer, block.store, block.key
        return Purchases(*who, *facts, private=private, listing=listing)


class Replay(OnLog):
    """Follows the log, and records each term's values just before each wanted purchase."""

    def __init__(
        self,
        facts: ShelfFacts,
        view: View,
        terms: Mapping[str, TermKey],
        wanted: np.ndarray,
        shelves: bool,
        market: Market | None,
    ) -> None:
        none = np.zeros(1)
        super().__init__(
            facts,
            view,
            Coefficients(tuple(terms.values()), np.ones((1, len(terms))), none, none > 0),
            market=market,
        )
        self.names, self.wanted, self._needs_shelves = list(terms), wanted, shelves
        self._pending: dict[int, list[Chunk]] = {}
        self._pending_cells: dict[int, int] = {}
        self._tape = Tape()

    def apart(self, lines: slice) -> np.ndarray:
        """Markets in which no line is wanted are only observed, so they need not be kept apart."""
        local = self.panel.local[lines]
        wanted = np.bincount(local, self.wanted[lines]) > 0
        return np.where(wanted[local], local, -1)

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        if self._needs_shelves and self.wanted[occasions.line].any():
            return super().shelf(occasions, segment)
        return self.market.timeline.regular(occasions.local), np.zeros(len(occasions), np.int32)

    def shop(self, block: Block) -> Purchases:
        bought, wanted = self.logged(block), self.wanted[block.line]
        if wanted.any():
            self._record_values(block if wanted.all() else block.take(wanted))
        return bought

    def _record_values(self, block: Block) -> None:
        block.shelf, block.row = block.shelf.narrowed(block.row)
        line = np.asarray(block.line)
        chosen = self.panel.product[line] - np.int32(block.products.start)
        values = dict(zip(self.names, self.values(block), strict=True))
        chunk = Chunk(block.local, block.products, line, chosen, block.per_shelf(block.shelf.absent), values)
        self._pending.setdefault(block.local, []).append(chunk)
        self._pending_cells[block.local] = (
            self._pending_cells.get(block.local, 0) + block.shape[0] * block.shape[1]
        )
        if self._pending_cells[block.local] >= CHUNK_CELLS:
            self._tape.append(Chunk.join(self._pending.pop(block.local)))
            del self._pending_cells[block.local]

    def observers(self) -> list[Callable[[Purchases], None]]:
        return [
            partial(_observe_shared, term) if term.across_customers else term.observe for term in self.terms
        ]

    def run(self) -> Tape:
        days = self.panel.day
        with using(workers=1):  # blocks are recorded in order, and shelves are read in order
            self.run_days(days[days <= days[self.wanted].max(initial=days[0])])
        return Tape([*self._tape, *map(Chunk.join, self._pending.values())])


def _observe_shared(term: Term, bought: Purchases) -> None:
    if len(shared := bought.shareable()):
        term.observe(shared)


def record(
    facts: ShelfFacts,
    terms: Mapping[str, TermKey],
    wanted: np.ndarray,
    view: View = "known",
    shelves: bool = True,
    market: Market | None = None,
) -> Tape:
    """A tape of the `wanted` lines. Without `shelves` it is quicker, and only good for `with_values`."""
    shelves = shelves or any(term_class(key.name).reads_shelf for key in terms.values())
    return Replay(facts, view, terms, wanted, shelves, market).run()
