"""Terms that read a restaurant's listing: public ratings, the fee, the wait, and its place in the list."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import gammaln

from abm.occasions import Block, Purchases
from abm.terms.base import Term
from abm.values import Rows, Table

if TYPE_CHECKING:
    from abm.catalog import Catalog

PRIOR_RATINGS = 5  # of the average product, so that one rave review counts for little
USUAL_COUNT = 20  # of the ratings behind a mean that comes without its count


class PublicRatings:
    """The products' `mean_rating` and `rating_count`, moving with every rating given since."""

    def __init__(self, catalog: "Catalog") -> None:
        mean = catalog.numbers("mean_rating")
        self.count = np.where(
            np.isnan(mean), 0, np.nan_to_num(catalog.numbers("rating_count"), nan=USUAL_COUNT)
        )
        self.total = np.nan_to_num(mean) * self.count

    @property
    def mean(self) -> np.ndarray:
        return self.total / np.where(self.count > 0, self.count, np.nan)

    def standing(self, products: Rows, scale: tuple[float, float]) -> np.ndarray:
        """The mean rating in standard units, shrunk toward 0 while it rests on few ratings."""
        count, (mean, spread) = self.count[products], scale
        return (self.total[products] - count * mean) / (count + PRIOR_RATINGS) / spread

    def observe(self, purchases: Purchases) -> None:
        if purchases.listing is not None:  # what the platform showed also holds ratings that a log lacks
            product, (mean, count) = purchases.product, purchases.listing.T
            shown = np.isfinite(mean) | np.isfinite(count)
            count = np.where(np.isfinite(count), count, self.count[product].clip(USUAL_COUNT))
            mean = np.where(np.isfinite(mean), mean, np.nan_to_num(self.mean[product]))
            self.count[product[shown]], self.total[product[shown]] = count[shown], (mean * count)[shown]
        rating = purchases.outcome if purchases.rating is None else purchases.rating
        if rating is not None:
            given = np.isfinite(rating)
            self.count += np.bincount(purchases.product[given], minlength=len(self.count))
            self.total += np.bincount(purchases.product[given], rating[given], len(self.count))


def _for_everyone(values: np.ndarray, block: Block) -> Table:
    return Table(values[None].astype(np.float32), np.zeros(len(block), np.int32))


class _Public(Term):
    reads_shelf = False
    across_customers = True
    learns = True

    def prepare(self) -> None:
        self.ratings = PublicRatings(self.market.catalog)

    def observe(self, purchases: Purchases) -> None:
        self.ratings.observe(purchases)


class Rating(_Public):
    """The public mean rating in standard units, shrunk toward 0 while it rests on few ratings."""

    name = "rating"

    def values(self, block: Block) -> Table:
        return _for_everyone(self.ratings.standing(block.products, self.market.outcome_scale), block)


class RatingCount(_Public):
    """log10(1 + the number of public ratings)."""

    name = "rating_count"
    signed = True

    def values(self, block: Block) -> Table:
        return _for_everyone(np.log10(1 + self.ratings.count[block.products]), block)


class Fee(Term):
    """-log(1 + `fee` / the reference price): at the weight of `price`, a fee counts as a dearer meal."""

    name = "fee"
    columns = ("fee",)
    reads_shelf = False

    def prepare(self) -> None:
        catalog = self.market.catalog
        self._cheapness = -np.log1p(np.nan_to_num(catalog.numbers("fee") / catalog.reference_price))

    def values(self, block: Block) -> Table:
        return _for_everyone(self._cheapness[block.products], block)


class DeliveryTime(Term):
    """Minus the wait in hours: `delivery_time` in minutes, and what crossing districts adds."""

    name = "delivery_time"
    columns = ("delivery_time",)
    reads_shelf = False

    def prepare(self) -> None:
        self._minutes = self.market.catalog.like(self.market.catalog.numbers("delivery_time"))[0]

    def values(self, block: Block) -> np.ndarray | Table:
        if self.market.delivery is None:
            return self._minutes[block.products] / -60
        extra, row = self.market.delivery.crossings(block)
        return Table(((self._minutes[block.products] + extra) / -60).astype(np.float32), row)


class Position(Term):
    """-log(place in the platform's list), less its mean over all the places."""

    name = "position"

    def values(self, block: Block) -> np.ndarray:
        if block.position is None:
            return np.zeros(1)
        places = block.position.max(axis=1, keepdims=True)
        return (gammaln(places + 1.0) / places).astype(np.float32) - np.log(block.position, dtype=np.float32)
