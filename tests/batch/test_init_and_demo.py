import pandas as pd
import pytest

import footfall


def test_init_copies_the_examples_and_overwrites_nothing(footfall_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "grocery.yaml").write_text("mine")
    run = footfall_command("init")
    assert run.exit_code == 0
    assert "already exist: grocery.yaml" in run.stdout
    assert (tmp_path / "grocery.yaml").read_text() == "mine"
    assert (tmp_path / "calibrate_mayo.yaml").is_file()
    assert (tmp_path / "learners/two_arms.yaml").is_file()


def test_init_says_which_category_it_chose_even_with_a_column_left_open(tmp_path):
    log = {
        "When": "2025-01-31",
        "customer": list("abc"),
        "SKU": list("xyy"),
        "Category": ["Tea", "Jam", "Jam"],
    }
    pd.DataFrame(log).to_csv(tmp_path / "till.csv", index=False)
    draft = footfall.init(tmp_path / "till.csv", out=tmp_path)
    assert draft.to_do
    assert "Jam (2), Tea (1)" in draft.lead()[0]
    assert "Category: Jam" in draft.job.read_text()


def test_init_writes_a_job_that_runs(shop, footfall_command, tmp_path):
    table = tmp_path / "till.csv"
    pd.read_csv(shop / "log.csv").rename(columns={"customer": "Household ID"}).to_csv(table, index=False)
    run = footfall_command("init", table, "-o", tmp_path / "jobs")
    assert "Household ID" in run.stdout
    assert f"footfall calibrate {tmp_path / 'jobs/job.yaml'}" in run.stdout
    second = footfall.init(table, out=tmp_path / "jobs")
    assert second.job.name == "job_2.yaml"
    fitted = footfall.calibrate(second.job, overrides=["model=habitual", "search.evaluations=24"])
    assert fitted.summary["holdout"]["purchases"] > 0
    assert footfall_command("init", tmp_path / "missing.csv", "-o", tmp_path).exit_code == 2


def test_the_demo_saves_a_what_if_that_can_be_run_again(shop, tmp_path):
    small = {"data": {"transactions": shop / "log.csv", "category": "Tea"}, "holdout": {"fraction": 0.25}}
    demo = footfall.demo(overrides=small | {"search.evaluations": 24}, replicates=2, out=tmp_path)
    assert "What if: a promotion" in (tmp_path / "report.html").read_text("utf-8")
    again = footfall.compare(tmp_path / "scenario.yaml", tmp_path / "promotion.yaml", replicates=2)
    assert list(again.effects["variant_units"]) == pytest.approx(list(demo.effects["variant_units"]))
