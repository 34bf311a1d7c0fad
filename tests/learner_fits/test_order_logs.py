from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import footfall
from abm.runtime.errors import InputError
from abm.scenario import load_scenario
from abm.terms import TermKey
from calibration.data import load_dataset
from calibration.replay.loop import record
from calibration.replay.panel import Panel
from calibration.replay.shelves import ShelfFacts
from footfall.api.calibrate import load_job

RESTAURANTS = Path(__file__).parents[2] / "scenarios" / "restaurants.yaml"
FEW_CITIES = {"products.restaurants": 120, "products.markets": 2, "consumers.count": 900, "steps": 8}
THREE = {"compare_models": ["mean_tracker", "gp_mean", "gp_ucb"], "search.evaluations": 12}
PLACES = ["bar", "cafe", "diner"]


def simulate(folder, **changes):
    footfall.run(RESTAURANTS, transactions=True, overrides=FEW_CITIES | changes, out=folder / "orders")
    return folder / "orders" / "job.yaml"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("diners"))


@pytest.fixture(scope="module")
def compared(job):
    return footfall.calibrate(job, overrides=THREE, out=job.parent.parent / "compared")


def test_gp_ucb_diners_rank_the_models_as_published(compared):
    assert list(compared.models["model"]) == ["gp_ucb", "gp_mean", "mean_tracker"]
    assert compared.summary["winner"] == "gp_ucb"
    assert compared.models["r2_against_average"].is_monotonic_decreasing
    assert compared.lead()[-1].startswith("gp_ucb wins")


def test_the_planted_learner_is_recovered(compared):
    behavior = load_scenario(RESTAURANTS).behavior.model_dump()
    found = compared.summary["models"]["gp_ucb"]["estimates"]
    for name in ("length_scale", "noise_variance"):
        assert found[name] == pytest.approx(behavior[name], rel=0.2)
    assert found["gp_mean"] == pytest.approx(behavior["weights"]["gp_mean"] * behavior["sharpness"], rel=0.15)
    for name in ("untried:price", "untried:delivery_time"):  # unseen hours or districts would weaken these
        assert found[name] == pytest.approx(behavior["weights"][name] * behavior["sharpness"], rel=0.05)


def test_the_winner_runs_on_and_keeps_learning(compared, job):
    run = footfall.run(compared.folder / "scenario.yaml", overrides={"steps": 2}, transactions=True)
    ratings = pd.read_csv(job.parent / "transactions.csv")["rating"]
    assert run.transactions["rating"].mean() == pytest.approx(ratings.mean(), abs=0.15)


def test_a_mean_trackers_log_is_won_by_the_mean_tracker(tmp_path):
    weights = {"gp_mean": 0, "gp_uncertainty": 0, "tracker_mean": 0.2}
    changes = {f"behavior.weights.{name}": weight for name, weight in weights.items()}
    result = footfall.calibrate(simulate(tmp_path, **changes, **{"consumers.count": 400}), overrides=THREE)
    assert result.summary["winner"] == "mean_tracker"


def small_log(job, cut=3000):
    log = pd.read_csv(job.parent / "transactions.csv")[:cut]
    products = pd.read_csv(job.parent / "products.csv")
    return log, products[["product", "market", "cuisine", "price", "mean_rating", "rating_count"]]


def test_a_learner_fits_beside_full_without_ratings(job):
    log, products = small_log(job, 1200)
    data = {"transactions": log[["customer", "date", "product"]], "products": products.iloc[:, :3]}
    settings = {"extra_terms": ["tracker_mean", "tracker_uncertainty"], "segments": 1}
    result = footfall.calibrate({"data": data, "search": {"evaluations": 4}} | settings)
    assert "tracker_mean" in result.summary["cannot_be_estimated"]
    assert "tracker_uncertainty" in result.summary["weights"]
    assert result.summary["holdout"]["log_loss"] < result.summary["baselines"]["random"]["log_loss"]
    with pytest.raises(InputError, match="the log has none"):
        footfall.calibrate({"data": data, "compare_models": ["mean_tracker", "gp_mean"]})


def panel_of(log, products):
    spec = load_job({"data": {"transactions": log, "products": products}, "model": "gp_ucb"})
    return Panel(load_dataset(spec.data), spec)


