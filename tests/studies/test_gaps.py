"""Questions that a market cannot answer, and variants that change nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import footfall

CANNOT = "The data cannot answer"
RISE = {"kind": "price", "products": ["big"], "change": 0.1}
DISPLAY = {"kind": "promotion", "products": ["big"]}


@pytest.fixture
def fit(jars):
    """As a calibration writes it from a log with price changes and no promotions."""
    rows = [
        row | {"lowest_price": row["price"] / 2, "highest_price": row["price"] * 2}
        for row in jars["products"]
    ]
    return jars | {"products": rows, "replicates": 2}


@pytest.fixture
def unpriced(fit):
    return fit | {"behavior": {"weights": {"memory": 1}, "sharpness": 2}}


def test_a_log_without_price_changes_answers_no_price_question(command):
    luck = np.random.default_rng(1)
    log = pd.DataFrame(
        {"customer": luck.integers(60, size=900), "product": luck.choice(["big", "b", "c"], 900)}
    )
    log["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(luck.integers(140, size=900), "D")
    log["price"] = log["product"].map({"big": 2.0, "b": 3.0, "c": 4.0})
    footfall.calibrate({"data": {"transactions": log}, "search": {"evaluations": 8}}, out="fit")
    scenario = {"extends": "fit", "steps": 2, "events": [RISE]}
    files = {
        "rise": {"events": [RISE]},
        "grid": {"scenario": scenario, "vary": {"events.0.change": [0, 0.1]}},
        "best": {"scenario": "fit", "objective": "revenue", "decide": {"prices": ["big"]}},
    }
    comparing = ["compare", "fit", "rise.yaml", "--set", "steps=2", "--replicates", "2"]
    for arguments in (comparing, ["elasticities", "fit"], ["sweep", "grid.yaml"]):
        output = command(*arguments, "-o", arguments[0], **files)
        assert CANNOT in output and "0.0%" not in output and "0.00" not in output
        assert CANNOT in footfall.load_result(arguments[0]).lead()[0]
        assert CANNOT in Path(arguments[0], "report.html").read_text(encoding="utf-8")
    assert pd.read_csv("compare/effects.csv")["revenue_change"].isna().all()
    assert CANNOT in command("optimize", "best.yaml", status=2)


def test_prices_in_any_table_are_a_price_change(unpriced):
    table = {"products": [unpriced["products"][0] | {"price": 3, "cost": 2}, *unpriced["products"][1:]]}
    store = {"stores": {"north": {"prices": {"big": 3}}}}
    result = footfall.compare(unpriced | {"stores": {"north": {}}}, table, store)
    assert len(result.summary["unanswered"]) == 2 and result.brief() is None


def test_a_stated_category_elasticity_still_counts(unpriced):
    market = unpriced | {"demand": {"category_elasticity": -1}}
    result = footfall.compare(market, [{"kind": "price", "change": 0.1}])
    assert result.lead()[0].startswith(CANNOT) and result.effects["change"].sum() < 0
    summary = footfall.elasticities(market).summary
    assert summary["category_elasticity"]["estimate"] == pytest.approx(-1, rel=0.02) and summary["gaps"]


def test_of_an_unseen_promotion_only_the_discount_is_answered(fit):
    result = footfall.compare(fit, [RISE], [DISPLAY], [DISPLAY | {"discount": 0.2}])
    assert result.summary["unanswered"] == ["Variant 2"] and not result.summary["gaps"]["Variant 1"]
    assert CANNOT in result.lead()[0] and "beyond its discount" in result.lead()[1]
    assert result.effects.query("variant == 'Variant 3'")["change"].iloc[0] > 0
    study = {"scenario": fit, "objective": "revenue", "search": {"evaluations": 8}}
    assert (
        "beyond its discount"
        in footfall.optimize(study | {"decide": {"promotion": {"brand": "B"}}}).lead()[0]
    )


@pytest.mark.parametrize(("general", "unanswered"), [({}, ["Variant 2"]), ({"promotion": 1}, [])])
def test_an_unseen_kind_of_promotion_is_named(fit, general, unanswered):
    market = fit | {
        "promotion_kinds": {"display": 0.5, "mailer": 0.5},
        "behavior": {"weights": {"price": 1, "promotion:display": 1} | general},
    }
    summary = footfall.compare(market, *([DISPLAY | {"kinds": k}] for k in ("display", "mailer"))).summary
    assert not summary["gaps"]["Variant 1"] and "mailer" in summary["gaps"]["Variant 2"][0]
    assert summary["unanswered"] == unanswered


def test_a_weight_that_the_fit_lacks_is_an_assumption(fit):
    assert footfall.compare(fit, {"behavior": {"weights": {"promotion": 0.3}}}).lead()[0].startswith(CANNOT)
    assert (
        CANNOT in footfall.sweep({"scenario": fit, "vary": {"behavior.weights.memory": [0, 0.3]}}).lead()[0]
    )
    assert not footfall.sweep({"scenario": fit, "vary": {"behavior.weights.price": [0, 2]}}).summary["gaps"]


def test_a_price_weight_from_constant_prices_is_not_trusted(jars):
    rows = [row | {"lowest_price": row["price"], "highest_price": row["price"]} for row in jars["products"]]
    assert footfall.elasticities(jars | {"products": rows}).lead()[0].startswith(CANNOT)


def test_any_term_that_reads_prices_answers(fit):
    assert not footfall.elasticities(fit | {"behavior": {"weights": {"price_level": 1}}}).summary["gaps"]


@pytest.mark.parametrize(
    ("variant", "reason"),
    [
        ({"seed": 5}, "same market as its base"),
        ([RISE | {"change": 0}], "as it was"),
        ([DISPLAY], "lacks a promotion weight"),
        ({"behavior": {"memory_half_life": 5}}, "behavior.memory_half_life (its term has no weight)"),
        ({"network": {"kind": "complete"}}, "network.kind"),
    ],
)
def test_a_variant_that_changes_nothing_says_why(jars, variant, reason):
    assert reason in footfall.compare(jars, variant, replicates=1).lead()[0]


def test_keys_and_decisions_that_nothing_reads_are_named(jars):
    vary = {"steps": [1, 2], "products.big.cost": [1, 2], "behavior.memory_half_life": [2, 4]}
    assert (
        footfall.sweep({"scenario": jars, "vary": vary})
        .lead()[1]
        .endswith("in behavior.memory_half_life (its term has no weight).")
    )
    rows = [row | {"size": size} for size, row in enumerate(jars["products"])]
    design = {"product": {"brand": "A", "appeal": 0}, "vary": {"size": [1, 3], "price": [2, 3]}}
    market = jars | {"products": rows, "scales": {"price": 3}}
    study = {"scenario": market, "objective": "revenue", "search": {"evaluations": 8}, "replicates": 1}
    assert footfall.optimize(study | {"decide": {"design": design}}).summary["idle"] == ["new product's size"]
