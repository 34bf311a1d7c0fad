"""Worlds, the delivery market, and what the example scenarios are meant to show."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from abm.market import Market
from abm.model import MarketModel
from abm.runtime.errors import InputError
from abm.stages import loop as engine
from abm.stages.sales import PurchaseLog, transaction_table
from footfall.reports.diagnosis import Diagnosis
from footfall.studies.diagnostics import features
from footfall.studies.diagnostics.signatures import exploration_signatures

SCENARIOS = Path(__file__).parents[2] / "scenarios"
SMALL = {"products.restaurants": 120, "products.markets": 3, "consumers.count": 300, "steps": 4}


def run(scenario, **overrides):
    source = SCENARIOS / f"{scenario}.yaml" if isinstance(scenario, str) else scenario
    model, days = MarketModel(source, overrides=overrides), []
    model.stages.replace(log=PurchaseLog(days))
    model.run_model()
    return model, transaction_table(model.market, days)


def means(model, metric):
    return model.metrics().query("metric == @metric").groupby("segment")["value"].mean()


def arms(qualities, count=2000, steps=1, **world):
    return {
        "products": [{"product": f"p{n}", "true_quality": q} for n, q in enumerate(qualities)],
        "consumers": {"count": count, "arrivals": "daily"},
        "behavior": {"weights": {"trembling_hand": 1}},
        "world": world,
        "step": "day",
        "steps": steps,
    }


def test_outcomes_follow_the_true_quality():
    model, log = run(arms([1, 5], noise=2))
    assert log.groupby("product")["outcome"].agg(["mean", "std"]).to_numpy() == pytest.approx(
        np.array([[1, 2], [5, 2]]), abs=0.2
    )
    assert means(model, "regret")["all"] == pytest.approx(4 * (log["product"] == "p0").mean())
    assert means(model, "concentration")["all"] == pytest.approx(0.5, abs=0.01)
    _, log = run(arms([0.2, 0.9], outcomes="bernoulli"))
    assert log.groupby("product")["outcome"].mean().tolist() == pytest.approx([0.2, 0.9], abs=0.04)
    _, log = run(arms([1.2, 3, 4.7], count=9000, outcomes="rating", taste=0.3))
    assert log.groupby("product")["rating"].mean().tolist() == pytest.approx([1.2, 3, 4.7], abs=0.06)


def test_public_ratings_are_those_of_earlier_days():
    _, log = run(arms([3], steps=2, outcomes="rating", share_rated=0.3))
    first, second = (log[log["day"] == day] for day in (0, 1))
    assert set(log["rating"].dropna()) <= {1, 2, 3, 4, 5}
    assert log["rating"].notna().mean() == pytest.approx(0.3, abs=0.03)
    assert first["mean_rating"].isna().all()
    assert second["rating_count"].eq(first["rating"].count()).all()
    assert second["mean_rating"].to_numpy() == pytest.approx(first["rating"].mean())


def test_rewards_are_split_and_patches_deplete_and_regrow():
    assert run(arms([12], count=4, noise=0, split=True))[1]["outcome"].tolist() == [3] * 4
    _, log = run(arms([8], count=2, steps=2, noise=0, depletion=0.5, regrowth=1 / 3))
    assert log["outcome"].tolist() == pytest.approx([6, 6, 3, 3])


def test_quality_is_correlated_as_far_as_the_length_scale_says():
    scenario = {
        "products": {"grid": [12, 3], "markets": 300},
        "scales": {"distance": 1, "attributes": {"x1": 1, "x2": 1}},
        "world": {"correlation": 0.8, "length_scale": 2},
    }
    catalog = Market(scenario).catalog
    field = catalog.numbers("true_quality").reshape(300, 12, 3)
    found = [(field[:, : 12 - lag] * field[:, lag:]).mean() for lag in (0, 1, 8)]
    assert found == pytest.approx([1, 0.8 * np.exp(-1 / 8), 0], abs=0.12)
    assert catalog.attributes == ["x1", "x2"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attributes": ["true_quality"]}, "hidden"),
        ({"behavior": {"weights": {"memory:true_quality": 1}}}, "hidden"),
        ({"world": {"outcomes": "bernoulli"}}, "must be 0 to 1"),
        ({"world": {"outcomes": "rating", "split": True}}, "cannot be split"),
        ({"products": {"grid": [2000, 2000]}}, "at most"),
        ({"world": None, "behavior": {"weights": {"gp_mean": 1}}}, "world"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        run(arms([2, 3]) | change)


def test_delivery_keeps_hours_openings_closures_and_journeys():
    model, log = run("restaurants", **SMALL, **{"products.turnover": 0.2, "delivery.travellers": 0.1})
    catalog, population = model.market.catalog, model.market.population
    facts = catalog.table.iloc[catalog.rows(log["product"])].reset_index(drop=True)
    hour, step = log["day_part"].map({"breakfast": 9, "lunch": 13, "dinner": 19}), log["day"] // 7 + 1
    assert ((facts["opens_at"] <= hour) & (hour < facts["closes_at"])).all()
    assert not ((step < facts["first_step"]) | (step > facts["last_step"])).any()
    assert (facts["first_step"] > 1).any()
    extra = log["delivery_time"] - facts["delivery_time"]
    assert extra.eq(10 * (log["district"] != facts["district"])).all()
    away = log["market"] != catalog.markets[population.local[population.rows(log["customer"])]]
    assert away.mean() == pytest.approx(0.1, abs=0.04)


def test_delivery_from_tables():
    scenario = {
        "products": [
            {"product": "late", "district": "01", "delivery_time": 20, "opens_at": 18, "closes_at": 2},
            {"product": "day", "district": "02", "delivery_time": 30, "opens_at": 8, "closes_at": 17},
        ],
        "consumers": {"table": [{"customer": "a", "district": "01", "first_step": 3}], "purchase_rate": 20},
        "delivery": {"day_parts": {"night": {"hour": 1}, "dawn": {"hour": 5}, "noon": {"hour": 12}}},
        "steps": 4,
    }
    _, log = run(scenario)
    assert log["day"].min() >= 14
    seen = set(log[["day_part", "product", "district", "delivery_time"]].itertuples(index=False))
    assert seen == {("night", "late", "01", 20), ("noon", "day", "01", 40)}


@pytest.mark.parametrize("scenario", ["restaurants", "cuisine_filter_thompson"])
def test_results_do_not_depend_on_blocks_or_threads(scenario, monkeypatch):
    model, log = run(scenario, **SMALL)
    monkeypatch.setattr(engine, "THREADED_FROM", 1)
    monkeypatch.setattr(engine, "BLOCK_OCCASIONS", 7)
    other, other_log = run(scenario, **SMALL)
    pd.testing.assert_frame_equal(log, other_log)
    pd.testing.assert_frame_equal(model.metrics(), other.metrics())


def test_a_consumer_reports_beliefs_in_the_outcomes_units():
    scenario = arms([10, 20], count=1, steps=60, noise=0) | {
        "behavior": {"weights": {"tracker_mean": 0.01, "trembling_hand": 0.99}}
    }
    model, log = run(scenario)
    beliefs, orders = model.consumer(1).beliefs(), log["product"].value_counts().sort_index()
    assert beliefs["mean"].tolist() == pytest.approx(list((15 + orders * [10, 20]) / (1 + orders)))
    assert beliefs["uncertainty"].tolist() == pytest.approx(list(5 / np.sqrt(1 + orders)), rel=1e-4)


def test_a_grocery_market_has_no_metrics():
    assert run("grocery", steps=1)[0].metrics().empty


@pytest.mark.parametrize("seed", [1, 11])
def test_learning_gives_the_published_signatures(monkeypatch, seed):
    monkeypatch.setattr(features, "_regress", lambda *_: None)  # slow, and tested with the diagnostics
    log = run("restaurants", seed=seed)[1].rename(columns={"day": "date"})
    table = Diagnosis.of(exploration_signatures(log)).signatures.dropna(subset="direction")
    assert len(table) == 17 and (table["value"] * table["published"] > 0).all()
    unclear = set(table["signature"][table["direction"] != "as published"])
    assert unclear <= {"explore_by_rating_count_over_500"}


def test_the_tournament_orders_the_strategies():
    model, _ = run("tournament", **{"consumers.count": 1200})
    regret = means(model, "regret")
    assert regret["gittins"] < regret["epsilon_greedy"] < regret["win_stay_lose_shift"] < regret["random"]
    late = model.metrics().query("metric == 'regret' and step > 80").groupby("segment")["value"].mean()
    assert late["thompson"] < late["greedy"]


def test_social_learning_pays_until_rewards_are_split():
    shared, split = (
        means(run(name)[0], "mean_outcome") for name in ("social_learning", "social_competition")
    )
    assert shared.idxmin() == split.idxmax() == "individual"


def test_scrounging_pays_only_while_it_is_rare():
    rare, common = (
        means(run("foraging", **{"segments.scrounger.share": share})[0], "mean_outcome") for share in (0.1, 3)
    )
    assert rare["scrounger"] > rare["producer"]
    assert common["scrounger"] < common["producer"]
