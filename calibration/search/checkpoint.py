"""A search is a pure function of its settings and the losses that it saw, so those are all it saves."""

import json
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any
from zlib import crc32

import numpy as np
from pydantic import BaseModel, ValidationError

from abm.runtime.files import write_atomically

SAVE_EVERY_SECONDS = 5.0  # the most work that an interruption loses


class _Saved(BaseModel):
    search: dict[str, Any]
    seconds: float = 0
    generations: list[tuple[int, list[float | None]]] = []  # a checksum of the candidates, and their losses


class Checkpoint:
    """The losses of each generation. A resumed search proposes the same points and finds them here.

    A file that is damaged, or that another search or version made, is replaced, and the search starts again.
    """

    def __init__(self, path: Path | None, search: dict[str, Any]) -> None:
        self.path = path
        self.saved = _Saved(search=json.loads(json.dumps(search, default=float)))
        if path and path.exists():
            with suppress(ValidationError):
                earlier = _Saved.model_validate_json(path.read_bytes())
                self.saved = earlier if earlier.search == self.saved.search else self.saved
        self.written = monotonic()
        self.started = self.written - self.saved.seconds

    def __len__(self) -> int:
        return len(self.saved.generations)

    def recall(self, generation: int, candidates: np.ndarray) -> np.ndarray | None:
        """The saved losses of these candidates, if there are any. What was saved of others is dropped."""
        if generation < len(self):
            checksum, losses = self.saved.generations[generation]
            if checksum == crc32(candidates.tobytes()) and len(losses) == len(candidates):
                return np.array(losses, float)
        del self.saved.generations[generation:]
        return None

    def record(self, candidates: np.ndarray, losses: np.ndarray) -> None:
        self.saved.generations.append((crc32(candidates.tobytes()), losses.tolist()))
        self.saved.seconds = monotonic() - self.started
        if monotonic() - self.written >= SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        if self.path and len(self):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, self.saved.model_dump_json())  # NaN and infinity become null
        self.written = monotonic()
