import json
import os
from functools import partial

import pandas as pd
import pytest

import footfall
from abm.runtime.executor import in_processes, using
from calibration.data.source import Source
from footfall.api.calibrate import load_job
from footfall.examples import examples_folder


def test_a_job_in_a_batch_is_the_job_alone(shop, unbroken, files_of, tmp_path):
    alone = footfall.calibrate(shop / "tea.yaml", overrides={"name": "Tea"}, out=tmp_path)
    assert files_of(tmp_path) == files_of(shop / "whole/jobs/tea")
    batch = footfall.load_result(shop / "whole")
    assert list(batch.comparison["job"]) == ["tea", "jam-honey"]
    assert batch.comparison["hit_rate"][0] == pytest.approx(alone.summary["holdout"]["hit_rate"])
    assert "Left out 1 of 3 categories" in batch.summary["notes"][0]
    assert 'href="jobs/tea/report.html"' in (shop / "whole/report.html").read_text("utf-8")


def test_a_matrix_reads_its_log_once_and_keeps_its_results(shop, monkeypatch, tmp_path):
    reads, read = [], Source.__init__
    monkeypatch.setattr(Source, "__init__", lambda *arguments: reads.append(read(*arguments)))
    matrix = {"categories": {"Hot": "Tea", "Sweet": "Jam/Honey"}, "models": ["habitual", "max_utility"]}
    job = {"extends": shop / "tea.yaml", "data": {"transactions": pd.read_csv(shop / "log.csv")}}
    batch = footfall.calibrate(job | {"matrix": matrix | {"seeds": [1, 2]}}, seed=5, workers=1)
    assert len(reads) == 1
    assert list(batch.comparison["seed"]) == [5] * 4
    assert list(batch.models["categories"]) == [2, 2]
    assert "memory" in batch["hot-habitual"].summary["weights"]
    assert "memory" not in batch["hot-max_utility"].summary["weights"]
    assert (batch.save(tmp_path) / "jobs/sweet-habitual/scenario.yaml").is_file()


def test_bad_jobs_do_not_stop_the_rest(shop, footfall_command, tmp_path):
    (tmp_path / "typo.yaml").write_text(f"extends: {shop / 'tea.yaml'}\nmodle: full")
    (tmp_path / "some.yaml").write_text(
        f"extends: {shop / 'tea.yaml'}\nmatrix: {{categories: [Tee, Salt, Tea]}}"
    )
    jobs, out = [tmp_path / name for name in ("typo.yaml", "missing.csv", "some.yaml")], tmp_path / "out"
    run = footfall_command("calibrate", *jobs, "-o", out, "--workers", 1)
    assert run.exit_code == 2
    failed = json.loads((out / "summary.json").read_text())["failed"]
    assert list(failed) == ["typo", "missing", "tee", "salt"]
    assert "Did you mean 'model'?" in failed["typo"]
    assert "Did you mean 'Tea'?" in run.stdout
    assert (out / "jobs/tea/predictions.csv").is_file()


def test_a_fault_in_one_job_gives_status_1(shop, monkeypatch):
    monkeypatch.setattr("footfall.api.batch.fit_job", lambda *_: 1 / 0)
    batch = footfall.calibrate(shop / "all.yaml", workers=1)
    assert batch.exit_status() == 1
    assert "ZeroDivisionError" in batch.html()


@pytest.mark.parametrize(
    ("matrix", "message"),
    [({"models": ["ful"]}, "Did you mean 'full'"), ({"seeds": []}, "from 1 to"), ({"seed": [1]}, "'seeds'")],
)
def test_a_bad_matrix_is_refused(shop, matrix, message):
    with pytest.raises(footfall.InputError, match=message):
        footfall.calibrate({"extends": shop / "tea.yaml", "matrix": matrix})


def test_a_worker_that_dies_takes_only_its_own_call():
    def work(number):
        return os._exit(1) if number == 1 else os.getpid()

    with using(workers=2):
        results = dict(in_processes(((number, partial(work, number)) for number in range(4)), 4))
    assert isinstance(results.pop(1), ChildProcessError)
    assert results.keys() == {0, 2, 3}
    for process in results.values():
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_the_example_has_five_categories_and_three_models():
    cells, _ = load_job(examples_folder() / "calibrate_five_categories.yaml").cells(None)
    assert len({(document["data"]["category"], document["model"]) for _, document in cells}) == 15


def test_a_batch_saved_again_takes_its_jobs_along(shop, tmp_path):
    batch = footfall.calibrate([shop / "tea.yaml"], out=tmp_path / "first")
    batch.save(tmp_path / "second")
    assert batch["tea"].folder == tmp_path / "second" / "jobs" / "tea"
