"""The fitted market is as large as its log, in any unit. The log comes from plain NumPy."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import footfall
from calibration.data import load_dataset
from calibration.export import market as present
from calibration.validation.size import check_size
from footfall.api.calibrate import load_job
from footfall.api.one_job import fit_job
from footfall.reports.calibration.batch import Batch, JobRecord

WEEKS, LINES, MONDAY = 24, 1500, pd.Timestamp("2024-01-01")
QUICK = {"search": {"evaluations": 4}, "terms": ["appeal", "price", "promotion"]}
few = settings(max_examples=3, deadline=None, derandomize=True, database=None)


def made_up():
    """Four products, each 20% off in some weeks, and promoted in half of those."""
    luck = np.random.default_rng(0)
    cut = luck.random((WEEKS, 4)) < 0.15
    promoted = cut & (luck.random(cut.shape) < 0.5)
    price = (np.array([2.0, 2.5, 3.0, 3.5]) * (1 - 0.2 * cut)).round(2)
    day = np.sort(luck.integers(7 * WEEKS, size=LINES))
    chosen = ((promoted - 3 * np.log(price))[day // 7] + luck.gumbel(size=(LINES, 4))).argmax(axis=1)
    log = {
        "customer": luck.integers(1, 150, LINES).astype(str),
        "date": MONDAY + pd.to_timedelta(day, unit="D"),
        "product": (chosen + 1).astype(str),
        "quantity": 1.0 + luck.poisson(0.4, LINES),
        "price": price[day // 7, chosen],
    }
    week, product = np.indices(cut.shape).reshape(2, -1)
    start = MONDAY + pd.to_timedelta(7 * week, unit="D")
    shelves = pd.DataFrame({"product": (product + 1).astype(str), "start": start})
    promotions = shelves.assign(end=start + pd.Timedelta(days=6))[promoted.ravel()]
    return {
        "transactions": pd.DataFrame(log),
        "prices": shelves.assign(price=price.ravel()),
        "promotions": promotions,
    }


DATA = made_up()
LOG = DATA["transactions"]


def fit(data=DATA, **job):
    return footfall.calibrate({"data": data} | QUICK | job)


def weekly(market, measure="revenue"):
    return footfall.run(market, overrides={"steps": 40}).sales[measure].sum() / 40


@cache
def clean():
    return fit()


def rescaled(amount=1.0, money=1.0):
    prices = {
        name: DATA[name].assign(price=DATA[name]["price"] * money / amount)
        for name in ("transactions", "prices")
    }
    return DATA | prices | {"transactions": prices["transactions"].assign(quantity=LOG["quantity"] * amount)}


def totals(amount=1.0):
    week = LOG["date"].dt.to_period("W").dt.start_time.rename("week")
    sales = LOG.groupby([week, "product"]).agg(units=("quantity", "sum"), price=("price", "first"))
    return {"sales": (sales * [amount, 1 / amount]).reset_index()}


@few
@given(amount=st.floats(1e-3, 1e4), money=st.sampled_from([1e-3, 100, 157.3]))
@example(amount=0.35, money=1)
@example(amount=500, money=1e-3)
def test_the_units_of_quantity_and_money_leave_revenue_alone(amount, money):
    fitted = fit(rescaled(amount, money))
    assert weekly(fitted) / money == pytest.approx(weekly(clean()), rel=0.005)
    assert weekly(fitted, "units") / amount == pytest.approx(weekly(clean(), "units"), rel=0.005)


@few
@given(row=st.integers(0, LINES - 1), years=st.sampled_from([-50, -8, 3, 10]))
def test_one_far_off_date_leaves_revenue_alone_or_is_named(row, years):
    log = LOG.copy()
    log.loc[row, "date"] += pd.DateOffset(years=years)
    try:
        fitted = fit(DATA | {"transactions": log})
    except footfall.InputError as error:
        assert str(log.loc[row, "date"].year) in str(error)
    else:
        assert weekly(fitted) == pytest.approx(weekly(clean()), rel=0.03)


@few
@given(width=st.integers(2, 12))
def test_zeros_in_front_of_ids_leave_revenue_alone(width):
    data = {
        name: table.assign(
            **{key: table[key].str.zfill(width) for key in ("customer", "product") if key in table}
        )
        for name, table in DATA.items()
    }
    # Ids key the random draws, and 2,500 purchases have an error of about 2.5%.
    assert weekly(fit(data)) == pytest.approx(weekly(clean()), rel=0.08)


@few
@given(
    header=st.sampled_from(["comment", "Notes", "remarks"]), words=st.lists(st.text(max_size=9), min_size=2)
)
def test_a_column_of_free_text_leaves_revenue_alone(header, words):
    log = LOG.assign(**{header: [f"{words[i % len(words)]} #{i}" for i in range(LINES)]})
    assert weekly(fit(DATA | {"transactions": log})) == weekly(clean())


def test_ordinary_counts_stay_whole_even_where_nobody_buys_one():
    fitted = fit(DATA | {"transactions": LOG.assign(quantity=LOG["quantity"] + 3)})
    assert fitted.scenario.demand.unit == clean().scenario.demand.unit == 1
    assert footfall.run(fitted).sales["units"].dtype.kind == "i"


@pytest.mark.parametrize(("typical", "decimals"), [(0.4, 3), (35, 2), (3000, 0)])
def test_weights_litres_and_trade_orders_keep_their_volume(typical, decimals, tmp_path):
    amounts = (typical * np.random.default_rng(1).lognormal(0, 0.6, LINES)).round(decimals)
    folder = fit(DATA | {"transactions": LOG.assign(quantity=amounts)}).save(tmp_path)
    assert weekly(folder, "units") == pytest.approx(amounts.sum() / WEEKS, rel=0.08)


def test_totals_in_tonnes_or_in_millions_earn_the_same():
    plain, *others = (fit(totals(amount), terms=["price"]) for amount in (1, 1e-3, 1e7))
    assert [weekly(each) for each in others] == pytest.approx([weekly(plain)] * 2, rel=0.005)
    assert others[0].backtest["actual"].sum() == pytest.approx(plain.backtest["actual"].sum() / 1000)
    assert plain.summary["size_check"]["passed"]


def test_a_stated_quantity_takes_the_place_of_the_logs():
    sales = footfall.run(fit(demand={"quantity": 1})).sales
    assert sales["units"].sum() == sales["purchases"].sum()


@pytest.fixture
def shrunken(monkeypatch):
    """A fault that makes every fitted rate a fifth of what it should be."""
    sound = present._shrunk
    monkeypatch.setattr(present, "_shrunk", lambda count, exposure: sound(count, exposure) / 5)


def test_a_market_that_misses_its_log_says_so_first(request, tmp_path):
    sound = clean()
    assert any(line.startswith("Good for pricing") for line in sound.lead())
    request.getfixturevalue("shrunken")
    broken = fit()
    check = json.loads((broken.save(tmp_path) / "summary.json").read_text())["size_check"]
    assert not check["passed"] and check["log"] == sound.summary["size_check"]["log"]
    assert broken.lead()[0].startswith("Do not rely on this market")
    assert all(f"{check[side]['revenue']:.3g}" in broken.lead()[0] for side in ("log", "market"))
    assert "Good for pricing" not in broken.html()
    assert broken.weights.equals(sound.weights) and broken.scores.equals(sound.scores)


def test_a_comparison_and_a_batch_say_so_too(shrunken):
    assert fit(compare_models={"plain": {"terms": ["price"]}}).lead()[0].startswith("Do not rely")
    batch = footfall.calibrate({"data": DATA, "matrix": {"seeds": [1]}} | QUICK, workers=1)
    assert "seed-1: Do not rely" in batch.lead()[0]


def test_the_logs_recent_weeks_are_not_fooled_by_its_last_few_lines():
    dataset = load_dataset(load_job({"data": DATA}).data)
    late = dataset.purchases[:6].assign(date=pd.date_range("2025-06-01", periods=6, freq="40D"))
    trailing = replace(dataset, purchases=pd.concat([dataset.purchases, late], ignore_index=True))
    job = load_job({"data": DATA} | QUICK)
    check = fit_job(trailing, job, None).summary["size_check"]
    assert check["log"]["units"] == pytest.approx(LOG["quantity"].sum() / WEEKS, rel=0.05)
    assert not check["passed"]


def test_an_undated_log_is_checked_per_purchase():
    log = LOG.drop(columns="date").assign(order=range(LINES))
    fitted = fit({"transactions": log}, terms=["appeal", "memory"])
    assert fitted.summary["size_check"]["per"] == "purchase" and fitted.summary["size_check"]["passed"]
    dearer = load_dataset(load_job({"data": {"transactions": log.assign(price=5 * log["price"])}}).data)
    assert not check_size(dearer, fitted.scenario).passed


@pytest.mark.parametrize("more", [{}, {"compare_models": {"plain": {"terms": ["price"]}}}])
def test_the_imports_warnings_come_first_and_its_side_ledger_is_saved(more, tmp_path):
    job, said = load_job({"data": DATA} | QUICK | more), "31% of revenue was left out."
    ledger = pd.DataFrame({"table": ["prices"], "reason": ["for a moon base"], "rows": [3]})
    result = fit_job(replace(load_dataset(job.data), warnings=[said], side_ledger=ledger), job, None)
    assert result.lead()[0] == said and result.summary["warnings"] == [said]
    assert pd.read_csv(result.save(tmp_path) / "side_ledger.csv").equals(ledger)
    assert "for a moon base" in result.html()
    batch = Batch.of(None, [JobRecord(name, name, "full", 1, summary=result.summary) for name in "ab"], [])
    assert batch.lead()[0] == f"a, b: {said}" and batch.summary["warnings"] == {"a": [said], "b": [said]}
