"""What a comparison of models, or a fit to a laboratory task, returns and saves."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Self

import pandas as pd

from abm.io.documents import as_files
from abm.scenario import Scenario, load_scenario
from calibration.validation.findings import Compared
from footfall.reports.calibration.sections import data_blocks
from footfall.reports.calibration.verdict import cautions, declared
from footfall.reports.charts import bars
from footfall.reports.output import KeyFigure, Result, Section, TextTable, write_files

_LOSSES = ["log_loss", "standard_error", "behind_best", "behind_best_error"]
_FORMATS = dict.fromkeys(_LOSSES, ".4f") | dict.fromkeys(["pseudo_r2", "r2_against_average"], ".3f")
_MEASURES = (
    "Log loss is the mean of -log(the chance given to the real choice); lower is better. Pseudo-R² is 1 - "
    "log loss / that of a random choice. The r² against an average option does the same for a choice "
    "between just two, the real one and an average one, as Schulz et al. (2019) did for Deliveroo; the two "
    "do not compare. Standard errors take people as the sample. The winner has the fewest parameters among "
    "the models that are behind the best by no more than that gap's standard error, or 0.001."
)


class ModelComparison(Result):
    """Models ranked on choices that their fits have not seen."""

    models: pd.DataFrame
    """A row per model, best first."""
    estimates: pd.DataFrame
    """Model, name, estimate, low, high: with a 90% interval, or per person the median and quartiles."""
    ledger: pd.DataFrame
    side_ledger: pd.DataFrame | None = None
    people: pd.DataFrame | None = None
    """A row per model and person, for fits per person."""
    scenario: Scenario | None = None
    """The winner's fitted market, for a pooled fit to an order log."""

    @classmethod
    def of(cls, done: Compared) -> Self:
        models, job = done.tables["models"], done.job
        by_name = models.drop(columns="winner").set_index("model").to_dict("index")
        for model, rows in done.tables["estimates"].groupby("model"):
            by_name[model]["estimates"] = rows.set_index("name")["estimate"].to_dict()
        winner = models["model"][models["winner"]].item()
        scores = {name: by_name[winner][name] for name in ("hit_rate", "log_loss", "pseudo_r2")}
        summary = {
            "winner": winner,
            "best": models["model"][0],
            "models": by_name,
            "per_person": job.per_person,
            "leave_one_round_out": job.holdout.rounds == "each",
            "people": done.people,
            "training": {"purchases": done.training_purchases},
            "holdout": {"purchases": done.held_out, **scores},
            "warnings": done.warnings,
            "notes": done.notes,
        }
        if done.size:
            summary["size_check"] = asdict(done.size)
        return cls(
            title=job.name or ("Model comparison" if len(models) > 1 else "Fitted learner"),
            summary=summary,
            ledger=done.dataset.ledger,
            side_ledger=done.dataset.side_ledger,
            scenario=load_scenario(done.scenario) if done.scenario else None,
            **done.tables,
        )

    def lead(self) -> Sequence[str]:
        summary = self.summary
        winner, best, models = summary["winner"], summary["best"], summary["models"]
        ours = models[winner]
        sentences = [
            f"{winner} {'wins, with' if len(models) > 1 else 'has'} a pseudo-R² of {ours['pseudo_r2']:.3f} "
            f"on {summary['holdout']['purchases']:,} held-out choices (0 is random, 1 is perfect)."
        ]
        if ours["pseudo_r2"] <= 0:
            sentences.append("That is no better than choosing at random, so do not rely on it.")
        if any(declared(name).is_uncertainty and weight < 0 for name, weight in ours["estimates"].items()):
            sentences.append(
                "Its weight on uncertainty is negative: these people keep to what they know. Habit looks "
                "the same, so fit `extra_terms: [memory]` beside every model to tell the two apart."
            )
        if winner != best:
            sentences.append(
                f"{best} has a log loss {ours['behind_best']:.4f} lower, too little to be worth its further "
                f"parameters (standard error {ours['behind_best_error']:.4f})."
            )
        elif len(models) > 1:
            name, second = list(models.items())[1]
            close = second["behind_best"] <= second["behind_best_error"]
            sentences.append(
                f"Next is {name}, with a log loss {second['behind_best']:.4f} higher (standard error "
                f"{second['behind_best_error']:.4f}){': too close to tell apart' if close else ''}."
            )
        return [*cautions(summary), " ".join(sentences)]

    def key_figures(self) -> Sequence[KeyFigure]:
        summary = self.summary
        ours = summary["models"][summary["winner"]]
        how = "each fitted apart" if summary["per_person"] else "fitted together"
        fitted = summary["training"]["purchases"]
        split = "each round in turn" if summary["leave_one_round_out"] else f"after {fitted:,} to fit on"
        return [
            KeyFigure("Log loss", f"{ours['log_loss']:.3f}", f"standard error {ours['standard_error']:.3f}"),
            KeyFigure("Pseudo-R²", f"{ours['pseudo_r2']:.3f}", "among all options"),
            KeyFigure("Held-out choices", f"{summary['holdout']['purchases']:,}", split),
            KeyFigure("People", f"{summary['people']:,}", how),
        ]

    def sections(self) -> Sequence[Section]:
        axis = "Pseudo-R² on held-out choices"
        chart = bars(self.models, "model", "pseudo_r2", value_title=axis, value_format=".2f")
        table = TextTable(self.models, _FORMATS | {"hit_rate": ".1%"})
        ends = (
            "The median over people, with the quartiles. people.csv has each person's."
            if self.summary["per_person"]
            else "Each estimate with its 90% interval, which holds the (other) parameters still."
        )
        units = "Terms are coefficients of utility; copying and the trembling hand are chances."
        return [
            Section("Models", [*([chart] if len(self.models) > 1 else []), table, _MEASURES]),
            Section("Estimates", [f"{ends} {units}", TextTable(self.estimates, max_rows=200)]),
            Section(
                "Data and notes", data_blocks(self.summary, self.ledger[["reason", "rows"]], self.side_ledger)
            ),
        ]

    def brief(self) -> TextTable:
        return TextTable(
            self.models[["model", "log_loss", "standard_error", "pseudo_r2", "winner"]], _FORMATS
        )

    def write_extras(self, folder: Path) -> None:
        if self.scenario is not None:
            write_files(as_files(self.scenario, "scenario.yaml"), folder)
