"""A term's values for a block of occasions x products, each kept in its most compact form.

Every form can add itself into utilities (`add_to`), be averaged over products (`dot`), be cut to some
occasions (`take`), and be joined to its like (`join`). Simulation needs the first; calibration all four.
"""

from collections.abc import Sequence
from typing import NamedTuple, no_type_check

import numpy as np
from numba import types
from numba.extending import overload

from abm.runtime.kernels import kernel, summing_kernel

Rows = slice | np.ndarray


class Table(NamedTuple):
    """Occasion i has the values `values[row[i]]`: a row per shelf, or per occasion when dense."""

    values: np.ndarray  # float32 (rows, products)
    row: np.ndarray  # int32 (occasions,)

    def add_to(self, utility: np.ndarray, weight: np.ndarray) -> None:
        _add_table(utility, weight, *self)

    def dot(self, shares: np.ndarray) -> np.ndarray:
        return _dot_table(shares, *self)

    def take(self, rows: Rows) -> "Table":
        return Table(self.values, self.row[rows])

    @staticmethod
    def join(parts: Sequence["Table"]) -> "Table":
        offsets = np.cumsum([0, *(len(part.values) for part in parts)], dtype=np.int32)
        rows = [part.row + offset for part, offset in zip(parts, offsets, strict=False)]
        return Table(np.concatenate([part.values for part in parts]), np.concatenate(rows))


class Sparse(NamedTuple):
    """Occasion i has the entries `start[i]:stop[i]`, and zero elsewhere. Repeated columns add up."""

    start: np.ndarray  # int64 (occasions,)
    stop: np.ndarray
    column: np.ndarray  # int32: a product of the block, or a group of them
    value: np.ndarray  # float32
    group: np.ndarray | None = None  # int32 (products,): each product's column, below the number of products

    def add_to(self, utility: np.ndarray, weight: np.ndarray) -> None:
        if self.group is None:
            _add_sparse(utility, weight, *self[:4])
        else:
            _add_grouped(utility, weight, *self)

    def dot(self, shares: np.ndarray) -> np.ndarray:
        if self.group is not None:
            shares = _group_sums(shares, self.group, int(self.group.max()) + 1)
        return _dot_sparse(shares, *self[:4])

    def take(self, rows: Rows) -> "Sparse":
        return Sparse(self.start[rows], self.stop[rows], self.column, self.value, self.group)

    @staticmethod
    def join(parts: Sequence["Sparse"]) -> "Sparse":
        offsets = np.cumsum([0, *(len(part.value) for part in parts)])
        shift = np.repeat(offsets[:-1], [len(part.start) for part in parts])
        start, stop, column, value = (np.concatenate([part[i] for part in parts]) for i in range(4))
        return Sparse(start + shift, stop + shift, column, value, parts[0].group)


class Closeness(NamedTuple):
    """Minus the distance from each occasion's point to each product."""

    points: np.ndarray  # float32 (occasions, dimensions); dimensions are padded to a multiple of 4
    positions: np.ndarray  # float32 (dimensions, products)

    def add_to(self, utility: np.ndarray, weight: np.ndarray) -> None:
        _add_closeness(utility, weight, *self)

    def dot(self, shares: np.ndarray) -> np.ndarray:
        return Table(dense([self], shares.shape), np.arange(len(shares), dtype=np.int32)).dot(shares)

    def take(self, rows: Rows) -> "Closeness":
        return Closeness(self.points[rows], self.positions)

    @staticmethod
    def join(parts: Sequence["Closeness"]) -> "Closeness":
        return Closeness(np.concatenate([part.points for part in parts]), parts[0].positions)


Form = Table | Sparse | Closeness
Values = list[Form]  # their sum


