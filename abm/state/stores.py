"""Stores, and what each carries at which price."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from abm.io.schema import Names, Strict
from abm.io.tables import read_table
from abm.runtime.errors import InputError
from abm.state.catalog import Catalog

NO_STORE = ""
NUMBERS = ["price", "cost", "appeal", "recent_cut"]


class Store(Strict):
    share: float = Field(1, ge=0)
    """Its share of the consumers who have no `store` of their own, relative to the other stores'."""
    products: Annotated[Names, Field(min_length=1)] | None = None
    """What it carries; if this is left out, what `shelves` lists for it, or else everything."""
    prices: dict[str, Annotated[float, Field(gt=0)]] = {}  # noqa: RUF012
    """Its own regular prices, by product."""


def read_assortment(
    source: Path | pd.DataFrame | None, stores: Mapping[str, Store], catalog: Catalog
) -> pd.DataFrame:
    """Store, product and NUMBERS: `shelves`, with what `stores` says of the same stores laid over it."""
    ids = ["store", "product"]
    shelves = pd.DataFrame({"store": [], "product": []}, dtype=str).assign(**dict.fromkeys(NUMBERS, np.nan))
    if source is not None:
        table = read_table(source, ids=ids, numbers=NUMBERS, required=ids, name="shelves")
        shelves = table.reindex(columns=shelves.columns).drop_duplicates()
    if (shelves["price"] <= 0).any():
        raise InputError("shelves: every price must be above 0.")
    priced = shelves.dropna(subset="price").drop_duplicates([*ids, "price"])
    for store, product in priced.loc[priced.duplicated(ids), ids][:1].to_numpy():
        raise InputError(f"shelves: '{product}' has two prices in store '{store}'. Keep one.")
    own = {name: store for name, store in stores.items() if store.products or store.prices}
    parts = [shelves[~shelves["store"].isin(own)]]
    for name, store in own.items():
        before = shelves[shelves["store"] == name].groupby("product")["price"].first()
        usual = before.index if len(before) else catalog.ids[catalog.listed]
        products = pd.Series(list(dict.fromkeys([*(store.products or usual), *store.prices])), dtype=str)
        price = products.map(before.to_dict() | store.prices).astype(float)
        rest = shelves[shelves["store"] == name].drop(columns="price").drop_duplicates("product")
        listed = pd.DataFrame({"store": name, "product": products, "price": price})
        parts.append(listed.merge(rest, how="left"))
    return pd.concat(parts, ignore_index=True)
