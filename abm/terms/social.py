import numpy as np

from abm.rules import NOTHING
from abm.runtime.draws import mix, stream
from abm.runtime.kernels import AHEAD, kernel, prefetch
from abm.state.occasions import Block, Purchases
from abm.terms.base import Parameter, Term
from abm.values import Sparse, Table, Values


class Social(Term):
    """The share of a consumer's neighbours whose latest purchase was the product, fading with its age."""

    name = "social"
    state = "consumer"
    parameters = (
        Parameter(
            "social_half_life",
            30,
            0.1,
            100_000,
            "Days in which a neighbour's purchase fades by half.",
            log=True,
            fit=False,
            smooth=True,
            prior_spread=0.7,  # a factor of two; a judgement
            half_life_of="others",
        ),
    )
    reads_shelf = False
    across_customers = reads_network = True
    social_half_life: float

    def prepare(self) -> None:
        self._weighted = bool((self.market.network.data != 1).any())
        self._latest = np.full((len(self.market.population), 2), NOTHING, np.int32)  # product and day
        self._complete = self.market.network_spec.kind == "complete"
        if self._complete:
            population = self.market.population
            sizes = np.bincount(
                population.local, population.numbers("counted", 1, 0, 1), len(population.edges)
            )
            self._others = (sizes - 1).clip(1).tolist()
        self._totals, self._totals_day = np.zeros(len(self.market.catalog)), 0

    def _fade(self, age: np.ndarray | int) -> np.ndarray:
        return np.exp2(np.clip(age * np.float32(-1 / self.social_half_life), -100, 0))

    def values(self, block: Block) -> Sparse | Values:
        if self._complete:
            return self._from_totals(block)
        links, products = self.market.network, block.products
        weight = links.data if self._weighted else links.data[:0]
        edges, other, share = _neighbours(links.indptr, links.indices, weight, block.consumer)
        decay = np.float32(1 / self.social_half_life)
        column, fade = _seen(self._latest, other, share, block.day, decay, products.start, products.stop)
        share *= np.exp2(fade, out=fade)
        return Sparse(edges[:-1], edges[1:], column, share)

    def _from_totals(self, block: Block) -> Values:
        others = self._others[block.local]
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
        prefetch(latest, 2 * consumer[min(i + AHEAD, len(consumer) - 1)])
        held, since = latest[consumer[i], 0], latest[consumer[i], 1]
        if since != day or held < 0 or mix(product_keys[product[i]] ^ luck) > mix(product_keys[held] ^ luck):
            latest[consumer[i], 0], latest[consumer[i], 1] = product[i], day


@kernel
def _neighbours(indptr: np.ndarray, neighbour: np.ndarray, weight: np.ndarray, consumer: np.ndarray) -> tuple:
    """Each consumer's neighbours, and their shares of attention: equal ones if `weight` is empty."""
    edges, firsts = np.zeros(len(consumer) + 1, np.int64), np.zeros(len(consumer) + AHEAD, np.int64)
    total = 0
    for i in range(len(consumer)):
        who = np.uint32(consumer[i])
        firsts[i] = indptr[who]
        total += indptr[who + 1] - firsts[i]
        edges[i + 1] = total
    other, share = np.empty(total, np.uint32), np.empty(total, np.float32)
    for i in range(len(consumer)):
        prefetch(neighbour, firsts[i + AHEAD])
        prefetch(neighbour, firsts[i + AHEAD] + 12)
        first, at, count = np.uint64(firsts[i]), np.uint64(edges[i]), np.uint64(edges[i + 1] - edges[i])
        equal = np.float32(1) / np.float32(count)
        for link in range(count):
            other[at + link], share[at + link] = neighbour[first + link], equal
        if len(weight):
            prefetch(weight, firsts[i + AHEAD])
            attention = np.float32(1e-30)
            for link in range(count):
                attention += weight[first + link]
            for link in range(count):
                share[at + link] = weight[first + link] / attention
    return edges, other, share


@kernel
def _seen(
    latest: np.ndarray,
    other: np.ndarray,
    share: np.ndarray,
    day: int,
    decay: np.float32,
    first: int,
    last: int,
) -> tuple:
    """Each neighbour's latest column, and log2 of its fading. Zeroes the share of those who have none."""
    pairs, seen = latest.reshape(-1).view(np.int64), np.empty(len(other), np.int64)
    for i in range(len(other)):  # nothing but loads, so that many cache misses overlap
        seen[i] = pairs[other[i]]
    column, fade, halves = (
        np.empty(len(other), np.int32),
        np.empty(len(other), np.float32),
        seen.view(np.int32),
    )
    for i in range(len(other)):
        product, since = halves[2 * i], halves[2 * i + 1]
        here = (first <= product) & (product < last)
        column[i] = product - first if here else 0
        share[i] *= np.float32(here)
        fade[i] = max(np.float32(-100), min(np.float32(np.int32(since - day)) * decay, np.float32(0)))
    return column, fade
