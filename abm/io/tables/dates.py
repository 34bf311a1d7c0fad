"""Dates as people write them. Everything here works on a column's distinct texts."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
from dateutil import parser

from abm.io.tables.periods import MONTH_NAMES, period_start

_NUMERIC = r"([0-9]{1,2})([-/._ ]) ?([0-9]{1,2})[-/._ ] ?([0-9]{4}|[0-9]{2})\.?"
_NAMED = r"([0-9]{1,2})([-/._ ]*)([A-Za-z]{3,9})[-/._, ]*([0-9]{2})"
ORDERED_DATE = f"(?:{_NUMERIC}|{_NAMED})"
"""Dates whose meaning depends on the order of their parts."""
# A log's days of the month run over some 30 values. Its years are taken to run over no more than this.
_MOST_YEARS = 10
_WEEKDAY = r"(?i)[ ,(]*\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b[ ,.)]*"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AaPp]\.?[Mm]\.?)?"
_ZONE = r"(?: ?(?:Z|[A-Z]{1,3}T|[A-Z]{3}|[+-][0-9]{2}(?::?[0-9]{2})?))*"
_STAMP = f"^(.*?)(?:T|,? +(?:at )?|^)({_CLOCK}){_ZONE}$"
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def split_stamps(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The day and the clock time of each text. Zones are dropped: a shop's day is its local day."""
    if text.str.fullmatch(f"(?:[-/.0-9]+ {_CLOCK})?").all():  # Many times faster than capturing groups.
        parts = pa.compute.split_pattern(pa.array(text.where(text != "", " ")), " ", max_splits=1)
        day, clock = (pd.Series(pa.compute.list_element(parts, n), dtype=text.dtype) for n in (0, 1))
        return day.set_axis(text.index), clock.set_axis(text.index)
    text = text.str.replace("[\u00a0\u202f]", " ", regex=True)
    text = text.str.replace(_WEEKDAY, " ", regex=True).str.strip()
    timed = text.str.match(_STAMP)
    day, clock = (text.str.replace(_STAMP, part, regex=True) for part in (r"\1", r"\2"))
    return day, clock.where(timed, "")


def possible_orders(days: Iterable[str]) -> list[str]:
    """The orders of day, month and year that fit most of these texts and read them differently."""
    matches = [match for day in days if (match := re.fullmatch(_NUMERIC, day) or re.fullmatch(_NAMED, day))]
    if not matches:
        return ["dmy"]
    orders = _plausible_orders(matches)
    readings = {order: tuple(_parse_day(match[0], order) for match in matches) for order in orders}
    fewest = min(reading.count(None) for reading in readings.values())
    best = {readings[order]: order for order in orders[::-1] if readings[order].count(None) == fewest}
    if "dmy" in best.values() and all(match[2] == "." for match in matches):
        return sorted(set(best.values()) - {"mdy"})  # No country writes the month first with dots.
    return sorted(best.values())


def _plausible_orders(matches: list[re.Match]) -> list[str]:
    """Tell which end holds the year: 24/01/31 is a date both ways, but a log's years hardly vary."""
    year_last = ["dmy", "mdy"]
    if any(len(match[1]) != 2 or len(match[4]) != 2 for match in matches):
        return year_last
    first, last = ({_full_year(int(match[end])) for match in matches} for end in (1, 4))
    first_span, last_span = max(first) - min(first), max(last) - min(last)
    if first_span <= _MOST_YEARS < len(last):
        return ["ymd"]
    # 24-Sep-23 is how spreadsheets show a day, so it takes less to believe.
    named = all(match[3].isalpha() for match in matches)
    if last_span <= _MOST_YEARS < first_span or (named and last_span <= first_span):
        return year_last
    return [*year_last, "ymd"]


def parse_iso(text: pd.Series) -> np.ndarray | None:
    """The fast path: times as datetime64[us] if all are written as 2025-01-31, or are blank."""
    if text.str.fullmatch("(?:(?:19|[2-9][0-9])[0-9]{2}-[0-9]{2}-[0-9]{2}.*)?").all():
        with suppress(pa.ArrowInvalid):
            return pa.array(text.where(text != "")).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    return None


