import numpy as np

from abm.runtime.kernels import AHEAD, kernel, prefetch
from abm.state.occasions import Block, Purchases
from abm.terms.base import Term
from abm.values import Closeness

PRIOR_PURCHASES = 0.25  # of the average product, where a consumer's estimate starts


class IdealPoint(Term):
    """Closeness to the consumer's ideal point: given, drawn, or the mean of what they really bought."""

    name = "ideal_point"
    reads_ideal_points = True
    state = "fixed"
    reads_shelf = False
    stable = True

    def prepare(self) -> None:
        catalog, population = self.market.catalog, self.market.population
        self._positions = [np.ascontiguousarray(catalog.space.positions[part].T) for part in catalog.slices]
        given = self.market.ideal_points.given
        self._counts: np.ndarray | None = None
        if not self.market.ideal_points.estimated and given is not None:
            self.points = given
            return
        self.points = self.market.ideal_points.unknown()
        self._counts = np.full((len(population), 1), PRIOR_PURCHASES, np.float32)
        if given is not None:
            known = ~np.isnan(given[:, 0])
            self.points[known], self._counts[known] = given[known], np.inf  # which no purchase moves

    def values(self, block: Block) -> Closeness:
        return Closeness(_rows(self.points, block.consumer), self._positions[block.local])

    def observe(self, purchases: Purchases) -> None:
        if self._counts is not None:
            who = purchases.consumer
            self.points[who[self._counts[who, 0] == PRIOR_PURCHASES]] = (
                0  # an estimate replaces a drawn point
            )
            np.add.at(self._counts, who, 1)
            bought = self.market.catalog.space.positions[purchases.product]
            np.add.at(self.points, who, (bought - self.points[who]) / self._counts[who])


@kernel
def _rows(points: np.ndarray, consumer: np.ndarray) -> np.ndarray:
    taken = np.empty((len(consumer), points.shape[1]), np.float32)
    for i in range(len(consumer)):
        prefetch(points, consumer[min(i + 2 * AHEAD, len(consumer) - 1)] * points.shape[1])
        who = np.uint32(consumer[i])
        for d in range(points.shape[1]):
            taken[i, d] = points[who, d]
    return taken
