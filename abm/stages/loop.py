"""The one loop that simulation, studies and replay all go through."""

from collections.abc import Callable, Iterable, Mapping
from math import prod
from typing import Any, cast

import numpy as np

from abm.runtime.errors import InputError
from abm.runtime.executor import in_threads
from abm.stages.arrivals import Arrivals
from abm.stages.base import HOOKS, Stage
from abm.stages.choice import Choice
from abm.stages.demand import Demand
from abm.stages.shelves import Shelves
from abm.state.occasions import Block, Occasions, Purchases

BLOCK_OCCASIONS = 8192
BLOCK_CELLS = 1 << 22  # bounds what a term that returns a dense array allocates
THREADED_FROM = 1500  # occasions a day; below this, handing work to threads costs more than it saves


class Stages:
    """A run's stages by name, in order. One that is None keeps its place, and does nothing."""

    def __init__(self, stages: Mapping[str, Stage | None]) -> None:
        self._stages = dict(stages)
        self.threaded = True
        self.replace()

    def __getitem__(self, name: str) -> Any:
        return self._stages[name]

    def replace(self, **stages: Stage | None) -> None:
        """Put stages in the places of those with their names. A new name goes last."""
        self._stages |= stages
        self.arrivals = cast(Arrivals, self["arrivals"])
        self.shelves = cast(Shelves, self["shelves"])
        self.demand = cast(Demand, self["demand"])
        self.choice = cast(Choice, self["choice"])
        present = list(filter(None, self._stages.values()))
        self._hooks = {hook: [getattr(each, hook) for each in present if each.has(hook)] for hook in HOOKS}
        self._observers = [observe for stage in present for observe in stage.observers()]

    def learning(self) -> list[Stage]:
        """The stages that shape what is offered, and learn from purchases how."""
        return [
            stage for stage in self._stages.values() if stage and stage.has("offer") and stage.has("observe")
        ]

    def run_day(self, day: int) -> None:
        """All of a day's choices see the state before it. Only then does any stage observe them."""
        occasions = self.arrivals.occasions(day, self.rate(day))
        each = in_threads if self.threaded and sum(map(len, occasions)) >= THREADED_FROM else _in_turn
        if parts := [part for some in occasions for part in self._split(some)]:
            bought = Purchases.join(each(self._shop, parts))
            for settle in self._hooks["settle"]:
                settle(bought)
            each(lambda observe: observe(bought), self._observers)
        for end_day in self._hooks["end_day"]:
            end_day(day)

    def rate(self, day: int) -> np.ndarray | float | None:
        """What multiplies that day's trips, or None if no stage has a say."""
        if not self._hooks["rate"]:
            return None
        everyone = len(self.arrivals.trip_rate)
        rates = {name: stage.rate(day) for name, stage in self._stages.items() if stage and stage.has("rate")}
        return prod(_checked_rate(name, rate, everyone) for name, rate in rates.items())

    def block(self, occasions: Occasions) -> Block:
        """Occasions in front of their shelves."""
        return self.offered(self.shelves.block(occasions))

    def offered(self, block: Block) -> Block:
        for offer in self._hooks["offer"]:
            offer(block)
        return block

    def _shop(self, occasions: Occasions) -> Purchases:
        block = self.block(occasions)
        for shop in self._hooks["shop"]:
            block = shop(block)
        assert block.bought is not None
        return block.bought

    def _split(self, occasions: Occasions) -> list[Occasions]:
        products = self.shelves.market.catalog.slices[occasions.local]
        most = max(1, min(BLOCK_OCCASIONS, BLOCK_CELLS // (products.stop - products.start)))
        if len(occasions) <= min(most, THREADED_FROM):
            return [occasions]
        parts = 2 * -(-len(occasions) // (2 * most))  # even, so that threads finish together
        size = -(-len(occasions) // parts)
        return [occasions.take(slice(first, first + size)) for first in range(0, len(occasions), size)]


def _checked_rate(stage: str, rate: Any, consumers: int) -> np.ndarray:
    rate = np.asarray(rate)
    if rate.shape not in ((), (1,), (consumers,)):
        found = f"has the shape {rate.shape}"
    elif rate.dtype.kind not in "biuf":
        found = "is not a number"
    elif (wrong := rate[~(np.isfinite(rate) & (rate >= 0))]).size:
        found = f"holds {wrong[0]}"
    else:
        return rate
    raise InputError(
        f"{stage}: its `rate` {found}. Return a finite number of 0 or more, "
        f"or one for each of the {consumers:,} consumers."
    )


def _in_turn(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [function(item) for item in items]
