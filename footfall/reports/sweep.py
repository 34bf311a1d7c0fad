"""A sweep's tables, and what they say."""

from typing import Any, ClassVar, Self

import pandas as pd

from footfall.formats import counted, decimals, words
from footfall.reports import charts
from footfall.reports.notes import cost_notes, fixed_market_note, gap_sentences, nothing_responds_to
from footfall.reports.output import Block, Result, Section, TextTable
from footfall.reports.output.table import readable
from footfall.reports.wording import level_text
from footfall.studies.intervals import is_uncertain
from footfall.studies.runs import ROUNDING, pick
from footfall.studies.sweeps import Swept


class Sweep(Result):
    workbook: ClassVar[str] = "sweep.xlsx"

    subject: str
    notes: list[str]
    points: pd.DataFrame
    """point, measure, the varied keys, value, low, high: the replicates' mean, and its 90% interval."""
    runs: pd.DataFrame
    """point, replicate, the varied keys, and a column per measure."""
    products: pd.DataFrame
    """point, product, units."""
    sensitivity: pd.DataFrame | None = None
    """measure, key, importance, low, high; and first_order (Sobol), or mean_effect and sigma (Morris)."""

    @classmethod
    def of(cls, found: Swept) -> Self:
        spec, base = found.spec, found.base
        notes = [f"Over these values, {nothing_responds_to(found.idle, base)}."] if found.idle else []
        if not (base.scenario.world or any(key.startswith("demand") for key in spec.vary)):
            notes += fixed_market_note(base)
        if found.leading == "margin" or spec.given:
            notes += cost_notes(spec, [base])
        if is_uncertain(base):
            notes.append("The 90% intervals carry simulation noise, and not the fit's uncertainty.")
        summary = {
            "method": spec.method,
            "measure": found.leading,
            "keys": list(spec.vary),
            "points": found.tables["runs"]["point"].nunique(),
            "replicates": spec.runs_per_point,
            "gaps": [f"{key}: {' '.join(gap_sentences(gaps))}" for key, gaps in found.gaps.items() if gaps],
            "answered": found.answered,
        }
        title = spec.name or f"{base.scenario.name}: sweep"
        subject = " of the focus" if spec.focus else ""
        return cls(title=title, summary=summary, notes=notes, subject=subject, **found.tables)

    def sheets(self) -> dict[str, pd.DataFrame]:
        return {name: table for name, table in self.tables().items() if name != "products"}

    def _leading(self) -> pd.DataFrame:
        if self.sensitivity is None:
            return pick(self.points, measure=self.summary["measure"])
        return pick(self.sensitivity, measure=self.summary["measure"]).sort_values(
            "importance", ascending=False
        )

    def lead(self) -> list[str]:
        return self.summary["gaps"] + ([*self._answer(), *self.notes] if self.summary["answered"] else [])

    def _answer(self) -> list[str]:
        name, keys, rows = self.summary["measure"], self.summary["keys"], self._leading()
        values = pick(self.points, measure=name).sort_values("value", kind="stable").dropna(subset="value")

        def at(row: Any) -> str:
            settings = ", ".join(f"{key} = {readable(row[key], 'g')}" for key in keys)
            return f"{level_text(row['value'], name)} ({settings})"

        extent = (
            f"Over {counted(self.summary['points'], 'point')}, the {words(name)}{self.subject} runs from "
        )
        if self.sensitivity is None:
            return [f"{extent}{at(values.iloc[0])} to {at(values.iloc[-1])}."]
        top, ends = rows.iloc[0], [level_text(value, name) for value in values["value"].iloc[[0, -1]]]
        if not top["importance"] > 0:
            return [f"None of these settings measurably moves the {words(name)}{self.subject}."]
        reason = f"it accounts for {top['importance']:.0%} of the variance, interactions included"
        if self.summary["method"] == "morris":
            size = level_text(top["importance"], name).replace("%", " points")
            reason = f"across its range it moves that by {size} on average"
        return [
            f"{top['key']} matters most for the {words(name)}{self.subject}: {reason}.",
            f"{extent}{ends[0]} to {ends[1]}.",
        ]

    def brief(self) -> TextTable | None:
        return self._table(12) if self.summary["answered"] else None

    def _table(self, rows: int) -> TextTable:
        table = self._leading().drop(columns=["point", "measure"], errors="ignore").dropna(axis=1, how="all")
        formats = dict.fromkeys(self.summary["keys"], "g")
        if self.sensitivity is None:
            digits = decimals(table["value"].abs().max(), 3)
            formats |= dict.fromkeys([self.summary["measure"], "low", "high"], f",.{digits}f")
        return TextTable(table.rename(columns={"value": self.summary["measure"]}), formats, max_rows=rows)

    def _chart(self, name: str) -> charts.Chart:
        label, keys = words(name).capitalize(), self.summary["keys"]
        common: dict[str, Any] = {"low": "low", "high": "high", "title": label}
        if self.sensitivity is not None:
            index = (
                "Total Sobol index" if self.summary["method"] == "sobol" else "Mean absolute effect (Morris)"
            )
            return charts.bars(
                pick(self.sensitivity, measure=name), "key", "importance", value_title=index, **common
            )
        rows = pick(self.points, measure=name)
        along = max(keys, key=lambda key: (rows[key].dtype.kind in "iuf", rows[key].nunique()))
        others = [key for key in keys if key != along]
        series = [
            ", ".join(f"{key.rpartition('.')[2]} {row[key]}" for key in others)
            for row in rows.to_dict("records")
        ]
        rows = rows.assign(series=series)
        rows = rows[rows["series"].isin(rows["series"].unique()[:8])]
        common["title"] += " (the first 8 combinations)" if len(set(series)) > 8 else ""
        return charts.lines(
            rows, along, "value", by="series" if others else None, x_title=along, y_title=label, **common
        )

    def sections(self) -> list[Section]:
        if not self.summary["answered"]:
            return []
        leading, values = self.summary["measure"], self.points.groupby("measure", sort=False)["value"]
        moving = values.max() - values.min() > ROUNDING * values.max().abs()
        others: list[Block] = [[self._chart(name) for name in moving.index[moving] if name != leading][:12]]
        return [
            Section(words(leading).capitalize(), [self._chart(leading), self._table(50)]),
            Section("Other results", others),
        ]
