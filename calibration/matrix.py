"""One job file that stands for many jobs: by category, model and seed."""

from collections.abc import Callable
from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from abm.io.documents import Document
from abm.io.schema import Names, Strict
from abm.runtime.errors import InputError
from calibration.data import Source
from calibration.data.spec import Category
from calibration.idle_keys import idle_for_model, idle_in_all
from calibration.job import Job

MAX_JOBS = 10_000  # a budget


class Matrix(Strict):
    """Each combination is a job of its own. What is left out stays as in the job."""

    categories: Literal["all"] | Names | dict[str, Category] | None = None
    """A list of categories, a name of your own for each (`{Mayo: MAYONNAISE}`), or `all` in the log."""
    column: str | None = None
    """The column that holds the categories; by default the one in `data.category`, or `category`."""
    least_rows: int = Field(500, ge=1)
    """`all` leaves out the categories with fewer usable rows than this."""
    models: Names | None = None
    """The models to fit."""
    seeds: list[Annotated[int, Field(ge=0)]] | None = None
    """The seeds to fit with."""

    @field_validator("models")
    @classmethod
    def _known_models(cls, models: list[str] | None) -> list[str] | None:
        return models and [Job._known_model(model) for model in models]

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        axes = [axis for axis in (self.categories, self.models, self.seeds) if isinstance(axis, list | dict)]
        if not 0 < prod(map(len, axes)) <= MAX_JOBS:
            raise ValueError(f"it must make from 1 to {MAX_JOBS:,} jobs")
        return self

    @model_validator(mode="after")
    def _no_idle_keys(self) -> Self:
        if self.column and self.categories is None:
            raise ValueError("`column` says where `categories` are found. Give those too")
        if "least_rows" in self.model_fields_set and self.categories != "all":
            raise ValueError("`least_rows` applies to `categories: all` alone. Leave it out")
        return self


class MatrixJob(Job):
    """A calibration job, which a `matrix` turns into a batch."""

    matrix: Matrix | None = None
    """Fit several categories, models or seeds in one batch."""

    @model_validator(mode="after")
    def _models_differ(self) -> Self:
        if self.matrix and self.matrix.models and self.compare_models:
            raise ValueError("give `matrix.models` or `compare_models`, which takes the place of a model")
        return self

    def _for_model(self, base: Document, model: str | None, models: list[str]) -> Document:
        """The job without the keys that bear only on the matrix's other models."""
        if model is None:
            return base
        idle = {each: idle_for_model(self.model_copy(update={"model": each})) for each in models}
        others = idle[model].keys() - idle_in_all(idle.values()).keys()
        kept = {key: value for key, value in base.items() if key not in others}
        if "fixed" in kept:
            kept["fixed"] = {name: x for name, x in self.fixed.items() if f"fixed.{name}" not in others}
        return kept

    def cells(self, source: Callable[[], Source]) -> tuple[list[tuple[str | None, Document]], list[str]]:
        """Each job's category name and document, and notes. Only `categories: all` calls `source`."""
        base = self.model_dump(exclude_unset=True, exclude={"matrix"})
        matrix = self.matrix or Matrix()
        categories, notes = self._categories(matrix, source)
        axes: list[Any] = [list(categories), matrix.models or [None], matrix.seeds or [None]]
        if prod(map(len, axes)) > MAX_JOBS:
            raise InputError(f"matrix: it may make {MAX_JOBS:,} jobs at most. Raise `least_rows`.")
        cells = []
        for name, model, seed in dict.fromkeys(product(*axes)):
            changes = {"name": name, "model": model, "seed": seed}
            document = self._for_model(base, model, matrix.models or []) | {
                key: value for key, value in changes.items() if value is not None
            }
            if name is not None:
                document["data"] = base["data"] | {"category": categories[name]}
            cells.append((name, document))
        return cells, notes

    def _categories(self, matrix: Matrix, source: Callable[[], Source]) -> tuple[dict[Any, Any], list[str]]:
        if matrix.categories is None:
            return {None: None}, []
        own = self.data.category if isinstance(self.data.category, dict) else {}
        column = matrix.column or next(reversed(own), None)

        def within(category: Category) -> Category:
            if isinstance(category, dict):
                return category
            return own | {column: category} if column else category

        if matrix.categories != "all":
            listed = matrix.categories
            named = listed if isinstance(listed, dict) else dict(zip(listed, listed, strict=True))
            return {name: within(category) for name, category in named.items()}, []
        rows = source().categories(column)
        large = {name: within(name) for name in rows.index[rows >= matrix.least_rows]}
        if own.keys() - {column}:
            large = {name: each for name, each in large.items() if source().size(each) >= matrix.least_rows}
        if not large:
            raise InputError(f"matrix: no category has {matrix.least_rows:,} rows. Lower `least_rows`.")
        small = len(rows) - len(large)
        note = f"Left out {small:,} of {len(rows):,} categories: they have under {matrix.least_rows:,} rows."
        return large, [note] if small else []
