"""One job from its dataset to a fitted scenario and the evidence for it."""

from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from abm.market import Market
from calibration.data import Dataset
from calibration.export.market import fit_demand, fitted_market
from calibration.export.scenario import market_after
from calibration.fitting.by_hits import fit_by_hits
from calibration.fitting.by_likelihood import fit_by_likelihood
from calibration.fitting.by_shares import fit_by_shares
from calibration.fitting.problem import LogProblem, Solution
from calibration.idle_keys import (
    idle_for_data,
    idle_for_model,
    idle_in_all,
    idle_parameters,
    refuse,
    unread_by_totals,
    unread_warnings,
)
from calibration.job import Job
from calibration.objectives.predictions import predict
from calibration.replay.panel import Panel
from calibration.totals import calibrate_totals
from calibration.validation import customers
from calibration.validation.backtest import backtest
from calibration.validation.baselines import baseline_predictions
from calibration.validation.comparison import compare_models, is_comparison, rival_jobs
from calibration.validation.evidence import Ablation, weight_table
from calibration.validation.findings import Calibrated, CalibratedTotals, Compared
from calibration.validation.notes import learner_notes, market_notes
from calibration.validation.size import check_size

MODEL = "model"


def calibrate(
    dataset: Dataset, job: Job, checkpoints: Path | None = None
) -> Calibrated | CalibratedTotals | Compared:
    """Fit a log, a choice table or sales totals, with one model or several."""
    compares = is_comparison(job, dataset)
    jobs = rival_jobs(job) if compares else {job.model: job}
    refuse(idle_in_all(map(idle_for_model, jobs.values())) | idle_for_data(job, dataset, compares))
    terms = (term for each in jobs.values() for term in each.wanted_terms)
    unread = unread_warnings(job, terms) if dataset.sales is None else unread_by_totals(job)
    found: Calibrated | CalibratedTotals | Compared
    # Threads are ours to hand out, and BLAS's own would make sums depend on their number.
    with threadpool_limits(1, "blas"):
        if compares:
            found = compare_models(dataset, job, jobs, checkpoints)
        elif dataset.sales is not None:
            found = calibrate_totals(dataset, job, checkpoints)
        else:
            found = _from_log(LogProblem(Panel(dataset, job), checkpoints))
        if found.scenario and not found.size:
            found.size = check_size(dataset, found.scenario)
    found.warnings = [*dataset.warnings, *found.warnings, *unread]
    found.notes = list(dict.fromkeys([*dataset.notes, *found.notes]))
    return found


def solve(problem: LogProblem) -> Solution:
    if problem.job.goal == "shares":
        return fit_by_shares(problem)
    return fit_by_likelihood(problem) if problem.job.by_likelihood else fit_by_hits(problem)


def _from_log(problem: LogProblem) -> Calibrated:
    panel = problem.panel
    refuse(idle_parameters(problem.job.fixed, [*problem.start.names, *problem.silent]))
    solution = solve(problem)
    demand = fit_demand(problem, solution)
    scenario = fitted_market(problem, solution, demand)
    tables = {"weights": weight_table(problem, solution)}
    forecast = None
    if not panel.training.all():
        tables |= _held_out_tables(problem, solution)
        if panel.dated:
            forecast = backtest(problem.facts, Market(market_after(problem, solution.fit, panel.training)))
    return Calibrated(
        job=problem.job,
        dataset=panel.dataset,
        tables=tables,
        training_purchases=int(panel.training.sum()),
        scenario=scenario,
        notes=[*learner_notes(problem), *market_notes(problem, scenario)],
        solution=solution,
        backtest=forecast,
        demand=demand,
        prices_supplied=problem.facts.supplied,
    )


def _held_out_tables(problem: LogProblem, solution: Solution) -> dict[str, pd.DataFrame]:
    panel, facts, fit = problem.panel, problem.facts, solution.fit
    membership = fit.line_membership(panel, problem.recording)
    ours = predict(fit, problem.recording.select(~panel.training), membership)
    context = customers.line_context(facts)
    ablation = Ablation(problem, solution)
    people = customers.customer_table(facts, ours, context)
    lines = panel.log.loc[ours.index, ["customer", "date" if panel.dated else "order", "product"]]
    tables = {
        "predictions": lines.assign(
            predicted=np.asarray(panel.market.catalog.ids[ours["predicted"]]), probability=ours["probability"]
        ).reset_index(drop=True),
        "scores": customers.scores_by_kind({MODEL: ours} | baseline_predictions(problem), context),
        "reliability": customers.reliability(ours),
        "customers": people,
        "habitual_traits": customers.habitual_traits(facts, people),
        "switch_triggers": customers.switch_triggers(facts, context),
        "dropped_terms": ablation.dropped_terms(),
        "placebo": ablation.placebo(),
    }
    return {name: table for name, table in tables.items() if table is not None}
