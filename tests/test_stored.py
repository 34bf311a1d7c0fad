"""What release 0.1.0 wrote for made-up markets still opens, and gives the same answers."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import footfall

STORED = Path(__file__).parent / "stored" / "format_1"
FOLDERS = sorted(str(manifest.parent.relative_to(STORED)) for manifest in STORED.rglob("manifest.json"))
KINDS = ["log", "store", "totals"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_opens_whole(folder):
    result = footfall.load_result(folder)
    assert result.lead() and result.summary and result.tables()
    for name, table in result.tables().items():
        written = pd.read_csv(Path(folder, f"{name}.csv"))
        assert (list(table), len(table)) == (list(written), len(written))
    assert result.title in result.html()


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_gives_the_stored_answers(kind):
    stored = footfall.load_result(f"{kind}_fit_compared")
    footfall.compare(f"{kind}_fit", f"{kind}_fit_rise.yaml", overrides={"steps": 8}).save("today")
    today = footfall.load_result("today")
    for name, table in stored.tables().items():
        pd.testing.assert_frame_equal(
            today.tables()[name][list(table)], table, rtol=1e-4, atol=1e-3, obj=name
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_calibrates_as_well_as_it_did(kind):
    stored = footfall.load_result(f"{kind}_fit").summary
    today = footfall.calibrate(f"{kind}_job.yaml", overrides={"search.evaluations": 10}).summary
    price = stored["unconstrained_price"]
    assert price["low"] < today["unconstrained_price"]["estimate"] < price["high"]
    assert today["training"]["purchases"] == stored["training"]["purchases"]


def test_a_batch_resumes_without_redoing_its_finished_jobs():
    jobs = Path("unfinished_batch", "jobs")

    def finished():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in jobs.glob("jam-*/*.*")}

    before = finished()
    footfall.calibrate("batch_job.yaml", out=jobs.parent, resume=True, workers=1)
    assert before and finished() == before
    assert footfall.load_result(jobs.parent).summary["done"] == 4
    assert footfall.load_result(jobs / "tea-full").summary["holdout"]["purchases"] > 0
