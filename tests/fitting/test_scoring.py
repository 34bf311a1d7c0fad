"""The quick scorers agree with plain ones, and no prediction sees its own day."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import footfall
from calibration.data import load_dataset
from calibration.fitting.points import GridPoints
from calibration.fitting.problem import LogProblem
from calibration.job import Job
from calibration.objectives.hit_rate import HitScorer
from calibration.objectives.predictions import predict, scores_of
from calibration.replay.loop import record
from calibration.replay.panel import Panel
from tests.oracle import replay_hit_rate
from tests.planted import default_job, job_for, planted

QUICK = {"search": {"evaluations": 48}}
STORES = {"stores": {"north": {}, "south": {}, "east": {}}}


def problem_of(document):
    job = Job.model_validate(document)
    return LogProblem(Panel(load_dataset(job.data), job))


@cache
def twins():
    """A market in which every product has an identical twin, so that ties abound."""
    scenario = planted(1, 120, 12, 5)
    scenario["products"] += [row | {"product": row["product"] + "b"} for row in scenario["products"]]
    problem = problem_of(job_for(scenario) | {"choice": "max", "objective": "hit_rate"})
    candidates = GridPoints(problem.start, problem.parameters, 4)
    recording = record(problem.facts, candidates.keys, problem.panel.training)
    return problem, candidates, HitScorer(recording, list(candidates.keys), candidates.family)


def plain_scores(point):
    problem, candidates, _ = twins()
    fit = candidates.fit_at(point)
    return scores_of(predict(fit, record(problem.facts, fit.keys, problem.panel.training)))


def test_pruned_scores_equal_plain_replay_at_every_corner():
    _, candidates, scorer = twins()
    points = np.array([[*corner, 2, 0.2] for corner in product([0.0, 1.0], repeat=5)]) * [
        0.7,
        1.3,
        0.9,
        1.1,
        0.6,
        1,
        1,
    ]
    plain = pd.DataFrame(map(plain_scores, points))
    assert scorer.hit_rate(candidates.coefficients(points)) == pytest.approx(plain["hit_rate"], abs=1e-6)
    assert scorer.log_loss(candidates.coefficients(points), points[:, -1]) == pytest.approx(
        plain["log_loss"], abs=1e-5
    )
    assert plain["hit_rate"][0] == pytest.approx(0.1)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_pruned_hit_rate_equals_plain_replay_inside(seed, place):
    _, candidates, scorer = twins()
    point = np.array([*10 ** np.random.default_rng(seed).uniform(-3, 0, 5), place, 0.1])
    assert scorer.hit_rate(candidates.coefficients(point[None]))[0] == pytest.approx(
        plain_scores(point)["hit_rate"], abs=1e-6
    )


def test_replay_agrees_with_the_plain_mesa_model():
    scenario = planted(2, 150, 10, events=[])
    problem = problem_of(
        job_for(scenario) | {"choice": "max", "objective": "hit_rate", "holdout": {"fraction": 0}}
    )
    weights = {"ideal_point": 0.3, "price": 0.2, "social": 0.15, "memory": 0.35}
    fit = replace(problem.start, beta=np.array([[weights[name] for name in problem.start.names]]))
    ours = predict(fit, problem.recording)["hit"].mean()
    log = problem.panel.log.assign(day=problem.panel.day - problem.panel.day[0])
    assert ours == pytest.approx(replay_hit_rate(problem.panel.market, log, weights), abs=0.004)


@pytest.mark.parametrize("model", ["habitual", "full"])
def test_nothing_on_or_after_a_day_moves_its_predictions_or_the_fit(model):
    job = (
        default_job(planted(3, 400, 20, **STORES), "promotions")
        | QUICK
        | {"model": model, "holdout": {"from": "2024-04-01"}}
    )
    log, day = job["data"]["transactions"], pd.Timestamp("2024-04-18")
    today, later = log["date"] == day, log["date"] >= day
    watched = today & (np.arange(len(log)) % 2 == 0) & ~log.duplicated(["customer", "date"], keep=False)
    changed = log.copy()
    changed.loc[later & ~watched, "product"] = "p7"
    changed.loc[later, "price"] *= 0.6
    newcomers = (log["date"] > day) & (np.arange(len(log)) % 3 == 0)
    changed.loc[newcomers, "customer"] = [f"newcomer {n}" for n in range(newcomers.sum())]
    first, second = (
        footfall.calibrate(job | {"data": job["data"] | {"transactions": t}}) for t in (log, changed)
    )
    assert first.summary["coefficients"] == pytest.approx(second.summary["coefficients"], abs=1e-5)
    ours, theirs = (
        fitted.predictions[
            (fitted.predictions["date"] == day)
            & fitted.predictions["customer"].isin(log["customer"][watched])
        ]
        for fitted in (first, second)
    )
    assert len(ours) > 5
    assert list(ours["predicted"]) == list(theirs["predicted"])
    assert list(ours["probability"]) == pytest.approx(list(theirs["probability"]), abs=1e-5)
    assert first.summary["holdout"] != second.summary["holdout"]


def test_without_dates_no_held_out_purchase_reaches_the_fit_or_another_customer():
    job = default_job(planted(4, 300, 20)) | QUICK
    log = job["data"]["transactions"][["customer", "product"]]
    log = log.assign(order=log.groupby("customer").cumcount())
    count = log.groupby("customer")["order"].transform("size")
    changed = log.copy()
    changed.loc[(log["order"] >= count - count // 4) & (log["customer"].astype(int) > 150), "product"] = "p7"
    first, second = (
        footfall.calibrate(job | {"data": job["data"] | {"transactions": t}}) for t in (log, changed)
    )
    untouched = first.predictions["customer"].astype(int) <= 150
    assert len(first.predictions) == (log.groupby("customer").size() // 4).sum()
    assert list(first.predictions["probability"][untouched]) == pytest.approx(
        list(second.predictions["probability"][second.predictions["customer"].astype(int) <= 150]), abs=1e-5
    )
    assert first.backtest is None and footfall.run(first.scenario).summary["purchases"] > 0


def test_the_saved_weights_score_the_reported_loss():
    job = job_for(planted(5, 200, 12)) | {
        "choice": "max",
        "objective": "hit_rate",
        "search": {"evaluations": 600},
    }
    summary, problem = footfall.calibrate(job).summary, problem_of(job)
    beta = np.array([[summary["weights"][name] for name in problem.start.names]])
    fit = replace(problem.start, beta=beta, settings={"memory_half_life": summary["memory_half_life"]})
    problem.replay.update(fit.keys)
    missed = 1 - predict(fit, problem.training)["hit"].mean()
    assert missed == pytest.approx(summary["training"]["loss"]) == pytest.approx(summary["search"]["loss"])
    assert summary["weights"]["trembling_hand"] > 0.1
    assert sum(summary["weights"].values()) == pytest.approx(1)