def as_values(given: np.ndarray | Form | Values, shape: tuple[int, int]) -> Values:
    """What a term returned, as forms. A plain array is anything that broadcasts to `shape`."""
    if isinstance(given, list):
        return given
    if isinstance(given, Form):
        return [given]
    array = np.atleast_2d(np.asarray(given, np.float32))
    if array.ndim > 2 or len(array) not in (1, shape[0]) or array.shape[1] not in (1, shape[1]):
        raise ValueError(f"A term's values must broadcast to {shape}; these have {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError("A term's values must be finite; these hold NaN or infinity.")
    row = np.zeros(shape[0], np.int32) if len(array) == 1 else np.arange(shape[0], dtype=np.int32)
    return [Table(array.repeat(shape[1] // array.shape[1], axis=1), row)]


def dense(values: Values, shape: tuple[int, ...], out: np.ndarray | None = None) -> np.ndarray:
    """The values written out in full, added into `out` if it is given."""
    out = np.zeros(shape, np.float32) if out is None else out
    ones = np.ones(shape[0], np.float32)
    for form in values:
        form.add_to(out, ones)
    return out


def add_rows(form: Form, utility: np.ndarray, weight: np.ndarray, rows: slice) -> None:
    """Add some occasions' weighted values into their utilities. Kernels may call this too."""
    (form if len(utility) == len(weight) else form.take(rows)).add_to(utility, weight[rows])


@overload(add_rows)
@no_type_check
def _add_rows_in_kernel(form, utility, weight, rows):
    def table(form, utility, weight, rows):
        _add_table(utility, weight[rows], form.values, form.row[rows])

    def closeness(form, utility, weight, rows):
        _add_closeness(utility, weight[rows], form.points[rows], form.positions)

    def sparse(form, utility, weight, rows):
        _add_sparse(utility, weight[rows], form.start[rows], form.stop[rows], form.column, form.value)

    def grouped(form, utility, weight, rows):
        _add_grouped(utility, weight[rows], form.start[rows], form.stop[rows], *form[2:])

    if form.instance_class is Sparse:
        return sparse if form[-1] == types.none else grouped
    return table if form.instance_class is Table else closeness


@kernel
def _add_table(utility: np.ndarray, weight: np.ndarray, values: np.ndarray, row: np.ndarray) -> None:
    for i in range(len(utility)):
        scale, at = weight[i], row[i]
        for j in range(utility.shape[1]):
            utility[i, j] += scale * values[at, j]


@summing_kernel
def _dot_table(shares: np.ndarray, values: np.ndarray, row: np.ndarray) -> np.ndarray:
    sums = np.empty(len(shares), np.float32)
    for i in range(len(shares)):
        total, at = np.float32(0), row[i]
        for j in range(shares.shape[1]):
            total += shares[i, j] * values[at, j]
        sums[i] = total
    return sums


@kernel
def _add_sparse(
    utility: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
) -> None:
    for i in range(len(utility)):
        scale = weight[i]
        for entry in range(np.uint64(start[i]), np.uint64(stop[i])):
            utility[i, np.uint32(column[entry])] += scale * value[entry]


@kernel
def _add_grouped(
    utility: np.ndarray,
    weight: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    group: np.ndarray,
) -> None:
    by_group = np.zeros(len(group), np.float32)
    for i in range(len(utility)):
        if start[i] < stop[i]:
            for entry in range(start[i], stop[i]):
                by_group[column[entry]] += weight[i] * value[entry]
            for j in range(len(group)):
                utility[i, j] += by_group[np.uint32(group[j])]
            for entry in range(start[i], stop[i]):
                by_group[column[entry]] = 0


@kernel
def _group_sums(shares: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    sums = np.zeros((len(shares), groups), np.float32)
    for first in range(0, len(shares), 8):  # eight rows at a time, so that no sum waits for the last
        for j in range(len(group)):
            for i in range(first, min(first + 8, len(shares))):
                sums[np.uint64(i), np.uint32(group[j])] += shares[np.uint64(i), j]
    return sums


@kernel
def _dot_sparse(
    shares: np.ndarray, start: np.ndarray, stop: np.ndarray, column: np.ndarray, value: np.ndarray
) -> np.ndarray:
    sums = np.zeros(len(shares), np.float32)
    for i in range(len(shares)):
        for entry in range(start[i], stop[i]):
            sums[i] += shares[i, column[entry]] * value[entry]
    return sums


@kernel
def _add_closeness(
    utility: np.ndarray, weight: np.ndarray, points: np.ndarray, positions: np.ndarray
) -> None:
    squares = np.empty(utility.shape[1], np.float32)
    last = len(positions) - 4
    for i in range(len(utility)):
        scale = weight[i]
        for d in range(0, len(positions), 4):
            p0, p1, p2, p3 = points[i, d], points[i, d + 1], points[i, d + 2], points[i, d + 3]
            x0, x1, x2, x3 = positions[d], positions[d + 1], positions[d + 2], positions[d + 3]
            for j in range(len(squares)):
                a, b, c, e = x0[j] - p0, x1[j] - p1, x2[j] - p2, x3[j] - p3
                square = a * a + b * b + c * c + e * e
                if d > 0:
                    square += squares[j]
                if d == last:
                    utility[i, j] -= scale * np.sqrt(square)
                else:
                    squares[j] = square
