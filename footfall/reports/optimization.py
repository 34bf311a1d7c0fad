"""The best plan that a search found, beside today's."""

import math
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from abm.io.documents import as_files
from footfall.formats import counted, some_of
from footfall.reports import charts
from footfall.reports.comparison import Comparison
from footfall.reports.notes import gap_sentences
from footfall.reports.output import KeyFigure, Result, Section, TextTable, write_files
from footfall.reports.output.table import readable
from footfall.reports.wording import (
    change_figure,
    change_text,
    level_text,
    products_called,
    readable_changes,
    span,
)
from footfall.studies.comparison import Differences
from footfall.studies.decisions import Bound
from footfall.studies.gaps import Gap
from footfall.studies.measures import EVERYONE
from footfall.studies.optimization import PlanSearch, Solution
from footfall.studies.runs import pick

BOUNDS = {
    None: "",
    Bound.LOWER: "its lower limit",
    Bound.UPPER: "its upper limit",
    Bound.LOWEST_SEEN: "the lowest price that the data saw",
    Bound.HIGHEST_SEEN: "the highest price that the data saw",
    Bound.DEEPEST_SEEN: "the deepest that the data saw",
}


def _floors_text(search: PlanSearch) -> str:
    return ", ".join(
        f"{name} {level_text(floor, name)} (today {level_text(search.today[name], name)})"
        for name, floor in search.floors.items()
    )


def unmet_floors(search: PlanSearch, best: Solution) -> str:
    nearest = ", ".join(f"{name} {level_text(best.scores[name], name)}" for name in search.floors)
    advice = " For a part of today's share, write `98% of today`." if "share" in search.floors else ""
    return (
        f"at_least: no plan that was tried keeps {_floors_text(search)}. The nearest has {nearest}.{advice}"
    )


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
    dropped: list[str]
    held_by_data: bool
    """Whether a decision ended at the limit of what the data saw."""
    comparison: Comparison
    """The plan against today, in full."""
    decisions: pd.DataFrame
    """decision, today, best, on_limit."""
    outcome: pd.DataFrame
    """For the focus: measure, base (today), value (the plan), change, low, high."""
    effects: pd.DataFrame
    history: pd.DataFrame
    """evaluations, and the best objective so far."""

    @classmethod
    def of(
        cls, search: PlanSearch, best: Solution, check: Differences, idle: list[str], gaps: list[Gap]
    ) -> Self:
        spec, levers, plan = search.spec, search.levers.all, best.plan
        comparison = Comparison.of(check)
        outcome = (
            pick(comparison.measures, level="focus", segment=EVERYONE).set_index("measure").loc[:, "base":]
        )
        bounds = {each.name: None if each.name in idle else each.limit_at(plan[each.name]) for each in levers}
        rows = [(each.name, each.today, plan[each.name], BOUNDS[bounds[each.name]]) for each in levers]
        summary: dict[str, Any] = {
            "objective": spec.objective,
            "plan": plan,
            "searched_value": best.scores[spec.objective],
        }
        summary |= outcome.loc[spec.objective].to_dict()
        summary |= {"evaluations": best.evaluations, "stopped": best.stopped}
        return cls(
            title=spec.name or f"{search.market.scenario.name}: the best {spec.objective}",
            summary=summary | {"floors": search.floors, "gaps": gap_sentences(gaps), "idle": idle},
            floors=_floors_text(search),
            subject=products_called(check.variants["best"], search.focus)
            if spec.focus
            else "the whole market",
            dropped=search.levers.dropped(plan),
            held_by_data=bool({*bounds.values()} - {None, Bound.LOWER, Bound.UPPER}),
            comparison=comparison,
            decisions=pd.DataFrame(rows, columns=["decision", "today", "best", "on_limit"], dtype=object),
            outcome=outcome.reset_index(),
            effects=comparison.effects.drop(columns="variant"),
            history=best.history,
        )

    def lead(self) -> list[str]:
        summary, objective = self.summary, self.summary["objective"]
        rows = list(self.decisions.itertuples())
        settings = [f"{row.decision} {_setting(row.best)}" for row in rows if not isinstance(row.best, bool)]
        plan = [some_of(settings, 6)] * bool(settings) + [f"drop {some_of(self.dropped, 10)}"] * bool(
            self.dropped
        )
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
        if self.held_by_data:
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

    def brief(self, rows: int = 30) -> TextTable:
        shown = {column: self.decisions[column].map(_setting) for column in ("today", "best")}
        return TextTable(self.decisions.assign(**shown), max_rows=rows)

    def sections(self) -> list[Section]:
        label = f"Best {self.summary['objective']} so far"
        curve = charts.lines(
            self.history, "evaluations", "objective", x_title="Candidates tried", y_title=label
        )
        return [
            Section(
                "The plan",
                [self.brief(50), TextTable(readable_changes(self.outcome), caption=f"For {self.subject}")],
            ),
            Section("Against today", self.comparison.details("best")),
            Section("The search", [curve]),
        ]

    def write_extras(self, folder: Path) -> None:
        write_files(as_files(self.comparison.variants["best"].scenario, "scenario.yaml"), folder)
