from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import footfall
from footfall.studies.intervals import interval

RISE = [{"kind": "price", "products": ["big"], "change": 0.1}]


def test_an_inert_change_is_exactly_zero(command, shelf):
    files = {
        "base": shelf
        | {
            "demand": {"category_elasticity": -1, "quantity": 1.5},
            "uncertainty": {"names": ["price"], "covariance": [[0.1]]},
        },
        "same": {"extends": "base.yaml", "events": [{"kind": "price", "change": 0}]},
        "late": {"extends": "base.yaml", "events": [{"kind": "promotion", "products": ["sku1"], "start": 4}]},
    }
    command("compare", "base.yaml", "same.yaml", "late.yaml", "--replicates", "2", "-o", "out", **files)
    saved = footfall.load_result("out")
    assert list(saved.effects.columns[:7]) == [
        "variant",
        "product",
        "base_units",
        "variant_units",
        "change",
        "low",
        "high",
    ]
    assert not saved.measures.query("variant == 'same'")[["change", "low", "high"]].any(axis=None)
    assert saved.over_time.query("variant == 'late'").groupby("step")["change"].any().tolist() == [
        False
    ] * 3 + [True]


def test_effects_match_the_logit_worked_by_hand(jars):
    result = footfall.compare(jars, RISE, replicates=4)
    effects = result.effects.set_index("product")
    after = np.array([0.7 / 1.1**2, 0.2, 0.1])
    assert (effects["variant_units"] / effects["base_units"].sum()).tolist() == pytest.approx(
        after / after.sum(), rel=1e-4
    )
    big = effects.loc["big"]
    assert big["margin_change"] == pytest.approx(1.2 * big["variant_units"] - big["base_units"], rel=1e-4)
    assert result.sources["share"].tolist() == pytest.approx([2 / 3, 1 / 3, 0], abs=1e-4)
    assert "fixed market" in " ".join(result.lead())
    market = result.measures.query("level == 'market'").set_index("measure")["base"]
    none, one = np.exp(-3), 3 * np.exp(-3)
    assert market[["penetration", "repeat_rate"]].tolist() == pytest.approx(
        [1 - none, (1 - none - one) / (1 - none)], abs=0.02
    )


def test_expected_sales_agree_with_drawn_sales(shelf):
    market = shelf | {
        "demand": {"category_elasticity": -1, "quantity": 1.5, "quantity_elasticity": -2},
        "stores": {"north": {}, "south": {}},
        "segments": {"strict": {"choice": "max"}, "loose": {}},
    }
    events = [{"kind": "promotion", "products": ["sku1"], "discount": 0.3, "stores": ["north"], "end": 2}]
    result = footfall.compare(market, events, replicates=6)
    drawn = footfall.run(market | {"events": events}, replicates=6).totals.set_index("product")
    for name in ("units", "revenue"):
        rows = result.measures.query("level == 'product' and measure == @name")
        expected = rows.query("segment == 'all'").set_index("name")["value"]
        assert (expected - drawn[name]).abs().sum() < 0.04 * expected.sum()
        assert rows["value"].sum() == pytest.approx(2 * expected.sum())
    assert result.sources.set_index("source").loc["new demand", "low"] > 0
    assert result.periods.set_index("period").loc["after", "low"] > 0


def test_more_runs_do_not_shrink_the_fits_uncertainty(jars):
    market = jars | {"steps": 1, "uncertainty": {"names": ["price"], "covariance": [[0.3**2]]}}
    big = footfall.compare(market, RISE, replicates=40).effects.iloc[0]
    assert (big["high"] - big["low"]) / -big["change"] == pytest.approx(2 * 1.645 * 0.3 / 2, rel=0.3)


@pytest.mark.parametrize(("doubt", "noise"), [(0, 1), (0.2, 0.02), (0.2, 0.2), (0.6, 0.05)])
def test_intervals_cover_as_often_as_they_claim(doubt, noise):
    normal = np.random.default_rng(1).standard_normal
    estimate, luck = np.exp(doubt * normal(4000)), noise * normal((16, 4000))
    _, low, high = interval(
        estimate + luck, estimate * np.exp(doubt * normal(luck.shape)) + luck if doubt else None
    )
    assert np.mean((low <= 1) & (high >= 1)) == pytest.approx(0.9, abs=0.04)


def test_a_draw_near_zero_does_not_stretch_the_far_end():
    drawn = np.r_[np.linspace(0.7, 1.3, 15), 0.01][:, None]
    _, low, high = interval(np.ones_like(drawn), drawn)
    assert 0.5 < low[0] < 1 < high[0] < 2


