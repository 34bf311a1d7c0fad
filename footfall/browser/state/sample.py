"""The few consumers who stand for a local market on screen."""

from dataclasses import dataclass
from typing import Self

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from abm.market import Market
from footfall.reports.charts.market import sunflower

MOST_CONSUMERS = 200
MOST_LINKS = 1200
SPOTS_PER_CONSUMER = 3
HALF_SIZE = (258, 134)  # of the picture
LINKED_GROUP = 24  # a complete network is drawn as one up to this size


@dataclass(frozen=True)
class Sample:
    rows: np.ndarray
    places: np.ndarray
    links: str  # an SVG path
    caption: str

    @classmethod
    def of(cls, market: Market, local: int) -> Self:
        first, last = market.population.edges[local : local + 2].tolist()
        kind, everyone = market.scenario.network.kind, range(first, last)
        if kind in ("none", "complete") or not everyone:
            rows = np.array(everyone[:: -(-len(everyone) // MOST_CONSUMERS) or 1], int)
            linked = kind == "complete" and len(rows) <= LINKED_GROUP
            places, links = sunflower(len(rows)), np.column_stack(np.triu_indices(len(rows) * linked, 1))
            how = ", who all see each other" if kind == "complete" else ", who choose alone"
        else:
            rows = _neighbourhood(market, everyone)
            graph = nx.from_scipy_sparse_array(market.network[rows][:, rows])
            places = _laid_out(graph)
            links = np.array(graph.edges, int).reshape(-1, 2)
            links, how = links[:: -(-len(links) // MOST_LINKS) or 1], ""
        some = f"{len(rows):,} of " if len(rows) < len(everyone) else "All "
        places = places * HALF_SIZE
        path = "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*ends.ravel()) for ends in places[links])
        return cls(rows, places, path, f"{some}{len(everyone):,} consumers{how}")


def _neighbourhood(market: Market, everyone: range) -> np.ndarray:
    """Outward from the first consumer, because a random sample of a large network has no links."""
    network, found, seen = market.network, list[int](), set[int]()
    for place in range(min(MOST_CONSUMERS, len(everyone))):
        if place == len(found):
            found.append(next(row for row in everyone if row not in seen))
            seen.add(found[-1])
        near = network.indices[network.indptr[found[place]] : network.indptr[found[place] + 1]].tolist()
        found += [row for row in near if row not in seen and row in everyone]
        seen.update(near)
    return np.array(found[:MOST_CONSUMERS])


def _laid_out(graph: nx.Graph) -> np.ndarray:
    """A spring layout, with each consumer then moved to a spot of their own, so that none hides another."""
    wanted = np.array(list(nx.spring_layout(graph, weight=None, seed=0).values()))
    wanted /= np.quantile(np.hypot(*wanted.T), 0.9) or 1
    spots = sunflower(SPOTS_PER_CONSUMER * len(graph))
    return spots[linear_sum_assignment(cdist(wanted, spots, "sqeuclidean"))[1]]
