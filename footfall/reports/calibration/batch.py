"""What a batch returns: one table that compares its jobs, and a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import copytree
from typing import Any, Self
from urllib.parse import quote

import pandas as pd

from abm.runtime.errors import InputError, suggest
from footfall.formats import counted, some_of
from footfall.reports import charts
from footfall.reports.calibration.verdict import cautions, is_missized
from footfall.reports.output import Block, KeyFigure, Result, Section, TextTable, load_result

JOBS = "jobs"  # the subfolder that holds a folder per job
MOST_CHARTED, MOST_TOLD, MOST_ROWS = 15, 10, 2000
SCORES = {
    "hit_rate": ".1%",
    "baseline_hit_rate": ".1%",
    "log_loss": ".3f",
    "baseline_log_loss": ".3f",
    "backtest_error": ".1%",
    "naive_error": ".1%",
}


@dataclass
class JobRecord:
    job: str
    category: str
    model: str | None
    seed: int | None
    status_if_failed: str = ""
    problem: str = ""
    summary: dict[str, Any] | None = None
    result: Result | None = None  # kept only when it is not saved

    @property
    def status(self) -> str:
        return self.status_if_failed or ("waiting" if self.summary is None else "done")

    def fail(self, error: Exception) -> None:
        bad_input = isinstance(error, InputError)
        self.status_if_failed = "bad input" if bad_input else "failed"
        self.problem = str(error) if bad_input else f"{type(error).__name__}: {error}"

    def row(self) -> dict[str, Any]:
        summary = self.summary or {}
        ours, test = summary.get("holdout", {}), summary.get("backtest", {})
        rules = pd.DataFrame(summary.get("baselines", {}), ["hit_rate", "log_loss"], dtype=float)
        return {
            "job": self.job,
            "category": self.category,
            "model": self.model,
            "seed": self.seed,
            "status": self.status,
            "training_purchases": summary.get("training", {}).get("purchases"),
            "held_out_purchases": ours.get("purchases"),
            "hit_rate": ours.get("hit_rate"),
            "baseline_hit_rate": rules.loc["hit_rate"].max(),
            "top_5": ours.get("top_5"),
            "log_loss": ours.get("log_loss"),
            "baseline_log_loss": rules.loc["log_loss"].min(),
            "backtest_error": test.get("error"),
            "naive_error": test.get("naive_error"),
            "price_coefficient": summary.get("unconstrained_price", {}).get("estimate"),
            "problem": self.problem,
        }


class Batch(Result):
    """Many calibrations side by side. `batch[name]` is one job's own result."""

    comparison: pd.DataFrame
    """A row per job. A baseline is the best simple rule on the same purchases."""
    models: pd.DataFrame
    """Each model's mean scores, over the categories that every model finished."""
    weights: pd.DataFrame
    unsaved: dict[str, Result]

    @classmethod
    def of(cls, name: str | None, records: Sequence[JobRecord], notes: list[str]) -> Self:
        table = pd.DataFrame([each.row() for each in records])
        table = table.astype(dict.fromkeys([*SCORES, "top_5", "price_coefficient"], float))
        table = table.astype(dict.fromkeys(["seed", "training_purchases", "held_out_purchases"], "Int64"))
        weights = [{"job": o.job} | o.summary.get("weights", {}) for o in records if o.summary is not None]
        models = _model_means(table[table["status"] == "done"])
        failed = {each.job: each.problem for each in records if each.status != "done"}
        # Jobs whose market misses its log come first, as the lead tells only of the first few.
        ranked = sorted(records, key=lambda each: not is_missized(each.summary or {}))
        warnings = {each.job: said for each in ranked if (said := cautions(each.summary or {}))}
        return cls(
            title=name or f"A batch of {counted(len(table), 'calibration')}",
            summary={
                "jobs": len(table),
                "done": len(table) - len(failed),
                "failed": failed,
                "models": models.set_index("model").to_dict("index"),
                "warnings": warnings,
                "notes": notes,
            },
            comparison=table,
            models=models,
            weights=pd.DataFrame(weights or {"job": []}),
            unsaved={each.job: each.result for each in records if each.result},
        )

    def __getitem__(self, job: str) -> Result:
        if job not in set(self.weights["job"]):
            raise InputError(f"No finished job is called '{job}'. {suggest(job, self.weights['job'])}")
        return self.unsaved.get(job) or load_result((self.folder or Path()) / JOBS / job)

    def write_extras(self, folder: Path) -> None:
        for job in self.weights["job"]:
            if job in self.unsaved:
                self.unsaved[job].save(folder / JOBS / job)
            elif self.folder:  # saved again, elsewhere
                copytree(self.folder / JOBS / job, folder / JOBS / job)

    def exit_status(self) -> int:
        statuses = set(self.comparison["status"])
        return 1 if "failed" in statuses else 2 if "bad input" in statuses else 0

    def lead(self) -> list[str]:
        summary, failed = self.summary, list(self.summary["failed"].items())
        lines = [f"{summary['done']:,} of {counted(summary['jobs'], 'job')} finished."]
        if len(scored := self.models.dropna(subset="log_loss")):
            best = scored.loc[scored["log_loss"].idxmin()]
            which = "has the lowest" if len(scored) > 1 else "has this"
            lines[0] += (
                f" The {best['model']} model {which} mean held-out log loss: {best['log_loss']:.2f}, "
                f"against {best['baseline_log_loss']:.2f} for the best simple rule. Its hit rate is "
                f"{best['hit_rate']:.1%}, against {best['baseline_hit_rate']:.1%}."
            )
        lines += [f"{job} failed: {problem}" for job, problem in failed[:MOST_TOLD]]
        if len(failed) > MOST_TOLD:
            lines.append(f"comparison.csv says why {len(failed) - MOST_TOLD:,} more failed.")
        return [*self._first_warnings(), *lines, *summary["notes"]]

    def _warnings(self) -> pd.DataFrame:
        rows = [(job, each) for job, said in self.summary["warnings"].items() for each in said]
        return pd.DataFrame(rows, columns=["job", "warning"])

    def _first_warnings(self) -> list[str]:
        """Jobs on one log share its warnings, so each is said once."""
        jobs = self._warnings().groupby("warning", sort=False)["job"]
        lines = [f"{some_of(names)}: {warning}" for warning, names in jobs]
        if len(lines) > MOST_TOLD:
            lines[MOST_TOLD:] = [f"The report lists {counted(len(lines) - MOST_TOLD, 'more warning')}."]
        return lines

    def key_figures(self) -> list[KeyFigure]:
        return [
            KeyFigure(f"Hit rate, {row.model}", f"{row.hit_rate:.1%}", f"log loss {row.log_loss:.2f}")
            for row in self.models.dropna(subset="hit_rate").itertuples()
        ]

    def _shown(self) -> pd.DataFrame:
        status = ["status"] if self.summary["failed"] else []
        return self.comparison[["job", *status, *SCORES]].dropna(axis=1, how="all")

    def brief(self) -> TextTable:
        return TextTable(self._shown(), SCORES, max_rows=40)

    def sections(self) -> list[Section]:
        table = self.comparison
        done = table["status"] == "done"
        links = [
            f"{JOBS}/{quote(job)}/report.html" if ok else ""
            for job, ok in zip(table["job"], done, strict=True)
        ]
        parts: dict[str, list[Block]] = {}
        if done.any():
            caption = "Means over the categories that every model finished."
            parts["The models"] = [
                TextTable(self.models.dropna(axis=1, how="all"), SCORES, caption),
                *_charts(table[done]),
            ]
        parts["Each job"] = [
            "Scores are on held-out data. A baseline is the best simple rule on the same purchases, and the "
            "naive forecast repeats the last 13 weeks' shares. Each job's name opens its own report.",
            TextTable(self._shown(), SCORES, max_rows=MOST_ROWS, links=links),
        ]
        if len(self.weights.columns) > 1:
            formats = dict.fromkeys(self.weights.columns[1:], ".2f")
            parts["Fitted weights"] = [
                TextTable(self.weights, formats, max_rows=MOST_ROWS, links=[*filter(None, links)])
            ]
        if len(warnings := self._warnings()):
            parts["Warnings"] = [TextTable(warnings, max_rows=MOST_ROWS)]
        if not done.all():
            parts["What failed"] = [
                TextTable(table.loc[~done, ["job", "status", "problem"]], max_rows=MOST_ROWS)
            ]
        return [Section(title, blocks) for title, blocks in parts.items()]


