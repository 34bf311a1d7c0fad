"""What is on the shelf in front of each shopper."""

from dataclasses import replace

import numpy as np

from abm.events.timeline import Timeline
from abm.stages.arrivals import codes_of
from abm.stages.base import Stage
from abm.state.market_state import MarketState
from abm.state.occasions import Block, Occasions
from abm.state.shelf import Shelf

SMALL_SHELF = 2000  # cells, which are quicker to value than to sort out


class Shelves(Stage):
    """The regular shelves with the day's events applied, less the restaurants that are shut."""

    def __init__(self, market: MarketState, timeline: Timeline, editable: bool = False) -> None:
        """Runs share the timeline's shelves, so an `editable` block gets a copy for stages to change."""
        self.market, self.timeline, self.editable = market, timeline, editable

    def shelf(self, occasions: Occasions, segment: np.ndarray) -> tuple[Shelf, np.ndarray]:
        """Today's shelves, and the row of them that each occasion sees."""
        shelf = self.timeline.on(occasions.day, occasions.local)
        row = self.timeline.rows(occasions.local, occasions.store, segment)
        delivery = self.market.delivery
        return delivery.open_shelves(shelf, row, occasions) if delivery else (shelf, row)

    def block(self, occasions: Occasions) -> Block:
        market = self.market
        segment = codes_of(market.population.segment, len(market.segments), occasions.consumer)
        shelf, row = _narrowed(*self.shelf(occasions, segment))
        shelf = shelf.copy() if self.editable else shelf
        products = market.catalog.slices[occasions.local]
        return Block(**vars(occasions), products=products, segment=segment, shelf=shelf, row=row)

    def at_regular(self, block: Block) -> Block:
        """The same occasions with no event running. It is the block itself, if none is."""
        shelf = self.timeline.regular(block.local)
        if block.shelf is shelf:
            return block
        shelf, row = _narrowed(shelf, self.timeline.rows(block.local, block.store, block.segment))
        return replace(block, shelf=shelf, row=row, position=None)


def _narrowed(shelf: Shelf, row: np.ndarray) -> tuple[Shelf, np.ndarray]:
    return shelf.narrowed(row) if shelf.price.size > SMALL_SHELF else (shelf, row)
