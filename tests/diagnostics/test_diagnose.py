import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import entropy
from typer.testing import CliRunner

import footfall
from footfall.cli import cli
from footfall.reports.diagnosis import Diagnosis
from footfall.studies.diagnostics import estimates
from footfall.studies.diagnostics.features import _mixed_logit
from footfall.studies.diagnostics.orders import measure_orders
from footfall.studies.diagnostics.signatures import exploration_signatures

FAMILIES = [["Thai", "Indian", "<b>x</b>"], ["Burgers", "Pizza", "Chicken"]]


def diners(customers=900, orders=10, cities=6, seed=0):
    """They stay after good meals, like cheap places and keep to a family of cuisines unless let down."""
    random, size = np.random.default_rng(seed), 60
    city, cuisine = np.repeat(np.arange(cities), size), np.arange(cities * size) % 6
    quality = 3.2 + 0.8 * city / cities + random.normal(0, 0.4, len(city))
    price = random.uniform(8, 20, len(city))
    restaurants = pd.DataFrame({"product": np.arange(len(city)), "market": city, "price": price})
    restaurants["cuisine"] = np.ravel(FAMILIES)[cuisine]
    restaurants["delivery_time"] = random.gamma(4, 8, len(city))
    home = np.arange(customers) % cities
    menu = home[:, None] * size + np.arange(size)
    last, liked, rounds = menu[:, 0] + random.integers(size, size=customers), np.zeros(customers, bool), []
    for number in range(orders):
        related = cuisine[menu] // 3 == cuisine[last, None] // 3
        appeal = related * np.where(liked, 3, 1)[:, None] - 0.1 * price[menu] + random.gumbel(size=menu.shape)
        stays = random.random(customers) < liked * (0.7 - 0.6 * home / cities)
        last = np.where(stays, last, menu[:, 0] + appeal.argmax(axis=1))
        rating = np.clip(np.round(quality[last] + random.normal(0, 0.8, customers)), 1, 5)
        liked = rating > quality[last]
        date = pd.Timestamp("2025-01-06") + pd.Timedelta(weeks=number)
        rounds.append(
            pd.DataFrame({"customer": range(customers), "product": last, "date": date, "rating": rating})
        )
    return pd.concat(rounds, ignore_index=True), restaurants


@pytest.fixture(scope="module")
def diagnosis():
    return Diagnosis.of(exploration_signatures(*diners()))


def test_planted_behaviour_is_found(diagnosis):
    found = diagnosis.signatures.set_index("signature")
    rising = ["reorder_by_error", "stay_in_cluster_after_good", "same_cuisine_lift"]
    assert (found.loc[[*rising, "city_exploration_by_rating"], "low"] > 0).all()
    assert (found.loc[["exploration_over_random", "stay_in_cluster_after_bad"], "high"] < 0).all()
    assert found.loc["reorder_by_error", "direction"] == "as published"
    gap = found.loc["entropy_after_bad", "value"] - found.loc["entropy_after_good", "value"]
    assert found.loc["entropy_bad_minus_good", "value"] == pytest.approx(gap)
    clusters = diagnosis.cuisine_clusters.groupby("cluster")["cuisine"].agg(frozenset)
    assert set(clusters) == set(map(frozenset, FAMILIES))
    too_rare = {"new_at_order_20", "explore_by_rating_count_over_500", "explore_at_long_delivery"}
    assert set(diagnosis.skipped["signature"]) == too_rare
    assert "<b>x" not in diagnosis.html()


def test_the_order_of_rows_does_not_matter(diagnosis):
    shuffled = [table.sample(frac=1, random_state=1) for table in diners()]
    pd.testing.assert_frame_equal(
        Diagnosis.of(exploration_signatures(*shuffled)).signatures, diagnosis.signatures
    )


def test_measures_match_a_plain_loop():
    orders, _ = diners(customers=40, cities=1)
    orders.loc[::7, "rating"] = np.nan
    log = measure_orders(orders)
    for row in log.itertuples():
        earlier = orders.loc[
            (orders["product"] == np.unique(orders["product"])[row.product]) & (orders["date"] < row.date),
            "rating",
        ]
        own = log.loc[log["customer"] == row.customer, "product"].tolist()
        ahead = own[row.past_orders + 1 :]
        expected = [
            earlier.count(),
            earlier.mean(),
            earlier.var() if earlier.count() >= 5 else np.nan,
            row.product not in own[: row.past_orders],
            row.product in ahead if ahead else np.nan,
            entropy(np.unique(ahead[:4], return_counts=True)[1]) if len(ahead) >= 4 else np.nan,
        ]
        measured = [row.rating_count, row.mean_rating, row.rating_variance, row.new, row.returns, row.entropy]
        assert measured == pytest.approx(np.array(expected, float), nan_ok=True, abs=1e-7)


