"""Numbers and lists as text, for reports and error messages alike."""

import math
from collections.abc import Iterable


def words(name: object) -> str:
    return str(name).replace("_", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def decimals(size: float, figures: int) -> int:
    """How many show a number of this size to so many significant figures."""
    return max(0, figures - 1 - math.floor(math.log10(abs(size)))) if size and math.isfinite(size) else 0


def amount_format(size: float) -> str:
    """For units or money of about this size, whether the market counts in grams or in tonnes."""
    return f",.{decimals(size, 2)}f"


def price_format(size: float) -> str:
    return f",.{max(2, decimals(size, 3))}f"


def some_of(names: Iterable[object], most: int = 3) -> str:
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
