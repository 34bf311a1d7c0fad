import numpy as np

from abm.io.tables import snake_case
from abm.runtime.errors import InputError
from abm.state.market_state import MarketState
from abm.state.occasions import Block
from abm.terms.base import Term
from abm.values import Table

PREFIX = "leaning_"
STRONGEST = 100


class Leaning(Term):
    """What the consumer favours in other categories, such as dearer products or the store's own brand.

    With `leaning:price`, the consumers' column `leaning_price` multiplies the logarithm of a product's
    reference price. With `leaning:brand`, a column `leaning_brand=Own` counts for that brand's products.
    """

    name = "leaning"
    state = "fixed"
    takes_argument = stable = True
    reads_shelf = False
    reads_leanings = True

    @classmethod
    def arguments(cls, market: MarketState, labels: list[str]) -> list[str]:
        columns = {name.partition("=")[0] for name in market.population.table}
        return [name for name in ("price", *labels) if PREFIX + name in columns]

    def prepare(self) -> None:
        population, catalog = self.market.population, self.market.catalog
        wanted = snake_case(PREFIX + self.argument)
        columns = [name for name in population.table if name.partition("=")[0] == wanted]
        if self.argument == "price" and columns == [wanted]:
            level = np.log(catalog.reference_price)
            features = [np.nan_to_num(level - np.nanmean(level[catalog.listed]))]
        elif self.argument and columns:
            features = [catalog.column(self.argument) == name.partition("=")[2] for name in columns]
        else:
            raise InputError(
                "the consumers need a column such as `leaning_price` or `leaning_brand=Own` for it."
            )
        leanings = np.column_stack([population.numbers(name, 0, -STRONGEST, STRONGEST) for name in columns])
        self._features = np.array(features, np.float32)
        self._kinds, self._kind = np.unique(leanings.astype(np.float32), axis=0, return_inverse=True)

    def values(self, block: Block) -> Table:
        kinds, row = np.unique(self._kind[block.consumer], return_inverse=True)
        return Table(self._kinds[kinds] @ self._features[:, block.products], row.astype(np.int32))
