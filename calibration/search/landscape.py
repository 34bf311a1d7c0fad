"""What the history says about the loss near its best points: their axes, and a cheap stand-in for it.

The axes come from a covariance that adapts as in CMA-ES. The stand-in is a surrogate: kernel ridge regression
with a Gaussian kernel. The constants are judgements, which benchmarks/search.py puts to the test.
"""

import numpy as np

from calibration.search.history import History

ELITE_SHARE = 0.5  # of a generation
LEARNING_RATE = 0.4
MOST_SLANTED_AXES = 24  # with more dimensions, only a spread along each one is learned
NEIGHBOURS = 96  # from 100 on, OpenBLAS solves in threads, and its rounding depends on how many
KERNEL_WIDTH = 2.0  # in median distances of the neighbours from the centre
SMOOTHING = 1e-3
POWER = 0.75  # keeps a few bad points from ruling the fit


class Landscape:
    """Local coordinates, in which the elite is a round cloud at the origin, and a kernel fit of the loss."""

    def __init__(self, history: History, population: int) -> None:
        self.history = history
        size = history.ranked.shape[1]
        self.elite_size = max(int(ELITE_SHARE * population), min(size, population), 4)
        self.slanted = size <= MOST_SLANTED_AXES
        # More unknowns take more points to tell a real axis from chance.
        self.rate = min(LEARNING_RATE, 4 * self.elite_size / size ** (2 if self.slanted else 1))
        self.centre = np.full(size, 0.5)
        self.covariance = np.eye(size) / 12  # that of the whole cube

    def update(self) -> None:
        self.elite = self.history.ranked[: min(self.elite_size, max(self.history.count // 3, 2))]
        weights = np.log((len(self.elite) + 0.5) / np.arange(1, len(self.elite) + 1))
        weights /= weights.sum()
        # Measured from the old centre, as in CMA-ES, the cloud stretches the way that it is moving.
        steps = self.elite - self.centre
        self.covariance += self.rate * ((steps.T * weights) @ steps - self.covariance)
        self.drift = weights @ steps
        self.centre = self.centre + self.drift
        if self.slanted:
            variances, directions = np.linalg.eigh(self.covariance)
        else:
            variances, directions = self.covariance.diagonal(), np.eye(len(self.centre))
        lengths = np.sqrt(variances.clip(1e-10 * variances.max() + 1e-24))
        self.axes, self.inverse = (directions * lengths).T, directions / lengths
        self._fit()

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ self.inverse

    def inside(self, points: np.ndarray) -> np.ndarray:
        """Put a stray halfway from the centre to the wall. A cloud pressed flat on a wall never leaves it."""
        walls = points.clip(0, 1)
        return np.where(points == walls, points, (self.centre + walls) / 2).clip(0, 1)

    def _fit(self) -> None:
        losses = self.history.recent_losses
        distances = np.square(self.local(self.history.recent)).sum(axis=1)
        near = distances.argsort(kind="stable")[:NEIGHBOURS]
        self.width = KERNEL_WIDTH * np.sqrt(distances[near[len(near) // 2]]) + 1e-12
        self.neighbours = self.local(self.history.recent[near]) / self.width
        excess = losses[near] - self.history.ranked_losses[0]
        excess = np.minimum(excess, excess[np.isfinite(excess)].max(initial=0)) ** POWER
        kernel = self._kernel(self.neighbours) + SMOOTHING * np.eye(len(near))
        # Far from every neighbour the fit falls back to the worst of them, so it makes no wild promises.
        self.coefficients = np.linalg.solve(kernel, excess - excess.max())

    def _kernel(self, scaled: np.ndarray) -> np.ndarray:
        exponents = scaled @ self.neighbours.T
        exponents -= 0.5 * np.square(scaled).sum(axis=1, keepdims=True)
        exponents -= 0.5 * np.square(self.neighbours).sum(axis=1)
        return np.exp(exponents, out=exponents)

    def most_promising(self, options: np.ndarray) -> np.ndarray:
        """From options x members x dimensions, the option that the fit expects most of, for each member."""
        flat = options.reshape(-1, options.shape[-1])
        expected = self._kernel(self.local(flat) / self.width) @ self.coefficients
        return options[expected.reshape(len(options), -1).argmin(axis=0), np.arange(options.shape[1])]
