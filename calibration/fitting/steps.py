"""How far a Newton step goes, when its information is worked out anew, and when to stop."""

from typing import Protocol

import numpy as np

BACKTRACK = 4  # by how much a step that loses is shortened
# The information is the costly part, so it is kept while steps deliver. These are judgements.
LEAST_DELIVERED = 0.7  # of the promised gain
FAR = 200  # a promise of this much log-likelihood is too far from the top for the information to last


class Ascent(Protocol):
    """Independent maximisations that step together. Every array has an entry for each."""

    def propose(self, stale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Renew the `stale` information. Give each full step's promised gain, and the most of it to take."""

    def attempt(self, length: np.ndarray, trying: np.ndarray) -> np.ndarray:
        """The gain from this share of each step that is `trying`. Those that lose nothing are taken."""


def ascend(ascent: Ascent, tolerance: float, steps: int, count: int = 1, most_delivered: float = 2) -> None:
    """Newton's method with a backtracking line search, until no step promises `tolerance`."""
    active, stale = np.ones((2, count), bool)
    promised_before = np.full(count, np.inf)
    for _ in range(steps):
        promised, length = ascent.propose(stale & active)
        active &= promised >= tolerance
        trying, gained = active.copy(), np.zeros(count)
        while trying.any():
            gained = np.where(trying, ascent.attempt(length, trying), gained)
            trying &= gained < 0
            length = np.where(trying, length / BACKTRACK, length)
            active &= ~trying | (length * promised >= tolerance / BACKTRACK)
            trying &= active
        if not active.any():
            return
        delivered = (LEAST_DELIVERED * promised < gained) & (gained < most_delivered * promised)
        stale = ~delivered | (promised >= np.minimum(promised_before, FAR))
        promised_before = promised
