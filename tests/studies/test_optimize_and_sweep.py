from itertools import combinations

import pandas as pd
import pytest

import footfall
from abm.runtime.progress import listening


@pytest.fixture
def pricing():
    """Demand is 1 / (1 + p²/4), so the margin (p - 1.5) / (1 + p²/4) peaks where p² - 3p - 4 = 0: at 4."""
    products = [{"product": "ours", "price": 3, "cost": 1.5}, {"product": "theirs", "price": 2}]
    scenario = {
        "steps": 1,
        "step": "day",
        "products": products,
        "behavior": {"weights": {"price": 1}, "sharpness": 2},
    }
    decide = {"prices": {"ours": [2, 8]}}
    return {
        "scenario": scenario,
        "focus": {"products": "ours"},
        "objective": "margin",
        "decide": decide,
        "replicates": 3,
    }


def interrupted(study, task, after, out, call):
    def stop(progress):
        if progress.task == task and progress.done >= after:
            raise KeyboardInterrupt

    with listening(stop), pytest.raises(KeyboardInterrupt):
        call(study, out=out, resume=out.exists())


def test_it_finds_the_price_that_algebra_gives(pricing, tmp_path):
    result = footfall.optimize(pricing, out=tmp_path / "out")
    assert result.summary["plan"]["price of ours"] == pytest.approx(4, abs=0.03)
    assert result.summary["value"] / result.summary["base"] == pytest.approx(0.5 / (1.5 / 3.25), rel=1e-3)
    assert (
        result.summary["value"] != result.summary["searched_value"] and not result.decisions["on_limit"].any()
    )
    ours = footfall.run(tmp_path / "out").totals.set_index("product").loc["ours"]
    assert ours["revenue"] / ours["units"] == pytest.approx(4, abs=0.03)


def test_it_stays_within_the_prices_seen_and_says_so(pricing):
    pricing["scenario"]["products"][0].update(lowest_price=2.5, highest_price=3.4)
    result = footfall.optimize(pricing)
    assert result.summary["plan"]["price of ours"] == 3.4
    assert "the highest price that the data saw" in " ".join(result.lead())
    assert footfall.optimize(pricing | {"extrapolate": True}).summary["plan"]["price of ours"] > 3.9


def test_it_keeps_a_floor(pricing):
    result = footfall.optimize(pricing | {"at_least": {"share": 0.25}})
    assert result.summary["plan"]["price of ours"] == pytest.approx(12**0.5, abs=0.05)
    with pytest.raises(footfall.InputError, match="no plan"):
        footfall.optimize(pricing | {"at_least": {"share": 0.9}, "search": {"evaluations": 12}})


def test_a_product_that_is_off_the_shelf_cannot_be_kept(jars):
    rows = [row | {"off_shelf": int(number == 0)} for number, row in enumerate(jars["products"])]
    study = {"scenario": jars | {"products": rows}, "decide": {"range": {"keep": 1}}, "replicates": 2}
    plan = footfall.optimize(study | {"objective": "revenue", "search": {"evaluations": 12}}).summary["plan"]
    assert list(plan) == [f"keep {name}" for name in sorted(row["product"] for row in rows[1:])]


def test_it_finds_the_best_range(jars):
    study = {
        "scenario": jars | {"steps": 1, "step": "day", "demand": {"attraction": 1}},
        "objective": "revenue",
    }
    plan = footfall.optimize(study | {"decide": {"range": {"keep": 2}}, "replicates": 2}).summary["plan"]
    offers = {"big": (0.7, 2), "mid": (0.2, 5), "small": (0.1, 3)}

    def revenue(kept):
        return sum(offers[n][0] * offers[n][1] for n in kept) / (1 + sum(offers[n][0] for n in kept))

    assert {name[5:] for name, kept in plan.items() if kept} == set(max(combinations(offers, 2), key=revenue))


