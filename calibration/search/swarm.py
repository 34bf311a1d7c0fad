"""A particle swarm, on the pyswarms backend."""

import numpy as np

from calibration.search.history import History
from calibration.search.libraries import pyswarms

CONSTRICTION = {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}  # Clerc and Kennedy 2002


class ParticleSwarm:
    """Particles that start at the best points so far, and are drawn to their own best and to a leader."""

    def __init__(self, history: History, count: int, options: dict[str, float] = CONSTRICTION) -> None:
        self.history = history
        start = history.ranked[:count]
        self.swarm = pyswarms.backend.Swarm(
            position=start,
            velocity=np.zeros_like(start),
            pbest_cost=history.ranked_losses[:count],
            options=options,
        )
        self.unclamped = pyswarms.backend.VelocityHandler("unmodified")

    def propose(self) -> np.ndarray:
        swarm = self.swarm
        swarm.best_pos = self.history.ranked[0]
        swarm.velocity = pyswarms.backend.compute_velocity(swarm, None, self.unclamped)
        return (swarm.position + swarm.velocity).clip(0, 1)

    def observe(self, points: np.ndarray, losses: np.ndarray) -> None:
        swarm = self.swarm
        swarm.velocity = points - swarm.position
        swarm.position, swarm.current_cost = points, losses
        swarm.pbest_pos, swarm.pbest_cost = pyswarms.backend.compute_pbest(swarm)
