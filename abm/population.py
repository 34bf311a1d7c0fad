"""The consumers: who they are, where they shop and how often."""

from functools import cached_property

import numpy as np
import pandas as pd

from abm.catalog import Catalog
from abm.errors import InputError, blame, positions_of
from abm.randomness import categorical, keys_of, mix, normal, uniform
from abm.scenario import MAX_CONSUMERS, MAX_RATE, Scenario
from abm.tables import read_table, snake_case
from abm.worlds.spec import LEVELS

NUMBERS = ["purchase_rate", "buy_probability", "quantity", "x", "y", "first_step", "counted"]


class Population:
    """Consumers sorted by local market and id, so that each market's are one slice in any row order."""

    def __init__(self, scenario: Scenario, catalog: Catalog) -> None:
        self._scenario, self._catalog = scenario, catalog
        spec = scenario.consumers
        if spec.table is None:
            self.table = pd.DataFrame(index=pd.RangeIndex(spec.count))
            self.keys = mix(np.arange(1, len(self.table) + 1, dtype=np.uint64))
            edges = [products.start for products in catalog.slices]
            listed_before = np.cumsum(catalog.listed, dtype=np.int64)[edges] - catalog.listed[edges]
            firsts = listed_before * len(self) // catalog.listed.sum()
            self.local = (np.searchsorted(firsts, np.arange(len(self)), side="right") - 1).astype(np.int32)
        else:
            self._read_table()
        self.edges = np.searchsorted(self.local, np.arange(len(catalog.markets) + 1))
        """Local market i has the consumers `edges[i]:edges[i + 1]`."""
        self.segments = pd.Index(list(scenario.segments) or ["all"], name="segment")
        self.segment = self._assign_segments()
        self.purchase_rate = self._rates()

    def _read_table(self) -> None:
        labels = ["customer", "segment", "store", "market", *map(snake_case, self._scenario.categories)]
        labels += LEVELS if self._scenario.delivers else []
        source, markets = self._scenario.consumers.table, self._catalog.markets
        table = read_table(source, ids=labels, numbers=NUMBERS, required=["customer"], name="consumers")
        if not 0 < len(table) <= MAX_CONSUMERS:
            raise InputError(f"there are {len(table):,}. Give between 1 and {MAX_CONSUMERS:,}.")
        for repeated in table["customer"][table["customer"].duplicated()][:1]:
            raise InputError(f"customer '{repeated}' is listed twice.")
        table = table.sort_values("customer")
        keys = keys_of(table["customer"])
        if "market" in table and len(markets) > 1:
            local = positions_of(table["market"], markets, "market")
        else:
            sizes = np.bincount(self._catalog.local, self._catalog.listed)
            local = categorical(sizes, keys, self._scenario.seed, "market")
        order = np.argsort(local, kind="stable")
        self.table, self.keys = table.iloc[order].reset_index(drop=True), keys[order]
        self.local = local[order].astype(np.int32)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def ids(self) -> pd.Index:
        numbered = "customer" not in self.table
        return pd.Index(
            pd.RangeIndex(1, len(self) + 1).astype(str) if numbered else self.table["customer"],
            name="customer",
        )

    def rows(self, customers: pd.Series | list[str]) -> np.ndarray:
        return positions_of(customers, self.ids, "customer").astype(np.int32)

    def numbers(self, name: str, default: float, low: float, high: float) -> np.ndarray:
        """An optional numeric column, with `default` where it is not given."""
        values = (
            self.table[name].fillna(default).to_numpy(float)
            if name in self.table
            else np.full(len(self), float(default))
        )
        for row in np.flatnonzero((values < low) | (values > high))[:1]:
            raise InputError(f"the {name} of '{self.ids[row]}' is {values[row]:g}. Give {low:g} to {high:g}.")
        return values

    def assign(self, column: str, names: pd.Index, shares: np.ndarray) -> np.ndarray:
        """Each consumer's place among `names`: as the table says, or else drawn by `shares`."""
        assigned = np.zeros(len(self), np.int32)
        given = self.table[column].dropna() if column in self.table else pd.Series([], dtype=str)
        if len(given) < len(self) and len(names) > 1:
            if not np.all(shares.sum(axis=-1) > 0):
                raise InputError(f"give at least one {column} a share above 0.")
            assigned = categorical(shares, self.keys, self._scenario.seed, column)
        assigned[given.index] = positions_of(given, names, column)
        return assigned

    @cached_property
    def membership(self) -> np.ndarray:
        """The chance of each segment: one row for all, or a row each from columns such as `segment_loyal`."""
        shares = np.array([segment.share for segment in self._scenario.segments.values()] or [1.0])
        shares = shares / (shares.sum() or 1)
        columns = [snake_case(f"segment {name}") for name in self.segments]
        if not set(columns) <= set(self.table):
            return shares
        return np.column_stack(
            [self.numbers(c, share, 0, 1) for c, share in zip(columns, shares, strict=True)]
        )

    def _assign_segments(self) -> np.ndarray:
        if not self._scenario.segments:
            return np.zeros(len(self), np.int32)
        return self.assign("segment", self.segments, self.membership)

    def _rates(self) -> np.ndarray:
        spec, most = self._scenario.consumers, MAX_RATE * self._scenario.step_days
        rates = self.numbers("purchase_rate", spec.purchase_rate, 0, most)
        if spread := spec.rate_spread:
            rates = rates * np.exp(spread * normal(self.keys, self._scenario.seed, "rate") - spread**2 / 2)
        return np.minimum(rates, most)

    @cached_property
    def location(self) -> np.ndarray:
        """The table's `x` and `y`, or else places drawn in the unit square."""
        if {"x", "y"} <= set(self.table):
            places = self.table[["x", "y"]]
            return places.fillna(places.mean()).fillna(0).to_numpy(float)
        return np.column_stack([uniform(self.keys, self._scenario.seed, axis) for axis in "xy"])

    @cached_property
    def ideal_points(self) -> np.ndarray | None:
        """Points in attribute space, or None where they are to be estimated from purchases."""
        source, space = self._scenario.consumers.ideal_points, self._catalog.space
        if source is None:
            estimated = self._scenario.history is not None
            return None if estimated else space.draw_points(self.keys, self._scenario.seed)
        with blame("consumers.ideal_points"):
            table = read_table(source, ids=["customer", "brand"], required=["customer"], name="ideal_points")
            points = np.zeros((len(self), space.positions.shape[1]), np.float32)
            points[self.rows(table["customer"])] = space.read_points(table.drop(columns="customer"))
        return points
