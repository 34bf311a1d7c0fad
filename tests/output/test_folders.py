import errno
import json
import shutil

import pandas as pd
import pytest

import footfall
from abm.runtime.errors import InputError
from footfall.api.calibrate import load_job
from footfall.reports.output import Provenance, claim_folder
from tests.output.performing import perform


def names(folder):
    return {entry.name for entry in folder.iterdir()}


def interrupted(checkpoints):
    (checkpoints / "search.json").write_text("10")
    raise KeyboardInterrupt


def test_a_saved_result_opens_as_it_was(result, tmp_path):
    result.save(tmp_path)
    assert names(tmp_path) == {"sales.csv", "sold.xlsx", "summary.json", "report.html", "manifest.json"}
    saved = footfall.load_result(tmp_path)
    assert saved.summary == {"purchases": 630, "loss": None, "range": [None, 1.5]}
    pd.testing.assert_frame_equal(saved.sales, result.sales, check_dtype=False, rtol=1e-15, atol=0)


def test_a_newer_format_is_refused(result, tmp_path):
    manifest = result.save(tmp_path) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="newer Footfall"):
        footfall.load_result(tmp_path)


def test_nothing_is_overwritten_unasked(result, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        result.save(tmp_path)
    assert names(tmp_path) == {"notes.txt"}
    result.save(tmp_path, overwrite=True)
    with pytest.raises(InputError, match="already holds a result"):
        result.save(tmp_path)
    footfall.Result().save(tmp_path, overwrite=True)
    assert names(tmp_path) == {"notes.txt", "summary.json", "report.html", "manifest.json"}


def test_overwriting_never_destroys_an_input(result, tmp_path):
    sales = result.save(tmp_path / "earlier") / "sales.csv"
    before = names(sales.parent)
    with pytest.raises(InputError, match=r"would destroy sales\.csv"):
        perform("run", interrupted, settings={"table": sales}, out=sales.parent, overwrite=True)
    assert names(sales.parent) == before
    (own := tmp_path / "sales.csv").write_text("mine")
    with pytest.raises(InputError, match=r"would destroy sales\.csv"):
        perform("run", lambda _: result, settings={"table": own}, out=tmp_path, overwrite=True)
    assert own.read_text() == "mine"


def test_bad_input_leaves_no_folder_and_loses_no_result(result, tmp_path):
    def refuse(_):
        raise InputError("no such product")

    with pytest.raises(InputError):
        perform("run", refuse, settings={}, out=tmp_path / "results" / "new")
    assert not names(tmp_path)
    result.save(tmp_path)
    with pytest.raises(InputError):
        perform("run", refuse, settings={}, out=tmp_path, overwrite=True)
    assert len(footfall.load_result(tmp_path).sales) == 36


def test_two_runs_cannot_share_a_folder(result, tmp_path):
    with claim_folder(tmp_path, Provenance()) as folder:
        with pytest.raises(InputError, match="Another run"):
            result.save(tmp_path, overwrite=True)
        result.save(folder)
    assert "manifest.json" in names(tmp_path)


def test_resume_needs_the_same_settings_and_inputs(result, tmp_path):
    table, out = tmp_path / "log.csv", tmp_path / "out"
    table.write_text("a\n1\n")
    settings = {"log": table, "prices": pd.DataFrame({"price": [1.0]}), "steps": 3}
    with pytest.raises(KeyboardInterrupt):
        perform("run", interrupted, settings=settings, out=out)
    with pytest.raises(InputError, match="no finished result"):
        footfall.load_result(out)

    def finish(checkpoints):
        assert (checkpoints / "search.json").read_text() == "10"
        return result

    with pytest.raises(InputError, match="unfinished"):
        perform("run", finish, settings=settings, out=out)
    moved = shutil.copy(table, tmp_path / "moved.csv")
    table.write_text("a\n2\n")
    settings["log"] = moved
    for change in ({"steps": 4}, {"prices": pd.DataFrame({"price": [2.0]})}, {"log": table}):
        with pytest.raises(InputError, match="Cannot resume"):
            perform("run", finish, settings=settings | change, out=out, resume=True)
    for _ in range(2):
        perform("run", finish, settings=settings, out=out, resume=True)
    assert footfall.load_result(out).manifest["settings"]["prices"]["rows"] == 1


def test_a_fresh_start_drops_old_checkpoints(result, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        perform("run", interrupted, settings={}, out=tmp_path)
    with claim_folder(tmp_path, Provenance.of("run", {}), overwrite=True) as folder:
        assert not names(folder.checkpoints)


def test_a_run_that_fails_leaves_earlier_work_to_resume(result, tmp_path):
    def refuse(checkpoints):
        (checkpoints / "search.json").write_text("other")
        raise InputError("no such product")

    with pytest.raises(KeyboardInterrupt):
        perform("run", interrupted, settings={}, out=tmp_path)
    with pytest.raises(InputError):
        perform("run", refuse, settings={"steps": 2}, out=tmp_path, overwrite=True)
    with pytest.raises(InputError, match="workers"):
        perform("run", refuse, settings={}, out=tmp_path, overwrite=True, workers=0)
    with claim_folder(tmp_path, Provenance.of("run", {}), resume=True) as folder:
        assert (folder.checkpoints / "search.json").read_text() == "10"


def test_work_that_the_first_release_began_resumes(tmp_path):
    provenance = Provenance.of("run", {})
    (tmp_path / ".footfall/checkpoints").mkdir(parents=True)
    (tmp_path / ".footfall/checkpoints/search.json").write_text("10")
    (tmp_path / ".footfall/fingerprint").write_text(provenance.fingerprint)
    with pytest.raises(InputError, match="Cannot resume"):
        perform("run", interrupted, settings={"steps": 2}, out=tmp_path, resume=True)
    with claim_folder(tmp_path, provenance, resume=True) as folder:
        assert (folder.checkpoints / "search.json").read_text() == "10"


def test_new_keys_leave_the_fingerprint_of_stored_work_alone(monkeypatch):
    """The digest is the one that Footfall 0.1.0 computes. A key that changes it belongs in LATER_DEFAULTS."""
    monkeypatch.setattr("footfall.reports.output.manifest.versions", lambda: {"footfall": "0.1.0"})
    job = load_job({"data": {"example": "complete_journey"}})
    scenario = footfall.load_scenario({"products": {"generate": 2}})
    assert Provenance.of("calibrate", [job, scenario], 1).fingerprint.startswith("5cbcfa9f260e6991")


def test_a_full_disk_is_explained_and_leaves_nothing_half_written(result, tmp_path):
    def fill_the_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    result.write_extras = fill_the_disk
    with pytest.raises(OSError, match="disk is full"):
        result.save(tmp_path)
    assert not names(tmp_path)
