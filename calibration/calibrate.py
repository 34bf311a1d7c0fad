"""One job from its dataset to a fitted scenario and the evidence for it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from abm.io.documents import Document
from abm.market import Market
from calibration.data import Dataset
from calibration.export.present import fit_demand, present_market
from calibration.export.scenario import market_after
from calibration.fitting.by_hits import fit_by_hits
from calibration.fitting.by_likelihood import fit_by_likelihood
from calibration.fitting.by_shares import fit_by_shares
from calibration.fitting.demand import Slope
from calibration.fitting.problem import Estimate, Problem
from calibration.idle_keys import idle_for_data, idle_for_model, idle_parameters, refuse, unread_warnings
from calibration.job import Job
from calibration.learners.parameters import learner_notes
from calibration.replay.panel import Panel
from calibration.totals import market as totals
from calibration.totals.fit import TotalsFit
from calibration.totals.weeks import Weeks
from calibration.validation import customers
from calibration.validation.backtest import Backtest, backtest
from calibration.validation.baselines import baseline_predictions
from calibration.validation.evidence import Ablation, weight_table
from calibration.validation.predictions import predict
from calibration.validation.size import SizeCheck, check_size

MODEL = "model"


@dataclass
class Calibrated:
    job: Job
    dataset: Dataset
    estimate: Estimate
    scenario: Document
    size: SizeCheck
    demand: dict[str, Slope]
    training_purchases: int
    prices_supplied: bool
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    backtest: Backtest | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def estimate_for(problem: Problem) -> Estimate:
    job = problem.job
    if job.goal == "shares":
        return fit_by_shares(problem)
    return (fit_by_likelihood if job.goal == "log_loss" and job.rule == "logit" else fit_by_hits)(problem)


def calibrate_dataset(dataset: Dataset, job: Job, checkpoints: Path | None = None) -> Calibrated:
    refuse(idle_for_model(job) | idle_for_data(job, dataset))
    # Threads are ours to hand out, and BLAS's own would make sums depend on their number.
    with threadpool_limits(1, "blas"):
        if dataset.sales is not None:
            return _calibrate_totals(Weeks(dataset, job), checkpoints)
        problem = Problem(Panel(dataset, job), checkpoints)
        refuse(idle_parameters(job.fixed, [*problem.start.names, *problem.silent]))
        panel, estimate = problem.panel, estimate_for(problem)
        demand = fit_demand(problem, estimate)
        scenario = present_market(problem, estimate, demand)
        size, purchases = check_size(dataset, scenario), int(panel.training.sum())
        result = Calibrated(job, dataset, estimate, scenario, size, demand, purchases, problem.facts.supplied)
        result.tables = {"weights": weight_table(problem, estimate)}
        result.warnings = [*dataset.warnings, *unread_warnings(job, job.wanted_terms)]
        result.notes = [*dataset.notes, *learner_notes(problem)]
        if gone := int(np.sum(scenario["products"]["table"].get("off_shelf", 0))):
            result.notes.append(
                f"Products that stopped selling well before the log ends are off the fitted market's shelf: "
                f"{gone:,}. A `launch` event brings one back."
            )
        if impossible := sum((~chunk.possible).sum() for chunk in problem.tape):
            result.notes.append(
                f"{impossible:,} purchases are of a product that the price list marks as not available. "
                "The fit leaves them out, and held-out ones count as misses."
            )
        if not panel.training.all():
            result.tables |= _held_out_tables(problem, estimate)
            if panel.dated:
                result.backtest = backtest(
                    problem.facts, Market(market_after(problem, estimate.fit, panel.training))
                )
    return result


def _calibrate_totals(weeks: Weeks, checkpoints: Path | None) -> Calibrated:
    fitting = TotalsFit(weeks)
    estimate = fitting.estimate(checkpoints)
    scenario, notes = totals.present_market(weeks, estimate)
    size, purchases = check_size(weeks.dataset, scenario), round(weeks.units[: weeks.training].sum())
    result = Calibrated(weeks.job, weeks.dataset, estimate, scenario, size, {}, purchases, True)
    result.tables = {"weights": fitting.weight_table(estimate)}
    result.warnings = [*weeks.dataset.warnings, *unread_warnings(weeks.job, weeks.job.wanted_terms)]
    result.notes = [*weeks.dataset.notes, *notes]
    if weeks.training < len(weeks.mondays):
        result.backtest = totals.forecast(weeks, fitting.market, estimate.fit)
    return result


def _held_out_tables(problem: Problem, estimate: Estimate) -> dict[str, pd.DataFrame]:
    panel, facts, fit = problem.panel, problem.facts, estimate.fit
    membership = fit.memberships(panel, problem.tape)[0] if len(fit.beta) > 1 else None
    ours = predict(fit, panel, problem.tape.select(~panel.training), membership)
    context, ablation = customers.line_context(facts), Ablation(problem, estimate)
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
