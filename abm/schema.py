"""Building blocks of the scenario, job and study schemas."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, WithJsonSchema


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


def _table(value: Any) -> Path | pd.DataFrame:
    if isinstance(value, str | Path):
        return Path(value)
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        return pd.DataFrame(value, dtype=object)
    raise ValueError("give the path of a table, or a list of rows")


TableSource = Annotated[
    Path | pd.DataFrame,
    PlainValidator(_table),
    PlainSerializer(lambda table: table),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}]}),
]
"""A table's path, its rows written inline, or (from Python) a DataFrame."""
