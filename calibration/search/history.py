"""What has been scored so far: the one record that every sampler reads."""

import numpy as np


class History:
    """Scored points in the unit cube. A failed evaluation has an infinite loss."""

    def __init__(self, size: int, population: int) -> None:
        self.keep = max(512, population)
        self.count = 0
        self.recent = self.ranked = np.empty((0, size))
        self.recent_losses = self.ranked_losses = np.empty(0)

    def add(self, points: np.ndarray, losses: np.ndarray) -> None:
        self.count += len(points)
        self.recent = np.vstack([points, self.recent])[: self.keep]
        self.recent_losses = np.concatenate([losses, self.recent_losses])[: self.keep]
        # Newcomers win ties, so that the search drifts across a plateau.
        merged = np.concatenate([losses, self.ranked_losses])
        order = np.argsort(merged, kind="stable")[: self.keep]
        self.ranked, self.ranked_losses = np.vstack([points, self.ranked])[order], merged[order]
