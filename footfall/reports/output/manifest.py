"""manifest.json: where a result came from. It is written last, so it also marks a folder as finished."""

import hashlib
import json
import math
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel

from abm.io.inputs import noted_inputs
from abm.io.swap import mend
from abm.runtime.errors import InputError
from abm.runtime.files import file_hash

FORMAT_VERSION = 1
MANIFEST, SUMMARY, REPORT = "manifest.json", "summary.json", "report.html"
RECORDED = ("command", "settings", "seed", "inputs", "fingerprint")  # what a manifest holds of a Provenance
LATER_DEFAULTS: list[tuple[str, Any]] = [
    ("statuses", None),
    ("no_purchase", None),
    ("unknown_tastes", None),
    ("unit", 1),
    ("stages", {}),
    *(
        (key, None)
        for key in ("first_week", "past_sales", "plan", "season", "stock_size", "dispersion", "whole_units")
    ),
    *((key, 0) for key in ("lasting_attraction", "stock_weight", "growth", "level_drift", "level_shock")),
    ("response", "logistic"),
    ("stock_half_life", 18),
    ("price_cuts", "log"),
    ("stores", None),
]
"""Keys that are newer than format 1, as they stand when left out. They do not count in a fingerprint, so that
stored work is still recognised."""
Input: TypeAlias = Path | pd.DataFrame
Hashes: TypeAlias = dict[Path | int, str | None]
"""By a file's path, or the id of a DataFrame that is still alive."""


def _rows_or_path(source: Input) -> Any:
    return plain(source.to_dict("records")) if isinstance(source, pd.DataFrame) else str(source)


def plain(value: Any, describe: Callable[[Input], Any] = _rows_or_path) -> Any:
    """`value` in JSON's own types. What is not a finite number becomes null."""
    if isinstance(value, Path | pd.DataFrame):
        return describe(value)
    if isinstance(value, BaseModel):
        return plain(value.model_dump(), describe)
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item, describe) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), describe)
    if isinstance(value, list | tuple):
        return [plain(item, describe) for item in value]
    if isinstance(value, set | frozenset):
        return [plain(item, describe) for item in sorted(value, key=str)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, str | int) else str(value)


def json_text(value: Any) -> str:
    return json.dumps(plain(value), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def content_hash(source: Input) -> str:
    if isinstance(source, Path):
        return file_hash(source)
    text_columns = {name: str for name, kind in source.dtypes.items() if kind == np.dtype(object)}
    rows = pd.util.hash_pandas_object(source.astype(text_columns), index=False)
    return hashlib.sha256(repr(list(source.columns)).encode() + rows.to_numpy().tobytes()).hexdigest()


def _without_later_defaults(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_later_defaults(item)
            for key, item in value.items()
            if (key, item) not in LATER_DEFAULTS
        }
    return [_without_later_defaults(item) for item in value] if isinstance(value, list) else value


@cache
def versions() -> dict[str, str]:
    packages = ("footfall", "mesa", "numba", "numpy", "pandas", "scipy")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


@dataclass(frozen=True)
class Provenance:
    """The settings and inputs that decide a result."""

    command: str = "result"
    settings: Any = None
    seed: int | None = None
    inputs: list[dict[str, Any]] = field(default_factory=list)
    fingerprint: str = "unknown"
    spared: set[Path] = field(default_factory=set)
    """Every file and folder that the command was given, which saving must leave as it is."""

    @classmethod
    def of(
        cls, command: str, settings: Any = None, seed: int | None = None, hashes: Hashes | None = None
    ) -> Self:
        """Hash every Path and DataFrame in `settings`. Those in `hashes` are not read again."""
        seen: dict[Path | int, dict[str, Any]] = {}
        known = {} if hashes is None else hashes

        def describe(source: Input) -> dict[str, Any]:
            key = source.expanduser().resolve() if isinstance(source, Path) else id(source)
            if key not in known:
                # A missing file is for its reader to explain.
                content = key if isinstance(key, Path) else source
                known[key] = None if isinstance(key, Path) and not key.is_file() else content_hash(content)
            what = {"path": str(key)} if isinstance(source, Path) else {"rows": len(source)}
            return seen.setdefault(key, {**what, "sha256": known[key]})

        resolved = plain(settings, describe)
        given = [command, seed, settings]
        # Contents count and locations do not, so that moved work can still be resumed.
        contents = plain(given, lambda source: describe(source)["sha256"])
        identity = [versions()["footfall"], _without_later_defaults(contents)]
        fingerprint = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        spared = noted_inputs()
        spared.update(key for key in seen if isinstance(key, Path))
        return cls(command, resolved, seed, list(seen.values()), fingerprint, spared)

    def manifest(self, **contents: Any) -> dict[str, Any]:
        created = datetime.now(UTC).isoformat(timespec="seconds")
        head = {"format_version": FORMAT_VERSION, "created": created, "versions": versions()}
        return head | {key: getattr(self, key) for key in RECORDED} | contents


def read_manifest(folder: Path) -> dict[str, Any]:
    mend(folder)
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} holds no finished result: it has no {MANIFEST}.")
    try:
        manifest = json.loads(path.read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or was not written by Footfall.") from error
    if is_newer:
        raise InputError(
            f"{folder} was written by a newer Footfall (format {manifest['format_version']}; "
            f"this one reads up to {FORMAT_VERSION}). Upgrade Footfall to open it."
        )
    return manifest


def manifest_if_any(folder: Path) -> dict[str, Any]:
    """Empty if the folder holds no result that this version can read."""
    try:
        return read_manifest(folder)
    except InputError:
        return {}


def is_finished(folder: Path, provenance: Provenance) -> bool:
    """Whether `folder` holds the result of this very work."""
    return manifest_if_any(folder).get("fingerprint") == provenance.fingerprint
