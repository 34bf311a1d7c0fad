"""Replacing a result: edits and strangers stay, and one result is always whole."""

import errno
import json
import multiprocessing
import os
import signal
import sys
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import footfall
from abm.io.inputs import take_input
from abm.runtime.errors import InputError
from footfall.reports.output import Result
from tests.output.performing import perform

STOPPED = 3  # an exit status that a traceback does not give


class Other(Result):
    sales: pd.DataFrame
    stock: pd.DataFrame


@pytest.fixture
def other():
    return Other(title="Other", sales=pd.DataFrame({"units": [1]}), stock=pd.DataFrame({"units": [2]}))


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".footfall" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def never(_):
    raise AssertionError("the work should not start")


@pytest.mark.parametrize("name", ["sales.csv", "sold.xlsx", "report.html"])
def test_an_edit_stops_an_overwrite_before_the_work(result, other, tmp_path, name):
    (result.save(tmp_path) / name).write_text("edited")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"your edits to {name}"):
        perform("run", never, settings={}, out=tmp_path, overwrite=True)
    assert contents(tmp_path) == before
    (tmp_path / name).rename(tmp_path / "mine")
    assert (other.save(tmp_path, overwrite=True) / "mine").read_text() == "edited"


def test_an_edit_during_the_work_is_spared(result, other, tmp_path):
    def work(_):
        (tmp_path / "sales.csv").write_text("edited")
        return other

    result.save(tmp_path)
    with pytest.raises(InputError, match="your edits"):
        perform("run", work, settings={}, out=tmp_path, overwrite=True)
    assert (tmp_path / "sales.csv").read_text() == "edited"


@pytest.mark.parametrize("name", ["stock.csv", "stock.csv/notes.txt", "sales.csv/notes.txt", "manifest.json"])
def test_what_merely_has_a_results_name_is_spared(result, other, tmp_path, name):
    (result.save(tmp_path) / Path(name).parts[0]).unlink(missing_ok=True)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{Path(name).parts[0]}.* no earlier result"):
        other.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_resuming_finished_work_returns_it_untouched(result, tmp_path):
    out = perform("run", lambda _: result, settings={}, out=tmp_path / "out").folder
    (out / "report.html").write_text("edited")
    before = contents(out)
    for overwrite in (False, True):
        again = perform("run", never, settings={}, out=out, resume=True, overwrite=overwrite)
        assert len(again.sales) == 36 and again.absent is None and "already finished" in repr(again)
    with pytest.raises(InputError, match="made from"):
        again.save(out, overwrite=True)
    assert contents(out) == before
    assert contents(again.save(tmp_path / "copy"))["sold.xlsx"] == before["sold.xlsx"]


def test_resume_with_overwrite_starts_afresh_if_the_work_changed(result, other, tmp_path):
    perform("run", lambda _: result, settings={}, out=tmp_path)
    perform("run", lambda _: other, settings={"steps": 2}, out=tmp_path, resume=True, overwrite=True)
    assert footfall.load_result(tmp_path).title == "Other"


def test_a_result_without_hashes_is_set_aside_whole(result, other, tmp_path):
    manifest = result.save(tmp_path) / "manifest.json"
    older = {key: value for key, value in json.loads(manifest.read_text()).items() if key != "sha256"}
    manifest.write_text(json.dumps(older))
    (tmp_path / "report.html").write_text("edited")
    before = contents(tmp_path)
    other.save(tmp_path, overwrite=True)
    assert contents(tmp_path / "earlier-result") == before
    assert "earlier-result" in other.notice
    assert footfall.load_result(tmp_path).title == "Other"


@pytest.mark.parametrize("name", ["manifest.json", "sales.csv", "sold.xlsx"])
def test_a_file_that_is_open_elsewhere_leaves_the_old_result(result, other, tmp_path, monkeypatch, name):
    before, move = contents(result.save(tmp_path)), Path.replace

    def replace(source, target):
        if tmp_path / name in (source, target):
            raise PermissionError(errno.EACCES, "Permission denied", str(source))
        return move(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match=f"{name}: Permission denied"):
        other.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def survives(work, blow, moment):
    """Do `work` in a copy of this process, which is struck just before or just after one of its moves."""

    def run():
        moments, move = count(), Path.replace

        def replace(source, target):
            if next(moments) == moment:
                blow()
            move(source, target)
            if next(moments) == moment:
                blow()

        Path.replace = replace
        try:
            work()
        except (KeyboardInterrupt, OSError):
            os._exit(STOPPED)
        os._exit(0)

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, STOPPED, -signal.SIGKILL)
    return process.exitcode == 0


def kill():
    signal.raise_signal(signal.SIGKILL)


def interrupt():
    raise KeyboardInterrupt


def fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")
@pytest.mark.parametrize(
    ("blow", "reader"),
    [
        (kill, footfall.load_result),
        (kill, lambda out: take_input(out / "sales.csv")),
        (interrupt, str),
        (fill_the_disk, str),
    ],
)
def test_one_result_is_whole_wherever_saving_is_cut_off(other, tmp_path, blow, reader):
    earlier = Other(title="Earlier", sales=other.stock, stock=other.sales)
    new = contents(other.save(tmp_path / "new")) | {"manifest.json": None}
    kept_old = set()
    for moment in count():
        old = contents(out := earlier.save(tmp_path / str(moment)))
        if survives(lambda out=out: other.save(out, overwrite=True), blow, moment):
            break
        if blow is kill:  # mending may be cut off too
            survives(lambda out=out: reader(out), kill, moment // 2)
        reader(out)
        found = contents(out)
        assert found == old or ("manifest.json" in found and found | {"manifest.json": None} == new)
        kept_old.add(found == old)
    assert kept_old == {True, False}
