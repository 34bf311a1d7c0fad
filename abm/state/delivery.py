"""A delivery market's places and times: who is where, and which restaurants are open."""

from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import Field

from abm.io.schema import Strict
from abm.runtime.draws import uniform
from abm.runtime.errors import InputError
from abm.state.catalog import Catalog
from abm.state.clock import Clock
from abm.state.occasions import Block, Occasions, Purchases
from abm.state.population import Population
from abm.state.shelf import Shelf

LEVELS = ["country", "region", "market", "submarket", "district"]
HOURS = ["opens_at", "closes_at"]


class DayPart(Strict):
    hour: float = Field(ge=0, lt=24)
    """When its orders are placed. A restaurant takes them from `opens_at` up to `closes_at`."""
    share: float = Field(1, gt=0)
    """Its share of the visits, relative to the other day-parts'."""


def _meals() -> dict[str, DayPart]:
    meals = {"breakfast": (9, 0.1), "lunch": (13, 0.35), "dinner": (19, 0.55)}
    return {name: DayPart(hour=hour, share=share) for name, (hour, share) in meals.items()}


class DeliverySpec(Strict):
    day_parts: dict[str, DayPart] = Field(default_factory=_meals, min_length=1, max_length=24)
    """By name; by default breakfast, lunch and dinner."""
    crossing_minutes: float = Field(10, ge=0, le=1000)
    """What delivery from another `district` adds to a restaurant's `delivery_time`."""
    newcomers: float = Field(0, ge=0, le=1)
    """The share of consumers who join during the run. A `first_step` column in their table overrides it."""
    travellers: float = Field(0, ge=0, le=1)
    """The chance that a consumer spends a given week in another market."""


