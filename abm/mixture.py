"""A choice follows one of several modes: the segment's own rule, the trembling hand, or one term alone."""

from collections.abc import Sequence

import numpy as np

from abm.behavior import Coefficients
from abm.choice import Utility, probabilities
from abm.occasions import Block
from abm.values import Values


def choice_probabilities(block: Block, values: Sequence[Values], rule: Coefficients) -> np.ndarray:
    """(occasions, products): the chance of each choice, with all modes mixed."""
    beta, logit, chances = rule.modes
    absent, segments = block.per_shelf(block.shelf.absent), len(rule.beta)
    chances = chances[block.segment]
    modes = [block.segment, *(np.full(len(block), m, np.int32) for m in range(segments, len(beta)))]
    mixed = np.zeros(block.shape)
    for mode, chance in zip(modes, [1 - chances.sum(axis=1), *chances.T], strict=True):
        if chance.any():
            utility = Utility(absent, values, beta, mode)()
            for is_logit in np.unique(logit[mode]):
                rows = logit[mode] == is_logit
                mixed[rows] += chance[rows, None] * probabilities(utility[rows], is_logit)
    return mixed
