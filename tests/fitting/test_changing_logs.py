"""The fitted market is today's, whatever changed in the log. The logs come from plain NumPy."""

import numpy as np
import pandas as pd
import pytest

import footfall

NAMES, WEEKS, PRICE, MONDAY = np.array(list("abcde")), 30, 3.0, pd.Timestamp("2024-01-01")


def market(regular=None, available=None, stores=1, deals=0.2):
    """A log, and its price list. `regular` and `available` have the axes week, store and product."""
    luck, shape = np.random.default_rng(0), (WEEKS, stores, len(NAMES))
    regular = np.broadcast_to(3.0 if regular is None else regular, shape)
    price = (regular * (1 - 0.25 * (luck.random((WEEKS, 1, len(NAMES))) < deals))).round(2)
    who, day = luck.integers(500, size=9000), luck.integers(7 * WEEKS, size=9000)
    shelf, taste = (day // 7, who % stores), luck.normal(size=(500, len(NAMES)))
    utility = taste[who] - PRICE * np.log(price[shelf]) + luck.gumbel(size=(len(who), len(NAMES)))
    chosen = np.where(True if available is None else available[shelf], utility, -np.inf).argmax(axis=1)
    log = {"customer": who, "product": NAMES[chosen], "date": MONDAY + pd.to_timedelta(day, unit="D")}
    log |= {"store": who % stores, "price": price[*shelf, chosen], "regular_price": regular[*shelf, chosen]}
    week, store, product = np.indices(shape).reshape(3, -1)
    start = MONDAY + pd.to_timedelta(7 * week, unit="D")
    prices = {"product": NAMES[product], "store": store, "start": start, "price": price.ravel()}
    return pd.DataFrame(log), pd.DataFrame(prices)


def fit(log, objective=None, **tables):
    return footfall.calibrate(
        {
            "data": {"transactions": log, **tables},
            "search": {"evaluations": 24},
            "segments": 1,
            "objective": objective,
        }
    )


def sales(scenario, **overrides):
    table = footfall.run(scenario, overrides={"steps": 10} | overrides).sales
    return table.groupby("product")[["units", "revenue"]].sum()


@pytest.mark.parametrize("period", ["W", "M"])
def test_a_log_dated_by_week_or_month_keeps_its_rate_of_purchases(period):
    log = market(deals=0)[0].query("date < '2024-04-01'")
    fitted = fit(log.assign(date=log["date"].dt.to_period(period).dt.start_time))
    assert sales(fitted.scenario)["units"].sum() / 10 == pytest.approx(len(log) / 13, rel=0.04)


def test_one_dear_week_is_not_the_regular_price():
    regular = np.full((WEEKS, 1, len(NAMES)), 3.0)
    regular[-2, :, 0] = 3.5
    fitted = fit(market(regular)[0].drop(columns="regular_price"))
    assert list(fitted.scenario.products.table["price"]) == [3.0] * len(NAMES)


@pytest.mark.parametrize("dropped", [[], ["regular_price"]])
def test_lasting_price_changes_hold_in_the_fitted_market(dropped):
    regular = np.full((WEEKS, 1, len(NAMES)), 3.0)
    regular[-4:, :, 0], regular[-8:, :, 1] = 3.6, 2.4
    log = market(regular, deals=0)[0]
    sold = sales(fit(log.drop(columns=dropped)).scenario)
    assert list(sold["revenue"] / sold["units"]) == pytest.approx(regular[-1, 0])
    lately = log[log["date"] >= MONDAY + pd.Timedelta(weeks=WEEKS - 4)]["product"].value_counts(True)
    assert (sold["units"] / sold["units"].sum() - lately).abs().max() < 0.025


def test_a_product_that_left_sells_nothing_and_one_that_came_sells_as_lately(tmp_path):
    available = np.ones((WEEKS, 1, len(NAMES)), bool)
    available[-6:, :, 0] = available[:-5, :, 1] = False
    fit(market(available=available, deals=0)[0]).save(tmp_path / "fit")
    units = sales(tmp_path / "fit")["units"]
    assert units["a"] == 0
    assert units["b"] / units.sum() == pytest.approx(0.25, abs=0.04)
    assert sales(tmp_path / "fit", events=[{"kind": "launch", "products": ["a"]}])["units"]["a"] > 0
    with pytest.raises(footfall.InputError, match="off the shelf"):
        footfall.compare(tmp_path / "fit", [{"kind": "price", "products": ["a"], "change": 0.1}])


@pytest.mark.parametrize(("listed", "objective"), [(False, "log_loss"), (True, "log_loss"), (True, "shares")])
def test_lasting_differences_between_stores_do_not_hide_the_price_response(listed, objective):
    regular = 3 * np.exp(np.random.default_rng(1).normal(0, 0.25, (4, len(NAMES))))
    log, prices = market(regular, stores=4, deals=0.1)
    summary = fit(log, objective, **({"prices": prices} if listed else {})).summary
    response = summary["coefficients"]["price"] * (1 - summary["weights"]["trembling_hand"])
    assert response == pytest.approx(PRICE, rel=0.2)


def test_a_month_of_deals_is_not_the_regular_price_of_a_monthly_log():
    regular = np.full((WEEKS, 1, len(NAMES)), 3.0)
    regular[-4:-1, :, 0] = 2.4
    log = market(regular, deals=0)[0].drop(columns="regular_price")
    sold = sales(fit(log.assign(date=log["date"].dt.to_period("M").dt.start_time)).scenario)
    assert list(sold["revenue"] / sold["units"]) == pytest.approx([3] * len(NAMES))


def test_a_log_of_one_or_two_dates_gives_a_market_and_fair_baselines():
    log = market()[0].query("date < '2024-01-15'")
    products = pd.DataFrame({"product": NAMES, "size": [1, 2, 3, 5, 8]})
    assert sales(fit(log.assign(date=MONDAY), products=products).scenario)["units"].sum() > 0
    summary = fit(log.assign(date=log["date"].dt.to_period("W").dt.start_time), products=products).summary
    assert summary["baselines"]["frequency"]["log_loss"] < np.log(len(NAMES)) + 0.15


def test_past_deals_do_not_tilt_the_shares_of_a_weekly_log():
    log = market(deals=0.3)[0].query("date < '2024-03-25'")
    units = sales(fit(log.assign(date=log["date"].dt.to_period("W").dt.start_time)).scenario)["units"]
    assert list(units / units.sum()) == pytest.approx([0.2] * len(NAMES), abs=0.03)
