"""What terms, events and stages may read of a market. None of it changes during a run."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from abm.runtime.errors import blame
from abm.state.catalog import Catalog
from abm.state.clock import Clock
from abm.state.delivery import Delivery
from abm.state.ideal_points import IdealPoints
from abm.state.network import NetworkSpec, build_network
from abm.state.occasions import Purchases
from abm.state.population import Population


class MarketState:
    """`abm.market.Market` fills it from a scenario."""

    seed: int
    clock: Clock
    catalog: Catalog
    product_keys: np.ndarray
    """The root of each product's random draws."""
    population: Population
    segments: pd.Index
    ideal_points: IdealPoints
    network_spec: NetworkSpec
    stores: pd.Index
    """Every store that the scenario mentions. The first is no store in particular."""
    home_store: np.ndarray
    assortment: pd.DataFrame
    """store, product, price and more, of the stores that have shelves of their own."""
    delivery: Delivery | None
    promotion_kinds: Mapping[str, float]
    quality_scale: tuple[float, float] = (0.0, 1.0)
    """The typical outcome, and how much products differ in it."""
    outcome_scale: tuple[float, float]
    """The origin and the unit of the standard units in which consumers learn."""
    earlier_purchases: pd.DataFrame
    copies: int = 1
    """How many runs share this state, each with its own copy of the consumers."""

    @property
    def people(self) -> int:
        """The consumers of one run."""
        return len(self.population) // self.copies

    def by_store(self, column: str) -> np.ndarray:
        """(stores, products): a column of the assortment, NaN where it is not given."""
        values = np.full((len(self.stores), len(self.catalog)), np.nan)
        values[self.assortment["store"], self.assortment["product"]] = self.assortment[column]
        return values

    @cached_property
    def priced(self) -> np.ndarray:
        """Which products have a regular price, in any store."""
        priced = np.isfinite(self.catalog.price)
        priced[self.assortment.dropna(subset="price")["product"]] = True
        return priced

    def history(self) -> Iterator[Purchases]:
        """The purchases before step 1, day by day."""
        if len(self.earlier_purchases):
            with blame("history"):
                yield from self.purchases_by_day(self.earlier_purchases)

    def purchases_by_day(self, log: pd.DataFrame) -> Iterator[Purchases]:
        """A table of customer, product, day, and optionally store and outcome, as terms observe it."""
        consumer, product = self.population.rows(log["customer"]), self.catalog.rows(log["product"])
        day = log["day"].to_numpy(np.int64)
        store = self.stores.get_indexer(log["store"]).clip(0) if "store" in log else self.home_store[consumer]
        outcome = log["outcome"].to_numpy(float) if "outcome" in log else None
        everything = Purchases(
            0,
            consumer,
            store.astype(np.int32),
            self.population.keys[consumer],
            product.astype(np.int32),
            np.ones(len(log)),
            self.catalog.price[product],
            outcome,
        ).take(order := np.lexsort((product, consumer, day)))
        days, firsts = np.unique(day[order], return_index=True)
        for today, (first, last) in zip(days.tolist(), pairwise([*firsts, len(log)]), strict=True):
            purchases = everything.take(slice(first, last))
            purchases.day = today
            yield purchases

    @cached_property
    def network(self) -> sparse.csr_array:
        with blame("network"):
            return build_network(self.network_spec, self.population, self.seed)
