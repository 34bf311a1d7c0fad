"""The swarm and the genetic algorithm, exchanging members through the history."""

import numpy as np

from calibration.search.genetic import GeneticAlgorithm
from calibration.search.history import History
from calibration.search.swarm import ParticleSwarm


class Hybrid:
    def __init__(self, history: History, count: int) -> None:
        self.particles = count // 2
        self.swarm = ParticleSwarm(history, self.particles)
        self.genetic = GeneticAlgorithm(history, count - self.particles)

    def propose(self) -> np.ndarray:
        return np.vstack([self.swarm.propose(), self.genetic.propose()])

    def observe(self, points: np.ndarray, losses: np.ndarray) -> None:
        self.swarm.observe(points[: self.particles], losses[: self.particles])
