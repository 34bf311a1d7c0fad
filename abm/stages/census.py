"""Every consumer in front of their own shelf, whether or not they shop today."""

from collections.abc import Iterator

import numpy as np

from abm.stages.loop import Stages
from abm.state.occasions import Block, Occasions

CELLS = 1 << 17  # consumers × products in a block: half a megabyte of floats, which stays in the cache


def visits(
    stages: Stages, day: int, consumers: np.ndarray, cells: int = CELLS, day_part: int | None = None
) -> Iterator[Block]:
    """These consumers at their own shelves, in blocks that share a local market and a choice rule."""
    market = stages.choice.market
    population = market.population
    kind = 2 * population.local[consumers] + stages.choice.coefficients.logit[population.segment[consumers]]
    for each in np.unique(kind):
        local, alike = int(each // 2), consumers[kind == each].astype(np.int32)
        products = market.catalog.slices[local]
        size = max(16, cells // (products.stop - products.start))
        for who in np.split(alike, range(size, len(alike), size)):
            store, key = market.home_store[who], population.keys[who]
            yield stages.block(Occasions(day, who, store, key, local, day_part=day_part))


def expected_purchases(stages: Stages, block: Block) -> np.ndarray:
    """(occasions, products): the purchases that one trip is expected to end in."""
    buying = stages.demand.buy_probability(block.consumer, stages.demand.lift(block))
    return buying[:, None] * stages.choice.probabilities(block)
