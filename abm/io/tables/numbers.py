"""Numbers as people write them. Everything here works on a column's distinct texts."""

import numpy as np
import pandas as pd
import pyarrow as pa

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "--", "–", "—", ".")
PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
CURRENCY = (
    "(?:US|AU|CA|NZ|HK|[ACRS])?[$]|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\\.?|zł|Kč"
)
_SPACE = "[ \u00a0\u202f\u2009]"


def _pattern(decimal: str) -> str:
    group = "[" + ("," if decimal == "." else ".") + " \u00a0\u202f\u2009'\u2019]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return f"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def undress(text: pd.Series) -> pd.Series:
    """Remove currency and percent signs, and turn (5) and 5- into -5."""
    if text.str.fullmatch("(?:[-+0-9.,eE]*[0-9])?").all():
        return text
    text = text.str.replace(f"{_SPACE}*(?:{CURRENCY}|%){_SPACE}*", "", regex=True)
    text = text.str.replace("^[−–]", "-", regex=True).str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    return text.str.replace("^(.*[0-9])-$", r"-\1", regex=True)


def readable(bare: pd.Series, decimal: str) -> np.ndarray:
    """Which undressed texts are numbers with this decimal mark."""
    return bare.str.fullmatch(_pattern(decimal)).to_numpy(bool)


def parse_numbers(text: pd.Series, bare: pd.Series, decimal: str) -> np.ndarray:
    """Floats, with NaN for whatever is not a number."""
    digits, grouping = bare.where(readable(bare, decimal)), f"[^-+0-9eE{decimal}]"
    if digits.str.contains(grouping).any():
        digits = digits.str.replace(grouping, "", regex=True)
    values = pa.array(digits.str.replace(",", ".")).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(text.str.contains("%", regex=False).to_numpy(bool), values / 100, values)
