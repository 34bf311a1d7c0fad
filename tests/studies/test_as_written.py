"""What a user writes in a study takes effect, or is refused."""

from pathlib import Path

import pandas as pd
import pytest

import footfall

RISE = [{"kind": "price", "products": ["big"], "change": 0.1}]
DEAL = {"kind": "promotion", "products": ["small"], "discount": 0.5}
LIFT = 4 / (0.9 + 0.4) - 1  # of a share of 0.1 whose odds grow fourfold


@pytest.fixture
def study(jars):
    return {
        "scenario": jars | {"steps": 1, "replicates": 2},
        "focus": {"products": "big"},
        "objective": "margin",
        "decide": {"prices": {"big": [1.5, 4]}},
        "search": {"evaluations": 60},
    }


@pytest.mark.parametrize(
    "floor", [{"units": "90%"}, {"units": "-10%"}, {"share": "90% of today"}, {"share": "63%"}]
)
def test_a_floor_may_be_a_percentage(study, floor, tmp_path):
    result = footfall.optimize(study | {"at_least": floor}, out=tmp_path / "out")
    units = result.outcome.set_index("measure").loc["units"]
    assert 0.9 <= units["value"] / units["base"] < 0.93  # without the floor, about 0.55
    assert result.comparison.summary["replicates"] == 2


@pytest.mark.parametrize("limits", [["90%", "110%"], ["-10%", "10%"], [1, "+10%"]])
def test_price_limits_may_be_percentages(study, limits):
    result = footfall.optimize(study | {"decide": {"prices": {"big": limits}}})
    assert result.summary["plan"]["price of big"] == 2.2


def test_other_limits_may_be_percentages(study):
    decide = {"promotion": {"products": "big", "discount": ["10%", "20%"]}, "range": {"keep": "50%"}}
    plan = footfall.optimize(study | {"objective": "revenue", "decide": decide}).summary["plan"]
    assert 0.1 <= plan["discount"] <= 0.2 and sum(kept is True for kept in plan.values()) == 1
    design = {"replaces": "big", "vary": {"price": ["120%", "120%"]}}
    assert (
        footfall.optimize(study | {"decide": {"design": design}}).summary["plan"]["new product's price"]
        == 2.4
    )


def test_a_sweeps_percentage_is_a_share_or_a_part_of_today(jars):
    vary = {
        "products.big.price": ["90%", "+10%"],
        "events.0.discount": ["20%"],
        "consumers.count": ["50%"],
        "events.1.price": ["110%"],
    }
    events = [DEAL, {"kind": "price", "products": ["mid"], "price": 5}]
    points = footfall.sweep({"scenario": jars | {"events": events}, "vary": vary}).points
    assert points[list(vary)].drop_duplicates().to_numpy().tolist() == [
        [1.8, 0.2, 500, 5.5],
        [2.2, 0.2, 500, 5.5],
    ]


def test_a_margin_and_a_price_change_may_be_percentages(jars):
    del jars["products"][0]["cost"]
    assert "a margin of 12.5%" in " ".join(footfall.compare(jars, RISE, margin="12.5%", replicates=1).lead())
    assert footfall.elasticities(jars, change="0.5%").summary["change"] == 0.005


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"at_least": {"share": 35}}, "0.35 or 35%"),
        ({"at_least": {"share": "99.9%"}}, "98% of today"),
        ({"focus": {"products": None}}, "empty"),
        ({"focus": {}, "objective": "share"}, "always 1"),
        ({"decide": {"prices": {"big": [1, 20]}}}, "200% at most"),
        ({"decide": {"promotion": {"discount": [0, 40]}}}, "0.2 or 20%"),
        ({"decide": {"range": {"keep": 0.5}}}, "whole number"),
        ({"decide": {"design": {"vary": {"price": ["90%", "110%"]}}}}, "has a price today"),
        ({"decide": {"design": {"product": {"price": 3}, "vary": {"price": [2, 4]}}}}, "one place"),
    ],
)
def test_a_search_refuses_what_cannot_take_effect(study, changes, message):
    with pytest.raises(footfall.InputError, match=message):
        footfall.optimize(study | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vary": {"products.big.prise": [1, 2]}}, "Did you mean 'price'"),
        ({"vary": {"replicates": [1, 2]}}, "own `replicates`"),
        ({"vary": {"seed": [1, 2]}, "seed": 3}, "own `replicates` and `seed`"),
        ({"vary": {"steps": [1, 2]}, "samples": 8}, "leave out `samples`"),
        ({"vary": {"behavior.memory_half_life": ["50%"]}}, "give numbers"),
    ],
)
def test_a_sweep_refuses_what_cannot_take_effect(jars, changes, message):
    with pytest.raises(footfall.InputError, match=message):
        footfall.sweep({"scenario": jars} | changes)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (footfall.elasticities, {"change": 0}, "0.05 or 5%"),
        (footfall.elasticities, {"change": 5}, "0.05 or 5%"),
        (footfall.elasticities, {"products": []}, "products"),
        (footfall.recommend, {"customer": []}, "blank"),
        (footfall.recommend, {"customer": "007"}, "is '7' in the market"),
        (footfall.recommend, {"purchases": [{"customer": "07", "product": "big"}]}, "is '7' in the market"),
        (footfall.recommend, {"top": 2.5}, "whole number"),
    ],
)
def test_arguments_that_cannot_take_effect_are_refused(jars, function, arguments, message):
    with pytest.raises(footfall.InputError, match=message):
        function(jars, **arguments)


