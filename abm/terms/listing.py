"""Terms that read a restaurant's listing: public ratings, the fee, the wait, and its place in the list."""

from collections.abc import Mapping

import numpy as np
from scipy.special import gammaln

from abm.ragged import Ragged
from abm.runtime.errors import InputError
from abm.state.catalog import Catalog
from abm.state.occasions import Block, Purchases
from abm.terms.base import TERMS, Term, TermKey
from abm.terms.habit import owner_of
from abm.values import Rows, Sparse, Table, Values

PRIOR_RATINGS = 5  # of the average product, so that one rave review counts for little
USUAL_COUNT = 20  # of the ratings behind a mean that comes without its count


class PublicRatings:
    """The products' `mean_rating` and `rating_count`, moving with every rating given since."""

    def __init__(self, catalog: Catalog) -> None:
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
    across_customers = True
    learns = True

    @classmethod
    def reads_ratings(cls, settings: Mapping[str, float]) -> bool:
        return True

    def prepare(self) -> None:
        self.ratings = PublicRatings(self.market.catalog)

    def observe(self, purchases: Purchases) -> None:
        self.ratings.observe(purchases)


class Rating(_Public):
    """The public mean rating in standard units, shrunk toward 0 while it rests on few ratings."""

    name = "rating"
    reads_shelf = False
    describes_listing = True

    def values(self, block: Block) -> Table:
        return _for_everyone(self.ratings.standing(block.products, self.market.outcome_scale), block)


class RatingCount(_Public):
    """log10(1 + the number of public ratings)."""

    name = "rating_count"
    reads_shelf = False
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
    """Hours sooner than the average local product: by `delivery_time` in minutes, and crossing districts."""

    name = "delivery_time"
    describes_listing = True
    columns = ("delivery_time",)
    reads_crossings = True
    reads_shelf = False

    def prepare(self) -> None:
        self._minutes = self.market.catalog.like(self.market.catalog.numbers("delivery_time"))[0]

    def values(self, block: Block) -> Table:
        minutes, row = self._minutes[None, block.products], np.zeros(len(block), np.int32)
        if self.market.delivery:
            extra, row = self.market.delivery.crossings(block)
            minutes = minutes + extra
        listed = self.market.catalog.listed[block.products]  # a launch moves no reference
        usual = (minutes @ listed / max(listed.sum(), 1))[:, None]
        return Table(((usual - minutes) / 60).astype(np.float32), row)


class Untried(Term):
    """A listed fact that counts until one's own first order, as in `untried:price` or `untried:rating`."""

    name = "untried"
    reads_rivals = False
    takes_argument = wraps_term = True

    def prepare(self) -> None:
        facts = [name for name, kind in TERMS.items() if kind.describes_listing]
        if self.argument not in facts:
            raise InputError(f"write it as one of {', '.join(f'untried:{name}' for name in facts)}.")
        self._fact = TermKey(self.argument).build(self.market)
        self._tried = Ragged(len(self.market.population), fields=1)

    def observe(self, purchases: Purchases) -> None:
        self._fact.observe(purchases.shareable())
        self._tried.slots(purchases.consumer, purchases.product)

    def values(self, block: Block) -> Values:
        listed, tried = self._fact.values(block), self._tried.read(block.consumer, block.products)
        assert isinstance(listed, Table)
        known = listed.values[listed.row[owner_of(tried)], tried.key]
        return [listed, Sparse(tried.start, tried.stop, tried.key, -known)]


class Position(Term):
    """-log(place in the platform's list), less its mean over all the places."""

    name = "position"
    reads_position = True

    def values(self, block: Block) -> np.ndarray:
        if block.position is None:
            return np.zeros(1)
        places = block.position.max(axis=1, keepdims=True)
        return (gammaln(places + 1.0) / places).astype(np.float32) - np.log(block.position, dtype=np.float32)
