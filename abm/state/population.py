"""The consumers: who they are, where they shop and how often."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from abm.io.schema import Strict, TableSource
from abm.io.tables import read_table, snake_case
from abm.runtime.draws import categorical, keys_of, mix, normal, uniform
from abm.runtime.errors import InputError, positions_of
from abm.state.catalog import Catalog
from abm.state.clock import MAX_STEPS, Clock

MAX_CONSUMERS = 20_000_000
MAX_RATE = 100  # occasions per consumer per day
NUMBERS = ["purchase_rate", "buy_probability", "quantity", "x", "y", "first_step", "last_step", "counted"]
NUMBERS += ["price_sensitivity", "stock"]


class ConsumersSpec(Strict):
    count: int | None = Field(None, ge=1, le=MAX_CONSUMERS)
    """Make up this many consumers, in place of a table."""
    table: TableSource | None = None
    """A row per consumer: `customer`, then `purchase_rate`, `segment`, `store`, `market`, `x`, `y`,
    `first_step`, `last_step`, `price_sensitivity`, `stock` and demographics, all optional. A blank cell
    counts as not given."""
    purchase_rate: float = Field(0.5, ge=0)
    """Purchases per consumer per step, at the regular shelf."""
    rate_spread: float = Field(0, ge=0, le=3)
    """How much consumers' rates differ: the standard deviation of their logarithm."""
    arrivals: Literal["random", "daily"] = "random"
    """`random` is a Poisson process; `daily` gives everyone exactly one occasion a day, as in a lab task,
    whatever their `purchase_rate`."""
    ideal_points: TableSource | None = None
    """`customer`, and a column per numeric attribute or `attribute=level`. The ideal point of a consumer who
    is not listed is estimated from their `history`."""
    unknown_tastes: Literal["drawn", "average"] | None = None
    """The ideal point of a consumer who has neither: `drawn` at random, or at the `average` product. A fitted
    market takes the average, as its fit did, and any other draws."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.table is None) == (self.count is None):
            raise ValueError("give a list of consumers, a table's path, or {count: 10000}")
        return self


class Population:
    """Consumers sorted by local market and id, so that each market's are one slice in any row order."""

    def __init__(
        self,
        spec: ConsumersSpec,
        catalog: Catalog,
        clock: Clock,
        seed: int,
        *,
        labels: list[str],
        segments: Mapping[str, float],
        newcomers: float,
    ) -> None:
        """`labels` are columns of text, `segments` their shares, and `newcomers` the share who join later."""
        self._spec, self._clock, self._seed, self._shares = spec, clock, seed, segments
        self.shops_daily = spec.arrivals == "daily"
        if spec.table is None:
            self.table = pd.DataFrame(index=pd.RangeIndex(spec.count))
            self.keys = mix(np.arange(1, len(self.table) + 1, dtype=np.uint64))
            edges = [products.start for products in catalog.slices]
            listed_before = np.cumsum(catalog.listed, dtype=np.int64)[edges] - catalog.listed[edges]
            firsts = listed_before * len(self) // catalog.listed.sum()
            self.local = (np.searchsorted(firsts, np.arange(len(self)), side="right") - 1).astype(np.int32)
        else:
            self._read_table(catalog, labels)
        self.edges = np.searchsorted(self.local, np.arange(len(catalog.markets) + 1))
        """Local market i has the consumers `edges[i]:edges[i + 1]`."""
        self.segments = pd.Index(list(segments) or ["all"], name="segment")
        self.segment = self._assign_segments()
        self.purchase_rate = self._rates()
        self.stays = self._stays(newcomers)
        """(consumers, 2): each one's first day, and the day after their last. None if all stay throughout."""

    def _read_table(self, catalog: Catalog, labels: list[str]) -> None:
        ids, markets = ["customer", "segment", "store", "market", *labels], catalog.markets
        table = read_table(
            self._spec.table, ids=ids, numbers=NUMBERS, required=["customer"], name="consumers"
        )
        if not 0 < len(table) <= MAX_CONSUMERS:
            raise InputError(f"there are {len(table):,}. Give between 1 and {MAX_CONSUMERS:,}.")
        for repeated in table["customer"][table["customer"].duplicated()][:1]:
            raise InputError(f"customer '{repeated}' is listed twice.")
        table = table.sort_values("customer")
        keys = keys_of(table["customer"])
        sizes = np.bincount(catalog.local, catalog.listed)
        local = categorical(sizes, keys, self._seed, "market")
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
            assigned = categorical(shares, self.keys, self._seed, column)
        assigned[given.index] = positions_of(given, names, column)
        return assigned

    @cached_property
    def membership(self) -> np.ndarray:
        """The chance of each segment: one row for all, or a row each from columns such as `segment_loyal`."""
        shares = np.array(list(self._shares.values()) or [1.0])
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
        if not self._shares:
            return np.zeros(len(self), np.int32)
        return self.assign("segment", self.segments, self.membership)

    def _rates(self) -> np.ndarray:
        spec, most = self._spec, MAX_RATE * self._clock.step_days
        rates = self.numbers("purchase_rate", spec.purchase_rate, 0, most)
        if spread := spec.rate_spread:
            rates = rates * np.exp(spread * normal(self.keys, self._seed, "rate") - spread**2 / 2)
        return np.minimum(rates, most)

    def _stays(self, newcomers: float) -> np.ndarray | None:
        if not newcomers and not {"first_step", "last_step"} & set(self.table):
            return None
        first = self.numbers("first_step", np.nan, 1, np.inf)
        last = self.numbers("last_step", np.inf, 0, np.inf)
        for row in np.flatnonzero(last < first)[:1]:
            raise InputError(f"the last_step of '{self.ids[row]}' is before their first_step.")
        draw = uniform(self.keys, self._seed, "newcomer") / (newcomers or 1e-20)
        drawn = np.where(draw < 1, draw * self._clock.steps, 0)
        steps = np.column_stack([np.where(np.isnan(first), drawn, first - 1), last])
        return (steps.clip(max=MAX_STEPS) * self._clock.step_days).astype(np.int32)

    @cached_property
    def location(self) -> np.ndarray:
        """The table's `x` and `y`, or else places drawn in the unit square."""
        drawn = np.column_stack([uniform(self.keys, self._seed, axis) for axis in "xy"])
        given = self.table.reindex(columns=["x", "y"]).to_numpy(float)
        return np.where(np.isnan(given), drawn, given)

    def repeated(self, copies: int) -> Self:
        """One local market's consumers so many times over, with what a run reads of them."""
        rows = np.tile(np.arange(len(self)), copies)
        crowd = copy(self)
        crowd.keys = self.keys[rows]
        crowd.local = self.local[rows]
        crowd.segment = self.segment[rows]
        crowd.purchase_rate = self.purchase_rate[rows]
        crowd.stays = None if self.stays is None else self.stays[rows]
        crowd.table = self.table.filter(NUMBERS).iloc[rows]
        crowd.edges = self.edges * copies
        return crowd
