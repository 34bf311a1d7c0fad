"""Ranking policies. A new one is a subclass of `Ranking`, defined anywhere."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from abm.learning.draws import beta_draws, product_keys
from abm.platform.levels import MultiLevelCounts
from abm.runtime.draws import keys_of
from abm.runtime.errors import blame, positions_of
from abm.runtime.registry import Registry
from abm.state.market_state import MarketState

RANKINGS: Registry[type["Ranking"]] = Registry("rankings")


class Visits(NamedTuple):
    consumer: np.ndarray  # positions in a ranking's `customers`
    district: np.ndarray  # rows of its `places`
    day_part: np.ndarray  # positions in its `day_parts`
    key: np.ndarray  # for keyed random draws


class Ranking:
    """Scores `items`: the cuisines, or whatever else the platform ranks.

    Visits and orders hold the arrays `consumer`, `district` and `day_part`. These are positions in
    `customers` (their ids), `places` (a table of districts) and `day_parts`.
    """

    name: ClassVar[str]  # by default the class's own

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        RANKINGS[cls.name] = cls

    def __init__(self, market: MarketState, spec: Any, items: pd.Index) -> None:
        """`spec` is the scenario's `platform` section."""
        assert market.delivery is not None
        self.market, self.spec, self.items = market, spec, items
        self.customers = market.population.ids
        self.places, self.day_parts = market.delivery.places, market.delivery.day_parts
        self.prepare()

    def prepare(self) -> None:
        """Set up state."""

    def scores(self, visits: Visits) -> np.ndarray:
        """Anything that broadcasts to (visits, items). The highest comes first, and ties go by alphabet.

        Threads call this at once, so it must change nothing.
        """
        raise NotImplementedError

    def observe(self, orders: Visits, item: np.ndarray) -> None:
        """Learn from a day's orders, those of the market's history first. `item` is each one's position."""


class Alphabetical(Ranking):
    name = "alphabetical"

    def scores(self, visits: Visits) -> np.ndarray:
        return np.zeros(len(self.items))


class OperatorSet(Ranking):
    """The written `order`, or that in `local_orders` of the smallest area that has one."""

    name = "operator"

    def prepare(self) -> None:
        self._scores = np.tile(self._score(self.spec.order), (len(self.places), 1))
        areas = self.places.astype(str)
        if {"market", "district"} <= set(areas):
            areas["in_market"] = areas["market"] + "/" + areas["district"]
        with blame("local_orders"):
            positions_of(list(self.spec.local_orders), areas.stack().value_counts().index, "area")
            for level in areas:
                for area, order in self.spec.local_orders.items():
                    self._scores[areas[level] == area] = self._score(order)

    def _score(self, order: list[str]) -> np.ndarray:
        scores = np.zeros(len(self.items))
        scores[positions_of(order, self.items, self.spec.by)] = np.arange(len(order), 0, -1)
        return scores

    def scores(self, visits: Visits) -> np.ndarray:
        return self._scores[visits.district]


class Popularity(Ranking):
    """By the orders so far in the district."""

    name = "popularity"

    def prepare(self) -> None:
        self._orders = np.zeros((len(self.places), len(self.items)))

    def scores(self, visits: Visits) -> np.ndarray:
        return self._orders[visits.district]

    def observe(self, orders: Visits, item: np.ndarray) -> None:
        np.add.at(self._orders, (orders.district, item), 1)


class MultiLevelThompson(Ranking):
    """DoorDash's cuisine filter: Thompson sampling from the belief that this consumer likes each item."""

    name = "thompson"

    def prepare(self) -> None:
        parts = len(self.day_parts) if self.spec.by_day_part else 1
        self.counts = MultiLevelCounts(self.places, len(self.customers), parts, len(self.items))
        self._item_keys = keys_of(self.items)

    def scores(self, visits: Visits) -> np.ndarray:
        spec, part = self.spec, visits.day_part * self.spec.by_day_part
        strengths = spec.area_strength, spec.consumer_strength
        alpha, beta = self.counts.posterior(visits.consumer, visits.district, part, *strengths)
        return beta_draws(alpha, beta, product_keys(~visits.key, self._item_keys))

    def observe(self, orders: Visits, item: np.ndarray) -> None:
        self.counts.add(orders.consumer, orders.district, orders.day_part * self.spec.by_day_part, item)
