"""Beta beliefs in what is liked, handed down from the world through ever smaller areas to the consumer.

DoorDash describes the levels, but not how α and β pass between them. Here each level's prior is its
parent's posterior mean, with the weight of a stated number of orders.
"""

import numpy as np
import pandas as pd

from abm.ragged import Ragged
from abm.runtime.errors import InputError
from abm.terms.habit import owner_of

AREA_STRENGTH = 50
CONSUMER_STRENGTH = 5
MAX_CELLS = 50_000_000


class MultiLevelCounts:
    """An order is a win for its item and a loss for all the others. Day-parts are counted apart.

    `places` has a row per district and a column per level, the widest first.
    """

    def __init__(self, places: pd.DataFrame, consumers: int, day_parts: int, items: int) -> None:
        if len(places) * day_parts * items > MAX_CELLS or day_parts * items > 1 << 24:
            raise InputError(f"districts × day-parts × things to rank may be {MAX_CELLS:,} at most.")
        levels = [list(places.columns[: depth + 1]) for depth in range(places.shape[1])]
        self._areas = [np.zeros(len(places), int)]
        self._areas += [places.groupby(level, dropna=False).ngroup().to_numpy() for level in levels]
        self._wins = [np.zeros((area.max() + 1, day_parts, items)) for area in self._areas]
        self._own, self._items = Ragged(consumers, fields=1), items

    def add(self, consumer: np.ndarray, district: np.ndarray, part: np.ndarray, item: np.ndarray) -> None:
        for area, wins in zip(self._areas, self._wins, strict=True):
            np.add.at(wins, (area[district], part, item), 1)
        slots = self._own.slots(consumer.astype(np.int32), (part * self._items + item).astype(np.int32))
        np.add.at(self._own.arena[:, 1], slots, 1)

    def posterior(
        self,
        consumer: np.ndarray,
        district: np.ndarray,
        part: np.ndarray,
        area_strength: float,
        consumer_strength: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """α and β per visit and item. The prior is that of the district visited, wherever home may be."""
        districts, which = np.unique(district, return_inverse=True)
        mean = np.full(1, 1 / self._items)
        for area, wins in zip(self._areas, self._wins, strict=True):
            here = wins[area[districts]]
            mean = (area_strength * mean + here) / (area_strength + here.sum(axis=-1, keepdims=True))
        alpha = consumer_strength * mean[which, part]
        own = self._own.read(consumer.astype(np.int32))
        visit = owner_of(own)
        now = own.key // self._items == part[visit]
        alpha[visit[now], own.key[now] % self._items] += own.fields[0, now]
        return alpha.clip(1e-9), (alpha.sum(axis=1, keepdims=True) - alpha).clip(1e-9)
