"""What a calibration returns and saves."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from abm.io.documents import as_files
from abm.scenario import Scenario, load_scenario
from calibration.calibrate import MODEL
from calibration.job import Job
from calibration.objectives.statistics import Z_90
from calibration.search import SearchResult
from calibration.validation.evidence import Verdict
from calibration.validation.findings import Calibrated
from footfall.reports.calibration import sections, verdict
from footfall.reports.calibration.tables import CalibrationTables
from footfall.reports.output import KeyFigure, Section, TextTable, write_files


class Calibration(CalibrationTables):
    """A fitted market, and how far it can be trusted."""

    scenario: Scenario
    """The fitted market. Every study takes it, as it takes the saved scenario.yaml."""

    @classmethod
    def of(cls, done: Calibrated) -> Self:
        fit = done.solution.fit
        tables = dict[str, Any](done.tables)
        if done.backtest:
            tables |= {
                "backtest": done.backtest.weekly,
                "backtest_groups": done.backtest.groups,
                "reach": done.backtest.reach,
            }
        if len(fit.beta) > 1:
            names = pd.Index(np.arange(1, len(fit.beta) + 1).astype(str), name="segment")
            table = pd.DataFrame(fit.beta, names, list(fit.names))
            tables["segments"] = table.assign(share=fit.shares)[["share", *fit.names]].reset_index()
        return cls(
            title=f"{done.job.name or 'Calibration'}: the {done.job.model} model",
            summary=_summary(done),
            scenario=load_scenario(done.scenario),
            convergence=done.solution.search.history,
            trials=done.solution.trials,
            ledger=done.dataset.ledger,
            side_ledger=done.dataset.side_ledger,
            **tables,
        )

    def lead(self) -> Sequence[str]:
        return verdict.sentences(self.summary)

    def key_figures(self) -> Sequence[KeyFigure]:
        return verdict.key_figures(self.summary)

    def sections(self) -> Sequence[Section]:
        return sections.of(self)

    def brief(self) -> TextTable:
        if self.scores is None:
            return TextTable(self.weights[["term", "weight", "coefficient", "verdict"]], max_rows=30)
        return sections.score_table(self.scores[self.scores["kind"] == "all"].drop(columns="kind"))

    def write_extras(self, folder: Path) -> None:
        write_files(as_files(self.scenario, "scenario.yaml"), folder)


def _with_interval(estimate: float, error: float) -> dict[str, float]:
    return {"estimate": estimate, "low": estimate - Z_90 * error, "high": estimate + Z_90 * error}


def search_summary(job: Job, found: SearchResult, newton_passes: int) -> dict[str, Any]:
    return {
        "method": job.search.method,
        "evaluations": found.evaluations,
        "stopped": found.stopped,
        "loss": found.loss,
        "newton_passes": newton_passes,
    }


def _summary(done: Calibrated) -> dict[str, Any]:
    solution = done.solution
    weights = done.tables["weights"].set_index("term")
    fit, behavior, found = solution.fit, done.scenario["behavior"], solution.search
    summary: dict[str, Any] = {
        "model": done.job.model,
        "objective": done.job.goal,
        "choice": done.job.rule,
        "weights": weights["weight"].dropna().to_dict(),
        "sharpness": behavior["sharpness"],
        "coefficients": fit.mean_beta.to_dict(),
        **fit.settings,
        "parameter_intervals": solution.parameter_intervals,
        "segments": len(fit.beta),
        "cannot_be_estimated": list(weights.index[weights["verdict"] == Verdict.UNKNOWN]),
        "cannot_be_told_from_zero": list(weights.index[weights["verdict"] == Verdict.UNCLEAR]),
        "training": {"purchases": done.training_purchases, "loss": solution.loss},
        "search": search_summary(done.job, found, solution.newton_passes),
        "prices_supplied": done.prices_supplied,
        "demand": {name: _with_interval(slope.estimate, slope.error) for name, slope in done.demand.items()},
        "fixed_market": not any(
            map(done.scenario.get("demand", {}).get, ("attraction", "category_elasticity"))
        ),
        "size_check": done.size and asdict(done.size),
        "warnings": done.warnings,
        "notes": done.notes,
    }
    if solution.unconstrained_price and np.isfinite(solution.unconstrained_price[1]):
        summary["unconstrained_price"] = _with_interval(*solution.unconstrained_price)
    if (scores := done.tables.get("scores")) is not None:
        overall = scores[scores["kind"] == "all"].drop(columns="kind").set_index("model").to_dict("index")
        summary |= {"holdout": overall.pop(MODEL), "baselines": overall}
    if test := done.backtest:
        summary["backtest"] = {"by": test.grouping, "error": test.error, "naive_error": test.naive_error}
    return summary
