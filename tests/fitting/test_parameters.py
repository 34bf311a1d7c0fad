"""The search over terms' parameters, and what a term's traits tell a calibration."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import footfall
from abm.terms import TERMS, Memory, Price, Trend
from calibration.data import load_dataset
from calibration.fitting.interpolation import Knots, QuadraticProfile
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import LogProblem
from calibration.job import Job
from calibration.replay.panel import Panel
from tests.planted import default_job, job_for, planted


@cache
def short_memory():
    scenario = planted(1, 1000, 26, 8)
    scenario["behavior"]["memory_half_life"] = 5
    return scenario


def test_the_search_beats_no_search_far_from_the_defaults():
    job = default_job(short_memory(), "prices", "promotions") | {"segments": 1}
    searched = footfall.calibrate(job).summary
    unsearched = footfall.calibrate(job | {"search": {"evaluations": 1}}).summary
    assert unsearched["memory_half_life"] > 30
    assert searched["memory_half_life"] == pytest.approx(5, rel=0.25)
    assert searched["holdout"]["log_loss"] < unsearched["holdout"]["log_loss"] - 0.01


def test_the_search_finds_a_planted_carryover():
    scenario = planted(2, 1000, 26, 8, {"ideal_point": 0.3, "price": 0.3, "recency": 0.4})
    scenario["behavior"] = {"weights": scenario["behavior"]["weights"], "recency_carryover": 0.3}
    summary = footfall.calibrate(job_for(scenario) | {"fixed": {}}).summary
    low, high = summary["parameter_intervals"]["recency_carryover"]
    assert summary["recency_carryover"] == pytest.approx(0.3, abs=0.05)
    assert low < summary["recency_carryover"] < high < 0.4


def test_the_interpolated_profile_is_close_to_the_exact_one():
    job = Job.model_validate(job_for(short_memory()))
    problem = LogProblem(Panel(load_dataset(job.data), job))

    def polished(half_life):
        fit = problem.start.with_settings({"memory_half_life": half_life})
        recording = problem.replay.update(fit.keys)
        newton = Newton(problem.panel, recording, Prior())
        return newton.polish(fit), newton.value, recording

    fit, value, recording = polished(8)
    knots = Knots(fit, problem.parameters)
    newton = Newton(problem.panel, recording.with_values(problem.replay.record(knots.keys)), Prior())
    promised = QuadraticProfile(newton, fit, knots).step({"memory_half_life": 5})[0]
    assert promised - value == pytest.approx(polished(5)[1] - value, rel=0.25)


def test_a_parameter_that_is_not_declared_smooth_is_replayed_and_found(monkeypatch):
    monkeypatch.setattr(Memory, "parameters", (replace(Memory.parameters[0], smooth=False),))
    summary = footfall.calibrate(job_for(short_memory())).summary
    assert summary["search"]["evaluations"] == 12
    assert summary["memory_half_life"] == pytest.approx(5, rel=0.2)


def test_terms_of_your_own_are_treated_as_the_built_in_ones_with_their_traits(monkeypatch):
    for name, kind in {"cheapness": Price, "swing": Trend}.items():
        monkeypatch.setitem(TERMS, name, None)
        type(name, (kind,), {"name": name})
    job = default_job(planted(3, 400, 16, 5))
    ours, theirs = (
        footfall.calibrate(job | {"terms": ["appeal", "popularity", *terms]})
        for terms in (["price", "trend"], ["cheapness", "swing"])
    )
    assert theirs.summary["unconstrained_price"] == ours.summary["unconstrained_price"]
    assert list(theirs.weights["verdict"]) == list(ours.weights["verdict"])
    assert np.array_equal(theirs.scenario.products.table["appeal"], ours.scenario.products.table["appeal"])
    assert theirs.lead() == ours.lead()
