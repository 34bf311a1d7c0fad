"""The choice rules: `max`, and `logit` as the maximum after a Gumbel draw per product.

Each product's draw is keyed by its id, so a change to one product moves only the choices that involve it.
"""

from collections.abc import Sequence

import numpy as np

from abm.jit import kernel
from abm.randomness import mix, stream
from abm.values import Table, Values

ABSENT = np.float32(-1e30)  # the utility of a product that is not on the shelf
NOTHING = -1
_PRESENT = np.float32(-1e29)
_CELLS = 1 << 17  # utilities in the making stay in the L2 cache
_PRODUCT_DRAWS = stream("product draws")


class Utility:
    """The weighted sum of terms over a block. Occasion i uses the row `coefficients[mode[i]]`."""

    def __init__(
        self, absent: Table, values: Sequence[Values], coefficients: np.ndarray, mode: np.ndarray
    ) -> None:
        coefficients = coefficients.astype(np.float32)
        shelves, self.width = absent.values.shape
        few = len(coefficients) * shelves <= len(mode)
        # Terms that only depend on the shelf are summed once per shelf, not once per occasion.
        base = np.repeat(absent.values[None], len(coefficients) if few else 1, axis=0)
        self._weighted = []
        for forms, coefficient in zip(values, coefficients.T, strict=True):
            for form in forms if coefficient.any() else ():
                if few and isinstance(form, Table) and (form.row is absent.row or len(form.values) == 1):
                    base += coefficient[:, None, None] * form.values
                else:
                    self._weighted.append((form, coefficient.take(mode)))
        self._base = base.reshape(-1, self.width)
        self._row = mode * shelves + absent.row if few else absent.row

    def pieces(self) -> list[slice]:
        size = max(1, _CELLS // self.width)
        return [slice(first, first + size) for first in range(0, len(self._row), size)]

    def __call__(self, rows: slice = slice(None)) -> np.ndarray:
        utility = self._base.take(self._row[rows], axis=0)
        for form, weight in self._weighted:
            form.take(rows).add_to(utility, weight[rows])
        return utility


def pick(utility: np.ndarray, logit: np.ndarray, keys: np.ndarray, product_keys: np.ndarray) -> np.ndarray:
    """The column that each occasion chooses, or NOTHING from an empty shelf. Ties break at random."""
    return _pick(utility, logit, keys, product_keys, _PRODUCT_DRAWS)


def probabilities(utility: np.ndarray, logit: bool) -> np.ndarray:
    """The chance that `pick` gives each column."""
    top = np.maximum(utility.max(axis=1, keepdims=True), _PRESENT)
    if logit:
        shares = utility - top
        np.exp(shares, out=shares)
    else:
        shares = (utility == top).astype(utility.dtype)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    return shares


def with_tremble(deliberate: np.ndarray, available: np.ndarray, tremble: np.ndarray | float) -> np.ndarray:
    """`probabilities` mixed with a choice at random. Products run along the last axis."""
    on_shelf = np.maximum(available.sum(axis=-1, keepdims=True), 1).astype(deliberate.dtype)
    return (1 - tremble) * deliberate + tremble / on_shelf * available


def inclusive_value(utility: np.ndarray, logit: np.ndarray) -> np.ndarray:
    """What the whole shelf is worth: the expected best utility, up to a constant."""
    top = utility.max(axis=1, keepdims=True)
    return top[:, 0] + logit * np.log(np.exp(utility - top).sum(axis=1, dtype=np.float64))


@kernel
def _draw(salt: np.uint32, product_key: np.uint32) -> np.uint32:
    """32 random bits per occasion and product: MurmurHash3's finaliser, which fits the vector lanes."""
    bits = np.uint32(salt ^ product_key)
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@kernel
def _rank(value: np.float32) -> np.int32:
    """An integer that orders as the float does. Integer maxima vectorise; float maxima do not."""
    bits = np.float32(value).view(np.int32)
    return np.int32(-(bits & np.int32(0x7FFFFFFF))) if bits < 0 else bits


@kernel
def _pick(
    utility: np.ndarray, logit: np.ndarray, keys: np.ndarray, product_keys: np.ndarray, purpose: np.uint64
) -> np.ndarray:
    width = utility.shape[1]
    chosen = np.empty(len(utility), np.int32)
    ranks = np.empty(width, np.int32)
    for i in range(len(utility)):
        salt = np.uint32(mix(keys[i] ^ purpose))
        top = lowest = np.int32(-(2**31))
        if logit[i]:
            # A Gumbel draw -log(-log(1 - v)) is at most -log(v), and a float's bits are nearly its
            # logarithm. This ceiling costs no logarithm, and rules out all but a product or two.
            for j in range(width):
                half = np.float32(np.int32(_draw(salt, product_keys[j]) >> np.uint32(1)))
                ceiling = np.float32(109.519) - np.float32(np.float32(half).view(np.int32)) * np.float32(
                    8.262958e-8
                )
                ranks[j] = _rank(utility[i, j] + ceiling)
                top = max(top, ranks[j])
        else:
            for j in range(width):
                ranks[j] = _rank(utility[i, j])
                top = max(top, ranks[j])
        if top < _rank(_PRESENT):
            chosen[i] = NOTHING
            continue
        leaders, leader, runner_up = np.int32(0), np.int32(0), lowest
        for j in range(width):
            leads = ranks[j] == top
            leaders = np.int32(leaders + leads)
            leader = max(leader, np.int32(j) if leads else np.int32(0))
            runner_up = max(runner_up, lowest if leads else ranks[j])
        floor = top
        if logit[i]:
            v = (_draw(salt, product_keys[leader]) + 0.5) * 2.0**-32
            floor = _rank(np.float32(utility[i, leader] - np.log(np.float32(v / (1 - v))) - 1e-3))
            floor = min(floor, top)
        if leaders > 1 or runner_up >= floor:
            best = -1e300
            for j in range(width):
                if ranks[j] >= floor:
                    v = (_draw(salt, product_keys[j]) + 0.5) * 2.0**-32
                    score = utility[i, j] - np.log(-np.log1p(-v)) if logit[i] else -v
                    if score > best:
                        best, leader = score, np.int32(j)
        chosen[i] = leader
    return chosen
