"""Building blocks of the scenario, job and study schemas."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from abm.io.inputs import take_input
from abm.runtime.errors import InputError, suggest

_boundary: ContextVar[Path | None] = ContextVar("boundary", default=None)


class Written(str):
    """A YAML scalar exactly as typed, which remembers where it stands."""

    file: Path | None = None
    line: int = 0
    blank: bool = False  # of a key: nothing stands after its colon

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.file else "--set"


class UnknownKey(ValueError):
    def __init__(self, key: object, valid: Iterable[object]) -> None:
        super().__init__(f"unknown key. {suggest(key, valid)}")
        self.key = key


class Strict(BaseModel):
    """A section of a file. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, section: Any) -> Any:
        if isinstance(section, dict):
            known = cls.known_keys()
            for key in section:
                if key not in known and key not in cls.model_fields:
                    raise UnknownKey(key, known)
        return section


@contextmanager
def confined_to(folder: Path) -> Iterator[None]:
    """Refuse documents that name a file outside `folder`, as an upload must not."""
    token = _boundary.set(folder.resolve())
    try:
        yield
    finally:
        _boundary.reset(token)


def locate(value: str | Path) -> Path:
    """A path in a YAML file is relative to that file."""
    origin = getattr(value, "file", None)
    path = (origin.parent if origin else Path()) / Path(value).expanduser()
    boundary = _boundary.get()
    if boundary and not path.resolve().is_relative_to(boundary):
        raise InputError(f"'{value}' lies outside the upload. Upload that file too, and name it alone.")
    return take_input(path)


def _path(value: Any) -> Path:
    if not isinstance(value, str | Path) or "\0" in str(value):
        raise ValueError("give the path of a file")
    return locate(value)


def _table(value: Any) -> Path | pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        if any(isinstance(cell, list | dict) for row in value for cell in row.values()):
            raise ValueError("each cell of a row must be one number or one text")
        rows = [{str(k): str(v) if isinstance(v, str) else v for k, v in row.items()} for row in value]
        return pd.DataFrame(rows, dtype=object)
    if isinstance(value, str | Path):
        return _path(value)
    raise ValueError("give the path of a table, or a list of rows")


TableSource = Annotated[
    Path | pd.DataFrame,
    PlainValidator(_table),
    PlainSerializer(lambda table: table),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}),
]
"""A table's path, its rows written inline, or (from Python) a DataFrame."""

FilePath = Annotated[Path, PlainValidator(_path), WithJsonSchema({"type": "string"})]

Names = Annotated[
    list[str],
    BeforeValidator(
        lambda names: [names] if isinstance(names, str | int) else names,
        json_schema_input_type=list[str | int] | str | int,
    ),
]
"""One name, or a list of them."""
