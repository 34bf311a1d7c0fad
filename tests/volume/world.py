"""A made-up category with known answers, which shares no code or equation with the fitted model.

Each week a household may visit its store. It buys its best product if that beats waiting, which is more
tempting the fuller its cupboard is. A bargain makes it take several packs, and it uses more when it has more.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

FIRST_WEEK = np.datetime64("2023-01-02")
SETTLING_WEEKS = 20  # Long enough for cupboards to forget how they started.
TRIP_CHANCE = 0.8
DISPLAY_CHANCE = 0.4  # that a store backs a deal with one
DISPLAY_UTILITY = 0.5
TASTE_NOISE = 0.6  # The scale of the Gumbel whim among products.
USUAL_COVER = 1.5  # Weeks of use in a cupboard. Without stock, households always act as if they had this.


@dataclass(frozen=True)
class Households:
    store: NDArray[np.int64]
    use: Array  # packs a week
    sensitivity: Array
    taste: Array  # household × product


@dataclass(frozen=True)
class Shelves:
    """Arrays of week × store × product."""

    regular: Array
    cut: Array  # the share taken off the regular price
    display: Array
    buzz: Array  # utility that no table records; −inf takes a product off the shelf

    @property
    def price(self) -> Array:
        return self.regular * (1 - self.cut)


@dataclass(frozen=True)
class Tables:
    log: pd.DataFrame  # customer, date, store, product, quantity, price
    promotions: pd.DataFrame  # week, store, product, discount, display
    totals: pd.DataFrame  # week, store, product, units, price, deal, display


@dataclass(frozen=True)
class Answers:
    """What happens to the first product, in all stores, from a shelf at list prices without deals."""

    own_elasticity: float  # to a lasting rise of 10%, in logs
    category_elasticity: float  # to a lasting rise of 10% in every price
    deal_lift: float  # extra units over usual units, for one week at 30% off without a display
    usual_deal_lift: float  # the same with a display as often as usual: all that prices alone can show
    from_others: float  # share of that bump which other products lose in the week
    category_growth: float  # the rest of the bump
    left_after_dip: float  # share of the bump that the category keeps twelve weeks on
    lost_on_delisting: float  # share of its volume that the category loses for good


@dataclass(frozen=True)
class World:
    seed: int = 0
    households: int = 6000
    stores: int = 6
    products: int = 6
    weeks: int = 104
    stock: bool = True
    category_moves: bool = True

    @property
    def list_prices(self) -> Array:
        return np.linspace(3.0, 2.0, self.products)

    def tables(self) -> Tables:
        """The category's history, as a retailer would export it."""
        people, shelves, season = self._draw_history()
        choice, packs, _ = self._shop(people, shelves, season)

        rng = np.random.default_rng([self.seed, 3])
        week, customer = np.nonzero(packs[SETTLING_WEEKS:])
        week += SETTLING_WEEKS
        store, product = people.store[customer], choice[week, customer]
        monday = FIRST_WEEK + 7 * np.arange(-SETTLING_WEEKS, self.weeks)
        names = np.array([f"P{number:03}" for number in range(self.products)])
        log = pd.DataFrame(
            {
                "customer": customer,
                "date": monday[week] + rng.integers(7, size=len(week)),
                "store": store,
                "product": names[product],
                "quantity": packs[week, customer],
                "price": shelves.price[week, store, product],
            }
        )

        units = np.zeros(shelves.cut.shape, dtype=np.int64)
        np.add.at(units, (week, store, product), packs[week, customer])
        week, store, product = np.indices(units.shape).reshape(3, -1)
        cells = pd.DataFrame(
            {
                "week": monday[week],
                "store": store,
                "product": names[product],
                "units": units.ravel(),
                "price": shelves.price.ravel(),
                "deal": (shelves.cut.ravel() > 0).astype(float),
                "display": shelves.display.ravel(),
                "discount": shelves.cut.ravel(),
            }
        )[week >= SETTLING_WEEKS].reset_index(drop=True)
        promotions = cells.loc[cells["deal"] > 0, ["week", "store", "product", "discount", "display"]]
        return Tables(log, promotions.reset_index(drop=True), cells.drop(columns="discount"))

    def answers(self, households: int = 20_000) -> Answers:
        """The truth, from runs that differ only in the shelf and share every random draw."""
        people = self._draw_households(np.random.default_rng([self.seed, 1]), households)
        deal_week = SETTLING_WEEKS
        shape = (deal_week + 13, self.stores, self.products)
        first = np.arange(self.products) == 0
        nothing = np.zeros(shape)

        def sales(rise: Array | float = 0.0, cut: Array = nothing, buzz: Array = nothing) -> Array:
            shelves = Shelves(nothing + self.list_prices * (1 + rise), cut, nothing, buzz)
            return self._shop(people, shelves, np.ones(len(cut)))[2][deal_week:]

        deal = nothing.copy()
        deal[deal_week, :, 0] = 0.3
        usual = sales()
        extra = sales(cut=deal) - usual
        bump = extra[0, 0]
        display_gain = (
            sales(cut=deal, buzz=np.where(deal > 0, DISPLAY_UTILITY, 0.0))[0, 0] - usual[0, 0] - bump
        )
        delisted = sales(buzz=np.where(first, -np.inf, nothing))
        return Answers(
            own_elasticity=np.log(sales(0.1 * first)[:, 0].sum() / usual[:, 0].sum()) / np.log(1.1),
            category_elasticity=np.log(sales(0.1).sum() / usual.sum()) / np.log(1.1),
            deal_lift=bump / usual[0, 0],
            usual_deal_lift=(bump + DISPLAY_CHANCE * display_gain) / usual[0, 0],
            from_others=-extra[0, 1:].sum() / bump,
            category_growth=extra[0].sum() / bump,
            left_after_dip=extra.sum() / bump,
            lost_on_delisting=(usual.sum() - delisted.sum()) / usual[:, 0].sum(),
        )

    def _draw_history(self) -> tuple[Households, Shelves, Array]:
        rng = np.random.default_rng([self.seed, 0])
        people = self._draw_households(rng, self.households)
        shelves = self._draw_shelves(rng)
        years = np.arange(-SETTLING_WEEKS, self.weeks) / 52.18
        return people, shelves, 1 + 0.2 * np.sin(2 * np.pi * years + rng.uniform(0, 2 * np.pi))

    def _draw_households(self, rng: np.random.Generator, count: int) -> Households:
        store = rng.integers(self.stores, size=count)
        store_thrift = np.linspace(0.85, 1.15, self.stores)
        quality = np.linspace(1.0, -0.2, self.products)
        return Households(
            store=store,
            use=rng.gamma(4.0, 0.35 / 4.0, count),
            sensitivity=1.7 * store_thrift[store] * rng.lognormal(0.0, 0.3, count),
            taste=quality + rng.normal(0.0, 0.5, (count, self.products)),
        )

    def _draw_shelves(self, rng: np.random.Generator) -> Shelves:
        weeks = SETTLING_WEEKS + self.weeks
        shape = (weeks, self.stores, self.products)
        week = np.arange(weeks)
        regular = np.ones(shape) * self.list_prices
        for product in range(self.products):
            start, end = np.sort(rng.choice(week[SETTLING_WEEKS::10], 2, replace=False))
            regular[start:end, :, product] *= rng.choice([0.88, 0.92, 1.08, 1.12])
        if self.category_moves:
            for share, factor in ((0.25, 1.1), (0.5, 1 / 1.1), (0.75, 1 / 1.1)):
                regular[SETTLING_WEEKS + int(share * self.weeks) :] *= factor

        # The chain plans deals of one or two weeks, and each store joins most of them.
        cut, display = np.zeros(shape), np.zeros(shape)
        for start, product in np.argwhere(rng.random((weeks, self.products)) < 0.09):
            running = slice(start, start + rng.integers(1, 3))
            joins = rng.random(self.stores) < 0.8
            cut[running, joins, product] = rng.choice([0.1, 0.2, 0.3, 0.4])
            display[running, joins, product] = rng.random(joins.sum()) < DISPLAY_CHANCE
        buzz = np.zeros(shape) + rng.normal(0.0, 0.04, (weeks, 1, self.products))
        return Shelves(regular, cut, display, buzz)

    def _shop(
        self, people: Households, shelves: Shelves, season: Array
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], Array]:
        """Each week's choice and packs by household, and its expected packs by product."""
        rng = np.random.default_rng([self.seed, 2])
        count = len(people.use)
        choice, packs = np.zeros((2, len(season), count), dtype=np.int64)
        expected = np.zeros((len(season), self.products))
        cupboard = USUAL_COVER * people.use
        dearness = shelves.price / self.list_prices.mean() - 1
        noticed = shelves.buzz + DISPLAY_UTILITY * shelves.display + 0.6 * shelves.cut
        for week, time_of_year in enumerate(season):
            use = people.use * time_of_year
            cover = cupboard / use if self.stock else USUAL_COVER
            cost = people.sensitivity[:, None] * dearness[week, people.store]
            pull = np.exp((people.taste + noticed[week, people.store] - cost) / TASTE_NOISE)
            total_pull = pull.sum(axis=1)
            shares = pull / total_pull[:, None]
            best = TASTE_NOISE * np.log(total_pull / self.products)
            waiting = 0.9 + 0.45 * cover - np.log(use / 0.35)
            buy_chance = TRIP_CHANCE / (1 + np.exp(1.3 * (waiting - best)))
            # Each of four more packs is taken with this chance.
            more = 0.05 + 0.5 * shelves.cut[week, people.store]
            expected[week] = buy_chance @ (shares * (1 + 4 * more))

            draws = rng.random((6, count))
            choice[week] = (shares.cumsum(axis=1)[:, :-1] < draws[0, :, None]).sum(axis=1)
            extra_packs = (draws[2:] < more[np.arange(count), choice[week]]).sum(axis=0)
            packs[week] = (draws[1] < buy_chance) * (1 + extra_packs)
            cupboard = cupboard + packs[week]
            cupboard -= np.minimum(cupboard, 0.9 * use + 0.04 * cupboard)
        return choice, packs, expected
