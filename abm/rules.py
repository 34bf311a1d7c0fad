"""The choice rules: `max`, and `logit` as the maximum after a Gumbel draw per product (Gumbel-max).

Draws are keyed by product id (common random numbers), so a change moves only the choices that involve it.
"""

from collections.abc import Sequence
from math import factorial

import numpy as np
from numba import literal_unroll

from abm.runtime.draws import mix, stream
from abm.runtime.kernels import aligned, kernel, summing_kernel
from abm.values import Form, Table, Values, add_rows

ABSENT = np.float32(-1e30)  # the utility of a product that is not on the shelf
NOTHING = -1
_PRESENT = np.float32(-1e29)  # above ABSENT, whatever the terms have added to that
_LOWEST = np.int32(-(2**31))  # as a rank; it is also a float32's sign bit
_NO_DRAW = np.int64(2**62)  # above any 32-bit draw with a 24-bit column after it
_BIAS, _MANTISSA = 127, 23  # a float32 x has bits of 2^23 × (log2 x + 127), or a little less
_SLACK = 2e-3  # widens a bound by more than float32 rounds a number near 100
_LOG_PER_BIT = np.float32(np.log(2) / 2**_MANTISSA)
_LOG_OFFSET = np.float32((31 + _BIAS) * np.log(2) + _SLACK)  # for a draw of 31 bits
_CELLS = 1 << 17  # utilities in the making stay in the L2 cache
_TILE_CELLS = 1 << 15  # and a smaller part of it, where one kernel does it all
_FUSED_FROM = 1 << 18  # cells in a block
_FUSED_FORMS = 4  # longer mixes seldom recur, and each takes seconds to compile
_EXP_SERIES = tuple(np.float32(1 / factorial(power)) for power in range(7, -1, -1))  # Taylor's, for Horner
_PRODUCT_DRAWS = stream("product draws")


