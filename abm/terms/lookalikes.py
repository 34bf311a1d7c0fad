import numpy as np

from abm.runtime.errors import InputError
from abm.runtime.kernels import kernel
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Purchases
from abm.terms.habit import owner_of
from abm.terms.taste import Lasting
from abm.values import Table

MAX_PRODUCTS = 4000  # of one local market: it keeps products x products numbers
PRIOR_PAIRS = 15  # before a product's own buyers show what else they buy
PRIOR_PRODUCTS = 0.5  # before a consumer's own products count


class Lookalikes(Lasting):
    """People who bought what this consumer bought also bought it: the logarithm of how much more often."""

    name = "lookalikes"
    state = "fixed"
    reads_shelf = False
    takes_argument = False

    @classmethod
    def suits(cls, market: MarketState, argument: str, dated: bool) -> bool:
        return np.bincount(market.catalog.local).max() <= MAX_PRODUCTS

    def prepare(self) -> None:
        super().prepare()
        catalog = self.market.catalog
        widths = np.bincount(catalog.local)
        if widths.max() > MAX_PRODUCTS:
            raise InputError(f"it serves local markets of up to {MAX_PRODUCTS:,} products. Leave it out.")
        # Each product's row of pairs, with the products of its own market, lies at `_row` in one flat array.
        self._row = np.concatenate([[0], np.cumsum(widths[catalog.local])])
        self._column = np.arange(len(catalog)) - np.searchsorted(catalog.local, catalog.local)
        self._pairs, self._totals = np.zeros(self._row[-1], np.float32), np.zeros(len(catalog))

    def observe(self, purchases: Purchases) -> None:
        buyers, local = np.unique(purchases.shareable().consumer), self.market.catalog.local
        before = self._traces.read(buyers)
        super().observe(purchases)
        after = self._traces.read(buyers)  # new products come after a consumer's old ones
        known = before.stop - before.start
        _pair(
            self._pairs,
            self._totals,
            self._row,
            self._column,
            local,
            after.start,
            after.stop,
            after.key,
            known,
        )

    def own_values(self, block: Block) -> Table:
        products, listed = block.products, self.market.catalog.listed[block.products]
        entries, totals = self._traces.read(block.consumer, products), self._totals[products]
        pairs = self._pairs[self._row[products.start] : self._row[products.stop]].reshape(len(totals), -1)
        owner, say = owner_of(entries), np.sqrt(entries.fields[0])
        say /= (np.bincount(owner, say) + PRIOR_PRODUCTS)[owner]
        weight = (say / (totals[entries.key] + PRIOR_PAIRS)).astype(np.float32)
        usual = (totals + 0.3) / (totals + 0.3).sum(where=listed)
        rest = 1 - np.bincount(owner, weight * totals[entries.key], len(block))
        lift = _lift(
            pairs,
            entries.start,
            entries.stop,
            entries.key,
            weight,
            (1 / usual).astype(np.float32),
            rest.astype(np.float32),
        )
        np.log(lift, out=lift)
        lift[:, ~listed] = 0
        return Table(lift, np.arange(len(block), dtype=np.int32))


@kernel
def _pair(
    pairs: np.ndarray,
    totals: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
    local: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    product: np.ndarray,
    known: np.ndarray,
) -> None:
    """Pair each buyer's new products with their others. One who tries everything says less about each."""
    for buyer in range(len(start)):
        weight = 1 / (stop[buyer] - start[buyer])
        for new in range(start[buyer] + known[buyer], stop[buyer]):
            for old in range(start[buyer], new):
                a, b = product[new], product[old]
                if local[a] == local[b]:
                    pairs[row[a] + column[b]] += weight
                    pairs[row[b] + column[a]] += weight
                    totals[a] += weight
                    totals[b] += weight


@kernel
def _lift(
    pairs: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    product: np.ndarray,
    weight: np.ndarray,
    rarity: np.ndarray,
    rest: np.ndarray,
) -> np.ndarray:
    lift = np.zeros((len(start), len(rarity)), np.float32)
    for i in range(len(start)):
        out = lift[i]
        for entry in range(start[i], stop[i]):
            others, scale = pairs[product[entry]], weight[entry]
            for j in range(len(out)):
                out[j] += scale * others[j]
        for j in range(len(out)):
            out[j] = out[j] * rarity[j] + rest[i]
    return lift
