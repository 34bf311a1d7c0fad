"""Fits to the totals of a world that was written without the engine, and forecasts from them."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import footfall
from calibration.data.shelf_history import estimate_shelf
from footfall.cli.commands import cli
from tests.volume.questions import answers_of
from tests.volume.world import World

WORLD = World(seed=1)
SALES = WORLD.tables().totals.astype({"store": str}).assign(cost=1.0)
LATER = SALES["week"] > SALES["week"].max() - pd.Timedelta(weeks=13)
KEYS = ["week", "store", "product"]


def fitted(sales, **job):
    return footfall.calibrate({"data": {"sales": sales}, "holdout": {"fraction": 0}} | job)


def held_out_forecast(sales, later=LATER):
    later = later[sales.index]
    rows = footfall.forecast(fitted(sales[~later]), sales[later].drop(columns="units")).forecast
    return sales[later].filter(KEYS).assign(actual=sales["units"]).merge(rows)


def error(rows):
    return (rows["median"] - rows["actual"]).abs().sum() / rows["actual"].sum()


@pytest.fixture(scope="module")
def fit():
    return fitted(SALES, holdout={"fraction": 0.125})


def test_the_worlds_answers_are_recovered(fit):
    found, truth = answers_of(fit, WORLD), vars(WORLD.answers())
    for name in ("own_elasticity", "deal_lift"):
        assert found[name] == pytest.approx(truth[name], rel=0.2)
    for name in ("category_growth", "left_after_dip", "lost_on_delisting"):
        assert found[name] == pytest.approx(truth[name], abs=0.15)
    assert found["category_elasticity"] < -0.5
    assert fit.lead()[0].startswith("Good for pricing")


def test_no_dip_is_invented():
    world = World(seed=2, stock=False)
    found = answers_of(fitted(world.tables().totals), world)
    assert found["left_after_dip"] == pytest.approx(found["category_growth"], abs=0.1)


def test_the_backtest_is_the_forecast_of_a_file_that_ends_earlier(fit):
    rows = held_out_forecast(SALES)
    both = rows.merge(fit.backtest, on=KEYS)
    assert len(both) == LATER.sum()
    assert list(both["units"]) == pytest.approx(list(both["simulated"]), rel=1e-4)
    assert error(rows) < 0.5 * fit.summary["backtest"]["naive_error"]
    assert 0.8 < rows["actual"].between(rows["low"], rows["high"]).mean() < 0.97


def test_held_out_sales_reach_the_saved_market_alone(fit):
    doubled = fitted(SALES.assign(units=SALES["units"] * (1 + LATER)), holdout={"fraction": 0.125})
    pd.testing.assert_series_equal(doubled.backtest["simulated"], fit.backtest["simulated"])
    ours, theirs = (footfall.forecast(each, weeks=4).summary["units"] for each in (doubled, fit))
    assert ours > 1.6 * theirs


def test_one_product_in_one_store_with_numbered_weeks():
    sales = SALES[(SALES["product"] == "P000") & (SALES["store"] == "0")].drop(columns="store")
    rows = held_out_forecast(sales.assign(week=np.arange(len(sales)) + 40))
    assert list(rows["week"]) == list(range(131, 144))
    assert error(rows) < 0.25


def test_the_unit_of_amounts_does_not_matter(fit):
    tonnes = SALES.assign(units=SALES["units"] / 1000, price=SALES["price"] * 1000, cost=1000.0)
    ours, theirs = (footfall.forecast(each).summary for each in (fitted(tonnes), fit))
    assert ours["margin"] == pytest.approx(theirs["margin"], rel=0.01)


def test_prices_and_flags_that_never_change_get_no_weight():
    steady = fitted(SALES.assign(price=2.0, display=0))
    assert steady.summary["cannot_be_estimated"] == ["price", "promotion:display"]
    assert steady.lead()[0].startswith("Not for pricing")
    forecast = footfall.forecast(steady, pd.DataFrame({"product": ["P000"], "price": [1.0]}))
    assert "cannot answer what a price change does" in " ".join(forecast.lead())


def test_money_is_units_times_the_plans_prices_and_costs(fit):
    plan = pd.DataFrame(
        {"SKU": ["P000", "P001"], "Store": [None, "2"], "Price": [2.5, None], "Cost": [None, 2]}
    )
    rows = footfall.forecast(fit, plan).forecast
    assert rows["week"].nunique() == 13
    repriced = rows[rows["product"] == "P000"]
    assert list(repriced["revenue"]) == pytest.approx(list(2.5 * repriced["units"]), rel=1e-5)
    cost = np.where((rows["product"] == "P001") & (rows["store"] == "2"), 2, 1)
    assert list(rows["margin"]) == pytest.approx(list(rows["revenue"] - cost * rows["units"]))


def test_forecast_compare_and_elasticities_agree(fit, tmp_path):
    today = footfall.forecast(fit, weeks=26).by_product.query("product == 'P001'")
    price = today["revenue"].sum() / today["units"].sum()
    pd.DataFrame({"product": ["P001"], "price": [1.05 * price]}).to_csv(
        plan := tmp_path / "rise.csv", index=False
    )
    dearer = footfall.forecast(fit, plan, weeks=26).by_product.query("product == 'P001'")
    change = dearer["units"].sum() / today["units"].sum() - 1
    compared = footfall.compare(fit, plan, replicates=2, overrides={"steps": 26})
    assert list(compared.changed["rise"]) == ["P001"]
    effect = compared.effects.set_index("product").loc["P001"]
    assert effect["base_units"] == pytest.approx(today["units"].sum(), rel=0.02)
    assert effect["change"] / effect["base_units"] == pytest.approx(change, rel=0.05)
    own = footfall.elasticities(fit, products=["P001"], change=0.05, replicates=2).own.iloc[0]
    assert own["elasticity"] == pytest.approx(change / 0.05, rel=0.05)
    assert own["promotional"] < own["low"]


def test_the_command_writes_a_forecast_and_refuses_a_past_week(fit, tmp_path):
    folder, plan = fit.save(tmp_path / "fit"), tmp_path / "plan.csv"
    plan.write_text("Week;Product;Price;Display\n2025-01-13;P000;1,99;yes\n")
    command = ["forecast", str(folder), "--plan", str(plan), "-o", str(tmp_path / "out"), "--overwrite"]
    assert CliRunner().invoke(cli, command).exit_code == 0
    rows = pd.read_csv(tmp_path / "out" / "forecast.csv")
    assert list(rows) == [*KEYS, "units", "median", "low", "high", "revenue", "margin"]
    weekly = rows[rows["product"] == "P000"].groupby("week")["units"].sum()
    assert list(weekly.index) == ["2024-12-30", "2025-01-06", "2025-01-13"]
    assert weekly.iloc[2] > 2 * weekly.iloc[1]
    plan.write_text("week,product,price\n2024-01-01,P000,2\n")
    refused = CliRunner().invoke(cli, command)
    assert refused.exit_code == 2 and "before the market starts" in refused.output


def test_compare_uses_each_stores_cost():
    dear = fitted(SALES.assign(cost=np.where(SALES["store"] == "0", 1.8, 1.0)))
    plan = pd.DataFrame({"product": ["P000"], "store": ["0"], "price": [2.0]})
    before, after = (footfall.forecast(dear, each).summary["margin"] for each in (None, plan))
    compared = footfall.compare(dear, plan, replicates=2, overrides={"steps": 13})
    margin = compared.summary["market"]["Plan 1"]["margin"]
    assert margin["base"] == pytest.approx(before, rel=0.02)
    assert margin["change"] == pytest.approx(after - before, rel=0.1)


def test_a_peak_that_recurs_is_forecast():
    sales = World(seed=5, weeks=156, households=3000).tables().totals.astype({"store": str})
    week = (sales["week"] - sales["week"].min()).dt.days // 7
    rows = held_out_forecast(sales.assign(units=sales["units"] * np.where(week % 52 == 50, 3, 1)), week > 145)
    peak = rows.groupby("week")[["actual", "units"]].sum().nlargest(1, "actual").iloc[0]
    assert peak["units"] == pytest.approx(peak["actual"], rel=0.25)


def test_a_store_that_closed_is_left_out():
    result = fitted(SALES[~(LATER & (SALES["store"] == "3"))])
    assert result.lead()[0].endswith("leaves them out: 3.")
    assert set(footfall.forecast(result).forecast["store"]) == set("01245")


def test_weeks_without_a_row_count_as_no_sales_in_the_backtest():
    slow = World(seed=6, households=150).tables().totals
    whole, sold = (fitted(rows, holdout={}).backtest for rows in (slow, slow[slow["units"] > 0]))
    assert (whole["actual"] == 0).mean() > 0.2
    assert list(sold["actual"]) == list(whole["actual"])


def test_lumpy_wholesale_orders_are_fitted():
    rng, sales = np.random.default_rng(0), SALES[SALES["store"] == "0"]
    orders = rng.poisson(sales["units"] / 40)
    sales = sales.assign(units=orders * rng.choice([1, 6, 12, 144], len(sales), p=[0.4, 0.3, 0.25, 0.05]))
    weekly = footfall.forecast(fitted(sales)).summary["units"] / 13
    assert 0.4 < weekly / (sales["units"].sum() / WORLD.weeks) < 2


def test_a_plans_dates_are_read_in_the_order_that_makes_them_weeks(fit):
    plan = pd.DataFrame({"product": "P000", "week": ["06/01/2025", "03/02/2025"], "display": 1})
    assert footfall.forecast(fit, plan).by_week["week"].max() == pd.Timestamp("2025-02-03")


def test_a_bare_table_is_recognised_as_sales():
    assert footfall.calibrate(SALES).summary["backtest"]["by"] == "store and product"


def path(*runs):
    return np.concatenate([np.full(weeks, float(value)) for value, weeks in runs])[None, None]


def test_short_cuts_are_deals_and_steps_are_regular():
    price = path((2, 10), (1.5, 2), (2, 5), (1.8, 12), (np.nan, 2), (1.8, 3), (0.9, 1))
    shelf = estimate_shelf(np.full(price.shape, 9.0), price, {})
    assert shelf.regular == pytest.approx(path((2, 17), (1.8, 18)))
    assert shelf.cut == pytest.approx(path((0, 10), (0.25, 2), (0, 22), (0.5, 1)))


def test_one_dear_week_does_not_make_deals_of_the_next():
    price = path((2, 17), (2.4, 1), (2, 2))
    assert not estimate_shelf(np.full(price.shape, 9.0), price, {}).cut.any()


def test_a_late_launch_is_absent_but_a_slow_seller_is_not():
    slow = (np.arange(60) % 20 == 10).astype(float)[None, None]
    units = np.concatenate([path((0, 59), (50, 1)), slow, path((50, 60))])
    available = estimate_shelf(units, np.ones(units.shape), {}).available
    assert available.sum(axis=(1, 2)).tolist() == [1, 60, 60]
