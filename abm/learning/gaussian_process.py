"""Beliefs that generalise: an outcome at one product also speaks for those with similar attributes."""

from collections.abc import Mapping

import numpy as np

from abm.learning.beliefs import NOISE_VARIANCE, PRIOR_MEAN, PRIOR_VARIANCE, Belief, Posterior
from abm.runtime.kernels import aligned, summing_kernel
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter
from abm.terms.listing import PublicRatings
from abm.values import Rows

_KERNEL_CELLS = 1 << 22  # correlations computed at once
_KEPT_CELLS = 1 << 23  # and kept, over all markets


class GaussianProcess(Belief):
    """Over attribute space, with the kernel exp(-distance² / (2 length_scale²)).

    Repeat orders are merged, so an occasion costs (products tried)² × local products. As in the mean
    tracker, an order without an outcome only reduces uncertainty.
    """

    name = "gp"
    reads_attributes = True
    parameters = (
        PRIOR_MEAN,
        PRIOR_VARIANCE,
        NOISE_VARIANCE,
        Parameter(
            "length_scale",
            0.5,
            1e-3,
            1e3,
            "How far an outcome generalises. Two typical products are 1 apart.",
            log=True,
            fit=(0.03, 10),
        ),
        Parameter(
            "generalization",
            1,
            0,
            1,
            "The share of quality that attributes are thought to explain.",
            fit=False,
        ),
        Parameter(
            "trust_in_ratings", 0, 0, 1, "How far a public rating sets what is expected at first.", fit=False
        ),
    )
    prior_mean: float
    prior_variance: float
    noise_variance: float
    length_scale: float
    generalization: float
    trust_in_ratings: float

    @classmethod
    def reads_ratings(cls, settings: Mapping[str, float]) -> bool:
        return bool(settings["trust_in_ratings"])

    def __init__(self, market: MarketState, settings: Mapping[str, float]) -> None:
        super().__init__(market, settings)
        self._points = market.catalog.space.positions.astype(np.float64) / self.length_scale
        self._log_shared = np.log(max(self.generalization, 1e-20))
        self._public = PublicRatings(market.catalog)
        self._kept: dict[int, np.ndarray] = {}

    def learn(self, purchases: Purchases, outcome: np.ndarray) -> None:
        super().learn(purchases, outcome)
        if self.trust_in_ratings:
            self._public.observe(purchases.shareable())

    def _prior(self, products: Rows) -> np.ndarray | float:
        if not self.trust_in_ratings:
            return self.prior_mean
        return self.prior_mean + self.trust_in_ratings * self._public.standing(
            products, self.market.outcome_scale
        )

    def infer(self, block: Block) -> Posterior:
        mean, spread = np.empty((2, *block.shape), np.float32)
        tried = self.record.read(block.consumer)  # in any market: a traveller generalises from home
        size, width = block.shape
        if width**2 > _KERNEL_CELLS:
            size = max(1, _KERNEL_CELLS // (width * max(1, (tried.stop - tried.start).max())))
        for first in range(0, len(block), size):
            rows = slice(first, first + size)
            start, stop = tried.start[rows], tried.stop[rows]
            product = tried.key[start[0] : stop[-1]]
            orders, known, total = tried.fields[:, start[0] : stop[-1]].astype(np.float64)
            _condition(
                start - start[0],
                stop - start[0],
                product,
                block.products.start,
                *self._correlations(product, block),
                orders,
                known,
                total - known * self._prior(product),
                self._points,
                self._log_shared,
                self.noise_variance / self.prior_variance,
                mean[rows],
                spread[rows],
            )
        mean += np.asarray(self._prior(block.products), np.float32)
        spread *= np.float32(self.prior_variance**0.5)
        return Posterior(mean, spread, block.shape, None, self.prior_mean, self.prior_variance**0.5)

    def _correlations(self, product: np.ndarray, block: Block) -> tuple[np.ndarray, ...]:
        """Rows of correlations with the block's products, kept and fresh, and each `product`'s row."""
        here, width = block.products, block.shape[1]
        if len(self._points) * width > _KEPT_CELLS:
            products, row = np.unique(product, return_inverse=True)
            return np.empty((0, width)), self._between(products, here), row
        if block.local not in self._kept:
            self._kept[block.local] = self._between(np.arange(here.start, here.stop), here)
        alike, row = self._kept[block.local], product - np.intp(here.start)
        foreign = np.flatnonzero((row < 0) | (row >= width))
        if len(foreign) * width > _KERNEL_CELLS:
            products, which = np.unique(product[foreign], return_inverse=True)
        else:
            products, which = product[foreign], np.arange(len(foreign))
        row[foreign] = width + which
        return alike, self._between(products, here), row

    def _between(self, products: np.ndarray, here: slice) -> np.ndarray:
        alike = _exponents(self._points, products.astype(np.intp), here.start, here.stop, self._log_shared)
        return np.exp(alike, out=alike)


@summing_kernel
def _exponent(points: np.ndarray, a: int, b: int, log_shared: float) -> float:
    """The logarithm of two products' correlation."""
    square = 0.0
    for d in range(points.shape[1]):
        square += (points[a, d] - points[b, d]) ** 2
    return 0.0 if a == b else max(log_shared - square / 2, -50.0)


@summing_kernel
def _exponents(
    points: np.ndarray, products: np.ndarray, first: int, last: int, log_shared: float
) -> np.ndarray:
    exponents = np.empty((len(products), last - first))
    for row, a in enumerate(products):
        for b in range(first, last):
            exponents[row, b - first] = _exponent(points, a, b, log_shared)
    return exponents


@summing_kernel
def _row(kept: np.ndarray, fresh: np.ndarray, row: int) -> np.ndarray:
    return kept[row] if row < len(kept) else fresh[row - len(kept)]


@summing_kernel
def _absorb(
    alike: np.ndarray,
    column: np.ndarray,
    counts: np.ndarray,
    total: np.ndarray,
    noise: float,
    width: int,
    solved: np.ndarray,
    expected: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Condition on each tried product's mean outcome in turn. Cholesky's factor is then part of `solved`."""
    row, done = solved[-1], 0
    for j in range(width):
        expected[j], variance[j] = 0.0, 1.0
    for a in range(len(counts)):
        if counts[a] == 0:
            continue
        at = column[a]
        for j in range(width):
            row[j] = alike[a, j]
        for b in range(0, done - 3, 4):  # four at a time, to load and store the row less often
            w, x, y, z = solved[b, at], solved[b + 1, at], solved[b + 2, at], solved[b + 3, at]
            one, two, three, four = solved[b], solved[b + 1], solved[b + 2], solved[b + 3]
            for j in range(width):
                row[j] -= w * one[j] + x * two[j] + y * three[j] + z * four[j]
        for b in range(done - done % 4, done):
            w, one = solved[b, at], solved[b]
            for j in range(width):
                row[j] -= w * one[j]
        inverse = 1 / np.sqrt(max(row[at] + noise / counts[a], 1e-12))
        surprise, new = (total[a] / counts[a] - expected[at]) * inverse, solved[done]
        for j in range(width):
            new[j] = row[j] * inverse
            expected[j] += surprise * new[j]
            variance[j] -= new[j] * new[j]
        done += 1


@summing_kernel
def _condition(
    start: np.ndarray,
    stop: np.ndarray,
    product: np.ndarray,
    first_product: int,
    kept: np.ndarray,
    fresh: np.ndarray,
    which: np.ndarray,
    orders: np.ndarray,
    known: np.ndarray,
    total: np.ndarray,
    points: np.ndarray,
    log_shared: float,
    noise: float,
    mean: np.ndarray,
    spread: np.ndarray,
) -> None:
    """Each occasion's posterior from a prior of mean 0 and variance 1.

    Products tried in other markets get columns after the local ones.
    """
    most, width = 0, mean.shape[1]
    for i in range(len(start)):
        most = max(most, stop[i] - start[i])
    room = (width + most) // 32 * 32 + 32
    scratch = aligned((2 * most + 3) * room, np.float64).reshape(2 * most + 3, room)
    alike, solved, expected, variance = scratch[:most], scratch[most:-2], scratch[-2], scratch[-1]
    column = np.empty(most, np.int64)
    for i in range(len(start)):
        first, last, used, all_known = start[i], stop[i], width, True
        for a in range(last - first):
            all_known &= known[first + a] == orders[first + a]
            column[a], own = product[first + a] - first_product, _row(kept, fresh, which[first + a])
            for j in range(width):
                alike[a, j] = own[j]
            if not 0 <= column[a] < width:
                column[a], used = used, used + 1
                for b in range(last - first):
                    exponent = _exponent(
                        points, np.intp(product[first + b]), np.intp(product[first + a]), log_shared
                    )
                    alike[b, column[a]] = np.exp(exponent)
        whole = used + -used % 32  # whole vectors, with no remainder to loop over
        for j in range(used, whole):
            for a in range(last - first):
                alike[a, j] = 0.0
        _absorb(alike, column, known[first:last], total[first:last], noise, whole, solved, expected, variance)
        for j in range(width):
            mean[i, j] = expected[j]
        if not all_known:
            _absorb(
                alike, column, orders[first:last], total[first:last], noise, whole, solved, expected, variance
            )
        for j in range(width):
            spread[i, j] = np.sqrt(np.float32(max(variance[j], 0.0)))
