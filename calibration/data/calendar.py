"""Logs that number their days or weeks, put on a calendar."""

from dataclasses import dataclass

import pandas as pd

from abm.io.tables import Table
from abm.runtime.errors import InputError

FIRST_MONDAY = pd.Timestamp("2001-01-01")


def is_weekly(column: str) -> bool:
    """Whether a header speaks of weeks."""
    return "week" in column


@dataclass(frozen=True)
class Calendar:
    """How a log tells time: by dates, or by periods of `period_days` numbered from 1."""

    period_days: int | None = None

    @classmethod
    def of(cls, table: Table, column: str, weekly: bool) -> "Calendar":
        """Small whole numbers are periods if the header says so; anything else has to be a date."""
        weekly = weekly or is_weekly(column)
        if (weekly or "day" in column) and table.matches(column, "[0-9]{0,4}").all():
            for larger in filter(None, map(table.find, ("year", "month") if not weekly else ("year",))):
                if table.labels(larger).nunique() > 1:
                    raise InputError(
                        f"{table.label}: join '{larger}' and '{column}' into one column of dates."
                    )
            return cls(7 if weekly else 1)
        return cls()

    def read(self, table: Table, column: str) -> pd.Series:
        """A column's moments. A numbered period is read as its first day."""
        if not self.period_days:
            return table.dates(column)
        numbered = table.matches(column, "[0-9]{0,4}")
        table.reject(~numbered, column, "is not a day or week number, which is how the log tells time")
        days = (table.numbers(column) - 1) * self.days_in(column)
        return (FIRST_MONDAY + pd.to_timedelta(days, unit="D")).dt.as_unit("us")

    def days_in(self, column: str) -> int:
        """How many days one value of this column covers."""
        return 7 if is_weekly(column) else 1 if "day" in column else self.period_days or 1


def week_of(dates: pd.Series) -> pd.Series:
    """Dates that all fall on one weekday are weeks already. Others go to their Monday."""
    if dates.dt.day_of_week.nunique() == 1:
        return dates
    return dates - pd.to_timedelta(dates.dt.day_of_week, unit="D")


def in_part_weeks(dates: pd.Series) -> pd.Series:
    """Daily rows of a first or last week that the table cuts short, which would pass for a fall in sales."""
    days = pd.Series(dates.unique())
    counts = days.groupby(week_of(days)).size()
    ends = counts.iloc[[0, -1]] if len(counts) > 2 else counts[:0]
    return week_of(dates).isin(ends.index[ends < counts.median()])
