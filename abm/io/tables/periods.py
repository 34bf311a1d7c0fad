"""Weeks and months written with their year, such as 202423, 2024-W23 and Jun 2024."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from dateutil import parser

_YEAR = "(?P<year>19[7-9][0-9]|20[0-9]{2})"
_NUMBER = "(?P<number>[0-9]{1,2})"
_GAP = "[-/._, ]*"
_WEEK_WORD = "(?:w|wk|week|cw|kw|woche|semaine|semana)"
_NAMED_WEEKS = (
    f"{_YEAR}{_GAP}{_WEEK_WORD}{_GAP}{_NUMBER}(?:-?(?P<weekday>[1-7]))?",
    f"{_WEEK_WORD}{_GAP}{_NUMBER}(?:{_GAP}| of ){_YEAR}",
)
_NAMED_MONTHS = (
    f"{_YEAR}{_GAP}m{_NUMBER}",
    f"{_YEAR}{_GAP}(?P<name>[a-z]{{3,9}})",
    f"(?P<name>[a-z]{{3,9}}){_GAP}{_YEAR}",
)
# After a dot there must be two digits, as 2024.1 may be what a spreadsheet left of 2024.10.
_BARE = (f"{_YEAR}[.]?(?P<number>[0-9]{{2}})(?:[.]0)?", f"{_YEAR}[-/_ ]{_NUMBER}", f"{_NUMBER}[-/._ ]{_YEAR}")
_WEEK_HEADER = f"week|woche|wk|yww|(?:^|_){_WEEK_WORD}(?:_|$)"
_MONTH_HEADER = "month|monat|mth|ymm$|(?:^|_)(?:mo|mon|mois|mes)(?:_|$)"
MONTH_NAMES = parser.parserinfo()


def possible_periods(texts: Collection[str], header: str) -> list[str]:
    """Which of week and month a column of distinct texts may hold: neither, if it holds days."""
    bare = [match for text in texts if (match := _match(_BARE, text))]
    if 2 * len(bare) < max(len(texts), 1):
        months = sum(_month_number(_match(_NAMED_MONTHS, text)) is not None for text in texts)
        weeks = sum(_match(_NAMED_WEEKS, text) is not None for text in texts)
        return ["month"] if 2 * months > len(texts) else ["week"] if 2 * weeks > len(texts) else []
    weekly, monthly = (bool(re.search(words, header)) for words in (_WEEK_HEADER, _MONTH_HEADER))
    if weekly != monthly:
        return ["week" if weekly else "month"]
    if all(re.fullmatch("20(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])", match[0]) for match in bare):
        return ["week", "month", "day"]  # 200105 is also the fifth of January 2020.
    numbers = defaultdict(set)
    for match in bare:
        numbers[int(match["year"])].add(int(match["number"]))
    year_ends = {max(numbers[year]) for year in numbers if 1 in numbers.get(year + 1, ())}
    if year_ends == {12}:
        return ["month"]
    # Some retailers divide their year into 13 periods of four weeks.
    if year_ends != {13} and max(map(max, numbers.values())) > 12:
        return ["week"]
    return ["week", "month"]


def period_start(text: str, period: str | None) -> datetime | None:
    """The Monday of an ISO week, or the first of a month. None for other text; ValueError for week 54."""
    if match := _match(_NAMED_WEEKS + (_BARE if period == "week" else ()), text):
        weekday = match.groupdict().get("weekday") or 1
        return datetime.fromisocalendar(int(match["year"]), int(match["number"]), int(weekday))
    match = _match(_NAMED_MONTHS + _BARE, text) if period == "month" else None
    if match and (month := _month_number(match)):
        return datetime(int(match["year"]), month, 1)
    return None


def _match(patterns: Iterable[str], text: str) -> re.Match | None:
    return next(filter(None, (re.fullmatch(pattern, text, re.IGNORECASE) for pattern in patterns)), None)


def _month_number(match: re.Match | None) -> int | None:
    if not match:
        return None
    return MONTH_NAMES.month(match["name"]) if "name" in match.groupdict() else int(match["number"])