def test_it_designs_a_product_and_times_a_promotion():
    products = [
        {"product": "old", "brand": "A", "price": 3, "x": 0},
        {"product": "rival", "brand": "B", "price": 3, "x": 1},
    ]
    behavior = {"weights": {"ideal_point": 0.5, "price": 0.3, "memory": 0.2}}
    scenario = {"steps": 3, "step": "day", "products": products, "attributes": ["x"], "behavior": behavior}
    study = {"scenario": scenario, "focus": {"brand": "A"}, "objective": "share", "replicates": 2}
    design = footfall.optimize(
        study
        | {"decide": {"design": {"replaces": "old", "vary": {"x": [0, 1]}}}, "search": {"evaluations": 12}}
    )
    assert 0.3 < design.summary["plan"]["new product's x"] < 0.9 and design.summary["low"] > 0
    promotion = {"brand": "A", "discount": [0.2, 0.2], "start": [1, 3], "length": [1, 2]}
    assert (
        footfall.optimize(study | {"decide": {"promotion": promotion}}).summary["plan"]["promotion length"]
        == 2
    )


def test_a_resumed_search_gives_the_unbroken_result(pricing, tmp_path, monkeypatch):
    monkeypatch.setattr("footfall.studies.runs.THREADS_PAY_FROM", 0)
    for after in (24, 48):
        interrupted(pricing, "Searching", after, tmp_path / "out", footfall.optimize)
    resumed, unbroken = (
        footfall.optimize(pricing, out=tmp_path / "out", resume=True),
        footfall.optimize(pricing, workers=1),
    )
    assert resumed.summary == unbroken.summary and resumed.history.equals(unbroken.history)


def test_a_grid_sets_any_key_and_resumes(pricing, tmp_path):
    vary = {"products.ours.price": [1, 2, 4], "behavior.sharpness": [1, 2]}
    study = {"scenario": pricing["scenario"], "focus": pricing["focus"], "vary": vary}
    interrupted(study, "Sweeping", 4, tmp_path / "out", footfall.sweep)
    totals = []
    with listening(lambda progress: totals.append(progress.total)):
        resumed = footfall.sweep(study, out=tmp_path / "out", resume=True)
    assert totals[0] == 3
    pd.testing.assert_frame_equal(resumed.runs, footfall.sweep(study, workers=1).runs, check_exact=True)
    shares = resumed.points.query("measure == 'share'")
    by_hand = 1 / (1 + (shares["products.ours.price"] / 2) ** shares["behavior.sharpness"])
    assert shares["value"].tolist() == pytest.approx(by_hand.tolist(), rel=1e-4)


@pytest.mark.parametrize(("method", "samples"), [("sobol", 16), ("morris", 4)])
def test_sensitivity_finds_what_matters(pricing, method, samples):
    vary = {"products.ours.price": [1, 4], "network.degree": [2, 8]}
    study = {
        "scenario": pricing["scenario"],
        "focus": pricing["focus"],
        "vary": vary,
        "method": method,
        "samples": samples,
    }
    result = footfall.sweep(study)
    price, degree = result.sensitivity.query("measure == 'share'")["importance"]
    assert price > 0.4 and degree == 0
    assert result.lead()[0].startswith("products.ours.price matters most") and "<html" in result.html()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("optimize", {"decide": {"prices": ["oars"]}}, "Did you mean 'ours'"),
        ("optimize", {"decide": {"prices": {"ours": [5, 2]}}}, "lower limit first"),
        ("optimize", {"decide": {}}, "at least one"),
        ("optimize", {"focus": None}, "cost of theirs"),
        ("optimize", {"focus": None, "objective": "share"}, "always 1"),
        ("sweep", {"vary": {"behaviour.sharpness": [1]}}, "Did you mean 'behavior'"),
        ("sweep", {"vary": {"steps": [1]}, "measure": "revenu"}, "Did you mean 'revenue'"),
        ("sweep", {"vary": {"steps": [1, 2, 3]}, "method": "morris"}, "two numbers"),
        ("sweep", {"vary": {key: list(range(100)) for key in "abc"}}, "at most"),
    ],
)
def test_bad_studies_are_refused(command, pricing, name, changes, message):
    study = (pricing if name == "optimize" else {"scenario": pricing["scenario"]}) | changes
    assert message in command(name, "study.yaml", status=2, study=study)


def test_a_cluster_gives_the_local_results(pricing):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    grid = {"scenario": pricing["scenario"], "vary": {"steps": [1, 2]}}
    search = pricing | {"search": {"evaluations": 12}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address
        assert footfall.sweep(grid, scheduler=address).runs.equals(footfall.sweep(grid).runs)
        assert footfall.optimize(search, scheduler=address).summary == footfall.optimize(search).summary
        assert cluster.scheduler.n_tasks > 12
