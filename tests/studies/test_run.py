import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import footfall
from abm.io.documents import load_document
from calibration.data import load_source
from calibration.job import Job


def test_replicates_differ_from_each_other_and_agree_across_workers(command, shelf, monkeypatch):
    monkeypatch.setattr("footfall.studies.runs.THREADS_PAY_FROM", 0)
    for workers in "14":
        command("run", "s.yaml", "--replicates", "10", "--workers", workers, "-o", workers, s=shelf)
    assert Path("1/sales.csv").read_bytes() == Path("4/sales.csv").read_bytes()
    sales = pd.read_csv("1/sales.csv")
    assert list(sales.columns[:5]) == ["replicate", "step", "product", "units", "revenue"]
    assert sales.groupby("replicate")["units"].agg(tuple).nunique() == 10


def test_an_event_in_the_last_step_counts(command, jars):
    variant = jars | {"events": [{"kind": "delist", "products": ["big"], "start": 3}]}
    command("run", "v.yaml", "-o", "out", v=variant)
    sales = pd.read_csv("out/sales.csv")
    assert (sales.query("product == 'big'")["units"] > 0).tolist() == [True, True, False]
    assert sales["units"].tolist() == footfall.run(variant).sales["units"].tolist()
    assert json.loads(Path("out/summary.json").read_text())["purchases"] == sales["purchases"].sum()
    steps = footfall.compare(jars, variant, replicates=2).over_time.query("name == 'big'")
    assert (steps["change"] < 0).tolist() == [False, False, True]


def test_the_exported_tables_are_the_markets_own(command, shelf):
    events = [
        {
            "kind": "promotion",
            "products": ["sku1"],
            "discount": 0.5,
            "start": 2,
            "end": 2,
            "stores": ["north"],
        },
        {"kind": "delist", "products": ["sku2"], "start": 3},
    ]
    market = shelf | {"stores": {"north": {}, "south": {"prices": {"sku3": 9}}}, "events": events}
    command("run", "s.yaml", "--transactions", "-o", "out", s=market)
    data = load_source(load_document(Job, Path("out/job.yaml")).data).dataset()
    assert len(data.purchases) == pd.read_csv("out/sales.csv")["purchases"].sum()
    assert data.purchases["date"].min().day_name() == "Monday"
    listed = pd.merge_asof(
        data.purchases.sort_values("date"),
        data.prices.sort_values("start"),
        left_on="date",
        right_on="start",
        by=["product", "store"],
    )
    assert listed["price_x"].tolist() == pytest.approx(listed["price_y"].tolist())
    assert listed["available"].all() and not data.prices["available"].all()
    [promotion] = data.promotions.itertuples()
    assert (promotion.store, (promotion.end - promotion.start).days) == ("north", 6)
    assert len(data.ideal_points) == 600 and len(data.network) > 600


def test_learners_metrics_are_written_and_contrasted():
    market = {
        "steps": 2,
        "products": {"restaurants": 40},
        "consumers": {"count": 200},
        "world": {"outcomes": "rating"},
        "demand": {"attraction": 1},
        "behavior": {"weights": {"ideal_point": 0.6, "tracker_mean": 0.2, "position": 0.2}},
        "platform": {"ranking": "alphabetical"},
    }
    assert {"conversion", "regret"} <= set(footfall.run(market).metrics["metric"])
    result = footfall.compare(market, {"platform": {"ranking": "thompson"}}, {}, replicates=2)
    assert result.lead()[0].startswith("Variant 1: Click through")
    assert result.metrics.groupby("variant")["change"].any().tolist() == [True, False]


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "s.yaml", "--transactions"],
        ["compare", "s.yaml", "v.yaml", "--replicates", "2"],
        ["elasticities", "s.yaml"],
        ["recommend", "s.yaml"],
        ["optimize", "o.yaml", "--replicates", "2"],
        ["sweep", "w.yaml", "--replicates", "1"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_names_stay_text(command, jars, arguments):
    names = ["=1+1", "<b>x</b>", "007"]
    for row, name in zip(jars["products"], names, strict=True):
        row.update(product=name, brand=name)
    files = {
        "s": jars | {"steps": 1, "name": "<b>x</b>"},
        "v": {"events": [{"kind": "price", "products": names[1:], "change": 0.1}]},
        "o": {
            "scenario": "s.yaml",
            "objective": "margin",
            "decide": {"prices": names},
            "search": {"evaluations": 4},
        },
        "w": {"scenario": "s.yaml", "vary": {"name": names}},
    }
    command(*arguments, "-o", "out", **files)
    assert "<b>x</b>" not in Path("out/report.html").read_text()
    for table in Path("out").glob("*.csv"):
        assert not pd.read_csv(table, dtype=str).isin(["=1+1"]).any(axis=None)
    for book in Path("out").glob("*.xlsx"):
        cells = [cell for sheet in openpyxl.load_workbook(book) for row in sheet.iter_rows() for cell in row]
        assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert any(table.isin(["007"]).any(axis=None) for table in footfall.load_result("out").tables().values())


@pytest.mark.parametrize(("term", "exported"), [("social", True), ("shaped_mean", True), ("memory", False)])
def test_the_network_is_exported_when_a_term_reads_it(term, exported, tmp_path):
    market = {
        "products": {"generate": 3},
        "world": {"outcomes": "gaussian"},
        "consumers": {"count": 40},
        "steps": 1,
    }
    market |= {"network": {"kind": "small_world"}, "behavior": {"weights": {term: 1}}}
    footfall.run(market, transactions=True, out=tmp_path / "out")
    assert (tmp_path / "out/network.csv").exists() == exported
