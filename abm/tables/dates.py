"""Dates as people write them. Everything here works on a column's distinct texts."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
from dateutil import parser

NUMERIC_DATE = r"([0-9]{1,2})([-/. ]) ?([0-9]{1,2})[-/. ] ?([0-9]{4}|[0-9]{2})"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[AaPp]\.?[Mm]\.?)?"
_ZONE = r"(?: ?(?:Z|UTC|GMT|[A-Z]{1,3}T|[+-][0-9]{2}(?::?[0-9]{2})?))*"
_STAMP = f"^(.*?)(?:T|,? +(?:at )?|^)({_CLOCK}){_ZONE}$"
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def split_stamps(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The day and the clock time of each text. Zones are dropped: a shop's day is its local day."""
    if text.str.fullmatch(f"(?:[-/.0-9]+ {_CLOCK})?").all():  # Many times faster than capturing groups.
        parts = pa.compute.split_pattern(pa.array(text.where(text != "", " ")), " ", max_splits=1)
        day, clock = (pd.Series(pa.compute.list_element(parts, n), dtype=text.dtype) for n in (0, 1))
        return day.set_axis(text.index), clock.set_axis(text.index)
    text = text.str.replace("[\u00a0\u202f]", " ", regex=True)
    timed = text.str.match(_STAMP)
    day, clock = (text.str.replace(_STAMP, part, regex=True) for part in (r"\1", r"\2"))
    return day, clock.where(timed, "")


def possible_orders(days: Iterable[str]) -> list[str]:
    """The orders of day, month and year that fit most of these texts and read them differently."""
    matches = [match for day in days if (match := re.fullmatch(NUMERIC_DATE, day))]
    orders = ["dmy", "mdy"]
    if all(match[2] == "-" and len(match[4]) == 2 for match in matches):
        orders.append("ymd")
    readings = {order: tuple(_parse_day(match[0], order) for match in matches) for order in orders}
    fewest = min(reading.count(None) for reading in readings.values())
    best = {readings[order]: order for order in orders[::-1] if readings[order].count(None) == fewest}
    if "dmy" in best.values() and all(match[2] == "." for match in matches):
        return ["dmy"]  # No country writes the month first with dots.
    return sorted(best.values())


def parse_dates(text: pd.Series, order: Callable[[pd.Series], str]) -> np.ndarray:
    """Times as datetime64[us], NaT where unreadable. `order` is asked only when it matters."""
    if text.str.fullmatch("(?:[12][0-9]{3}-[0-9]{2}-[0-9]{2}.*)?").all():
        with suppress(pa.ArrowInvalid):
            return pa.array(text.where(text != "")).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
    day, clock = split_stamps(text)
    codes, days = pd.factorize(day)
    settled = order(pd.Series(days)) if days.str.fullmatch(NUMERIC_DATE).any() else "ymd"
    return np.array([_parse_day(each, settled) for each in days], "M8[us]")[codes] + parse_clocks(clock)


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


def _parse_day(text: str, order: str) -> datetime | None:
    try:
        moment = _read_day(text, order)
    except (ValueError, OverflowError):
        return None
    return moment if moment.year >= 1900 else None


def _read_day(text: str, order: str) -> datetime:
    if match := re.fullmatch(NUMERIC_DATE, text):
        order = "dmy" if order == "ymd" and len(match[4]) == 4 else order
        part = dict(zip(order, map(int, match.group(1, 3, 4)), strict=True))
        century = 0 if part["y"] > 99 else 2000 if part["y"] < 69 else 1900
        return datetime(century + part["y"], part["m"], part["d"])
    if match := re.fullmatch(r"([0-9]{4})[-/. 年] ?([0-9]{1,2})[-/. 月] ?([0-9]{1,2})[.日]?", text):
        return datetime(int(match[1]), int(match[2]), int(match[3]))
    if match := re.fullmatch("([0-9]{4})[- ]?W([0-9]{1,2})", text):
        return datetime.combine(date.fromisocalendar(int(match[1]), int(match[2]), 1), datetime.min.time())
    if re.fullmatch("(19|20)[0-9]{6}(T?[0-9]{6}Z?)?", text):
        digits = re.sub("[TZ]", "", text).ljust(14, "0")
        return datetime.strptime(digits, "%Y%m%d%H%M%S")
    if re.fullmatch("[2-6][0-9]{4}([.,][0-9]+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if re.fullmatch(r"1[0-9]{9}([0-9]{3}|\.[0-9]+)?", text):
        return datetime(1970, 1, 1) + timedelta(seconds=int(text[:10]))
    if re.search("[A-Za-z]{3}", text) and len(text) < 60:
        # Two different defaults expose a missing day, month or year.
        first, second = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 2))
        if first == second:
            return first
    raise ValueError(text)
