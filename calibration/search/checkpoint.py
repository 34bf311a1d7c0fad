"""A search is a pure function of its settings and the losses that it saw, so those are all it saves."""

import json
from pathlib import Path
from time import monotonic
from typing import Any
from zlib import crc32

import numpy as np
from pydantic import BaseModel, ValidationError

from abm.runtime.errors import InputError
from abm.runtime.files import write_atomically

SAVE_EVERY_SECONDS = 5.0


class _Saved(BaseModel):
    search: dict[str, Any]
    seconds: float = 0
    generations: list[tuple[int, list[float | None]]] = []  # a checksum of the candidates, and their losses


class Checkpoint:
    """The losses of each generation. A resumed search proposes the same points and finds them here."""

    def __init__(self, path: Path | None, search: dict[str, Any]) -> None:
        self.path = path
        self.saved = _Saved(search=json.loads(json.dumps(search, default=float)))
        if path and path.exists():
            try:
                earlier = _Saved.model_validate_json(path.read_bytes())
            except ValidationError:
                raise self._refusal("is not a search checkpoint") from None
            if changed := [key for key, now in self.saved.search.items() if earlier.search.get(key) != now]:
                raise self._refusal(f"was made with other settings ({', '.join(changed)})")
            self.saved = earlier
        self.written = monotonic()
        self.started = self.written - self.saved.seconds

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self.path} {reason}. Delete it to start again, or use another folder.")

    def __len__(self) -> int:
        return len(self.saved.generations)

    def recall(self, generation: int, candidates: np.ndarray) -> np.ndarray:
        checksum, losses = self.saved.generations[generation]
        if checksum != crc32(candidates.tobytes()) or len(losses) != len(candidates):
            raise self._refusal("was made by another version or on another kind of machine")
        return np.array(losses, float)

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
