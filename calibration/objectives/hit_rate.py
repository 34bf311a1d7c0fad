"""The `max` rule's hits for a whole swarm at once, with the particles in the vector lanes.

With positive weights, a rival that the chosen product or another rival beats on every term cannot matter.
Few rivals survive that. A term without weight turns some of those defeats into ties, so each pattern of
zero weights has its own pruning.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abm.runtime.executor import in_threads
from abm.runtime.kernels import aligned, kernel
from calibration.replay.recording import Chunk, Recording

DENSE_CELLS = 1 << 18  # values written out at once: 1 MB, to stay in the cache
PART_RIVALS = 16_384  # a budget: the work that one thread takes at a time
LANES = 64  # candidates at a time; a constant, so that their loops unroll into whole vectors


class Contests(NamedTuple):
    """The purchases that some weights would predict. Contest i has the rivals `edges[i]:edges[i + 1]`."""

    edges: np.ndarray
    lead: np.ndarray  # float32 (rivals, columns): each rival's values less the chosen product's
    copies: np.ndarray  # float32 (rivals,): how many products are exactly like it
    offered: np.ndarray  # (contests,)


class HitScorer:
    """`family[c]` is the term of column c, and `sign` turns round the columns whose weights are negative."""

    def __init__(
        self, recording: Recording, columns: Sequence[str], family: np.ndarray, sign: np.ndarray | None = None
    ) -> None:
        self._recording, self._columns, self._family = recording, np.array(columns), family
        self._sign = np.ones(len(columns), np.float32) if sign is None else sign.astype(np.float32)
        self._offered = np.concatenate([chunk.offered for chunk in recording])
        self._pruned: dict[bytes, list[Contests]] = {}

    def _contests(self, used: np.ndarray) -> list[Contests]:
        def prune(chunk: Chunk) -> list[Contests]:
            pieces = chunk.pieces(DENSE_CELLS // max(1, used.sum()))
            return [_prune_piece(piece, self._columns[used], self._sign[used]) for piece in pieces]

        if used.tobytes() not in self._pruned:
            pieces = [piece for pieces in in_threads(prune, self._recording) for piece in pieces]
            part = np.cumsum([len(piece.lead) for piece in pieces]) // PART_RIVALS
            groups = np.split(np.arange(len(pieces)), np.flatnonzero(np.diff(part)) + 1)
            self._pruned[used.tobytes()] = [_join([pieces[i] for i in group]) for group in groups]
        return self._pruned[used.tobytes()]

    def _sums(self, coefficients: np.ndarray, tremble: np.ndarray) -> np.ndarray:
        weighted = coefficients != 0
        used = (weighted @ (self._family[:, None] == self._family)).astype(bool)
        patterns, pattern_of = used[:1], None
        if (used != used[0]).any():
            patterns, pattern_of = np.unique(used, axis=0, return_inverse=True)
        sums = np.empty(len(coefficients))
        for number, pattern in enumerate(patterns):
            rows = slice(None) if pattern_of is None else pattern_of == number
            signed = (coefficients[rows] * self._sign)[:, pattern]
            trembles = tremble[rows] if len(tremble) else tremble
            contests = self._contests(pattern)
            groups = [slice(first, first + LANES) for first in range(0, len(signed), LANES)]
            sums[rows] = np.concatenate(
                [_swarm_sums(contests, signed[group], trembles[group]) for group in groups]
            )
        return sums

    def hit_rate(self, coefficients: np.ndarray) -> np.ndarray:
        return self._sums(coefficients, np.zeros(0)) / len(self._offered)

    def log_loss(self, coefficients: np.ndarray, tremble: np.ndarray) -> np.ndarray:
        """`tremble` must be above zero: it alone explains a miss."""
        all_missed = np.log(self._offered).mean() - np.log(tremble)
        return all_missed - self._sums(coefficients, tremble) / len(self._offered)


def _swarm_sums(contests: list[Contests], coefficients: np.ndarray, tremble: np.ndarray) -> np.ndarray:
    weights = np.zeros((contests[0].lead.shape[1], LANES), np.float32)
    weights[: coefficients.shape[1], : len(coefficients)] = coefficients.T
    return np.sum(in_threads(lambda part: _score(*part, weights, tremble), contests), axis=0)[
        : len(coefficients)
    ]


def _prune_piece(chunk: Chunk, columns: np.ndarray, sign: np.ndarray) -> Contests:
    values = chunk.dense(list(columns))
    if (sign < 0).any():
        values *= sign[:, None, None]
    edges, lead, copies, live = _prune(values, chunk.chosen, chunk.absent.values, chunk.absent.row)
    lead = np.pad(lead, ((0, 0), (0, -len(columns) % 6 if len(columns) else 6)))  # scored six at a time
    return Contests(edges, lead, copies, chunk.offered[live])


def _join(pieces: list[Contests]) -> Contests:
    sizes = np.concatenate([[0], *(np.diff(piece.edges) for piece in pieces)])
    return Contests(np.cumsum(sizes), *(np.concatenate([piece[i] for piece in pieces]) for i in (1, 2, 3)))


@kernel
def _prune(values: np.ndarray, chosen: np.ndarray, absent: np.ndarray, row: np.ndarray) -> tuple:
    columns, occasions, products = values.shape
    lead = np.empty((occasions * products, columns), np.float32)
    copies = np.empty(occasions * products, np.float32)
    edges = np.zeros(occasions + 1, np.int64)
    live, kept = np.zeros(occasions, np.bool_), 0
    ahead, behind = np.empty(products, np.int32), np.empty(products, np.int32)
    merit = np.empty(products, np.float32)
    standing = np.empty(products, np.int32)
    for i in range(occasions):
        for j in range(products):
            standing[j], merit[j] = absent[row[i], j] == 0, 0
        standing[chosen[i]] = 0
        count, champion, lost = edges[kept], chosen[i], False
        while True:
            # Strike out what the champion beats or equals. The best that is left is then unbeaten.
            ahead[:], behind[:] = 0, 0
            for c in range(columns):
                own, others = values[c, i, champion], values[c, i]
                for j in range(products):
                    ahead[j] |= np.int32(others[j] > own)
                    behind[j] |= np.int32(others[j] < own)
                if champion == chosen[i]:
                    for j in range(products):
                        merit[j] += others[j] - own
            equal, better = np.int32(0), np.int32(0)
            for j in range(products):
                equal = np.int32(equal + (standing[j] & ~(ahead[j] | behind[j])))
                better = np.int32(better + (standing[j] & ahead[j] & ~behind[j]))
                standing[j] &= ahead[j]
            if better and champion == chosen[i]:
                lost = True
                break
            if equal:
                for c in range(columns):
                    lead[count, c] = values[c, i, champion] - values[c, i, chosen[i]]
                copies[count] = equal
                count += 1
            best, champion = np.float32(-1e30), -1
            for j in range(products):
                if standing[j] and merit[j] > best:
                    best, champion = merit[j], j
            if champion < 0:
                break
        if not lost:
            kept += 1
            edges[kept], live[i] = count, True
    return edges[: kept + 1], lead[: edges[kept]].copy(), copies[: edges[kept]].copy(), live


@kernel
def _six_columns(lead: np.ndarray, rival: int, weights: np.ndarray, c: int, lane: int) -> np.float32:
    """Six columns' part of a rival's margin, for one lane."""
    margin = np.float32(0)
    for k in range(6):
        margin += lead[np.uint64(rival), np.uint64(c + k)] * weights[np.uint64((c + k) * LANES + lane)]
    return margin


@kernel
def _score(
    edges: np.ndarray,
    lead: np.ndarray,
    copies: np.ndarray,
    offered: np.ndarray,
    given: np.ndarray,
    tremble: np.ndarray,
) -> np.ndarray:
    """Each lane's credits; or, given trembling hands, how far the credits raise its log-likelihood."""
    sums = np.zeros(LANES)
    margins = aligned(2 * LANES, np.float32)
    tied = aligned(LANES, np.float32)
    weights = aligned(given.size, np.float32)
    last = len(given) - 6
    margins[:] = 0
    for at, weight in enumerate(given.ravel()):  # assigning to a slice takes over a second to compile
        weights[at] = weight
    defeat, none = np.float32(1e30), np.float32(0)  # a defeat counts as a tie among countless products
    for contest in range(len(offered)):
        for lane in range(LANES):
            tied[lane] = 1
        for one in range(edges[contest], edges[contest + 1], 2):  # two rivals share each load of the weights
            two = min(one + 1, edges[contest + 1] - 1)
            for c in range(0, last, 6):
                for lane in range(LANES):
                    margins[lane] = (margins[lane] if c else none) + _six_columns(lead, one, weights, c, lane)
                    margins[LANES + lane] = (margins[LANES + lane] if c else none) + _six_columns(
                        lead, two, weights, c, lane
                    )
            first, second = copies[np.uint64(one)], copies[np.uint64(two)] * np.float32(two > one)
            for lane in range(LANES):
                a = margins[lane] + _six_columns(lead, one, weights, last, lane)
                b = margins[LANES + lane] + _six_columns(lead, two, weights, last, lane)
                ties = (first if a == 0 else none) + (second if b == 0 else none)
                tied[lane] = defeat if (a > 0) | (b > 0) else tied[lane] + ties
        for lane in range(len(tremble)):
            sums[lane] += np.log1p((1 - tremble[lane]) / tremble[lane] * offered[contest] / tied[lane])
        for lane in range(0 if len(tremble) else LANES):
            sums[lane] += np.float32(1) / tied[lane]
    return sums
