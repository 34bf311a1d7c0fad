"""The best plan that a search found, beside today's."""

import math
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from abm.io.documents import as_files
from footfall.reports import charts
from footfall.reports.comparison import (
    Comparison,
    change_figure,
    change_text,
    level_text,
    readable_changes,
)
from footfall.reports.output import KeyFigure, Result, Section, Table
from footfall.reports.output.table import readable
from footfall.studies.runs import write_files
from footfall.studies.wording import counted, some_of, span


def _setting(value: object) -> str:
    """In full, since a price of 12.49 or 0.00291 is to be typed in somewhere."""
    if isinstance(value, float) and math.isfinite(value):
        return np.format_float_positional(value, 8, fractional=False, trim="-")
    return readable(value)


class Optimum(Result):
    """Its figures come from runs that the search never saw. Its folder's scenario.yaml runs the plan."""

    workbook: ClassVar[str] = "optimum.xlsx"

    subject: str
    floors: str
    comparison: Comparison
    """The plan against today, in full."""
    decisions: pd.DataFrame
    """decision, today, best, on_limit."""
    outcome: pd.DataFrame
    """For the focus: measure, base (today), value (the plan), change, low, high."""
    effects: pd.DataFrame
    history: pd.DataFrame
    """evaluations, and the best objective so far."""

    def lead(self) -> list[str]:
        summary, objective, rows = self.summary, self.summary["objective"], list(self.decisions.itertuples())
        dropped = [row.decision.removeprefix("keep ") for row in rows if row.best is False]
        settings = [f"{row.decision} {_setting(row.best)}" for row in rows if not isinstance(row.best, bool)]
        plan = [some_of(settings, 6)] * bool(settings) + [f"drop {some_of(dropped, 10)}"] * bool(dropped)
        sentences = [
            f"The best plan found: {'; '.join(plan) or 'keep every product'}.",
            f"Over {span(self.comparison.base)} it takes the {objective} of {self.subject} from "
            f"{level_text(summary['base'], objective)} to {level_text(summary['value'], objective)}: "
            f"{change_text(summary, objective)}.",
        ]
        if all(row.best == row.today for row in rows):
            sentences = ["The search found nothing better than today."]
        elif summary["change"] <= 0 or summary["low"] <= 0:
            sentences.append("That is no clear gain over today.")
        if limits := [f"{row.decision} is at {row.on_limit}" for row in rows if row.on_limit]:
            sentences.append(f"A better plan may lie beyond the limits: {some_of(limits)}.")
        if any("the data saw" in limit for limit in limits):
            sentences.append("Set `extrapolate: true` to search beyond the data.")
        if summary["idle"]:
            sentences.append(
                f"These make no difference, so any value does as well: {some_of(summary['idle'])}."
            )
        if self.floors:
            sentences.append(f"In its own runs, the search kept at least: {self.floors}.")
        searched = counted(summary["evaluations"], "candidate")
        method = (
            f"The search tried {searched}; these figures come from fresh runs. {self.comparison.method()}"
        )
        return [*summary["gaps"], *sentences, *self.comparison.summary["notes"], method]

    def key_figures(self) -> list[KeyFigure]:
        summary, objective = self.summary, self.summary["objective"]
        return [
            KeyFigure(f"{objective.capitalize()} today", level_text(summary["base"], objective)),
            KeyFigure("With the plan", level_text(summary["value"], objective)),
            change_figure("Gain", summary, objective),
        ]

    def brief(self, rows: int = 30) -> Table:
        shown = {column: self.decisions[column].map(_setting) for column in ("today", "best")}
        return Table(self.decisions.assign(**shown), max_rows=rows)

    def sections(self) -> list[Section]:
        label = f"Best {self.summary['objective']} so far"
        curve = charts.lines(
            self.history, "evaluations", "objective", x_title="Candidates tried", y_title=label
        )
        return [
            Section(
                "The plan",
                [self.brief(50), Table(readable_changes(self.outcome), caption=f"For {self.subject}")],
            ),
            Section("Against today", self.comparison.details("best")),
            Section("The search", [curve]),
        ]

    def write_extras(self, folder: Path) -> None:
        write_files(as_files(self.comparison.variants["best"].scenario, "scenario.yaml"), folder)