def test_every_row_of_a_costs_table_is_accounted_for(jars):
    def lead(products, costs):
        table = pd.DataFrame({"product": products, "cost": costs})
        return " ".join(footfall.compare(jars, RISE, costs=table, replicates=1).lead())

    assert "not in this market: soap" in lead(["big", "soap"], [1, 1])
    assert "above the price of big" in lead(["big"], [150])
    for products, message in (
        (["mid", "BIG"], "is 'big'"),
        (["mid", None], "blank"),
        (["x", "y"], "no product"),
    ):
        with pytest.raises(footfall.InputError, match=message):
            lead(products, [1, 2])


@pytest.mark.parametrize(
    ("timings", "days"),
    [
        ([(3, 3)], {"during": 7, "after": 21}),
        ([(2, 2), (5, 5)], {"during": 14, "after": 21}),
        ([(4, None)], {"during": 21}),
        ([("2024-01-11", "2024-01-17")], {"during": 7, "after": 25}),
    ],
)
@pytest.mark.parametrize("step", ["week", "day"])
def test_during_is_the_days_on_which_the_variants_events_run(jars, timings, days, step):
    own = {"kind": "promotion", "products": ["mid"], "start": 1, "end": 1}
    market = jars | {
        "start": "2024-01-01",
        "step": step,
        "steps": 6 if step == "week" else 42,
        "events": [own],
    }
    if step == "day" and isinstance(timings[0][0], int):
        timings = [(7 * start - 6, end and 7 * end) for start, end in timings]
    events = [DEAL | {"start": start, "end": end} for start, end in timings]
    result = footfall.compare(market, events, replicates=2)
    periods = result.periods.set_index("period")
    assert periods["days"].to_dict() == days
    assert periods.loc["during", "change"] / periods.loc["during", "base"] == pytest.approx(LIFT, rel=1e-4)
    assert f"{LIFT:+.1%}" in " ".join(result.lead())


def test_dropping_a_deal_of_the_base_has_its_period(jars):
    result = footfall.compare(jars | {"events": [DEAL | {"start": 2, "end": 2}]}, jars, replicates=1)
    during = result.periods.iloc[0]
    assert during["base"] / during["value"] == pytest.approx(1 + LIFT, rel=1e-4)


@pytest.mark.parametrize("more", [{}, {"steps": 2}, {"name": "x", "consumers": {"count": 1000}}])
def test_a_variant_of_tables_inherits_its_base(command, jars, more):
    base = jars | {"events": [{"kind": "price", "products": ["mid"], "change": -0.2}]}
    pd.DataFrame(jars["products"]).assign(price=[2.2, 5, 3], cost=1.5).to_csv("new.csv", index=False)
    files = {"base": base, "table": {"products": "new.csv"} | more, "event": {"events": RISE}}
    command("compare", "base.yaml", "table.yaml", "event.yaml", "--set", "steps=2", "-o", "out", **files)
    by_table, by_event = pd.read_csv(Path("out/effects.csv"))["change"].to_numpy().reshape(2, -1)
    assert by_table == pytest.approx(by_event, rel=1e-4) and by_table[0] < 0


@pytest.mark.parametrize(("unit", "price"), [(0.35, 1), (500, 0.00145), (1e-5, 1e5), (1e-3, 1e-4)])
def test_the_unit_of_quantity_or_money_only_scales_the_answers(jars, study, unit, price):
    rows = [row | {"price": row["price"] * price, "cost": row["cost"] * price} for row in jars["products"]]
    scaled = jars | {"products": rows, "demand": {"unit": unit}}
    plain, result = (footfall.compare(market, RISE, replicates=2) for market in (jars, scaled))
    for column, factor in ("change", unit), ("margin_change", unit * price):
        assert (result.effects[column] / factor).tolist() == pytest.approx(
            plain.effects[column].tolist(), rel=1e-3
        )
    assert plain.lead()[2].startswith("The volume") and result.lead()[2] == plain.lead()[2]
    headline = float(result.key_figures()[0].value.replace(",", ""))
    assert headline == pytest.approx(result.effects["change"][0], rel=0.05)
    run = footfall.run(scaled)
    assert run.summary["units"] == pytest.approx(unit * run.summary["purchases"])
    shown = [float(figure.value.replace(",", "")) for figure in run.key_figures()[1:3]]
    assert shown == pytest.approx([run.summary["units"], run.sales["revenue"].sum()], rel=0.05)
    assert footfall.elasticities(scaled).own["units"][0] == pytest.approx(700 * unit, rel=1e-3)
    assert float(footfall.recommend(scaled, 1).brief().rows()[0][4].replace(",", "")) == pytest.approx(
        2 * price
    )
    search = study | {"scenario": scaled, "decide": {"prices": {"big": ["90%", "110%"]}}}
    best = footfall.optimize(search).brief().rows()[0][2]
    assert float(best) == pytest.approx(2.2 * price)
