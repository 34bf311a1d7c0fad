"""Days, steps and dates. Day 0 begins step 1."""

from dataclasses import dataclass
from datetime import date, timedelta

from abm.runtime.errors import InputError

MAX_STEPS = 20_000
WEEK = 7  # days


@dataclass(frozen=True)
class Clock:
    steps: int
    step_days: int
    start: date | None = None
    first_week: int = 1  # the number that the user's tables give to the first week

    def day_of(self, when: int | date, last: bool = False) -> int:
        """The day of a date, or the first or last day of a step."""
        start, length = self.start, self.step_days
        if isinstance(when, int):
            if when < 1:
                raise InputError(f"steps are numbered from 1, so there is no step {when}.")
            return when * length - 1 if last else (when - 1) * length
        if start is None:
            raise InputError(
                f"the date {when} needs a `start` date in the scenario. Give one, or a step number."
            )
        return (when - start).days

    def date_of(self, day: int) -> date | None:
        return self.start and self.start + timedelta(days=day)