def test_random_diners_match_the_random_explorer():
    random = np.random.default_rng(0)
    orders = pd.DataFrame({"customer": np.arange(20_000) // 10, "order": np.arange(20_000) % 10})
    orders["product"] = random.integers(12, size=len(orders)) + 12 * (orders["customer"] % 2)
    result = Diagnosis.of(exploration_signatures(orders.assign(market=orders["customer"] % 2)))
    assert result.summary["signatures"]["exploration_over_random"] == pytest.approx(0, abs=0.01)
    assert result.summary["skipped"]["rating_new"] == "needs rating"


def test_intervals_cover_the_truth_when_a_customers_orders_are_alike():
    random, who = np.random.default_rng(0), pd.Series(np.arange(2000) // 10)
    covered = []
    for _ in range(300):
        x, y = (pd.Series(random.normal(size=200)[who] + random.normal(size=2000)) for _ in "xy")
        gap = estimates.difference(y.where(x > 0), y.where(x <= 0), who)
        covered.append(
            [e.low < 0 < e.high for e in (estimates.mean(x, who), estimates.correlation(x, y, who), gap)]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_a_feature_that_does_nothing_is_rarely_found_when_restaurants_differ():
    random, rows = np.random.default_rng(0), np.arange(4000)
    who = pd.DataFrame({"customer": rows // 10, "product": rows % 80})
    found = []
    for _ in range(100):
        feature, charm = random.normal(size=(2, 80))[:, who["product"]]
        r = estimates.correlation(pd.Series(feature), pd.Series(charm + random.normal(size=4000)), who)
        found.append(not r.low < 0 < r.high)
    assert np.mean(found) <= 0.12


def test_the_mixed_regression_recovers_planted_slopes():
    random, who, slopes = np.random.default_rng(0), np.arange(8000) // 20, np.array([0.8, -0.4, 0])
    x = random.normal(size=(len(who), 3))
    y = random.random(len(who)) < expit(x @ slopes + random.normal(0, 1.5, 400)[who])
    fitted, errors = _mixed_logit(y.astype(float), x, who, np.arange(len(who)) % 199)
    assert (abs(fitted - slopes) < 3 * errors).all()
    assert errors.max() < 0.05


def test_a_tiny_log_is_reported_as_too_little(tmp_path):
    orders = pd.DataFrame({"customer": "a", "product": ["007", "007", "7"], "rating": [5, 5, 0]})
    result = footfall.diagnose(orders.assign(date="2025-01-06 12:30"), out=tmp_path)
    assert (result.summary["orders"], result.summary["restaurants"]) == (2, 2)
    assert footfall.load_result(tmp_path).signatures.empty


def test_the_command_reads_a_job_and_the_optional_columns(diagnosis, tmp_path):
    orders, restaurants = diners()
    orders.merge(restaurants[["product", "delivery_time"]]).to_csv(tmp_path / "orders.csv", index=False)
    places = restaurants.drop(columns="delivery_time").rename(columns={"market": "City", "cuisine": "Food"})
    places.to_csv(tmp_path / "places.csv", index=False)
    job = tmp_path / "job.yaml"
    job.write_text(
        "data: {transactions: orders.csv, products: places.csv, columns: {cuisine: Food}}\nmodel: full"
    )
    done = CliRunner().invoke(cli, ["diagnose", str(job), "-o", str(tmp_path / "out")])
    assert done.exit_code == 0, done.output
    saved = footfall.load_result(tmp_path / "out")
    assert list(saved.signatures)[:5] == ["signature", "value", "low", "high", "published"]
    sampled = {
        "city_success_by_predictability": saved.summary["signatures"]["city_success_by_predictability"]
    }
    assert saved.summary["signatures"] == pytest.approx(diagnosis.summary["signatures"] | sampled, abs=0.005)


def test_a_missing_file_is_bad_input(tmp_path):
    done = CliRunner().invoke(cli, ["diagnose", str(tmp_path / "none.csv"), "-o", str(tmp_path / "out")])
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "none.csv" in done.output


def test_columns_name_a_users_own_headers():
    rows = np.arange(600)
    orders = pd.DataFrame({"eater": rows // 6, "order": rows % 6, "venue": rows % 7, "town": rows // 300})
    result = footfall.diagnose(orders, columns={"customer": "eater", "product": "venue", "city": "town"})
    assert result.cities["orders"].tolist() == [300, 300]
