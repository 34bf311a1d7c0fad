"""One job's models, each fitted and then scored on the same held-out choices."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from abm.io.documents import Document
from abm.runtime.errors import InputError, blame
from abm.runtime.executor import in_threads
from abm.terms import Term, term_class
from abm.terms.base import TREMBLING_HAND
from calibration.data import Dataset
from calibration.export.market import fit_demand, fitted_market
from calibration.fitting.by_likelihood import fit_by_likelihood
from calibration.fitting.problem import LogProblem, Solution
from calibration.fitting.small_fits import fit_separately
from calibration.fitting.terms import has_learner
from calibration.idle_keys import (
    idle_parameters,
    refuse,
)
from calibration.job import MODELS, Job, Rival
from calibration.objectives.predictions import MEASURES, line_scores
from calibration.replay.lab import LabPanel
from calibration.validation.evidence import weight_table
from calibration.validation.findings import Compared
from calibration.validation.notes import learner_notes
from calibration.validation.ranking import ranking

FEW_CHOICES = 30  # of one person, to fit on; a judgement


@dataclass
class _Fitted:
    scores: pd.DataFrame  # by held-out line
    size: int
    estimates: pd.DataFrame  # name, estimate, low, high
    people: pd.DataFrame | None = None
    scenario: Document | None = None
    notes: list[str] = field(default_factory=list)


def is_comparison(job: Job, dataset: Dataset) -> bool:
    """Whether the job's answer is a ranking of models and their estimates, and not one fitted market."""
    in_rounds = "round" in dataset.purchases and has_learner(job.wanted_terms)
    return bool(job.compare_models or job.per_person or job.lab or job.holdout.rounds or in_rounds)


def rival_jobs(job: Job) -> dict[str, Job]:
    """Each model as a job. The job's own `terms` stay beside it, apart from their learners."""
    if job.objective not in (None, "log_loss") or job.choice == "max" or job.data.log == "sales":
        raise InputError(
            "Models are compared by the likelihood of customers' own choices. Give transactions or choices, "
            "and leave `objective` and `choice` out."
        )
    job, jobs = job.model_copy(update={"objective": "log_loss"}), {}
    compared = {rival.model or name for name, rival in job.compare_models.items()}
    if compared and not job.terms and job.model not in {"full", *compared}:
        refuse({"model": f"{job.model} is not among `compare_models`"})
    shared = [name for name in job.terms or () if not _is_strategy(term_class(name))]
    rivals: dict[str, Rival] = job.compare_models
    for name, rival in rivals.items():
        changes = {
            "model": rival.model or (name if name in MODELS else job.model),
            "terms": rival.terms,
            "extra_terms": [*shared, *job.extra_terms, *rival.extra_terms],
            "fixed": job.fixed | rival.fixed,
        }
        jobs[name] = job.model_copy(update=changes)
        with blame(f"compare_models.{name}"):
            refuse(idle_parameters(rival.fixed, jobs[name].wanted_terms))
    return jobs or {" + ".join(job.terms) if job.terms else job.model: job}


def compare_models(dataset: Dataset, job: Job, jobs: dict[str, Job], checkpoints: Path | None) -> Compared:
    fitted: dict[str, _Fitted] = {}
    notes = []
    for number, (name, own) in enumerate(jobs.items(), 1):
        panel = LabPanel(dataset, own)
        if not panel.scored.any():
            raise InputError("holdout: it leaves no choice to score the models on. Hold out more.")
        if panel.outcome is None and all(map(_needs_outcomes, own.wanted_terms)):
            notes.append(f"{name} is left out: it learns from ratings or rewards, and the log has none.")
        else:
            fitted[name] = _fit(name, panel, checkpoints and checkpoints / f"model{number}")
    if not fitted:
        raise InputError(f"{notes[-1]} Name their column, as in `columns: {{reward: YOUR_HEADER}}`.")
    scores = {name: each.scores for name, each in fitted.items()}
    models = ranking(scores, {name: each.size for name, each in fitted.items()}, panel.person)
    winner = fitted[models["model"][models["winner"]].item()]
    tables = {
        "models": models,
        "estimates": _stacked({name: fitted[name].estimates for name in models["model"]}),
    }
    if job.per_person:
        tables["people"] = _stacked({name: fitted[name].people for name in models["model"]})
        if (choices := panel.training.sum() / len(panel.people)) < FEW_CHOICES:
            notes.append(
                f"People made {choices:.0f} choices each to fit on, so their estimates are mostly noise. "
                "A pooled fit will probably predict better."
            )
    return Compared(
        job=job,
        dataset=dataset,
        tables=tables,
        training_purchases=int(panel.training.sum()),
        scenario=winner.scenario,
        notes=[*notes, *(note for each in fitted.values() for note in each.notes)],
        people=len(panel.people),
        held_out=len(winner.scores),
    )


