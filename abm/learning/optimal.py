"""Optimal play on win-or-lose options, from a uniform prior: Gittins's index and Bellman's recursion."""

from functools import lru_cache
from math import ceil, comb, inf, log

import numpy as np

from abm.runtime.errors import InputError
from abm.runtime.kernels import kernel

MAX_DISCOUNT = 0.999
MAX_BELLMAN_STATES = 300_000
MAX_BELLMAN_HORIZON = 100
Arm = tuple[int, int]  # wins and losses
UNTRIED: Arm = (0, 0)


@lru_cache(maxsize=1 << 17)
def gittins_index(wins: float, losses: float, discount: float = 0.9, horizon: float = inf) -> float:
    """The sure reward per play that is just as good as an option with this record.

    `discount` is what a reward one play later is worth. With a `horizon`, only that many plays are left.
    """
    if not (0 <= wins < inf and 0 <= losses < inf):
        raise InputError(f"wins and losses must be 0 or more, not {wins} and {losses}.")
    if not 0 <= discount <= MAX_DISCOUNT:
        raise InputError(f"the discount must be from 0 to {MAX_DISCOUNT}, not {discount}.")
    if not horizon >= 1:
        raise InputError(f"the horizon must be 1 play or more, not {horizon}.")
    # Past this depth, what is still to be learned is worth less than a millionth.
    depth = int(min(horizon, ceil(log(1e-5) / log(discount)) if discount else 1))
    rest = (1 - discount ** (horizon - depth)) / (1 - discount)
    return _index(wins + 1.0, losses + 1.0, float(discount), depth, rest)


@kernel
def _index(alpha: float, beta: float, discount: float, depth: int, rest: float) -> float:
    """Newton's method on the sure reward: play on while that beats retiring, and divide gain by plays."""
    index = alpha / (alpha + beta)
    gain, plays = np.empty(depth + 1), np.empty(depth + 1)
    for _ in range(50):
        for wins in range(depth + 1):
            edge = (alpha + wins) / (alpha + beta + depth) - index
            gain[wins], plays[wins] = max(edge, 0.0) * rest, rest * (edge > 0)
        for played in range(depth - 1, -1, -1):
            for wins in range(played + 1):
                chance = (alpha + wins) / (alpha + beta + played)
                ahead = chance - index + discount * (chance * gain[wins + 1] + (1 - chance) * gain[wins])
                length = 1 + discount * (chance * plays[wins + 1] + (1 - chance) * plays[wins])
                gain[wins], plays[wins] = (ahead, length) if ahead > 0 or played == 0 else (0.0, 0.0)
        index += gain[0] / plays[0]
        if abs(gain[0]) < 1e-10:
            break
    return index


def bellman_states(options: int, horizon: int) -> int:
    """How many records can arise, where it does not matter which option has which."""
    options = min(options, horizon)
    counts = np.zeros((options + 1, horizon + 1))  # by options tried and plays made
    counts[0, 0] = 1
    for plays in range(1, horizon + 1):
        before = counts.copy()
        for alike in range(1, min(options, horizon // plays) + 1):
            counts[alike:, alike * plays :] += comb(plays + alike, alike) * before[:-alike, : -alike * plays]
    return int(counts.sum())


class BellmanPolicy:
    """The exact expected wins of each play, by backward induction over all options at once."""

    def __init__(self, options: int) -> None:
        self.options = options
        self._known: dict[tuple[tuple[Arm, ...], int], float] = {}

    def worth(self, tried: tuple[Arm, ...], arm: Arm, left: int) -> float:
        """The wins to expect in `left` plays, from playing `arm` now and at best afterwards."""
        wins, losses = arm
        chance = (wins + 1) / (wins + losses + 2)
        if left <= 1:
            return chance
        others = list(tried)
        if arm != UNTRIED:
            others.remove(arm)
        won = self._best(tuple(sorted([*others, (wins + 1, losses)])), left - 1)
        lost = self._best(tuple(sorted([*others, (wins, losses + 1)])), left - 1)
        return chance * (1 + won) + (1 - chance) * lost

    def _best(self, tried: tuple[Arm, ...], left: int) -> float:
        if (tried, left) not in self._known:
            arms = {*tried, UNTRIED} if len(tried) < self.options else set(tried)
            self._known[tried, left] = max(self.worth(tried, arm, left) for arm in arms)
        return self._known[tried, left]