def test_a_launch_takes_most_from_its_like():
    products = [
        {"product": name, "price": 3, "sweetness": x}
        for name, x in [("dry", 0), ("plain", 0.5), ("sweet", 1)]
    ]
    market = {"steps": 2, "products": products, "behavior": {"weights": {"ideal_point": 1}}}
    launch = [{"kind": "launch", "product": {"product": "new", "price": 3, "sweetness": 0.95}}]
    effects = footfall.compare(market, launch, replicates=2).effects.set_index("product")
    assert effects["change"].sort_values().index.tolist() == ["sweet", "plain", "dry", "new"]
    assert effects.loc["new", "base_units"] == 0


def test_margin_needs_costs_and_never_invents_them(jars):
    for row in jars["products"]:
        del row["cost"]
    bare = footfall.compare(jars, RISE, replicates=1)
    assert "margin" not in set(bare.measures["measure"]) and "cost is missing" in " ".join(bare.lead())
    costs = pd.DataFrame({"product": ["big"], "cost": [0.5]})
    measures = footfall.compare(jars, RISE, costs=costs, margin=0.2, replicates=1).measures
    base = measures.query("level == 'product'").pivot(index="name", columns="measure", values="base")
    assert (base["margin"] / base["units"]).tolist() == pytest.approx([1.5, 1, 0.6])


@pytest.mark.parametrize(("change", "warned"), [(0.04, False), (0.1, True)])
def test_it_says_when_a_price_is_beyond_the_data(jars, change, warned):
    jars["products"][0].update(lowest_price=1.5, highest_price=2.1)
    result = footfall.compare(jars, [RISE[0] | {"change": change}], replicates=1)
    assert ("outside what the data saw" in " ".join(result.lead())) == warned


@pytest.mark.parametrize(
    ("variant", "message"),
    [({"steps": 5}, "same `steps`"), ({"events": [RISE[0] | {"products": ["bog"]}]}, "Did you mean 'big'")],
)
def test_bad_variants_are_refused(command, jars, variant, message):
    output = command("compare", "base.yaml", "v.yaml", "-o", "out", status=2, base=jars, v=variant)
    assert message in output and "v.yaml" in output and not Path("out").exists()


def test_units_and_revenue_of_a_general_rise_tell_one_story(jars):
    """Some draws of a weak category response are near zero, which must not stretch the far end."""
    weak = {"names": ["attraction"], "covariance": [[0.1]]}
    demand = {"buy_probability": 0.4, "attraction": 0.3, "quantity": 1.5, "quantity_elasticity": -0.01}
    market = jars | {"demand": demand, "uncertainty": weak}
    whole = footfall.compare(market, [{"kind": "price", "change": 0.05}]).summary["market"]
    units, revenue = (next(iter(whole.values()))[name] for name in ("units", "revenue"))
    assert units["low"] < units["change"]
    assert 1.05 * (1 + units["low"] / units["base"]) == pytest.approx(
        1 + revenue["low"] / revenue["base"], abs=0.01
    )


def test_a_few_missing_costs_are_named(jars):
    del jars["products"][2]["cost"]
    assert "A cost is missing for small," in " ".join(footfall.compare(jars, RISE, replicates=1).lead())


def test_a_price_in_the_products_table_acts_as_a_price_event(jars):
    market = jars | {"demand": {"category_elasticity": -1}}
    dearer = market | {"products": [jars["products"][0] | {"price": 2.2}, *jars["products"][1:]]}
    effects = footfall.compare(market, RISE, dearer, replicates=2).effects
    by_event, by_table = effects["change"].to_numpy().reshape(2, -1)
    assert by_table == pytest.approx(by_event, rel=1e-4) and by_table.sum() < -100
    study = {"scenario": market, "vary": {"products.big.price": [2, 2.2]}, "replicates": 2}
    units = footfall.sweep(study).points.query("measure == 'units'")["value"]
    assert units.diff().iloc[1] == pytest.approx(by_event.sum(), rel=1e-3)


def test_a_general_rise_has_no_rivals_and_no_change_no_charts(jars):
    events = [{"kind": "price", "change": 0.05}], [{"kind": "price", "products": ["big"], "change": 0}]
    result = footfall.compare(jars, *events, replicates=2)
    assert result.lead()[0].startswith("Variant 1: Over 3 weeks") and "volume" not in result.lead()[0]
    assert result.details("Variant 2") == [result.lead()[1].removeprefix("Variant 2: ")]
