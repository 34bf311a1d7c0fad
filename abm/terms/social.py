import numpy as np

from abm.choice import NOTHING
from abm.jit import kernel
from abm.occasions import Block, Purchases
from abm.randomness import mix, stream
from abm.terms.base import Parameter, Term
from abm.values import Sparse, Table, Values


class Social(Term):
    """The share of a consumer's neighbours whose latest purchase was the product, fading with its age."""

    name = "social"
    parameters = (
        Parameter(
            "social_half_life",
            30,
            0.1,
            100_000,
            "Days in which a neighbour's purchase fades by half.",
            log=True,
            fit=False,
        ),
    )
    reads_shelf = False
    across_customers = True
    social_half_life: float

    def prepare(self) -> None:
        self._network = self.market.network
        self._latest = np.full((len(self.market.population), 2), NOTHING, np.int32)  # product and day
        self._complete = self.market.scenario.network.kind == "complete"
        self._totals, self._totals_day = np.zeros(len(self.market.catalog)), 0

    def _fade(self, age: np.ndarray | int) -> np.ndarray:
        return np.exp2(np.clip(age * np.float32(-1 / self.social_half_life), -100, 0))

    def values(self, block: Block) -> Sparse | Values:
        if self._complete:
            return self._from_totals(block)
        links, products = self._network, block.products
        edges, column, share, age = _seen(
            links.indptr,
            links.indices,
            links.data,
            self._latest,
            block.consumer,
            block.day,
            products.start,
            products.stop,
        )
        share *= self._fade(age)
        return Sparse(edges[:-1], edges[1:], column, share)

    def _from_totals(self, block: Block) -> Values:
        others = max(1, np.diff(self.market.population.edges[block.local : block.local + 2])[0] - 1)
        everyone = self._totals[None, block.products] * self._fade(block.day - self._totals_day) / others
        product, day = self._latest[block.consumer].T
        here = (product >= block.products.start) & (product < block.products.stop)
        own = (-self._fade(block.day - day) / others).astype(np.float32)
        start = np.arange(len(block))
        return [
            Table(everyone.astype(np.float32), np.zeros(len(block), np.int32)),
            Sparse(start, start + here, product - np.int32(block.products.start), own),
        ]

    def observe(self, purchases: Purchases) -> None:
        if self._complete:
            buyers = np.unique(purchases.consumer)
            self._totals *= self._fade(purchases.day - self._totals_day)
            self._totals_day = purchases.day
            self._count(buyers, -1)
        luck = stream("latest of a day", purchases.day)
        _remember(
            self._latest, purchases.consumer, purchases.product, purchases.day, self.market.product_keys, luck
        )
        if self._complete:
            self._count(buyers, 1)

    def _count(self, buyers: np.ndarray, sign: int) -> None:
        product, day = self._latest[buyers[self._latest[buyers, 0] != NOTHING]].T
        self._totals += sign * np.bincount(product, self._fade(self._totals_day - day), len(self._totals))


@kernel
def _remember(
    latest: np.ndarray,
    consumer: np.ndarray,
    product: np.ndarray,
    day: int,
    product_keys: np.ndarray,
    luck: np.uint64,
) -> None:
    """Of several purchases on one day, a draw picks the latest, so that their order does not matter."""
    for i in range(len(consumer)):
        held, since = latest[consumer[i], 0], latest[consumer[i], 1]
        if since != day or held < 0 or mix(product_keys[product[i]] ^ luck) > mix(product_keys[held] ^ luck):
            latest[consumer[i], 0], latest[consumer[i], 1] = product[i], day


@kernel
def _seen(
    indptr: np.ndarray,
    neighbour: np.ndarray,
    weight: np.ndarray,
    latest: np.ndarray,
    consumer: np.ndarray,
    day: int,
    first: int,
    last: int,
) -> tuple:
    edges = np.zeros(len(consumer) + 1, np.int64)
    for i, who in enumerate(consumer):
        edges[i + 1] = edges[i] + indptr[who + 1] - indptr[who]
    column, share, age = (
        np.empty(edges[-1], np.int32),
        np.empty(edges[-1], np.float32),
        np.empty(edges[-1], np.float32),
    )
    at = np.uint64(0)
    for who in consumer:
        links = range(np.uint64(indptr[who]), np.uint64(indptr[who + 1]))
        total = np.float32(1e-30)
        for link in links:
            total += weight[link]
        for link in links:
            other = np.uint32(neighbour[link])
            product = latest[other, 0]
            here = (first <= product) & (product < last)
            column[at] = product - first if here else 0
            share[at] = weight[link] / total if here else np.float32(0)
            age[at] = day - latest[other, 1]
            at += np.uint64(1)
    return edges, column, share, age
