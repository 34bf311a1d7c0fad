"""A choice follows one of several modes: the segment's own rule, the trembling hand, or one term alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from abm.behavior import Coefficients
from abm.choice import Utility, probabilities
from abm.occasions import Block
from abm.values import Values


def mode_probabilities(
    block: Block, values: Sequence[Values], rule: Coefficients
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each mode's chance (occasions, 1) and its probabilities: the own rule, the trembling hand, the rest."""
    beta, logit, chances = rule.modes
    absent, chances = block.per_shelf(block.shelf.absent), chances[block.segment].astype(np.float32)
    utility, own = Utility(absent, values, beta, block.segment)(), logit[block.segment, None]
    shares = probabilities(utility, bool(own.all()))
    if own.any() != own.all():
        shares = np.where(own, probabilities(utility, True), shares)
    yield 1 - chances.sum(axis=1, keepdims=True), shares
    yield chances[:, :1], probabilities(absent.values, False)[block.row]
    for mode, chance in enumerate(chances.T[1:], len(rule.beta) + 1):
        alone = Utility(absent, values, beta, np.full(len(block), mode, np.int32))
        yield chance[:, None], probabilities(alone(), True)


def choice_probabilities(block: Block, values: Sequence[Values], rule: Coefficients) -> np.ndarray:
    """(occasions, products): the chance of each choice, with all modes mixed."""
    mixed = np.zeros(block.shape, np.float32)
    for chance, shares in mode_probabilities(block, values, rule):
        shares *= chance
        mixed += shares
    return mixed
