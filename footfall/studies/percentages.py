"""Percentages in a study: a share, as in a discount of 20%, or a part of today's figure, as in 98%."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema, WrapValidator

_PERCENTAGE = re.compile(r"(?P<number>(?P<sign>[-+])?[0-9]*\.?[0-9]+) ?%(?P<today> of today(?:'s)?)?")
_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})


class Percentage(NamedTuple):
    share: float
    signed: bool
    """-2% and +5% are changes, where 98% and 105% are parts."""
    names_today: bool

    @classmethod
    def read(cls, written: object) -> "Percentage | None":
        found = _PERCENTAGE.fullmatch(written.strip()) if isinstance(written, str) else None
        return found and cls(float(f"{found['number']}e-2"), bool(found["sign"]), bool(found["today"]))

    def of(self, today: float) -> float:
        """Less than 100% is less than today's figure, even where that is a loss."""
        return today + (self.share if self.signed else self.share - 1) * abs(today)

    def __str__(self) -> str:
        return f"{100 * self.share:{'+' * self.signed}g}%{' of today' * self.names_today}"


Limit = float | Percentage


def as_share(written: Any) -> Any:
    percentage = Percentage.read(written)
    return percentage.share if percentage and not percentage.names_today else written


def limit_for(limit: Limit, today: float) -> float:
    return limit.of(today) if isinstance(limit, Percentage) else limit


def read_range(ends: Any) -> Any:
    """In [-10%, 10%] the first sign makes both ends changes."""
    low, high = ends
    if isinstance(low, Percentage) and isinstance(high, Percentage) and low.signed:
        return low, high._replace(signed=True)
    return low, high


Share = Annotated[float, BeforeValidator(as_share), _NUMBER_OR_TEXT]
"""0.2, or 20%."""
WrittenLimit = Annotated[
    float,
    WrapValidator(lambda written, as_number: Percentage.read(written) or as_number(written)),
    PlainSerializer(lambda limit: str(limit) if isinstance(limit, Percentage) else limit),
    _NUMBER_OR_TEXT,
]
"""A number, or a `Percentage` of today's figure."""