def test_held_out_ratings_do_not_set_the_scale(job):
    log, products = small_log(job)
    late = log["date"] == log["date"].max()
    panel, other = panel_of(log, products), panel_of(log.assign(rating=log["rating"].mask(late, 1)), products)
    assert panel.market.outcome_scale == other.market.outcome_scale
    assert panel.market.outcome_scale[0] == pytest.approx(panel.outcome[panel.training].mean())


def test_a_listing_counts_from_the_day_after_it_was_seen():
    days = pd.date_range("2024-01-01", periods=20)
    log = pd.DataFrame({"customer": range(20), "date": days, "product": ["a", "b"] * 10, "rating": np.nan})
    log = log.assign(mean_rating=4.0, rating_count=100 * np.arange(1, 21))
    snapshot = pd.DataFrame({"product": ["a", "b"], "mean_rating": 4.0, "rating_count": 5000})
    panel, keys = panel_of(log, snapshot), {"rating_count": TermKey("rating_count")}
    (chunk,) = record(ShelfFacts(panel), keys, np.ones(len(panel), bool))
    counts = 10 ** chunk.dense(["rating_count"])[0] - 1
    np.testing.assert_allclose(counts[:4], [[0, 0], [100, 0], [100, 200], [300, 200]], atol=0.01)


@pytest.mark.parametrize(("rated", "kept"), [(True, set()), (False, {"mean_rating"})])
def test_an_undated_snapshot_of_ratings_is_not_trusted(job, rated, kept):
    log, products = small_log(job)
    panel = panel_of(log[["customer", "date", "product", *["rating"] * rated]], products)
    assert {"mean_rating", "rating_count"} & set(panel.market.catalog.table) == kept


def meals(hours_late=0):
    """The café is shut in the evening. The bar's hours are out of date, and the diner never shuts."""
    random, count = np.random.default_rng(0), 1500
    evening = random.random(count) < 0.5
    product = np.where(evening, random.choice(["bar", "diner"], count), random.choice(PLACES, count))
    hour = 24 * (np.arange(count) // 25) + np.where(evening, 20.5, 9.25) + hours_late
    log = {"customer": np.arange(count) % 300, "product": product}
    products = {"product": PLACES, "opens_at": [18, 7, None], "closes_at": [2, 12, None], "first_step": 5}
    date = pd.Timestamp("2024-01-01") + pd.to_timedelta(hour, unit="h")
    data = {"transactions": pd.DataFrame(log | {"date": date}), "products": pd.DataFrame(products)}
    return footfall.calibrate(
        {"data": data, "terms": ["appeal", "last_choice"], "search": {"evaluations": 4}}
    )


def test_a_shut_restaurant_is_no_rival_in_the_fit_or_in_its_market():
    fit = meals()
    assert fit.summary["holdout"]["log_loss"] == pytest.approx(np.log([2, 3]).mean(), abs=0.03)
    assert any("hours of 1 of 2 products are not used" in note for note in fit.summary["notes"])
    orders = footfall.run(fit.scenario, overrides={"steps": 4}, transactions=True).transactions
    shares = pd.crosstab(orders["time"].str[:5], orders["product"], normalize="index")
    np.testing.assert_allclose(shares.loc[["09:15", "20:30"]], [[1 / 3] * 3, [0.5, 0, 0.5]], atol=0.07)


def test_hours_in_another_time_zone_rule_out_no_order():
    assert meals(hours_late=-5).predictions["probability"].min() > 0.05


def test_habit_is_not_reported_as_exploration():
    rows = np.arange(600)
    habit = np.where(rows % 5, rows // 10 % 8, np.random.default_rng(0).integers(8, size=600))
    log = pd.DataFrame({"customer": rows // 10, "order": rows % 10, "product": habit})
    result = footfall.calibrate({"data": {"transactions": log}, "compare_models": ["directed_exploration"]})
    assert "keep to what they know" in result.lead()[0]


@pytest.mark.parametrize(("header", "columns"), [("city_name", {}), ("town", {"city": "town"})])
def test_a_city_is_a_market(job, header, columns):
    log = small_log(job)[0][["customer", "date", "product", "market"]].rename(columns={"market": header})
    stray = log[log["product"] == log["product"].value_counts().index[-1]][:1].assign(**{header: "border"})
    spec = load_job({"data": {"transactions": pd.concat([log, stray]), "columns": columns}})
    markets = Panel(load_dataset(spec.data), spec).market.catalog.markets
    assert set(markets) - {"border"} == set(log[header])
