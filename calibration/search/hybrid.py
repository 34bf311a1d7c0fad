"""The swarm and the genetic algorithm, exchanging members through the history.

Particles' finds become parents, and the best children become particles' memories and the swarm's leader.
Both move along the elite's own axes, and draw several moves for each one that is worth an evaluation.
The constants are judgements, which benchmarks/search.py puts to the test.
"""

from math import ceil

import numpy as np
from deap import tools

from calibration.search.genetic import mutate_genes, select_parents
from calibration.search.history import History
from calibration.search.landscape import Landscape
from calibration.search.swarm import ParticleSwarm

SWARM_SHARE = 0.25  # of a generation
SCOUT_SHARE = 0.1
DRAWS = 4  # moves drawn for each one that is taken
REFINEMENTS = (1.0, 0.7, 0.5, 0.3)  # step sizes, in the elite's standard deviations


class Hybrid:
    def __init__(self, history: History, count: int) -> None:
        self.history = history
        self.particles = ceil(SWARM_SHARE * count)
        self.scouts = max(1, round(SCOUT_SHARE * count))
        self.children = count - self.particles - self.scouts
        self.swarm = ParticleSwarm(history, self.particles)
        self.landscape = Landscape(history, count)

    def propose(self) -> np.ndarray:
        self.landscape.update()
        return np.vstack([self._fly(), self._refine(self._breed()), self._scout()])

    def observe(self, points: np.ndarray, losses: np.ndarray) -> None:
        self.swarm.observe(points[: self.particles], losses[: self.particles])
        migrant = self.particles + losses[self.particles :].argmin()
        self.swarm.adopt(points[migrant], losses[migrant])

    def _fly(self) -> np.ndarray:
        land = self.landscape
        moves = self.swarm.velocities(land.inverse, DRAWS) @ land.axes
        # Unlike children, particles may land on a wall, where the best point often is.
        return land.most_promising((self.swarm.swarm.position + moves).clip(0, 1))

    def _breed(self) -> np.ndarray:
        land = self.landscape
        brood = select_parents(land.local(land.elite) / 2, self.children)  # halfway to the centre
        for first, second in zip(brood[::2], brood[1::2], strict=False):
            tools.cxUniform(first, second, indpb=0.5)
        for child in brood:
            tools.mutGaussian(child, mu=0, sigma=1, indpb=1)
        momentum = 2 * np.random.random((self.children, 1)) * land.drift
        return land.inside(land.centre + momentum + np.array(brood) @ land.axes)

    def _refine(self, children: np.ndarray) -> np.ndarray:
        """Let each child descend the surrogate a little, which costs no evaluations."""
        land = self.landscape
        for step in REFINEMENTS:
            moves = step * np.random.standard_normal((DRAWS // 2, *children.shape)) @ land.axes
            options = np.vstack([children[None], children + moves, children - moves])
            children = land.most_promising(land.inside(options))
        return children

    def _scout(self) -> np.ndarray:
        """Long jumps in a gene or two, which find the valleys that the elite's axes miss."""
        return mutate_genes(select_parents(self.landscape.elite, self.scouts), eta=1)
