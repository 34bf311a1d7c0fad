"""Events that change what a product costs."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from abm.events.base import Cells, Event
from abm.io.schema import Names
from abm.runtime.errors import InputError, suggest
from abm.state.market_state import MarketState
from abm.state.shelf import Shelf
from abm.values import Rows

MAX_RISE = 2  # beyond it, the number was almost surely meant in percent


def _require_price(market: MarketState, rows: Rows) -> None:
    if not market.priced[rows].any():
        raise InputError("its products have no price to change. Give them a `price` in the products' table.")


class PriceChange(Event):
    """A new regular price."""

    kind: Literal["price"] = "price"
    change: float | None = Field(None, gt=-1)
    """The relative change: 0.05 is a rise of 5%."""
    price: float | None = Field(None, gt=0)
    """The new price, in place of `change`."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.change is None) == (self.price is None):
            raise ValueError("give either `change` (0.05 is a rise of 5%) or the new `price`")
        if self.change is not None and self.change > MAX_RISE:
            raise ValueError(
                f"a change of {self.change:g} is a rise of {self.change:.0%}. For {self.change:g}% write "
                f"{self.change / 100:g}; for so large a rise, give the new `price`"
            )
        return self

    def targets(self, market: MarketState) -> np.ndarray:
        rows = super().targets(market)
        _require_price(market, rows if self.price is None else slice(None))
        return rows

    def apply(self, shelf: Shelf, cells: Cells, market: MarketState) -> None:
        shelf.regular[cells] = self.price or shelf.regular[cells] * (1 + (self.change or 0))
        shelf.price[cells] = shelf.regular[cells]


class Promotion(Event):
    """A promotion, with or without a discount. Where two overlap, the deeper discount holds."""

    priority: ClassVar[int] = 1

    kind: Literal["promotion"] = "promotion"
    discount: float = Field(0, ge=0, lt=1)
    """The share taken off the regular price: 0.2 is 20% off."""
    kinds: Names | None = None
    """Its kinds, such as display or mailer, in a market that tells them apart; the usual mix if left out."""

    def targets(self, market: MarketState) -> np.ndarray:
        known = market.promotion_kinds
        for kind in self.kinds or ():
            if kind not in known:
                raise InputError(
                    f"kinds: '{kind}' is not among `promotion_kinds`, which in a fitted market are "
                    f"those that its data saw. {suggest(kind, known)}"
                )
        rows = super().targets(market)
        if self.discount:
            _require_price(market, rows)
        return rows

    def apply(self, shelf: Shelf, cells: Cells, market: MarketState) -> None:
        shelf.price[cells] = np.minimum(shelf.price[cells], shelf.regular[cells] * (1 - self.discount))
        shelf.promotion[cells] = 1
        mix = market.promotion_kinds if self.kinds is None else dict.fromkeys(self.kinds, 1.0)
        for kind, share in mix.items():
            running = shelf.kinds.setdefault(kind, np.zeros_like(shelf.promotion))
            running[cells] = np.maximum(running[cells], share)
