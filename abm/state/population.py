"""The consumers: who they are, where they shop and how often."""

from functools import cached_property

import numpy as np
import pandas as pd

from abm.io.tables import read_table, snake_case
from abm.runtime.draws import categorical, keys_of, mix, normal, uniform
from abm.runtime.errors import InputError, blame, positions_of
from abm.scenario import MAX_CONSUMERS, MAX_RATE, MAX_STEPS, Scenario
from abm.state.catalog import Catalog
from abm.worlds.spec import LEVELS

NUMBERS = ["purchase_rate", "buy_probability", "quantity", "x", "y", "first_step", "last_step", "counted"]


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
        self.stays = self._stays()
        """(consumers, 2): each one's first day, and the day after their last. None if all stay throughout."""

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
        sizes = np.bincount(self._catalog.local, self._catalog.listed)
        local = categorical(sizes, keys, self._scenario.seed, "market")
        if "market" in table and len(markets) > 1:
            local[table["market"].notna()] = positions_of(table["market"].dropna(), markets, "market")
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

    def all_have(self, column: str) -> bool:
        return column in self.table and bool(self.table[column].notna().all())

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
        if len(columns) == 1 or not set(columns) & set(self.table):
            return shares
        given = np.column_stack([self.numbers(column, np.nan, 0, 1) for column in columns])
        # The segments that a consumer has no chance for divide what is left, by their shares.
        left, open_shares = (1 - np.nansum(given, axis=1, keepdims=True)).clip(0), np.isnan(given) * shares
        divided = left * open_shares / open_shares.sum(axis=1, keepdims=True).clip(1e-300)
        return np.where(np.isnan(given), divided, given)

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

    def _stays(self) -> np.ndarray | None:
        scenario = self._scenario
        newcomers = scenario.delivery.newcomers if scenario.delivery else 0
        if not newcomers and not {"first_step", "last_step"} & set(self.table):
            return None
        first, last = (
            self.numbers("first_step", np.nan, 1, np.inf),
            self.numbers("last_step", np.inf, 0, np.inf),
        )
        for row in np.flatnonzero(last < first)[:1]:
            raise InputError(f"the last_step of '{self.ids[row]}' is before their first_step.")
        draw = uniform(self.keys, scenario.seed, "newcomer") / (newcomers or 1e-20)
        drawn = np.where(draw < 1, draw * scenario.steps, 0)
        steps = np.column_stack([np.where(np.isnan(first), drawn, first - 1), last])
        return (steps.clip(max=MAX_STEPS) * scenario.step_days).astype(np.int32)

    @cached_property
    def location(self) -> np.ndarray:
        """The table's `x` and `y`, or else places drawn in the unit square."""
        drawn = np.column_stack([uniform(self.keys, self._scenario.seed, axis) for axis in "xy"])
        given = self.table.reindex(columns=["x", "y"]).to_numpy(float)
        return np.where(np.isnan(given), drawn, given)

    @cached_property
    def ideal_points(self) -> np.ndarray | None:
        """Points in attribute space. Those left to estimate from purchases are NaN; None if all are."""
        source, estimated = self._scenario.consumers.ideal_points, self._scenario.history is not None
        if source is None:
            return None if estimated else self.unknown_points()
        points = self.unknown_points()
        # A fit that does not state `unknown_tastes` is of format 1, and held the unlisted at the average.
        if estimated and (self._scenario.consumers.unknown_tastes or not self._scenario.is_fitted):
            points[:] = np.nan
        with blame("consumers.ideal_points"):
            labels = ["customer", "brand", *map(snake_case, self._scenario.categories)]
            table = read_table(source, ids=labels, required=["customer"], name="ideal_points")
            for repeated in table["customer"][table["customer"].duplicated()][:1]:
                raise InputError(f"customer '{repeated}' is listed twice.")
            rows, cells = self.rows(table["customer"]), table.drop(columns="customer")
            if not self._scenario.is_fitted:  # a fit keeps the user's table, whatever else that describes
                self._catalog.require_known(cells)
            filled = cells.notna().any(axis=1).to_numpy()
            points[rows[filled]] = self._catalog.space.read_points(cells)[filled]
        return points

    def unknown_points(self) -> np.ndarray:
        """The ideal points of consumers of whom nothing is known."""
        space = self._catalog.space
        if self._scenario.draws_tastes:
            return space.draw_points(self.keys, self._scenario.seed)
        return np.zeros((len(self), space.positions.shape[1]), np.float32)
