"""One job's models, each fitted and then scored on the same held-out choices."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from abm.io.documents import Document
from abm.learning.strategies import Uncertainty
from abm.runtime.errors import InputError, blame
from abm.runtime.executor import in_threads
from abm.terms import term_class
from calibration.data import Dataset
from calibration.export.present import fit_demand, present_market
from calibration.fitting.by_likelihood import fit_by_likelihood
from calibration.fitting.problem import Estimate, Problem
from calibration.idle_keys import (
    idle_for_data,
    idle_for_model,
    idle_in_all,
    idle_parameters,
    refuse,
    unread_warnings,
)
from calibration.job import MODELS, Job
from calibration.learners.lab import LabPanel
from calibration.learners.many import fit_many
from calibration.learners.parameters import has_learner, learner_notes
from calibration.learners.scores import MEASURES, line_scores, ranking
from calibration.learners.spec import Rival
from calibration.validation.evidence import weight_table
from calibration.validation.size import SizeCheck, check_size

FEW_CHOICES = 30


@dataclass
class Compared:
    job: Job
    models: pd.DataFrame
    estimates: pd.DataFrame
    people: pd.DataFrame | None
    scenario: Document | None
    size: SizeCheck | None
    counts: dict[str, int]
    notes: list[str]
    warnings: list[str]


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
    shared = [name for name in job.terms or () if not has_learner([name]) and name != "win_stay"]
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


def compare_models(dataset: Dataset, job: Job, checkpoints: Path | None = None) -> Compared:
    fitted: dict[str, _Fitted] = {}
    notes, jobs = list(dataset.notes), rival_jobs(job)
    refuse(idle_in_all(map(idle_for_model, jobs.values())))
    refuse(
        idle_for_data(
            job, dataset, in_rounds="round" in dataset.purchases and "date" not in dataset.purchases
        )
    )
    with threadpool_limits(1, "blas"):
        for number, (name, own) in enumerate(jobs.items(), 1):
            panel, folder = LabPanel(dataset, own), checkpoints and checkpoints / f"model{number}"
            if not panel.scored.any():
                raise InputError("holdout: it leaves no choice to score the models on. Hold out more.")
            if panel.outcome is None and all(map(_needs_outcomes, own.wanted_terms)):
                notes.append(f"{name} is left out: it learns from ratings or rewards, and the log has none.")
                continue
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            fitted[name] = _fit(name, panel, folder)
    if not fitted:
        raise InputError(f"{notes[-1]} Name their column, as in `columns: {{reward: YOUR_HEADER}}`.")
    scores = {name: each.scores for name, each in fitted.items()}
    models = ranking(scores, {name: each.size for name, each in fitted.items()}, panel.person)
    winner = fitted[models["model"][models["winner"]].item()]
    counts = {
        "people": len(panel.people),
        "training": int(panel.training.sum()),
        "held_out": len(winner.scores),
    }
    notes += [*_notes(panel, counts), *(note for each in fitted.values() for note in each.notes)]
    unread = unread_warnings(job, (term for own in jobs.values() for term in own.wanted_terms))
    return Compared(
        job,
        models,
        _stacked({name: fitted[name].estimates for name in models["model"]}),
        _stacked({name: fitted[name].people for name in models["model"]}) if job.per_person else None,
        winner.scenario,
        check_size(dataset, winner.scenario) if winner.scenario else None,
        counts,
        list(dict.fromkeys(notes)),
        [*dataset.warnings, *unread],
    )


def _needs_outcomes(term: str) -> bool:
    kind = term_class(term)
    return kind.learns and not kind.across_customers and not issubclass(kind, Uncertainty)


def _stacked(tables: dict) -> pd.DataFrame:
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def _fit(name: str, panel: LabPanel, checkpoints: Path | None) -> _Fitted:
    problem, job = Problem(panel, checkpoints), panel.job
    notes = [f"{term} never sets one option apart, so it has no weight." for term in problem.silent]
    size = len(problem.start.names) + len(problem.parameters) + ("trembling_hand" not in job.fixed)
    if job.per_person:
        people, scores = fit_many(problem, panel, f"Fitting {name}")
        people.loc[np.bincount(panel.person, panel.training) == 0] = np.nan
        middle = people.quantile([0.5, 0.25, 0.75]).set_axis(["estimate", "low", "high"]).T
        estimates, people = middle.rename_axis("name").reset_index(), _with_scores(people, scores, panel)
        return _Fitted(scores, size, estimates, people, notes=[*notes, *learner_notes(problem, False)])
    estimate, scenario = fit_by_likelihood(problem), None
    fit = estimate.fit
    size += (len(fit.beta) - 1) * (len(fit.names) + 1) + (0 if fit.appeal is None else len(fit.appeal))
    if panel.leaves_one_out:
        scores = fit_many(problem, panel, f"Scoring {name}")[1]
    else:
        membership = fit.memberships(panel, problem.tape)[0] if len(fit.beta) > 1 else None
        tape = problem.tape.select(panel.scored).fittable()
        parts = in_threads(lambda chunk: line_scores(fit, chunk, membership), tape)
        scores = pd.DataFrame(np.concatenate([np.zeros((0, len(MEASURES))), *parts]), tape.lines, MEASURES)
    if not panel.in_rounds and job.lab is None:
        scenario = present_market(problem, estimate, fit_demand(problem, estimate))
    notes += learner_notes(problem)
    return _Fitted(scores.sort_index(), size, _estimates(problem, estimate), None, scenario, notes)


def _estimates(problem: Problem, estimate: Estimate) -> pd.DataFrame:
    weights = weight_table(problem, estimate).set_index("term").drop(index=problem.silent, errors="ignore")
    fit = estimate.fit
    chances = [*(fit.names[k] for k in fit.alone), "trembling_hand"]
    weights.loc[chances, "high"] = weights.loc[chances, "high"].clip(upper=1)
    rows = [*weights[["coefficient", "low", "high"]].itertuples()]
    rows += [(name, fit.settings[name], *ends) for name, ends in estimate.parameter_intervals.items()]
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


def _notes(panel: LabPanel, counts: dict[str, int]) -> list[str]:
    job, notes = panel.job, []
    if job.per_person and counts["training"] < FEW_CHOICES * counts["people"]:
        notes.append(
            f"People made {counts['training'] / counts['people']:.0f} choices each to fit on, so their "
            "estimates are mostly noise. A pooled fit will probably predict better."
        )
    return notes
