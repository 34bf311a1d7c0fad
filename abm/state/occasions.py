"""Who shops on a day, and what came of it."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from abm.runtime.draws import mix, poisson_quantile, unit
from abm.runtime.kernels import AHEAD, kernel, prefetch
from abm.state.shelf import Shelf
from abm.values import Rows, Table, Values

_NEXT_OCCASION = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class _PerOccasion:
    day: int
    consumer: np.ndarray  # int32 rows of the population
    store: np.ndarray  # int32 positions in `market.stores`
    key: np.ndarray  # uint64: the root of every draw on this occasion

    def __len__(self) -> int:
        return len(self.consumer)

    def take(self, rows: Rows) -> Self:
        cut: dict[str, Any] = {n: a[rows] if isinstance(a, np.ndarray) else a for n, a in vars(self).items()}
        return type(self)(**cut)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(cls) if isinstance(getattr(parts[0], field.name), np.ndarray)]
        joined: dict[str, Any] = {n: np.concatenate([getattr(part, n) for part in parts]) for n in names}
        return replace(parts[0], **joined)


@dataclass
class Occasions(_PerOccasion):
    """Shopping occasions of one day in one local market."""

    local: int
    line: np.ndarray | None = None  # in a replay, each occasion's row in the log
    day_part: int | None = None  # in a delivery market; by default each occasion draws its own


@dataclass
class Block(_PerOccasion):
    """What a term sees: occasions in one local market, and the shelves in front of them."""

    local: int
    products: slice  # the block's columns, as rows of the catalog
    segment: np.ndarray
    shelf: Shelf
    row: np.ndarray  # each occasion's row of `shelf`
    line: np.ndarray | None = None
    day_part: int | None = None
    # What the stages have worked out so far.
    position: np.ndarray | None = None  # (occasions, products): places in a platform's list, from 1
    values: list[Values] | None = None  # of each term
    buy_probability: np.ndarray | None = None  # None where every occasion is a purchase
    buys: np.ndarray | None = None
    probabilities: np.ndarray | None = None  # (occasions, products): of each choice, given a purchase
    preferred: np.ndarray | None = None  # the column that each would choose
    chosen: np.ndarray | None = None  # the same, but NOTHING for those who do not buy
    bought: "Purchases | None" = None

    def take(self, rows: Rows) -> Self:
        taken = super().take(rows)
        if self.values is not None:
            taken.values = [[form.take(rows) for form in forms] for forms in self.values]
        return taken

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.consumer), self.products.stop - self.products.start

    @property
    def prices(self) -> np.ndarray:
        """A row per occasion, or one for all."""
        return self.shelf.price if len(self.shelf.price) == 1 else self.shelf.price[self.row]

    def per_shelf(self, values: np.ndarray) -> Table:
        """Values that were computed from `shelf`'s arrays, a row per shelf."""
        return Table(np.ascontiguousarray(values, np.float32), self.row)


@dataclass
class Purchases(_PerOccasion):
    """What was bought on one day."""

    product: np.ndarray  # int32 rows of the catalog
    quantity: np.ndarray  # in the unit that prices refer to, so not always whole
    price: np.ndarray  # per unit
    outcome: np.ndarray | None = None  # the reward or rating, NaN where there is none
    private: np.ndarray | None = None  # purchases that only their own buyer may learn from
    regret: np.ndarray | None = None  # in a simulated world: the best quality on the shelf, less this one's
    rating: np.ndarray | None = None  # the outcome where it was made public, if not all are
    listing: np.ndarray | None = None  # (purchases, 2): the public mean rating and rating count beforehand

    def shareable(self) -> "Purchases":
        """The purchases that other consumers may learn from."""
        return self if self.private is None else self.take(~self.private)


@kernel
def arrivals(
    keys: np.ndarray, rate: np.ndarray, none: np.ndarray, day_key: np.uint64, first: int, last: int
) -> tuple:
    """A Poisson number of occasions for each consumer in `first:last`, and a key for each occasion."""
    some_keys, some_none = keys[first:last], none[first:last]
    shops = np.empty(last - first, np.uint8)
    for i in range(last - first):
        shops[i] = unit(mix(some_keys[i] ^ day_key)) > some_none[i]
    shoppers, count = np.empty(last - first + 1, np.int32), np.uint64(0)
    for i in range(last - first):
        shoppers[count] = first + i
        count += shops[i]
    visits, total = np.empty(np.int64(count), np.int32), 0
    for i, shopper in enumerate(shoppers[:count]):
        prefetch(rate, shoppers[min(i + 2 * AHEAD, len(visits) - 1)])
        visits[i] = poisson_quantile(unit(mix(keys[shopper] ^ day_key)), rate[shopper], none[shopper])
        total += visits[i]
    consumer, number, at = np.empty(total, np.int32), np.empty(total, np.uint64), 0
    for i in range(len(visits)):
        for visit in range(visits[i]):
            consumer[at], number[at] = shoppers[i], visit
            at += 1
    return consumer, occasion_keys(keys, consumer, number, day_key)


@kernel
def occasion_keys(
    keys: np.ndarray, consumer: np.ndarray, number: np.ndarray, day_key: np.uint64
) -> np.ndarray:
    """The key of a consumer's `number`-th occasion on one day."""
    result = np.empty(len(consumer), np.uint64)
    for i in range(len(consumer)):
        result[i] = mix(mix(keys[consumer[i]] ^ day_key) + (number[i] + np.uint64(1)) * _NEXT_OCCASION)
    return result
