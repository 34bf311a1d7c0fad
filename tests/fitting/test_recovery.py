"""Planted parameters come back."""

import numpy as np
import pandas as pd
import pytest

import footfall
from calibration.data import load_dataset
from calibration.fitting.newton import Newton, Prior
from calibration.fitting.problem import LogProblem
from calibration.job import Job
from calibration.replay.panel import Panel
from tests.planted import WEIGHTS, default_job, job_for, planted

QUICK = {"search": {"evaluations": 48}}


def test_the_job_that_run_writes_recovers_weights_half_life_and_a_zero(tmp_path):
    weights = WEIGHTS | {"social": 1e-9, "memory": 0.35}
    footfall.run(planted(weights=weights), transactions=True, out=tmp_path)
    summary = footfall.calibrate(tmp_path / "job.yaml").summary
    assert summary["weights"] == pytest.approx(weights, abs=0.025)
    assert summary["memory_half_life"] == pytest.approx(30, rel=0.2)
    assert "social" in summary["cannot_be_told_from_zero"]


def test_what_ifs_on_the_fit_match_the_true_market():
    scenario = planted(2, consumers=4000, products=6)
    fitted = footfall.calibrate(job_for(scenario) | QUICK).scenario
    new = {"product": "new", "brand": "A", "price": 3.1, "sweetness": 0.5, "size": 0.5}
    events = {
        "p0": {"kind": "price", "products": ["p0"], "change": 0.1},
        "p1": {"kind": "promotion", "products": ["p1"], "discount": 0.2},
        "p5": {"kind": "delist", "products": ["p2"]},
        "new": {"kind": "launch", "product": new},
    }

    def changes(market, start):
        variants = [{"name": name, "events": [event | {"start": start}]} for name, event in events.items()]
        effects = footfall.compare(market, *variants, replicates=4, overrides={"steps": start + 3}).effects
        return effects[effects["variant"] == effects["product"]]["change"].to_numpy()

    assert changes(fitted, 1) == pytest.approx(changes(scenario, 41), rel=0.15)


def test_price_response_comes_back_from_the_log_alone():
    fitted = footfall.calibrate(
        default_job(planted(3, weights=WEIGHTS | {"promotion": 1e-9, "memory": 0.35})) | QUICK
    )
    assert fitted.summary["coefficients"]["price"] == pytest.approx(3, rel=0.2)
    misses = fitted.backtest[["simulated", "naive"]].sub(fitted.backtest["actual"], axis=0).abs().sum()
    assert misses["simulated"] < 0.8 * misses["naive"]


@pytest.mark.parametrize("memory", [0, 0.4])
def test_a_promotion_lasts_where_there_is_habit_and_not_where_there_is_only_taste(memory):
    weights = {"ideal_point": 0.65 - memory, "price": 0.3, "promotion": 0.05, "memory": memory}
    fitted = footfall.calibrate(
        default_job(planted(4, weights=weights), "prices", "promotions") | QUICK
    ).scenario
    promotion = [{"kind": "promotion", "products": ["p1"], "discount": 0.3, "end": 3}]
    during, in_all = (
        footfall.compare(fitted, promotion, replicates=3, overrides={"steps": steps}).effects.set_index(
            "product"
        )["change"]["p1"]
        for steps in (3, 15)
    )
    lasting = in_all / during - 1
    assert lasting > 0.25 if memory else abs(lasting) < 0.06


def test_intervals_cover_planted_values_nine_times_in_ten():
    truth, inside = pd.Series(WEIGHTS).drop("trembling_hand") * 10, []
    for seed in range(30):
        job = Job.model_validate(job_for(planted(seed, 250, 10, 5)) | {"fixed": {"memory_half_life": 30}})
        problem = LogProblem(Panel(load_dataset(job.data), job))
        newton = Newton(problem.panel, problem.training, Prior(signs=False))
        fit = newton.polish(problem.start)
        error = np.sqrt(newton.errors(fit)[0].diagonal()[:-1])
        inside += list((fit.mean_beta - truth).dropna()[list(fit.names)].abs() < 1.645 * error)
    assert 0.83 <= np.mean(inside) <= 0.97


def test_latent_segments_are_found_where_households_differ():
    segments = {
        "thrifty": {"weights": {"price": 0.7, "memory": 0.0}},
        "loyal": {"weights": {"price": 0.05, "memory": 0.6}},
    }
    job = default_job(planted(5, consumers=900, segments=segments), "prices", "promotions")
    found = footfall.calibrate(job | QUICK).segments.sort_values("price")
    assert found["price"].iloc[0] < 2 and found["price"].iloc[-1] > 5
    assert found["memory"].iloc[0] > found["memory"].iloc[-1] + 2


def test_incidence_and_quantity_come_back_from_a_whole_store_log():
    demand = {"attraction": 0.6, "buy_probability": 0.3, "quantity": 1.6, "quantity_elasticity": -2}
    scenario = planted(6, products=4, demand=demand)
    data = default_job(scenario, "prices", "promotions")["data"]
    # With a buying chance of almost 1 and the same rate of trips, the same luck gives every trip.
    every_trip = scenario | {"demand": {}, "consumers": {"count": 1500, "purchase_rate": 0.5 / 0.3}}
    others = default_job(every_trip)["data"]["transactions"].assign(product="milk", category="dairy")
    data["transactions"] = pd.concat(
        [data["transactions"].assign(category="jars"), others], ignore_index=True
    )
    fitted = footfall.calibrate({"data": data | {"category": "jars"}} | QUICK)
    assert fitted.summary["demand"]["attraction"]["estimate"] == pytest.approx(0.6, rel=0.3)
    assert fitted.summary["demand"]["quantity_elasticity"]["estimate"] == pytest.approx(-2, rel=0.2)
    weekly = footfall.run(fitted.scenario, overrides={"steps": 10}).sales[["purchases", "units"]].sum() / 10
    assert list(weekly) == pytest.approx([750, 1200], rel=0.06)
