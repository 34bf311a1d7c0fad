"""Where consumers' tastes lie in attribute space, before any purchase has told more."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from abm.io.tables import read_table
from abm.runtime.errors import InputError, blame
from abm.state.catalog import Catalog
from abm.state.population import Population


@dataclass
class IdealPoints:
    catalog: Catalog
    population: Population
    seed: int
    table: Path | pd.DataFrame | None
    labels: list[str]  # its columns of text
    estimated: bool  # whether those who are not in the table have theirs estimated from purchases
    drawn: bool  # whether a consumer of whom nothing is known gets a random point, or the average product's
    strict: bool  # whether the table may name only what the products have

    @cached_property
    def given(self) -> np.ndarray | None:
        """A point per consumer. Those left to estimate from purchases are NaN; None if all are."""
        if self.table is None:
            return None if self.estimated else self.unknown()
        points = self.unknown()
        if self.estimated:
            points[:] = np.nan
        with blame("consumers.ideal_points"):
            ids = ["customer", "brand", *self.labels]
            table = read_table(self.table, ids=ids, required=["customer"], name="ideal_points")
            for repeated in table["customer"][table["customer"].duplicated()][:1]:
                raise InputError(f"customer '{repeated}' is listed twice.")
            rows, cells = self.population.rows(table["customer"]), table.drop(columns="customer")
            if self.strict:
                self.catalog.require_known(cells)
            filled = cells.notna().any(axis=1).to_numpy()
            points[rows[filled]] = self.catalog.space.read_points(cells)[filled]
        return points

    def unknown(self) -> np.ndarray:
        """The ideal points of consumers of whom nothing is known."""
        space = self.catalog.space
        if self.drawn:
            return space.draw_points(self.population.keys, self.seed)
        return np.zeros((len(self.population), space.positions.shape[1]), np.float32)
