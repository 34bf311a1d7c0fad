"""Awkward logs and jobs, through the public command."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.discrete.conditional_models import ConditionalLogit

import footfall
from abm.terms import TERMS
from footfall import InputError
from tests.planted import default_job, job_for, planted

QUICK = {"search": {"evaluations": 48}}


def random_log(products, lines=600, customers=40, seed=0):
    luck = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "customer": luck.integers(customers, size=lines).astype(str),
            "product": luck.choice(products, lines),
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(luck.integers(200, size=lines), unit="D"),
        }
    )


def fit(log, tables=None, **job):
    return footfall.calibrate({"data": {"transactions": log, **(tables or {})}} | QUICK | job)


def test_the_folder_can_be_moved_and_runs_as_the_object_does(tmp_path):
    scenario = planted(
        1, 300, 16, stores={"north": {}, "south": {"products": ["p0", "p1", "p2"], "prices": {"p0": 2.5}}}
    )
    fitted = footfall.calibrate(default_job(scenario, "prices", "promotions") | QUICK, out=tmp_path / "fit")
    folder = shutil.move(tmp_path / "fit", tmp_path / "moved")
    summary = json.loads((folder / "summary.json").read_text())
    assert set(summary["baselines"]) == {"random", "popular", "last_choice", "frequency"}
    predictions = pd.read_csv(folder / "predictions.csv")
    assert -np.log(predictions["probability"]).mean() == pytest.approx(summary["holdout"]["log_loss"])
    backtest = pd.read_csv(folder / "backtest.csv", parse_dates=["week"])
    assert (backtest["week"].dt.day_of_week == 0).all()
    assert (
        backtest["actual"].sum() == len(predictions) == pytest.approx(backtest["simulated"].sum(), rel=1e-4)
    )
    ran = footfall.run(folder / "scenario.yaml", transactions=True)
    assert ran.sales.equals(footfall.run(fitted.scenario).sales)
    south = ran.transactions[ran.transactions["store"] == "south"]
    assert set(south["product"]) == {"p0", "p1", "p2"} and set(south["price"][south["product"] == "p0"]) == {
        2.5
    }
    assert ran.transactions["date"].min() == predictions["date"].astype(
        "datetime64[us]"
    ).max() + pd.Timedelta(days=1)


@pytest.mark.parametrize("model", ["habitual", "full"])
def test_row_order_and_workers_leave_no_trace(model):
    job = default_job(planted(2, 200, 16), "promotions") | QUICK | {"model": model}
    shuffled = {name: table.sample(frac=1, random_state=1) for name, table in job["data"].items()}
    first, second = (
        footfall.calibrate(job, workers=1),
        footfall.calibrate(job | {"data": shuffled}, workers=4),
    )
    assert first.summary == second.summary and first.predictions.equals(second.predictions)


def test_one_line_of_a_basket_does_not_inform_the_other():
    log = random_log(list("abcd"))
    visit = {"customer": "7", "date": pd.Timestamp("2024-07-25")}
    alone, both = (
        fit(
            pd.concat([log, pd.DataFrame([visit | {"product": p} for p in basket])]),
            holdout={"from": "2024-06-01"},
        )
        for basket in ("b", "ab")
    )
    assert alone.predictions["probability"].iloc[-1] == pytest.approx(
        both.predictions["probability"].iloc[-1]
    )
    assert len(both.predictions) == len(alone.predictions) + 1


def test_names_stay_as_typed_and_stay_text(tmp_path):
    names = ["007", "7", "1234567890123456789", "no", "=1+1", "<b>x</b>"]
    log = random_log(names).replace({"customer": {"3": "NA"}})
    log.to_csv(tmp_path / "log.csv", index=False)
    footfall.calibrate({"data": {"transactions": tmp_path / "log.csv"}} | QUICK, out=tmp_path / "fit")
    ran = footfall.run(tmp_path / "fit")
    assert set(ran.sales["product"]) == set(names) and "NA" in ran.market.population.ids
    assert "<b>x</b>" not in (tmp_path / "fit" / "report.html").read_text()
    assert ",=1+1" not in (tmp_path / "fit" / "predictions.csv").read_text()


@pytest.mark.parametrize("model", ["habitual", "full"])
@pytest.mark.parametrize("prices", [{}, {"price": 2.5}])
def test_a_price_that_never_differs_is_named_as_not_estimable(model, prices):
    fitted = fit(random_log(list("abcd")).assign(**prices), model=model)
    assert "price" in fitted.summary["cannot_be_estimated"] and fitted.summary["weights"]["price"] == 0
    assert "price weight cannot be estimated" in " ".join(fitted.lead())


@pytest.mark.parametrize("model", ["habitual", "full"])
def test_identical_products_score_one_in_ten(model):
    fitted = fit(random_log([f"s{i}" for i in range(10)], 4000, 400), model=model)
    assert fitted.summary["holdout"]["hit_rate"] == pytest.approx(0.1, abs=0.03)
    assert fitted.summary["holdout"]["log_loss"] == pytest.approx(np.log(10), abs=0.03)
    assert fitted.summary["baselines"]["random"]["hit_rate"] == pytest.approx(0.1)


def test_an_attribute_that_the_fitted_products_lack_leaves_a_market_that_runs():
    products = pd.DataFrame({"product": list("abc"), "brand": list("AAB"), "size": np.nan})
    fitted = fit(random_log(list("abc")), {"products": products, "attributes": ["brand", "size"]})
    assert footfall.run(fitted.scenario).summary["purchases"] > 0


def test_by_default_a_price_rise_never_sells_more():
    job = default_job(planted(3, 400, 20), "prices", "promotions") | QUICK
    prices = job["data"]["prices"]
    job["data"]["prices"] = prices.assign(
        price=10 / prices["price"], regular_price=10 / prices["regular_price"]
    )
    fitted = footfall.calibrate(job)
    assert fitted.summary["coefficients"]["price"] == 0 and fitted.summary["unconstrained_price"]["high"] < 0
    assert "Not good for pricing" in fitted.lead()[1]
    plain = footfall.calibrate(job | {"shrinkage": False, "terms": ["appeal", "price"]})
    assert plain.summary["coefficients"]["price"] < 0 == plain.scenario.behavior.weights["price"]


def test_a_choice_table_with_unequal_shelves_gives_the_textbook_logit():
    luck, rows = np.random.default_rng(0), []
    for occasion in range(500):
        offered = luck.choice(5, luck.integers(3, 6), replace=False)
        price = luck.uniform(1, 3, len(offered)).round(2)
        best = np.argmax(0.3 * offered - 1.5 * price + luck.gumbel(size=len(offered)))
        rows += [(occasion, occasion % 100, f"p{p}", int(i == best), price[i]) for i, p in enumerate(offered)]
    table = pd.DataFrame(rows, columns=["occasion", "customer", "product", "chosen", "price"])
    job = {
        "terms": ["appeal", "price_level"],
        "shrinkage": False,
        "fixed": {"trembling_hand": 0},
        "holdout": {"fraction": 0},
    }
    fitted = footfall.calibrate({"data": {"choices": table}} | QUICK | job)
    columns = pd.get_dummies(table[["price", "product"]], drop_first=True, dtype=float)
    textbook = ConditionalLogit(table["chosen"], columns, groups=table["occasion"]).fit(method="newton")
    appeal = fitted.scenario.products.table["appeal"].to_numpy()
    ours = [-fitted.summary["coefficients"]["price_level"], *(appeal[1:] - appeal[0])]
    assert ours == pytest.approx(list(textbook.params), abs=2e-3)
    price = fitted.weights.set_index("term").loc["price_level"]
    assert price["high"] - price["low"] == pytest.approx(2 * 1.645 * textbook.bse["price"], rel=0.2)


def test_lopsided_cities_and_customers():
    cities = pd.DataFrame(
        {"product": [f"r{i}" for i in range(10_020)], "market": ["big"] * 10_000 + ["small"] * 20}
    )
    big = random_log(cities["product"][:10_000], 1200, 1).assign(customer="regular")
    fitted = fit(pd.concat([big, random_log(cities["product"][10_000:-1])]), {"products": cities})
    small = fitted.predictions[fitted.predictions["customer"] != "regular"]
    assert -np.log(small["probability"]).mean() == pytest.approx(np.log(19), abs=0.3)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"choice": "max", "objective": "log_loss", "fixed": {"trembling_hand": 0}}, "infinite"),
        ({"model": "habitul"}, "Did you mean 'habitual'"),
        ({"terms": ["memroy"]}, "Did you mean 'memory'"),
        ({"holdout": {"from": "2031-01-01"}}, "log ends on"),
        ({"holdout": {"from": "2020-01-01"}}, "leaves 0 purchases"),
    ],
)
def test_a_bad_job_says_what_to_do(job, message):
    with pytest.raises(InputError, match=message):
        fit(random_log(list("abc")), **job)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    lines=st.integers(1, 90),
    products=st.integers(1, 4),
    customers=st.sampled_from([1, 3, 80]),
    prices=st.sampled_from([[np.nan], [0.0, 1.0], [1.0, np.nan, 2.5], [1e-6, 1e6]]),
    days=st.sampled_from([1, 2, 300]),
    job=st.sampled_from(
        [
            {},
            {"model": "habitual"},
            {"model": "max_utility", "objective": "log_loss"},
            {"segments": 2},
            {"objective": "hit_rate"},
        ]
    ),
)
def test_any_small_log_ends_in_a_runnable_market_or_a_clear_error(
    lines, products, customers, prices, days, job
):
    luck = np.random.default_rng(lines)
    log = random_log(list("abcd")[:products], lines, customers, lines).assign(
        price=luck.choice(prices, lines),
        store=luck.choice(["x", "y", "z", None], lines),
        date=pd.Timestamp("2024-01-01") + pd.to_timedelta(luck.integers(days, size=lines), unit="D"),
    )
    try:
        fitted = fit(log, **job)
    except InputError as error:
        assert len(str(error)) > 30
    else:
        assert np.isfinite(fitted.summary["training"]["loss"]) and "<h1" in fitted.html()
        assert len(footfall.run(fitted.scenario, overrides={"steps": 2}).sales)


def test_descriptions_stand_beside_ids_and_are_no_attribute():
    log = random_log(list("abc")).assign(price=2.0)
    fitted = fit(log.assign(Description=log["product"] + " jar"))
    assert footfall.run(fitted).market.catalog.attributes == []
    for table in (footfall.recommend(fitted, "7").recommendations, footfall.elasticities(fitted).own):
        assert list(table["name"]) == list(table["product"] + " jar")


def test_a_term_of_your_own_gets_the_network_that_it_was_simulated_on(monkeypatch):
    monkeypatch.setitem(TERMS, "degree", None)

    class Degree(footfall.Term):
        name = "degree"

        def values(self, block):
            return np.outer(
                self.market.network[block.consumer].sum(axis=1) / 10, np.arange(block.shape[1]) % 2
            )

    scenario = planted(1, 500, 10, 4, {"price": 0.3, "degree": 0.1}, network={"kind": "scale_free"})
    summary = footfall.calibrate(job_for(scenario) | QUICK).summary
    assert summary["coefficients"]["degree"] == pytest.approx(2.5, rel=0.3)


def test_a_rise_written_in_percent_is_refused():
    with pytest.raises(InputError, match=r"For 5% write 0\.05"):
        footfall.run(planted(events=[{"kind": "price", "change": 5}]))
