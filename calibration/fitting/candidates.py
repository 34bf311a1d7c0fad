"""Points of the search as coefficients, so that a whole swarm is scored on one tape.

A parameter such as a half-life changes a term's values. The term is recorded once for each of a few values,
as columns of their own, and a candidate puts its weight on the column for its value.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abm.terms import Parameter, TermKey, term_class
from calibration.fitting.fit import Fit
from calibration.search import Dimension


class Candidates:
    """A point holds a weight per term, then a place on each parameter's grid, then the trembling hand."""

    def __init__(self, fit: Fit, parameters: Sequence[Parameter], grid_size: int) -> None:
        self.fit = fit
        several = {each.name for name in fit.names for each in self._own(name, parameters)[1:]}
        parameters = [
            each for each in parameters if each.name not in several
        ]  # their grid would be too large
        self.grids = {
            each.name: (np.geomspace if each.log else np.linspace)(*each.search_bounds, grid_size)
            for each in parameters
        }
        self.keys: dict[str, TermKey] = {}
        """The columns to record."""
        family, grid_of, place = [], [], []
        for term, name in enumerate(fit.names):
            own = [each.name for each in self._own(name, parameters)]
            variants = [{own[0]: value} for value in self.grids[own[0]]] if own else [{}]
            for number, variant in enumerate(variants):
                self.keys[f"{name}#{number}" if own else name] = TermKey.of(name, fit.settings | variant)
                family.append(term)
                grid_of.append(list(self.grids).index(own[0]) if own else -1)
                place.append(number)
        self.family, self._grid_of, self._place = np.array(family), np.array(grid_of), np.array(place)

    @staticmethod
    def _own(name: str, parameters: Sequence[Parameter]) -> list[Parameter]:
        return [each for each in term_class(name).parameters if each.name in {p.name for p in parameters}]

    def dimensions(self, weights: Sequence[Dimension], tremble: tuple[float, float]) -> list[Dimension]:
        places = [Dimension(name, 0, len(grid) - 1, integer=True) for name, grid in self.grids.items()]
        return [*weights, *places, Dimension("trembling_hand", *tremble)]

    def point_of(self, fit: Fit) -> np.ndarray:
        places = [np.abs(grid - fit.settings[name]).argmin() for name, grid in self.grids.items()]
        return np.array([*fit.beta[0], *places, fit.tremble])

    def coefficients(self, points: np.ndarray) -> np.ndarray:
        """(candidates, columns)"""
        chosen = (self._grid_of < 0) | (points[:, len(self.fit.names) + self._grid_of] == self._place)
        return points[:, self.family] * chosen

    def fit_at(self, point: np.ndarray) -> Fit:
        terms = len(self.fit.names)
        settings = {
            name: float(grid[int(point[terms + i])]) for i, (name, grid) in enumerate(self.grids.items())
        }
        return replace(
            self.fit,
            beta=point[None, :terms],
            tremble=float(point[-1]),
            settings=self.fit.settings | settings,
        )