def is_open(hour: np.ndarray, opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """Hours may run past midnight, and a blank one is midnight."""
    opens, closes = np.nan_to_num(opens), np.nan_to_num(closes)
    return ((hour - opens) % 24 < (closes - opens) % 24) | ((closes - opens) % 24 == 0)


class Delivery:
    """Day-parts, journeys and districts are keyed draws, the same whenever they are asked for."""

    def __init__(
        self, spec: DeliverySpec, catalog: Catalog, population: Population, clock: Clock, seed: int
    ) -> None:
        self.spec, self.catalog, self.population = spec, catalog, population
        self._step_days, self._seed = clock.step_days, seed
        self.day_parts = pd.Index(list(spec.day_parts), name="day_part")
        edges = np.cumsum([part.share for part in spec.day_parts.values()])
        self._part_edges = edges[:-1] / edges[-1]
        self._hours = np.array([part.hour for part in spec.day_parts.values()])
        opens, closes = map(catalog.numbers, HOURS)
        for product in catalog.ids[(np.fmin(opens, closes) < 0) | (np.fmax(opens, closes) > 24)][:1]:
            raise InputError(f"products: the opens_at and closes_at of '{product}' must be hours, 0 to 24.")
        self._open = is_open(self._hours[:, None], opens, closes)
        self._first_step = np.nan_to_num(catalog.numbers("first_step"), nan=1)
        self._last_step = np.nan_to_num(catalog.numbers("last_step"), nan=np.inf)
        self._shelves: dict[int, tuple[Shelf, int, Shelf]] = {}  # each market's latest, with its step
        self._read_places()

    def _read_places(self) -> None:
        catalog, population = self.catalog, self.population
        restaurants = _places(catalog.table, catalog.markets[catalog.local])
        stated = population.table["district"].notna() if "district" in population.table else []
        rows = np.flatnonzero(stated)
        homes = _places(population.table.iloc[rows], catalog.markets[population.local[rows]])
        everything = pd.concat([restaurants, homes], ignore_index=True)
        districts = everything.groupby(["market", "district"], dropna=False)
        self.places = districts.first().reset_index().filter(LEVELS).dropna(axis=1, how="all")
        """A row per district, with the areas that it lies in."""
        code = districts.ngroup().to_numpy(np.int32)
        self.product_district = code[: len(catalog)]
        self._stated = np.full(len(population), -1, np.int32)
        self._stated[rows] = code[len(catalog) :]
        self._addresses = self.product_district[catalog.listed]
        self._address_edges = np.searchsorted(catalog.local[catalog.listed], range(len(catalog.markets) + 1))

    @cached_property
    def _homes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each consumer's district at home, and the draw that places them elsewhere."""
        population = self.population
        draw = uniform(population.keys, self._seed, "district")
        return np.where(self._stated < 0, self._address(draw, population.local), self._stated), draw

    def _address(self, draw: np.ndarray, local: np.ndarray | int) -> np.ndarray:
        first, last = self._address_edges[local], self._address_edges[local + 1]
        return self._addresses.take((first + draw * (last - first)).astype(int), mode="clip")

    def district(self, consumer: np.ndarray, local: np.ndarray | int) -> np.ndarray:
        """Each one's row of `places`: their own district, or else that of a random local restaurant."""
        (homes, draw), away = self._homes, self.population.local[consumer] != local
        home = homes[consumer]
        return np.where(away, self._address(draw[consumer], local), home) if away.any() else home

    def day_part(self, visits: Occasions | Block | Purchases) -> np.ndarray:
        if not isinstance(visits, Purchases) and visits.day_part is not None:
            return np.full(len(visits), visits.day_part, np.int32)
        return self._part_edges.searchsorted(uniform(visits.key, "day part")).astype(np.int32)

    def whereabouts(self, day: int, consumer: np.ndarray, key: np.uint64) -> tuple[np.ndarray, np.ndarray]:
        """The order of today's occasions by their local market, and those markets."""
        population, markets = self.population, len(self.catalog.markets)
        local = population.local[consumer]
        if self.spec.travellers:
            draw = uniform(population.keys[consumer] ^ key, "journey", day // 7) / self.spec.travellers
            local = np.where(draw < 1, (local + 1 + draw * (markets - 1)) % markets, local).astype(np.int32)
        order = np.argsort(local, kind="stable")
        return order, local[order]

    def trading(self, day: int, products: slice) -> np.ndarray:
        """Which restaurants are in business."""
        step = day // self._step_days + 1
        return (self._first_step[products] <= step) & (step <= self._last_step[products])

    def turnover_days(self, products: slice) -> list[int]:
        """The days on which that may change."""
        steps = np.unique([np.ceil(self._first_step[products]) - 1, np.floor(self._last_step[products])])
        return [int(step) * self._step_days for step in steps[np.isfinite(steps)]]

    def open_shelves(self, shelf: Shelf, row: np.ndarray, visits: Occasions) -> tuple[Shelf, np.ndarray]:
        """Each shelf once per day-part, without the restaurants that are shut or out of business."""
        products, parts = self.catalog.slices[visits.local], len(self._hours)
        kept, step = self._shelves.get(visits.local), visits.day // self._step_days
        if kept is None or kept[0] is not shelf or kept[1] != step:
            trading = self.trading(visits.day, products)
            by_part = shelf.take(np.repeat(np.arange(len(shelf.price)), parts))
            by_part.available &= np.tile(self._open[:, products] & trading, (len(shelf.price), 1))
            kept = self._shelves[visits.local] = shelf, step, by_part
        return kept[2], row * np.int32(parts) + self.day_part(visits)

    def crossings(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The extra minutes from each restaurant, a row per district, and each occasion's row."""
        district = self.district(block.consumer, block.local)
        first = district.min()  # a market's districts are numbered in a run
        crosses = np.arange(first, district.max() + 1)[:, None] != self.product_district[block.products]
        return crosses * self.spec.crossing_minutes, district - first

    def describe(self, bought: Purchases) -> pd.DataFrame:
        """Where and when each order was placed, its cuisine, and how long it took."""
        catalog = self.catalog
        district = self.district(bought.consumer, catalog.local[bought.product])
        table = self.places.take(district).reset_index(drop=True)
        part = self.day_part(bought)
        table["day_part"] = self.day_parts[part]
        # The seconds keep two orders of one day-part from looking like two lines of one order.
        moment = (self._hours[part] * 60 + 1e-6) // 1 * 60 + uniform(bought.key, "second") * 60 // 1
        which, seconds = pd.factorize(moment)
        table["time"] = pd.Categorical.from_codes(which, pd.to_datetime(seconds, unit="s").strftime("%T"))
        if "cuisine" in catalog.table:
            table["cuisine"] = catalog.table["cuisine"].array.take(bought.product)
        if "delivery_time" in catalog.table:
            extra = (district != self.product_district[bought.product]) * self.spec.crossing_minutes
            table["delivery_time"] = catalog.numbers("delivery_time")[bought.product] + extra
        return table


def _places(table: pd.DataFrame, markets: pd.Index) -> pd.DataFrame:
    places = table.reindex(columns=LEVELS).astype(object).assign(market=markets.to_numpy(object))
    return places.where(places != "")
