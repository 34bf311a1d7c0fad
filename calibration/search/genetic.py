"""A genetic algorithm, on DEAP's operators."""

from types import SimpleNamespace

import numpy as np
from deap import tools

from calibration.search.history import History


def select_parents(ranked: np.ndarray, count: int) -> list[list[float]]:
    """Winners of tournaments among points that are ranked best first."""
    members = [SimpleNamespace(fitness=-rank, genes=genes) for rank, genes in enumerate(ranked.tolist())]
    return [winner.genes.copy() for winner in tools.selTournament(members, count, tournsize=2)]


def mutate_genes(members: list[list[float]], eta: float) -> np.ndarray:
    """Change about one gene of each member, within the unit cube. A lower `eta` jumps further."""
    for member in members:
        tools.mutPolynomialBounded(member, eta, low=0.0, up=1.0, indpb=1 / len(member))
    return np.array(members)


class GeneticAlgorithm:
    """Breeds from the best points so far, whichever sampler found them."""

    def __init__(self, history: History, count: int) -> None:
        self.history, self.count = history, count

    def propose(self) -> np.ndarray:
        children = select_parents(self.history.ranked[: self.count], self.count)
        for first, second in zip(children[::2], children[1::2], strict=False):
            tools.cxSimulatedBinaryBounded(first, second, eta=2, low=0.0, up=1.0)
        return mutate_genes(children, eta=20)

    def observe(self, points: np.ndarray, losses: np.ndarray) -> None:
        """The history is its whole population."""
