"""A choice follows one of several modes: the segment's own rule, the trembling hand, or one term alone."""

from collections.abc import Sequence

import numpy as np

from abm.behavior import Coefficients
from abm.rules import Utility, to_probabilities
from abm.state.occasions import Block
from abm.values import Table, Values


def _shares(utility: np.ndarray, logit: np.ndarray | bool, total: np.ndarray | float = 1.0) -> np.ndarray:
    to_probabilities(utility, np.full(len(utility), logit), np.full(len(utility), total, np.float32))
    return utility


def _modes(block: Block, values: Sequence[Values], rule: Coefficients) -> tuple[list, Table, np.ndarray]:
    """The utilities and rules of the modes that have any, the trembling hand's shares, and its chance."""
    beta, logit, chances = rule.modes
    absent, chances = block.per_shelf(block.shelf.absent), chances[block.segment].astype(np.float32)
    modes = [(Utility(absent, values, beta, block.segment), logit[block.segment], 1 - chances.sum(axis=1))]
    for mode, chance in enumerate(chances.T[1:], len(rule.beta) + 1):
        modes.append((Utility(absent, values, beta, np.full(len(block), mode)), True, chance))
    return modes, Table(_shares(absent.values.copy(), False), block.row), chances[:, 0].copy()


def mode_probabilities(
    block: Block, values: Sequence[Values], rule: Coefficients
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each mode's chance (occasions, 1) and its probabilities: the own rule, the trembling hand, the rest."""
    modes, at_random, trembles = _modes(block, values, rule)
    own, *rest = ((chance[:, None], _shares(utility(), logit)) for utility, logit, chance in modes)
    return [own, (trembles[:, None], at_random.values[at_random.row]), *rest]


def choice_probabilities(block: Block, values: Sequence[Values], rule: Coefficients) -> np.ndarray:
    """(occasions, products): the chance of each choice, with all modes mixed."""
    modes, at_random, trembles = _modes(block, values, rule)
    mixed, *rest = (_shares(utility(), logit, chance) for utility, logit, chance in modes)
    at_random.add_to(mixed, trembles)
    return sum(rest, mixed)
