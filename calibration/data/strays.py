"""Single lines that would move a whole market: a mistyped date, or a barcode scanned as the quantity."""

import numpy as np
import pandas as pd

OUTNUMBERED = 20  # times
YEAR = 366
# An outsized line is so many times the median line, and this share of all the others together.
OUTSIZED_TIMES = 50
OUTSIZED_SHARE = 0.1


def far_off(dates: pd.Series) -> pd.Series:
    """Lines at either end of a log, beyond a silence, that are far too few to be its continuation.

    They are set against the lines in as many days on the silence's other side, so a slow start is kept.
    """
    number = dates.to_numpy("datetime64[D]").astype(np.int64)
    days, lines = np.unique(number, return_counts=True)
    if len(days) < 3:
        return pd.Series(False, dates.index)
    last, first = _last_day(days, lines), -_last_day(-days[::-1], lines[::-1])
    return pd.Series((number < first) | (number > last), dates.index)


def _last_day(days: np.ndarray, lines: np.ndarray) -> int:
    gaps, before = np.diff(days), np.cumsum(lines)[:-1]
    beyond = lines.sum() - before
    earlier = np.append(0, before)[np.searchsorted(days, days[:-1] - gaps, side="right")]
    silent = _are_silences(gaps)
    stray = silent & (before - earlier >= OUTNUMBERED * beyond)
    stray[-1] |= silent[-1] and gaps[-1] > YEAR  # One date, years away, is a database's word for unknown.
    return int(days[stray.argmax() if stray.any() else -1])


def _are_silences(gaps: np.ndarray) -> np.ndarray:
    """Gaps between dates of over a tenth of the log's days in use, kept between one week and four."""
    usual = np.median(gaps)
    return gaps > max(np.clip(len(gaps) * usual / 10, 7, 28), 3 * usual)


def longest_silence(dates: pd.Series) -> tuple[pd.Timestamp, pd.Timestamp, float]:
    """The dates around the longest gap in a log, and its share of the whole period."""
    days = np.unique(dates.to_numpy("datetime64[D]"))
    gaps = np.diff(days, append=days[-1]).astype(np.int64)
    at = int(gaps.argmax())
    unusual = _are_silences(gaps)[at]
    return (
        pd.Timestamp(days[at]),
        pd.Timestamp(days[at] + gaps[at]),
        gaps[at] / gaps.sum() if unusual else 0.0,
    )


def outsized(lines: pd.DataFrame) -> pd.Series:
    """Lines whose quantity or value dwarfs the others'."""
    amounts = lines[["quantity", "revenue"]]
    huge = amounts > OUTSIZED_TIMES * amounts.median()
    # Where many lines are huge, they are the trade's way, or another unit's.
    rare = huge.sum() <= max(1, len(lines) / 200)
    return (huge & rare & (amounts > OUTSIZED_SHARE * amounts.mask(huge).sum())).any(axis=1)