def _model_means(done: pd.DataFrame) -> pd.DataFrame:
    """Models that share no category are each averaged over their own."""
    shared = done[done.groupby("category")["model"].transform("nunique") == done["model"].nunique()]
    cells = (shared if len(shared) else done).groupby(["model", "category"], sort=False)[list(SCORES)].mean()
    by_model = cells.groupby("model", sort=False)
    return pd.concat([by_model.size().rename("categories"), by_model.mean()], axis=1).reset_index()


def _charts(done: pd.DataFrame) -> list[Block]:
    largest = done.groupby("category", sort=False)["training_purchases"].max().nlargest(MOST_CHARTED).index
    part = f": the {MOST_CHARTED} largest categories" if done["category"].nunique() > MOST_CHARTED else ""
    shown, figures = done[done["category"].isin(largest)], []
    for score, rival, rival_name, title, spec in (
        ("hit_rate", "baseline_hit_rate", "best simple rule", "Hit rate", ".0%"),
        ("log_loss", "baseline_log_loss", "best simple rule", "Log loss (lower is better)", ".1f"),
        ("backtest_error", "naive_error", "naive forecast", "Backtest error (lower is better)", ".0%"),
    ):
        both = pd.concat([shown, shown.assign(model=rival_name, **{score: shown[rival]})])
        means = both.groupby(["category", "model"], sort=False, as_index=False)[score].mean().dropna()
        if means.empty:
            continue
        style: dict[str, Any] = {"title": title + part, "value_title": title.partition(" (")[0]}
        if len(largest) > 1:
            style |= {"label": "category", "by": "model", "horizontal": len(largest) > 6}
        else:
            style |= {"label": "model", "color_labels": True}
        with charts.shared_colors({rival_name: charts.GREY}):
            figures.append(charts.bars(means, value=score, value_format=spec, **style))
    return list(figures)
