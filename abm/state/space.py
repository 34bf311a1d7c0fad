"""Attribute space: where products and ideal points lie, and what attributes predict."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from abm.io.schema import Strict
from abm.io.tables import snake_case
from abm.runtime.draws import normal, uniform
from abm.runtime.errors import InputError, suggest

MAX_LEVELS = 24  # of one category; rarer levels lie at the origin
MAX_DIMENSIONS = 256
FARTHEST = 1e9  # typical distances from the average product
_LEVEL = np.sqrt(0.5)  # so that two different levels are a distance of 1 apart


class Scales(Strict):
    price: Literal["product"] | Annotated[float, Field(gt=0)] | None = None
    """Cheapness is -log(price / this): a price, or `product` for each product's own `reference_price`.
    The default is the mean regular price."""
    price_cuts: Literal["log", "linear"] = "log"
    """With `linear`, a price below the reference counts by the share saved, which tames deep cuts."""
    distance: float | None = Field(None, gt=0)
    """The distance that costs one unit of closeness; by default the typical one between two products."""
    attributes: dict[str, Annotated[float, Field(gt=0)]] = {}  # noqa: RUF012
    """The difference in a numeric attribute that counts as a distance of 1; by default two standard
    deviations."""
    outcome_mean: float | None = None
    """The outcome that learners count as 0; by default the `world`'s mean, or else 0."""
    outcome_spread: float | None = Field(None, gt=0)
    """The difference in outcomes that learners count as 1; by default the `world`'s spread, or else 1."""


class AttributeSpace:
    """A dimension per numeric attribute, and one per level of a category, named `attribute=level`."""

    @np.errstate(over="ignore", invalid="ignore")  # `place` refuses what overflows
    def __init__(self, attributes: pd.DataFrame, listed: np.ndarray, scales: Scales) -> None:
        raw, units = {}, {}
        self.levels: dict[str, list[int]] = {}
        numeric = list(attributes.select_dtypes("number"))
        for name in scales.attributes.keys() - set(numeric):
            raise InputError(f"scales.attributes: '{name}' is no numeric attribute. {suggest(name, numeric)}")
        for name in sorted(attributes):
            column = attributes[name]
            if column[listed].nunique() < 2:
                continue
            if name in numeric:
                raw[name] = column.fillna(column[listed].mean())
                units[name] = scales.attributes.get(name) or 2 * column[listed].std(ddof=0)
                continue
            counts = column[listed].value_counts()
            # Levels that are equally common stay or go together, so that their names never matter.
            counts = counts[counts > (counts.iloc[MAX_LEVELS] if len(counts) > MAX_LEVELS else 0)]
            self.levels[name] = list(range(len(raw), len(raw) + len(counts)))
            for level in sorted(counts.index):
                raw[f"{name}={level}"] = (column == level).where(column.notna(), counts[level] / listed.sum())
                units[f"{name}={level}"] = 1 / _LEVEL
        if len(raw) > MAX_DIMENSIONS:
            raise InputError(
                f"The attributes make over {MAX_DIMENSIONS} dimensions. List fewer in `attributes`."
            )
        self.names = list(raw)
        self.units = {name: float(units[name]) for name in numeric if name in units}
        self._raw = np.array(list(raw.values()), float).reshape(len(raw), len(attributes)).T
        self._listed = listed
        self._origin, self._unit = self._raw[listed].mean(axis=0), np.array(list(units.values()))
        spread = np.sqrt(2 * ((self._raw[listed] / self._unit).var(axis=0)).sum())
        self.distance = float(scales.distance or spread or 1)
        self.positions = self.place(self._raw)
        """(products, dimensions), centred on the average product."""

    def place(self, raw: np.ndarray) -> np.ndarray:
        """Points in the attributes' own units, scaled, and padded as `Closeness` needs."""
        placed = np.zeros((len(raw), max(4, len(self.names) + -len(self.names) % 4)), np.float32)
        scale = self._unit * self.distance
        for d in np.flatnonzero(
            ~np.isfinite(scale) | (np.abs(raw - self._origin) / FARTHEST > scale).any(axis=0)
        ):
            raise InputError(f"'{self.names[d]}' has a value far beyond its scale. Check it, and `scales`.")
        placed[:, : len(self.names)] = np.nan_to_num((raw - self._origin) / scale)
        return placed

    def describe(self, points: np.ndarray) -> pd.DataFrame:
        """The inverse of `place`."""
        raw = points[:, : len(self.names)] * (self._unit * self.distance) + self._origin
        return pd.DataFrame(raw, columns=self.names)

    def read_points(self, table: pd.DataFrame) -> np.ndarray:
        """Ideal points from a table. A category may be one column that names each consumer's favourite."""
        favourites = {
            name: table[attribute].eq(level).astype(float).where(table[attribute].notna())
            for name in self.names
            for attribute, _, level in [name.partition("=")]
            if level and attribute in table
        }
        table = pd.DataFrame(favourites | dict(table.select_dtypes("number")), table.index).rename(
            columns=snake_case
        )
        wanted = [snake_case(name) for name in self.names]
        if wanted and not set(wanted) & set(table):
            raise InputError(f"no column is an attribute of the products. {suggest('', self.names)}")
        return self.place(table.loc[:, ~table.columns.duplicated()].reindex(columns=wanted).to_numpy(float))

    def draw_points(self, keys: np.ndarray, seed: int) -> np.ndarray:
        """Even over each numeric attribute's range, and leaning to a few levels of each category."""
        points = np.zeros((len(keys), self.positions.shape[1]), np.float32)
        low, high = self.positions[self._listed].min(axis=0), self.positions[self._listed].max(axis=0)
        for d, name in enumerate(self.names):
            if not any(d in dimensions for dimensions in self.levels.values()):
                points[:, d] = low[d] + (high[d] - low[d]) * uniform(keys, seed, "ideal point", name)
        for dimensions in filter(None, self.levels.values()):
            liking = np.exp([2 * normal(keys, seed, "ideal point", self.names[d]) for d in dimensions]).T
            points[:, dimensions] = (
                low[dimensions] + (high - low)[dimensions] * liking / liking.sum(1)[:, None]
            )
        return points

    def predict(self, values: np.ndarray, known: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
        """A ridge regression of the known values on attributes, and its leave-one-out error.

        The penalty is the one with the least such error. Values with more `noise` count for less.
        """
        if known.sum() < 2:
            return np.full(len(values), values[known].sum()), 0.0
        weight = 1 / (noise[known] ** 2 + values[known].var() / 4 + 1e-12)
        weight /= weight.mean()
        mean = np.average(values[known], weights=weight)
        # How unusual a product is counts too: tastes crowd toward the middle.
        features = np.column_stack([self.positions, np.linalg.norm(self.positions, axis=1)])
        features -= np.average(features[known], axis=0, weights=weight)
        target = np.sqrt(weight) * (values[known] - mean)
        left, strengths, right = np.linalg.svd(
            np.sqrt(weight)[:, None] * features[known], full_matrices=False
        )
        fits = []
        for penalty in np.geomspace(1e-3, 1e3, 19):
            kept = strengths**2 / (strengths**2 + penalty)
            leverage = left**2 @ kept + weight / weight.sum()
            misses = (target - left @ (kept * (left.T @ target))) / np.maximum(1 - leverage, 1e-9)
            fits.append((float(np.sqrt(np.mean(misses**2))), penalty))
        error, penalty = min(fits)
        return mean + features @ (right.T @ (strengths / (strengths**2 + penalty) * (left.T @ target))), error
