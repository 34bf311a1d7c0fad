"""Who shops today."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from abm.runtime.draws import stream
from abm.runtime.errors import InputError
from abm.runtime.executor import in_threads
from abm.stages.base import Stage
from abm.state.market_state import MarketState
from abm.state.occasions import Occasions, arrivals, occasion_keys
from abm.state.population import MAX_RATE

CACHED_CONSUMERS = 1 << 15  # whose keys and rates fit the L2 cache
MAX_TRIPS = 5 * MAX_RATE  # a day; the chance of none, exp(-rate), underflows at 745


class Arrivals(Stage):
    """Each consumer's trips are a Poisson process, or there is exactly one a day."""

    def __init__(self, market: MarketState, trip_rate: np.ndarray, replicates: Sequence[int]) -> None:
        """`replicates` has the number of each of the market's copies."""
        self.market, self.replicates = market, replicates
        self.trip_rate = np.minimum(trip_rate, MAX_TRIPS)
        self._no_trip = np.exp(-self.trip_rate)
        self.removed: set[int] = set()

    def set_rate(self, consumer: int, trips: float) -> None:
        self.trip_rate[consumer], self._no_trip[consumer] = trips, np.exp(-trips)

    def rates(self, factor: np.ndarray | float | None) -> np.ndarray:
        """Each consumer's trips a day, when the stages multiply them by `factor`."""
        if factor is None:
            return self.trip_rate
        if self.market.population.shops_daily:
            raise InputError(
                "Arrivals are daily, so no season, stock or stage can move their rate. "
                "Set `consumers.arrivals` to random."
            )
        return np.minimum(self.trip_rate * factor, MAX_TRIPS)

    def occasions(self, day: int, factor: np.ndarray | float | None) -> list[Occasions]:
        """By local market."""
        market, population = self.market, self.market.population
        consumer, key = self._drawn(day, factor)
        if population.stays is not None or self.removed:
            present = self.present(day, consumer)
            consumer, key = consumer[present], key[present]
        if market.delivery:
            journeys = stream(market.seed, self.replicates[0], "journeys")
            rows, where = market.delivery.whereabouts(day, consumer, journeys)
            consumer, key = consumer[rows], key[rows]
            edges = where.searchsorted(range(len(population.edges))).tolist()
        else:
            edges = consumer.searchsorted(population.edges.astype(np.int32)).tolist()
        store = codes_of(market.home_store, len(market.stores), consumer)
        return [
            Occasions(day, consumer[first:last], store[first:last], key[first:last], local)
            for local, (first, last) in enumerate(pairwise(edges))
            if first < last
        ]

    def day_key(self, day: int, copy: int = 0) -> np.uint64:
        return stream(self.market.seed, self.replicates[copy], "day", day)

    def _drawn(self, day: int, factor: np.ndarray | float | None) -> tuple[np.ndarray, np.ndarray]:
        """Each occasion's consumer and key."""
        keys, people, rate = self.market.population.keys, self.market.people, self.rates(factor)
        if self.market.population.shops_daily:
            consumer = np.arange(people, dtype=np.int32)
            return consumer, occasion_keys(keys, consumer, np.zeros(people, np.uint64), self.day_key(day))
        no_trip = self._no_trip if factor is None else np.exp(-rate)
        ranges = [
            (
                self.day_key(day, copy),
                copy * people + first,
                copy * people + min(first + CACHED_CONSUMERS, people),
            )
            for copy in range(self.market.copies)
            for first in range(0, people, CACHED_CONSUMERS)
        ]
        if len(ranges) == 1:
            return arrivals(keys, rate, no_trip, *ranges[0])
        parts = in_threads(lambda some: arrivals(keys, rate, no_trip, *some), ranges)
        consumers, occasions = zip(*parts, strict=True)
        return np.concatenate(consumers), np.concatenate(occasions)

    def present(self, day: int, consumer: np.ndarray) -> np.ndarray:
        """Which of them have joined the market, and not left it."""
        present = ~np.isin(consumer, np.fromiter(self.removed, np.int32))
        if (stays := self.market.population.stays) is not None:
            joins, leaves = stays.take(consumer, axis=0).T
            present &= (joins <= day) & (day < leaves)
        return present


def codes_of(codes: np.ndarray, kinds: int, consumer: np.ndarray) -> np.ndarray:
    """`codes[consumer]`, without the cache misses where there is only one kind."""
    return codes.take(consumer) if kinds > 1 else np.zeros(len(consumer), codes.dtype)