def _is_strategy(kind: type[Term]) -> bool:
    return kind.is_learner or (kind.learns and not kind.across_customers)


def _needs_outcomes(term: str) -> bool:
    kind = term_class(term)
    return kind.learns and not kind.across_customers and not kind.is_uncertainty


def _stacked(tables: dict) -> pd.DataFrame:
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def _fit(name: str, panel: LabPanel, checkpoints: Path | None) -> _Fitted:
    problem, job = LogProblem(panel, checkpoints), panel.job
    notes = [f"{term} never sets one option apart, so it has no weight." for term in problem.silent]
    size = len(problem.start.names) + len(problem.parameters) + (TREMBLING_HAND not in job.fixed)
    if job.per_person:
        people, scores = fit_separately(problem, panel, f"Fitting {name}")
        people.loc[np.bincount(panel.person, panel.training) == 0] = np.nan
        middle = people.quantile([0.5, 0.25, 0.75]).set_axis(["estimate", "low", "high"]).T
        estimates = middle.rename_axis("name").reset_index()
        people = _with_scores(people, scores, panel)
        return _Fitted(scores, size, estimates, people, notes=[*notes, *learner_notes(problem, False)])
    solution = fit_by_likelihood(problem)
    scenario = None
    fit = solution.fit
    size += (len(fit.beta) - 1) * (len(fit.names) + 1) + (0 if fit.appeal is None else len(fit.appeal))
    if panel.leaves_one_out:
        scores = fit_separately(problem, panel, f"Scoring {name}")[1]
    else:
        membership = fit.line_membership(panel, problem.recording)
        recording = problem.recording.select(panel.scored).fittable()
        parts = in_threads(lambda chunk: line_scores(fit, chunk, membership), recording)
        scores = pd.DataFrame(
            np.concatenate([np.zeros((0, len(MEASURES))), *parts]), recording.lines, MEASURES
        )
    if not panel.in_rounds and job.lab is None:
        scenario = fitted_market(problem, solution, fit_demand(problem, solution))
    notes += learner_notes(problem)
    return _Fitted(scores.sort_index(), size, _estimates(problem, solution), None, scenario, notes)


def _estimates(problem: LogProblem, solution: Solution) -> pd.DataFrame:
    weights = weight_table(problem, solution).set_index("term").drop(index=problem.silent, errors="ignore")
    fit = solution.fit
    chances = [*(fit.names[k] for k in fit.mode_terms), TREMBLING_HAND]
    weights.loc[chances, "high"] = weights.loc[chances, "high"].clip(upper=1)
    rows = [*weights[["coefficient", "low", "high"]].itertuples()]
    rows += [(name, fit.settings[name], *ends) for name, ends in solution.parameter_intervals.items()]
    return pd.DataFrame(rows, columns=["name", "estimate", "low", "high"])


def _with_scores(people: pd.DataFrame, scores: pd.DataFrame, panel: LabPanel) -> pd.DataFrame:
    by_person = scores.groupby(panel.person[scores.index])
    mean = by_person.mean().reindex(people.index)
    head = {
        "person": panel.people,
        "held_out": by_person.size().reindex(people.index, fill_value=0),
        "log_loss": mean["log_loss"],
        "pseudo_r2": 1 - mean["log_loss"] / mean["random_loss"],
    }
    return pd.DataFrame(head).join(people)
