"""A particle swarm, on the pyswarms backend."""

import numpy as np

from calibration.search.history import History
from calibration.search.libraries import pyswarms

CONSTRICTION = {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}  # Clerc and Kennedy 2002
_UNCLAMPED = pyswarms.backend.VelocityHandler("unmodified")


class ParticleSwarm:
    """Particles that start at the best points so far, and are drawn to their own best and the history's."""

    def __init__(self, history: History, count: int) -> None:
        self.history = history
        start = history.ranked[:count]
        self.swarm = pyswarms.backend.Swarm(
            start,
            np.zeros_like(start),
            pbest_pos=start.copy(),
            pbest_cost=history.ranked_losses[:count].copy(),
        )

    def velocities(self, basis: np.ndarray, draws: int) -> np.ndarray:
        """Draws x particles x dimensions of next velocities, in the coordinates `point @ basis`."""
        swarm = self.swarm
        state = np.array([swarm.position, swarm.velocity, swarm.pbest_pos]) @ basis
        position, velocity, own_best = np.tile(state, (1, draws, 1))
        copies = pyswarms.backend.Swarm(
            position,
            velocity,
            pbest_pos=own_best,
            best_pos=self.history.ranked[0] @ basis,
            options=CONSTRICTION,
        )
        return pyswarms.backend.compute_velocity(copies, None, _UNCLAMPED).reshape(draws, -1, len(basis))

    def propose(self) -> np.ndarray:
        return (self.swarm.position + self.velocities(np.eye(self.swarm.dimensions), 1)[0]).clip(0, 1)

    def observe(self, points: np.ndarray, losses: np.ndarray) -> None:
        swarm = self.swarm
        swarm.velocity = points - swarm.position
        swarm.position, swarm.current_cost = points, losses
        swarm.pbest_pos, swarm.pbest_cost = pyswarms.backend.compute_pbest(swarm)

    def adopt(self, point: np.ndarray, loss: float) -> None:
        """Give the least successful particle a better point to remember."""
        worst = self.swarm.pbest_cost.argmax()
        if loss < self.swarm.pbest_cost[worst]:
            self.swarm.pbest_pos[worst], self.swarm.pbest_cost[worst] = point, loss