class Utility:
    """The weighted sum of terms over a block. Occasion i uses the row `coefficients[mode[i]]`."""

    def __init__(
        self, absent: Table, values: Sequence[Values], coefficients: np.ndarray, mode: np.ndarray
    ) -> None:
        by_term = coefficients.T.astype(np.float32, order="C")
        mode = mode.astype(np.intp)
        shelves, self.width = absent.values.shape
        few = len(coefficients) * shelves <= len(mode)
        # Terms that only depend on the shelf are summed once per shelf, not once per occasion.
        base = absent.values[None].repeat(len(coefficients) if few else 1, axis=0)
        self._weighted: list[tuple[Form, np.ndarray]] = []
        for forms, coefficient in zip(values, by_term, strict=True):
            for form in forms if forms and any(coefficient.tolist()) else ():
                if few and isinstance(form, Table) and (form.row is absent.row or len(form.values) == 1):
                    _add_by_mode(base, coefficient, form.values)
                else:
                    self._weighted.append((form, coefficient.take(mode)))
        self._base = base.reshape(-1, self.width)
        self._row = mode * shelves + absent.row if few else absent.row.astype(np.intp)

    def pieces(self) -> list[slice]:
        size = max(1, _CELLS // self.width)
        return [slice(first, first + size) for first in range(0, len(self._row), size)]

    def __call__(self, rows: slice = slice(None)) -> np.ndarray:
        utility = self._base.take(self._row[rows], axis=0)
        for form, weight in self._weighted:
            add_rows(form, utility, weight, rows)
        return utility

    def greatest_lead(self, other: "Utility") -> np.ndarray:
        """For each occasion, the most by which a product's utility here exceeds its utility in `other`."""
        by_shelf = not (self._weighted or other._weighted) and self._base.shape == other._base.shape
        if by_shelf and np.array_equal(self._row, other._row):
            return (self._base - other._base).max(axis=1)[self._row]
        return np.concatenate([(self(rows) - other(rows)).max(axis=1) for rows in self.pieces()])

    def pick(self, logit: np.ndarray, keys: np.ndarray, product_keys: np.ndarray) -> np.ndarray:
        """As the function `pick`. A large block is worth a kernel that is compiled for its mix of forms."""
        if len(keys) * self.width <= _CELLS:
            return pick(self(), logit, keys, product_keys)
        if len(keys) * self.width < _FUSED_FROM or not 0 < len(self._weighted) <= _FUSED_FORMS:
            return np.concatenate([pick(self(r), logit[r], keys[r], product_keys) for r in self.pieces()])
        return _sum_and_pick(self._base, self._row, tuple(self._weighted), logit, keys, product_keys)


def probabilities(utility: np.ndarray, logit: bool) -> np.ndarray:
    """The chance that `pick` gives each column: the softmax, or equal parts for the highest."""
    top = np.maximum(utility.max(axis=1, keepdims=True), _PRESENT)
    if logit:
        shares = utility - top
        np.exp(shares, out=shares)
    else:
        shares = (utility == top).astype(utility.dtype)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    return shares


def inclusive_value(utility: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """What the whole shelf is worth: the expected best utility up to a constant, or logit's log-sum."""
    return to_probabilities(utility.copy(), np.full(len(utility), logit), np.ones(len(utility), np.float32))


@summing_kernel
def to_probabilities(utility: np.ndarray, logit: np.ndarray, total: np.ndarray) -> np.ndarray:
    """`probabilities` in place, for float32 and with rows that sum to `total`. Returns `inclusive_value`."""
    worth = np.empty(len(utility), np.float64)
    for i in range(len(utility)):
        row, rank, mass = utility[i], _LOWEST, 0.0
        for j in range(len(row)):
            rank = max(rank, _rank(row[j]))
        best = np.int32(-rank | _LOWEST if rank < 0 else rank).view(np.float32)  # undoes `_rank`
        top = max(best, _PRESENT)
        for j in range(len(row)):
            row[j] = _exp(row[j] - top) if logit[i] else np.float32(row[j] == top)
            mass += row[j]
        mass = max(mass, 1.0)
        worth[i] = best + logit[i] * np.log(mass)
        scale = np.float32(total[i] / mass)
        for j in range(len(row)):
            row[j] *= scale
    return worth


@kernel
def _exp(x: np.float32) -> np.float32:
    """For x up to 0, to seven digits, as 2^whole × exp(rest). It vectorises, unlike the C library's."""
    twos = max(x, np.float32(-61)) * np.float32(1 / np.log(2))  # e^-60 is as good as 0, and not subnormal
    whole = np.rint(twos)
    rest, series = (twos - whole) * np.float32(np.log(2)), np.float32(0)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    power = np.int32(np.int32(whole) + _BIAS << _MANTISSA).view(np.float32)
    return series * power if x > -60 else np.float32(0)


@kernel
def _add_by_mode(base: np.ndarray, coefficient: np.ndarray, values: np.ndarray) -> None:
    for mode in range(len(base)):
        for shelf in range(base.shape[1]):
            for j in range(base.shape[2]):
                base[mode, shelf, j] += coefficient[mode] * values[min(shelf, len(values) - 1), j]


@kernel
def _sum_and_pick(
    base: np.ndarray, row: np.ndarray, forms: tuple, logit: np.ndarray, keys: np.ndarray, products: np.ndarray
) -> np.ndarray:
    """`pick`, a tile of occasions at a time. `forms` come with their weights, and `products` are keys."""
    width = base.shape[1]
    chosen, height = np.empty(len(row), np.int32), max(8, _TILE_CELLS // width)
    tile = aligned(height * width, np.float32).reshape(height, width)
    for first in range(0, len(row), len(tile)):
        rows, utility = slice(first, first + len(tile)), tile[: len(row) - first]
        for i in range(len(utility)):
            at = row[first + i]
            for j in range(width):
                utility[i, j] = base[at, j]
        for pair in literal_unroll(forms):
            add_rows(pair[0], utility, pair[1], rows)
        for i, column in enumerate(pick(utility, logit[rows], keys[rows], products)):
            chosen[first + i] = column
    return chosen


@kernel
def _draw(salt: np.uint32, product_key: np.uint32) -> np.uint32:
    """32 random bits per occasion and product: the core of MurmurHash3's finaliser, on two mixed keys."""
    bits = np.uint32(np.uint32(salt ^ product_key) * np.uint32(0x85EBCA6B))
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))


@kernel
def _rank(value: np.float32) -> np.int32:
    """An integer that orders as the float does. Integer maxima vectorise; float maxima do not."""
    bits = np.float32(value).view(np.int32)
    return np.int32(-(bits & np.int32(0x7FFFFFFF))) if bits < 0 else bits


@kernel
def _gumbel_ceiling(bits: np.uint32) -> np.float32:
    """A Gumbel draw -log(-log(1 - v)) is at most -log(v), and a float's bits are nearly its logarithm."""
    half = np.float32(np.int32(bits >> np.uint32(1)))  # v × 2^31
    return _LOG_OFFSET - np.float32(np.float32(half).view(np.int32)) * _LOG_PER_BIT


@kernel
def pick(utility: np.ndarray, logit: np.ndarray, keys: np.ndarray, product_keys: np.ndarray) -> np.ndarray:
    """The column that each occasion chooses, or NOTHING from an empty shelf. Ties break at random.

    Cheap upper bounds, with the column in their `low` bits, leave a product or two to be drawn exactly.
    """
    count, width = utility.shape
    chosen, floors = np.empty(count, np.int32), np.empty(count, np.int32)
    padded = width + -width % 16  # whole cache lines
    ranks = aligned(count * padded, np.int32).reshape(count, padded)
    low = np.int32(0)
    while low < width - 1:
        low = np.int32(2 * low + 1)
    for i in range(count):
        salt = np.uint32(mix(keys[i] ^ _PRODUCT_DRAWS))
        top = mirrored = _LOWEST
        if logit[i]:
            for j in range(width):
                ceiling = utility[i, j] + _gumbel_ceiling(_draw(salt, product_keys[j]))
                ranks[i, j] = rank = np.int32(_rank(ceiling) & ~low | j)
                top = max(top, rank)
        else:
            for j in range(width):
                rank = np.int32(_rank(utility[i, j]) & ~low | j)
                top, mirrored = max(top, rank), max(mirrored, np.int32(rank ^ low))
            if top != mirrored ^ low:  # the first and the last of the leaders differ: the least draw wins
                top, least_draw = _LOWEST, _NO_DRAW
                for j in range(width):
                    top = max(top, _rank(utility[i, j]))
                for j in range(width):
                    draw = np.int64(_draw(salt, product_keys[j])) << 24 | j
                    least_draw = min(least_draw, draw if _rank(utility[i, j]) == top else _NO_DRAW)
                top = np.int32(least_draw & low)
        chosen[i], floors[i] = top & low, top
    for i in range(count):  # short loops of their own, so that the rows overlap in the processor
        leader = np.uint32(chosen[i])
        if utility[i, leader] < _PRESENT:
            chosen[i] = NOTHING
        elif logit[i]:  # the leader's Gumbel draw is at least -log(v / (1 - v))
            v = (_draw(np.uint32(mix(keys[i] ^ _PRODUCT_DRAWS)), product_keys[leader]) + 0.5) * 2.0**-32
            least = np.float32(utility[i, leader] - np.log(np.float32(v / (1 - v))) - _SLACK)
            floors[i] = min(floors[i], _rank(least) - 2) & ~low  # two floats lower, for large utilities
    for i in range(count):
        if logit[i] and chosen[i] != NOTHING:
            rivals, floor = np.int32(0), floors[i]
            for j in range(width):
                rivals = np.int32(rivals + (ranks[i, j] >= floor))
            if rivals > 1:
                best, salt = -1e300, np.uint32(mix(keys[i] ^ _PRODUCT_DRAWS))
                for j in range(width):
                    if ranks[i, j] >= floor:
                        v = (_draw(salt, product_keys[j]) + 0.5) * 2.0**-32
                        score = utility[i, j] - np.log(-np.log1p(-v))
                        if score > best:
                            best, chosen[i] = score, j
    return chosen
