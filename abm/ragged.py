"""A few numbers per consumer and key, for the few keys that each consumer has met."""

from typing import NamedTuple

import numpy as np

from abm.runtime.kernels import AHEAD, kernel, prefetch

_START, _COUNT, _ROOM = range(3)
_FIRST_ROOM = 8
_LINE = 16  # float32s in a cache line


class Entries(NamedTuple):
    """Owner i's entries are `start[i]:stop[i]`."""

    start: np.ndarray
    stop: np.ndarray
    key: np.ndarray  # int32
    fields: np.ndarray  # float32 (fields, entries)


class Ragged:
    """Each owner's entries lie together in one arena, and move to its end when they outgrow their room."""

    def __init__(self, owners: int, fields: int) -> None:
        self._head = np.zeros((owners, 3), np.int32)
        self._head[:, _START], self._head[:, _ROOM] = np.arange(owners) * _FIRST_ROOM, _FIRST_ROOM
        self._used = owners * _FIRST_ROOM
        # Column 0 is the key, exact up to 2^24. Spare rows take no memory until they are written.
        self.arena = np.zeros((3 * self._used, 1 + fields), np.float32)

    def read(self, owners: np.ndarray, keys: slice = slice(0, 1 << 24)) -> Entries:
        """The entries whose keys lie in `keys`, counted from its start."""
        edges, key, fields = _read(self._head, self.arena, owners, keys.start, keys.stop)
        return Entries(edges[:-1], edges[1:], key, fields)

    def slots(self, owners: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Each pair's row in `arena`, with zero fields where it is new. Valid until the next call."""
        slots, done = np.empty(len(owners), np.int32), 0
        while True:
            done, self._used = _find(self._head, self.arena, self._used, owners, keys, slots, done)
            if done == len(owners):
                return slots
            self._repack(spare=_FIRST_ROOM * (len(owners) - done))

    def _repack(self, spare: int) -> None:
        counts = self._head[:, _COUNT]
        room = counts + counts // 2 + 6 * (counts > 0)  # geometric growth, so that repacking is rare
        self._used = int(room.sum())
        arena = np.zeros((2 * self._used + spare, self.arena.shape[1]), np.float32)
        _move_all(self._head, self.arena, arena, room.astype(np.int32))
        self.arena = arena


@kernel
def _extents(head: np.ndarray, owners: np.ndarray) -> tuple:
    """Where each owner's entries start and how many they are, with `AHEAD` spare starts; and the total."""
    starts, counts, total = np.empty(len(owners) + AHEAD, np.uint32), np.empty(len(owners), np.uint32), 0
    for i in range(len(owners)):
        owner = np.uint32(owners[i])
        starts[i], counts[i] = head[owner, _START], head[owner, _COUNT]
        total += counts[i]
    return starts, counts, total


@kernel
def _read(head: np.ndarray, arena: np.ndarray, owners: np.ndarray, first: int, last: int) -> tuple:
    starts, counts, total = _extents(head, owners)
    width = arena.shape[1]
    edges = np.zeros(len(owners) + 1, np.int64)
    rows = np.empty(total, np.uint32)
    key = np.empty(total, np.int32)
    kept = np.uint64(0)
    for i in range(len(owners)):
        for line in range(3):
            prefetch(arena, starts[i + AHEAD] * width + _LINE * line)
        for row in range(np.uint64(starts[i]), np.uint64(starts[i] + counts[i])):
            found = np.int32(arena[row, 0])
            rows[kept], key[kept] = row, found - first
            kept += np.uint64((first <= found) & (found < last))
        edges[i + 1] = kept
    fields = np.empty((width - 1, np.int64(kept)), np.float32)
    for field in range(len(fields)):
        for entry in range(kept):
            fields[field, entry] = arena[rows[entry], field + 1]
    return edges, key[: np.int64(kept)], fields


@kernel
def _move(
    head: np.ndarray, owner: int, source: np.ndarray, target: np.ndarray, start: int, room: int
) -> None:
    width, cells, new_cells = source.shape[1], source.reshape(-1), target.reshape(-1)
    old, new = np.uint64(head[owner, _START] * width), np.uint64(start * width)
    for cell in range(np.uint64(head[owner, _COUNT] * width)):
        new_cells[new + cell] = cells[old + cell]
    head[owner, _START], head[owner, _ROOM] = start, room


@kernel
def _move_all(head: np.ndarray, source: np.ndarray, target: np.ndarray, room: np.ndarray) -> None:
    start = 0
    for owner in range(len(head)):
        _move(head, owner, source, target, start, room[owner])
        start += room[owner]


@kernel
def _find(
    head: np.ndarray,
    arena: np.ndarray,
    used: int,
    owners: np.ndarray,
    keys: np.ndarray,
    slots: np.ndarray,
    done: int,
) -> tuple[int, int]:
    starts = _extents(head, owners)[0]
    for i in range(done, len(owners)):
        for line in range(3):
            prefetch(arena, starts[i + AHEAD] * arena.shape[1] + _LINE * line)
        owner, key = np.uint32(owners[i]), np.float32(keys[i])
        start, count = head[owner, _START], head[owner, _COUNT]
        place = count
        for entry in range(count):
            place = entry if arena[np.uint64(start + entry), 0] == key else place
        if place == count:
            if count == head[owner, _ROOM]:
                room = max(_FIRST_ROOM, 2 * count)
                if used + room > len(arena):
                    return i, used
                _move(head, owner, arena, arena, used, room)
                used += room
            arena[head[owner, _START] + count, 0] = key
            head[owner, _COUNT] += 1
        slots[i] = place
    for i in range(len(owners)):
        slots[i] += head[owners[i], _START]
    return len(owners), used
