"""Fits as points of a search. A point holds a weight per term, each parameter, and the trembling hand."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from abm.terms import Parameter, TermKey
from abm.terms.base import TREMBLING_HAND, parameters_of
from calibration.objectives.fit import Fit
from calibration.search import Dimension


def dimension_of(parameter: Parameter) -> Dimension:
    return Dimension(parameter.name, *parameter.search_bounds, log=parameter.log)


def grid_of(parameter: Parameter, size: int) -> np.ndarray:
    return (np.geomspace if parameter.log else np.linspace)(*parameter.search_bounds, size)


def scaled(parameter: Parameter, value: Any) -> Any:
    """On the scale on which it is searched."""
    return np.log(value) if parameter.log else value


def unscaled(parameter: Parameter, place: float) -> float:
    return float(np.clip(np.exp(place) if parameter.log else place, *parameter.search_bounds))


def own_parameters(term: str, parameters: Sequence[Parameter]) -> list[str]:
    """Which of these parameters the term has."""
    names = {each.name for each in parameters}
    return [name for name in parameters_of([term]) if name in names]


class Points:
    def __init__(self, fit: Fit, parameters: Sequence[Parameter]) -> None:
        self.fit = fit
        self.parameters = {each.name: dimension_of(each) for each in parameters}

    def dimensions(self, weights: Sequence[Dimension], tremble: tuple[float, float]) -> list[Dimension]:
        return [*weights, *self.parameters.values(), Dimension(TREMBLING_HAND, *tremble)]

    def point_of(self, fit: Fit) -> np.ndarray:
        places = [self._place(name, fit.settings[name]) for name in self.parameters]
        return np.array([*fit.beta[0], *places, fit.tremble])

    def fit_at(self, point: np.ndarray) -> Fit:
        beta, places = np.split(point[:-1], [len(self.fit.names)])
        settings = {name: self._value(name, at) for name, at in zip(self.parameters, places, strict=True)}
        return replace(self.fit, beta=beta[None], tremble=float(point[-1])).with_settings(settings)

    def _place(self, name: str, value: float) -> float:
        return value

    def _value(self, name: str, place: float) -> float:
        return float(place)


class GridPoints(Points):
    """Each parameter is a place on a grid, so that a whole swarm is scored on one recording.

    A term is recorded as a column for each value, and a point puts its weight on the column for its own.
    """

    def __init__(self, fit: Fit, parameters: Sequence[Parameter], size: int) -> None:
        self.fit = fit
        # A term's further parameters are held, as their grid would be too large.
        held = {name for term in fit.names for name in own_parameters(term, parameters)[1:]}
        parameters = [each for each in parameters if each.name not in held]
        self.grids = {each.name: grid_of(each, size) for each in parameters}
        self.parameters = {name: Dimension(name, 0, size - 1, integer=True) for name in self.grids}
        self.keys: dict[str, TermKey] = {}
        """The columns to record."""
        columns = []
        for number, term in enumerate(fit.names):
            own = own_parameters(term, parameters)
            variants = [{own[0]: value} for value in self.grids[own[0]]] if own else [{}]
            for place, variant in enumerate(variants):
                self.keys[f"{term}#{place}" if own else term] = TermKey.of(term, fit.settings | variant)
                columns.append((number, list(self.grids).index(own[0]) if own else -1, place))
        self.family, self._grids, self._places = np.transpose(columns)

    def coefficients(self, points: np.ndarray) -> np.ndarray:
        """(points, columns)"""
        chosen = (self._grids < 0) | (points[:, len(self.fit.names) + self._grids] == self._places)
        return points[:, self.family] * chosen

    def _place(self, name: str, value: float) -> float:
        return float(np.abs(self.grids[name] - value).argmin())

    def _value(self, name: str, place: float) -> float:
        return float(self.grids[name][int(place)])