def separate_parts(days: pd.Series, order: str) -> pd.Series:
    """Write 240131 as 24/01/31, and 31012024 as 31/01/2024, which can then be read in their `order`."""
    year = "[0-9]{2}" if order == "ymd" else "(?:19|20)?[0-9]{2}"
    return days.str.replace(f"^([0-9]{{2}})([0-9]{{2}})({year})$", r"\1/\2/\3", regex=True)


def parse_days(days: Collection[str], order: str, period: str | None) -> np.ndarray:
    """Days, or the starts of periods, as datetime64[us]; NaT where unreadable."""
    return np.array([_parse_day(day, order, period) for day in days], "M8[us]")


def parse_clocks(text: pd.Series) -> np.ndarray:
    """Times of day as timedelta64[us]: zero where blank, NaT where unreadable."""
    codes, clocks = pd.factorize(text)
    return np.array([_parse_clock(clock) for clock in clocks.tolist()], "m8[us]")[codes]


def _parse_clock(text: str) -> timedelta | None:
    if not re.fullmatch(_CLOCK, text):
        return None if text else timedelta(0)
    digits = re.sub("[^0-9:.]|[.](?![0-9])", "", text.replace(",", "."))
    hour, minute, second = [*map(float, digits.split(":")), 0.0][:3]
    if "m" in text.lower():
        hour = hour % 12 + 12 * ("p" in text.lower())
    return timedelta(hours=hour, minutes=minute, seconds=second) if hour < 24 and minute < 60 else None


def _full_year(year: int) -> int:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return year if year > 99 else year + (2000 if year < 69 else 1900)


def _parse_day(text: str, order: str, period: str | None = None) -> datetime | None:
    try:
        moment = period_start(text, period) or _read_day(text, order)
    except (ValueError, OverflowError):
        return None
    return moment if moment.year >= 1900 else None


def _read_day(text: str, order: str) -> datetime:
    if match := re.fullmatch(_NUMERIC, text):
        part = dict(zip(order, match.group(1, 3, 4), strict=True))
        year = int(part["y"]) if len(part["y"]) == 4 else _full_year(int(part["y"]))
        return datetime(year, int(part["m"]), int(part["d"]))
    if match := re.fullmatch(_NAMED, text):
        year, day = map(int, match.group(1, 4) if order == "ymd" else match.group(4, 1))
        return datetime(_full_year(year), MONTH_NAMES.month(match[3]) or 0, day)
    if match := re.fullmatch(r"([0-9]{4})[-/._ 年] ?([0-9]{1,2})[-/._ 月] ?([0-9]{1,2})[.日]?", text):
        return datetime(int(match[1]), int(match[2]), int(match[3]))
    if re.fullmatch("(19|20|99)[0-9]{6}(T?[0-9]{6}Z?)?", text):
        digits = re.sub("[TZ]", "", text).ljust(14, "0")
        return datetime.strptime(digits, "%Y%m%d%H%M%S")
    if re.fullmatch("[2-6][0-9]{4}([.,][0-9]+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if re.fullmatch(r"1[0-9]{9}([0-9]{3}|\.[0-9]+)?", text):
        return datetime(1970, 1, 1) + timedelta(seconds=int(text[:10]))
    words = re.findall("[A-Za-z]{3,}", text)
    # Without a month's name or a year in front, the parser would guess the order of the numbers.
    if words and len(text) < 60 and (any(map(MONTH_NAMES.month, words)) or re.match("[0-9]{4}", text)):
        # Two different defaults expose a missing day, month or year.
        first, second = (
            parser.parse(text, default=default, ignoretz=True, yearfirst=order == "ymd")
            for default in (datetime(2001, 1, 1), datetime(2002, 3, 2))
        )
        if first == second:
            return first
    raise ValueError(text)
