"""Telling a row of units, under a header, from the first row of data."""

import re
from collections.abc import Sequence

from abm.io.tables.numbers import CURRENCY

_MEASURE = (
    "[mk]?g|[mcd]?l|[mck]?m|(?:fl[. ]*)?oz|lbs?|gal|in|ft|k?cal|kj|(?:kilo)?grams?|lit(?:re|er)s?"
    "|pcs?|pieces?|ea|each|units?|items?|packs?|count|ct|qty|stk|stück"
    "|s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|days?|weeks?|months?|years?"
    f"|%|percent|stars?|points?|euros?|dollars?|pounds?|cents?|pence|{CURRENCY}"
    "|[ymd]{1,4}(?:[-/. ][ymd]{1,4}){2}|hh:mm(?::ss)?|date|int|integer|float|decimal|number"
)
_UNIT = re.compile(rf"(?:in |per )?(?:{_MEASURE})[²³]?\.?(?:(?: ?/ ?| per )[0-9]* ?\w+)?", re.IGNORECASE)
_NO_UNIT = re.compile(r":?[-–—]+:?|#|id|code|name|text|string|units?:?|y/n|yes/no|0/1", re.IGNORECASE)
_FIGURE = re.compile(r"[\W\d]*\d\W*")
_BRACKETED = re.compile(r"[(\[](.*[^\W\d].*|[^0-9]*)[)\]]")


def is_unit_row(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether `row` describes the columns of the rows `below`. A mistyped row of data does not."""
    units, others = 0, []
    for at, cell in enumerate(row):
        column = [cells[at] for cells in below if cells[at]]
        over_figures = 2 * sum(bool(_FIGURE.fullmatch(each)) for each in column) > len(column)
        bracketed = _BRACKETED.fullmatch(cell)
        if over_figures and _UNIT.fullmatch(bracketed[1] if bracketed else cell):
            units += 1
        elif cell and not bracketed and not _NO_UNIT.fullmatch(cell):
            others.append(cell)
    if re.search(r"\d", "".join(others)):
        return False
    # Other words may be units that are not listed here, if the row has no id or is plainly one of units.
    unnamed = bool(_NO_UNIT.fullmatch(row[0])) and not row[0].isalpha()
    return not others or unnamed or units > 1 or (units == 1 and not row[0])
