"""Minimise a loss within bounds: by a particle swarm, a genetic algorithm, or a hybrid of the two."""

from calibration.search.loop import SearchResult, search
from calibration.search.settings import SearchSettings
from calibration.search.space import Dimension

__all__ = ["Dimension", "SearchResult", "SearchSettings", "search"]
