"""Prices where there is no price list. A log shows a price only when somebody paid it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from calibration.replay.panel import Panel

AGES = np.array([2, 4, 8, 15, 29, 57])  # days since a sighting, as the edges of classes
SANE = np.log(4)  # a price further than this from the reference is more likely an error of units
ENOUGH_SIGHTINGS = 8  # for prices paid to tell a regular price


class Sightings:
    """All in log(price / reference), less the discount that a running promotion usually brings."""

    def __init__(self, panel: Panel, promoted: np.ndarray) -> None:
        self.panel = panel
        self.reference = panel.market.catalog.price
        with np.errstate(divide="ignore"):
            seen = np.log(panel.price / self.reference[panel.product])
        self.valid = np.abs(seen) <= SANE
        self.discount = self._usual_discount(seen, promoted)
        self.seen = np.where(self.valid, seen - promoted * self.discount, 0)
        self._week = panel.week_of(panel.day)
        self._track()

    def _usual_discount(self, seen: np.ndarray, promoted: np.ndarray) -> float:
        lines = self.valid & self.panel.training
        both = pd.DataFrame({"seen": seen[lines], "promoted": promoted[lines]})
        both -= both.groupby(self.panel.product[lines]).transform("mean")
        return float(both["seen"] @ both["promoted"] / (both["promoted"] @ both["promoted"] + 1))

    def _track(self) -> None:
        """Each product's price on each day that shows one, and how long a departure from its mean lasts."""
        panel = self.panel
        lines = pd.DataFrame(
            {"product": panel.product, "day": panel.day, "seen": self.seen, "training": panel.training}
        )
        days = (
            lines[self.valid]
            .groupby(["product", "day"])
            .agg({"seen": "median", "training": "all"})
            .reset_index()
        )
        by_product = days.groupby("product")
        days["mean"] = by_product["seen"].cumsum() / (by_product.cumcount() + 1)
        before = days.groupby("product")[["day", "seen", "mean"]].shift()
        pairs = (days["training"] & before["day"].notna()).to_numpy()
        age = np.searchsorted(AGES, (days["day"] - before["day"])[pairs], side="right")
        then, now = (before["seen"] - before["mean"])[pairs], (days["seen"] - before["mean"])[pairs]
        sums = [np.bincount(age, weights, len(AGES) + 1) for weights in (then * now, then * then)]
        self.persistence = np.clip(sums[0] / (sums[1] + 1e-3), 0, 1)
        self._product, self._day = days["product"].to_numpy(np.int64), days["day"].to_numpy()
        self._latest, self._mean = days["seen"].to_numpy(), days["mean"].to_numpy()
        self._keys = (self._product << 32) + self._day

    def expected(self, day: int, products: slice) -> np.ndarray:
        """The best guess from earlier days alone; NaN for a product that they do not show."""
        rows = np.arange(products.start, products.stop)
        if not len(self._keys) or not self.panel.dated:
            return np.zeros(len(rows))
        at = np.searchsorted(self._keys, (rows << 32) + day) - 1
        lasts = self.persistence[np.searchsorted(AGES, day - self._day[at], side="right")]
        guess = self._mean[at] + lasts * (self._latest[at] - self._mean[at])
        return np.where((at >= 0) & (self._product[at] == rows), guess, np.nan)

    @cached_property
    def _store_level(self) -> np.ndarray:
        """For each training line, how far its store's price of the product usually lies from the chain's."""
        panel = self.panel
        seen = pd.Series(self.seen).where(self.valid & panel.training)
        gap = seen - seen.groupby([panel.product, self._week]).transform("median")
        cells = gap.groupby([panel.product, panel.store])
        return np.where(cells.transform("count") >= ENOUGH_SIGHTINGS, cells.transform("median"), 0)

    def of_week(
        self, week: int, products: slice, lines: np.ndarray, levelled: bool
    ) -> Callable[..., np.ndarray]:
        """A function of (stores, consumers) that gives the week's mean sighting among `lines`, a row each.

        A store's own lines come before the chain's, and a consumer's own lines never count. `levelled` takes
        out the lasting differences between stores.
        """
        panel = self.panel
        first, last = np.searchsorted(self._week, [week, week + 1])
        rows = first + np.flatnonzero(lines[first:last] & self.valid[first:last])
        rows = rows[(panel.product[rows] >= products.start) & (panel.product[rows] < products.stop)]
        width, stores = products.stop - products.start, len(panel.market.stores)
        consumer, store = panel.consumer[rows].astype(np.int64), panel.store[rows]
        seen = self.seen[rows] - (self._store_level[rows] if levelled else 0)
        # The real part sums sightings, and the imaginary part counts them.
        tallies, column = seen + 1j, panel.product[rows] - products.start

        def tally(owner: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
            owners, index = np.unique(owner, return_inverse=True)
            table = sparse.csr_array((tallies, (index, column)), shape=(len(owners) + 1, width))
            return lambda wanted: table[pd.Index(owners).get_indexer(wanted)].toarray()

        in_chain = tally(np.zeros(len(rows), int))(np.zeros(1, int))
        in_store, by_consumer, by_consumer_in_store = (
            tally(store),
            tally(consumer),
            tally(consumer * stores + store),
        )

        def mean(at: np.ndarray, who: np.ndarray | None = None) -> np.ndarray:
            near, far = in_store(at), in_chain
            if who is not None:
                near, far = near - by_consumer_in_store(who * np.int64(stores) + at), far - by_consumer(who)
            total = np.where(near.imag > 0, near, far)
            return np.divide(total.real, total.imag, out=np.full(total.shape, np.nan), where=total.imag > 0)

        return mean
