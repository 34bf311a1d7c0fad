"""Events that change what is on sale."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from abm.events.base import Cells, Event
from abm.state.market_state import MarketState
from abm.state.shelf import Shelf


class Delisting(Event):
    """Takes products off the shelf."""

    priority: ClassVar[int] = 1

    kind: Literal["delist"] = "delist"

    def apply(self, shelf: Shelf, cells: Cells, market: MarketState) -> None:
        shelf.available[cells] = False


class Launch(Event):
    """Puts a new product on the shelf, or holds listed `products` back until its start."""

    launches: ClassVar[bool] = True

    kind: Literal["launch"] = "launch"
    product: dict[str, Any] | None = None
    """The new product's row: `product`, `price`, and its attributes."""

    @model_validator(mode="after")
    def _names_a_product(self) -> Self:
        if self.product is None and not (self.products or self.brand or self.where):
            raise ValueError("describe the new `product`, as in {product: new, brand: A, price: 3.2}")
        if self.product is not None and not self.product.get("product"):
            raise ValueError("product: name the new product, as in {product: new, brand: A, price: 3.2}")
        if self.product is not None and (self.products or self.brand or self.where):
            raise ValueError(
                "give a new `product`, with its brand inside it, or select listed ones; not both"
            )
        return self

    @property
    def new_product(self) -> dict[str, Any] | None:
        return self.product

    def targets(self, market: MarketState) -> np.ndarray:
        if self.product is None:
            return super().targets(market)
        self.refuse_empty_selectors()
        return market.catalog.rows([str(self.product["product"])])

    def apply(self, shelf: Shelf, cells: Cells, market: MarketState) -> None:
        shelf.available[cells] = True
