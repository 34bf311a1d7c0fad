"""Every term's values at every purchase. They do not depend on the weights, so they are recorded once."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abm.values import Rows, Table, Values, dense

CHUNK_CELLS = 1 << 18  # lines x products: 1 MB of utilities, to stay in the cache


@dataclass(frozen=True)
class Chunk:
    """Purchases in one local market."""

    local: int
    products: slice
    line: np.ndarray  # rows of the panel
    chosen: np.ndarray  # columns
    absent: Table
    values: Mapping[str, Values]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.line), self.products.stop - self.products.start

    @cached_property
    def offered(self) -> np.ndarray:
        """How many products each occasion could choose from."""
        return (self.absent.values == 0).sum(axis=1)[self.absent.row]

    @property
    def on_shelf(self) -> np.ndarray:
        """(occasions, products)"""
        return (self.absent.values == 0)[self.absent.row]

    @property
    def possible(self) -> np.ndarray:
        """Whether the chosen product was on the shelf."""
        return self.absent.values[self.absent.row, self.chosen] == 0

    def take(self, rows: Rows) -> "Chunk":
        values = {name: [form.take(rows) for form in forms] for name, forms in self.values.items()}
        return replace(
            self, line=self.line[rows], chosen=self.chosen[rows], absent=self.absent.take(rows), values=values
        )

    @staticmethod
    def join(parts: Sequence["Chunk"]) -> "Chunk":
        return replace(
            parts[0],
            line=np.concatenate([part.line for part in parts]),
            chosen=np.concatenate([part.chosen for part in parts]),
            absent=Table.join([part.absent for part in parts]),
            values={
                name: [
                    type(forms[0]).join(forms)
                    for forms in zip(*(part.values[name] for part in parts), strict=True)
                ]
                for name in parts[0].values
            },
        )

    def utility(
        self, names: Sequence[str], beta: np.ndarray, appeal: np.ndarray | None, dtype: type = np.float32
    ) -> np.ndarray:
        base = self.absent.values
        if appeal is not None:
            base = base + appeal[self.products].astype(np.float32)
        utility: np.ndarray = base.astype(dtype, copy=False).take(self.absent.row, axis=0)
        for name, coefficient in zip(names, beta, strict=True):
            for form in self.values[name] if np.any(coefficient) else ():
                form.add_to(utility, np.full(len(utility), coefficient, dtype))
        return utility

    def dense(self, names: Sequence[str], spare: int = 0) -> np.ndarray:
        """(terms + spare, occasions, products)"""
        written = np.zeros((len(names) + spare, *self.shape), np.float32)
        for name, out in zip(names, written, strict=False):
            dense(self.values[name], self.shape, out)
        return written

    def pieces(self, cells: int) -> list["Chunk"]:
        size = max(1, cells // self.shape[1])
        return [self.take(slice(first, first + size)) for first in range(0, len(self.line), size)]


class Recording(list[Chunk]):
    @property
    def lines(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *(chunk.line for chunk in self)])

    @property
    def cells(self) -> int:
        return sum(chunk.shape[0] * chunk.shape[1] for chunk in self)

    def select(self, wanted: np.ndarray) -> "Recording":
        """Only the lines that the mask marks. The values are shared, not copied."""
        return Recording(chunk.take(keep) for chunk in self if (keep := wanted[chunk.line]).any())

    def fittable(self) -> "Recording":
        """Without purchases that the shelves rule out or that had no rival."""
        return Recording(
            chunk.take(keep) for chunk in self if (keep := chunk.possible & (chunk.offered > 1)).any()
        )

    def without(self, names: Container[str]) -> "Recording":
        return Recording(
            replace(chunk, values={name: forms for name, forms in chunk.values.items() if name not in names})
            for chunk in self
        )

    def with_values(self, other: "Recording") -> "Recording":
        """With the terms of another recording of the same lines."""
        pairs = zip(self, other, strict=True)
        return Recording(replace(ours, values={**ours.values, **theirs.values}) for ours, theirs in pairs)
