"""A column's cells as text, each distinct value once."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from abm.io.tables.numbers import MISSING

_WIDE_FIGURES = "[-+.,/: 0-9\uff0b-\uff1a]+"  # full-width digits and signs, from East Asian keyboards
_TEXT = pd.StringDtype("pyarrow")


@dataclass(frozen=True)
class Distinct:
    """A column as codes into its distinct texts. `typed` holds those that were stored as numbers."""

    codes: np.ndarray
    text: pd.Series
    typed: np.ndarray

    def missing(self) -> np.ndarray:
        return self.text.str.lower().isin(MISSING).to_numpy(bool)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    if isinstance(cell, datetime):
        return str(cell.replace(tzinfo=None)).removesuffix(" 00:00:00")
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def distinct(column: pd.Series, guarded: bool) -> Distinct:
    """With `guarded`, the apostrophe that keeps a spreadsheet from running a cell is removed."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer"):
            cells = [",".join(map(str, c)) if pd.api.types.is_list_like(c) else c for c in column]
            column = pd.Series([str(c) if isinstance(c, bool) else c for c in cells], dtype=object)
        codes, values = pd.factorize(column)
    typed = np.full(len(values) + 1, np.nan)
    if values.dtype.kind in "iu":
        typed[:-1], values = values, pa.array(values).cast(pa.string()).to_pandas()
    elif len(values) and all(isinstance(value, bytes) for value in values):
        values = _binary_texts(list(values))
    elif not pd.api.types.is_string_dtype(values):
        is_number = [isinstance(v, int | float | np.number | Decimal) and type(v) is not bool for v in values]
        typed[:-1][is_number] = values[is_number].to_numpy(float) if any(is_number) else []
        values = [cell_text(value) for value in values]
    # The blank at the end is what code -1, a missing cell, points to.
    text = pd.concat([pd.Series(values, dtype=_TEXT), pd.Series([""], dtype=_TEXT)], ignore_index=True)
    text = _normalized(text.str.strip())
    if guarded and text.str.match("['=]").any():
        text = text.str.replace(r"^'('*[-=+@])", r"\1", regex=True)
    return Distinct(codes, text, typed)


def _binary_texts(values: list[bytes]) -> list[str]:
    """Some programs store text as bytes. Any other bytes, such as hashes, are spelled in hexadecimal."""
    texts = [value.decode(errors="surrogateescape") for value in values]
    if all(text.replace("\n", "").isprintable() for text in texts):
        return texts
    return [f"0x{value.hex()}" if value else "" for value in values]


def _normalized(text: pd.Series) -> pd.Series:
    """One spelling for each accented letter, and ordinary digits for full-width ones."""
    foreign = ~pa.compute.string_is_ascii(pa.array(text)).to_numpy(zero_copy_only=False)
    if not foreign.any():
        return text
    texts = text.to_numpy(object)
    forms = np.where(text[foreign].str.fullmatch(_WIDE_FIGURES).to_numpy(bool), "NFKC", "NFC")
    texts[foreign] = list(map(unicodedata.normalize, forms.tolist(), texts[foreign]))
    return pd.Series(texts, dtype=_TEXT)
