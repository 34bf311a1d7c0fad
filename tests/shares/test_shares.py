import numpy as np
import pandas as pd
import pytest

import footfall
from tests.promoted_market import PRICE, PRODUCTS, SHARPNESS, log_job, scenario, totals

MARKET = scenario(weeks=100)


@pytest.fixture(scope="module")
def sales():
    return totals(MARKET)


def on_totals(sales, evaluations=1, products=PRODUCTS, **job):
    data = {"sales": sales, "products": products}
    return footfall.calibrate({"data": data, "search": {"evaluations": evaluations}} | job)


def test_totals_alone_give_the_planted_price_response(sales, tmp_path):
    fitted = on_totals(sales, 12)
    assert fitted.summary["backtest"]["error"] < 0.7 * fitted.summary["backtest"]["naive_error"]
    folder = fitted.save(tmp_path)
    assert pd.read_csv(folder / "backtest.csv")["week"].nunique() == 25

    def effect_of_a_rise(market, start):
        rise = [{"kind": "price", "products": ["c"], "change": 0.1, "start": start}]
        row = footfall.compare(market, rise, replicates=3, overrides={"steps": start + 7})
        weekly = row.over_time.query("name == 'c' and level == 'product' and step >= @start")
        return weekly["base"].mean(), weekly["change"].sum() / weekly["base"].sum()

    (level, effect), (true_level, true_effect) = effect_of_a_rise(folder, 1), effect_of_a_rise(MARKET, 101)
    assert level == pytest.approx(true_level, rel=0.1)
    assert effect == pytest.approx(true_effect, rel=0.35)


def test_totals_without_prices_or_attributes_run_and_say_so(sales):
    fitted = on_totals(sales[["week", "product", "units"]][-72:], products=None)
    assert "the price weight cannot be estimated" in fitted.html()
    simulated = footfall.run(fitted.scenario, replicates=1).sales.groupby("product")["units"].mean()
    assert list(simulated) == pytest.approx(list(sales[-72:].groupby("product")["units"].mean()), rel=0.2)


@pytest.mark.parametrize(
    ("rows", "job", "message"),
    [(30, {}, "weeks to fit on"), (240, {"extra_terms": ["taste"]}, "needs customers' own purchases")],
)
def test_what_totals_cannot_do_is_refused(sales, rows, job, message):
    with pytest.raises(footfall.InputError, match=message):
        on_totals(sales[:rows], **job)


def test_a_log_is_fitted_by_its_shares_without_its_held_out_lines(tmp_path):
    data = log_job(tmp_path, scenario(consumers=2000, weeks=12))
    log = pd.read_csv(data["transactions"])
    later = log["date"] >= "2024-03-07"
    job = {"objective": "shares", "holdout": {"from": "2024-03-07"}, "search": {"evaluations": 14}}
    first, second = (
        footfall.calibrate(job | {"data": data | {"transactions": table}})
        for table in (log, log.assign(product=np.where(later, "a", log["product"])))
    )
    assert first.summary["coefficients"] == pytest.approx(second.summary["coefficients"])
    price = first.summary["unconstrained_price"]
    assert 0 < price["low"] < price["estimate"] == pytest.approx(PRICE * SHARPNESS, rel=0.4)
    assert "popularity" not in first.summary["coefficients"]
