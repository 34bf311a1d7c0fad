"""Work that is cut off anywhere resumes to the same files."""

import errno
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import footfall
from calibration.search import checkpoint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")


def fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


BLOWS = {
    "kill": (lambda: signal.raise_signal(signal.SIGKILL), -signal.SIGKILL),
    "interrupt": (lambda: signal.raise_signal(signal.SIGINT), 1),
    "full disk": (fill_the_disk, 1),
}


def cut_off(command, arguments, blow, target, times):
    """A copy of this process is struck as it moves `target` into place for the `times`-th time."""

    def run():
        moves, move = [], Path.replace

        def replace(source, destination):
            moves.extend([destination] if destination.match(target) else [])
            if len(moves) >= times:
                BLOWS[blow][0]()
            return move(source, destination)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        Path.replace, checkpoint.SAVE_EVERY_SECONDS = replace, 0
        os._exit(command(*arguments).exit_code)

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode == BLOWS[blow][1]


@pytest.mark.parametrize(
    ("blow", "target", "times", "generations_left"),
    [
        ("kill", "tea/search.json", 3, 8),
        ("kill", "tea/predictions.csv", 1, 5),
        ("interrupt", "jam-honey/search.json", 4, 2),
        ("full disk", "jam-honey/search.json", 2, 4),
        ("full disk", "out/manifest.json", 1, 0),
    ],
)
def test_a_batch_resumes(
    shop, unbroken, footfall_command, files_of, tmp_path, monkeypatch, blow, target, times, generations_left
):
    out = tmp_path / "out"
    arguments = ["calibrate", shop / "all.yaml", "-o", out, "--workers", 1]
    cut_off(footfall_command, arguments, blow, target, times)
    assert not (out / "manifest.json").exists()
    assert footfall_command(*arguments).exit_code == 2
    scored, record = [], checkpoint.Checkpoint.record
    monkeypatch.setattr(checkpoint.Checkpoint, "record", lambda *given: scored.append(record(*given)))
    assert footfall_command(*arguments, "--resume").exit_code == 0
    assert len(scored) == generations_left
    assert files_of(out) == unbroken


def test_one_job_resumes_twice_and_refuses_changes(shop, unbroken, footfall_command, files_of, tmp_path):
    for name in ("tea.yaml", "log.csv"):
        shutil.copy(shop / name, tmp_path)
    arguments = ["calibrate", tmp_path / "tea.yaml", "--set", "name=Tea", "-o", tmp_path / "out", "--resume"]
    for blow in ("kill", "interrupt"):
        cut_off(footfall_command, arguments, blow, "search.json", 2)
    assert "have changed" in footfall_command(*arguments, "--seed", 2).stderr
    (tmp_path / "log.csv").write_text((shop / "log.csv").read_text().replace("2.5", "2.6", 1))
    assert "have changed" in footfall_command(*arguments).stderr
    shutil.copy(shop / "log.csv", tmp_path)
    assert footfall_command(*arguments).exit_code == 0
    assert files_of(tmp_path / "out") == files_of(shop / "whole/jobs/tea")


def test_workers_serve_a_bare_script_and_end_with_it(shop, unbroken, footfall_command, files_of, tmp_path):
    out, script = tmp_path / "out", tmp_path / "script.py"
    script.write_text(f"import footfall\nfootfall.calibrate(r'{shop}/all.yaml', out=r'{out}', workers=2)")
    with subprocess.Popen([sys.executable, script], stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None and not list(out.glob("jobs/*/manifest.json")):
            time.sleep(0.005)
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    assert len(workers) >= 2

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(alive, workers))
    assert (
        footfall_command("calibrate", shop / "all.yaml", "-o", out, "--resume", "--workers", 1).exit_code == 0
    )
    assert files_of(out) == unbroken


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize(("job", "part"), [("tea.yaml", "."), ("all.yaml", "jobs/tea")])
def test_an_edited_fit_outlives_resume_and_overwrite(shop, footfall_command, tmp_path, job, part):
    footfall.calibrate(shop / job, out=tmp_path, workers=1)
    with (tmp_path / part / "scenario.yaml").open("a") as file:
        file.write("replicates: 7\n")
    before = stamps(tmp_path)
    again = footfall.calibrate(shop / job, out=tmp_path, resume=True)
    assert (again if part == "." else again["tea"]).scenario.replicates == 7
    assert stamps(tmp_path) == before
    refused = footfall_command("calibrate", shop / job, "-o", tmp_path, "--overwrite")
    assert refused.exit_code == 2 and "scenario.yaml" in refused.stderr and "Jobs:" not in refused.stderr
    assert footfall.load_scenario(tmp_path / part).replicates == 7


@pytest.mark.parametrize(
    ("blow", "target"), [("interrupt", "jam-honey/search.json"), ("kill", "out/jobs/tea/weights.csv")]
)
def test_a_batch_is_replaced_all_or_none(shop, unbroken, footfall_command, files_of, tmp_path, blow, target):
    out = tmp_path / "out"
    footfall.calibrate(shop / "all.yaml", seed=9, workers=1).save(out)
    earlier = files_of(out)
    arguments = ["calibrate", shop / "all.yaml", "-o", out, "--workers", 1]
    cut_off(footfall_command, [*arguments, "--overwrite"], blow, target, 1)
    assert list(footfall.load_result(out).comparison["seed"]) == [9, 9]
    assert files_of(out) == earlier
    assert "Jobs: 0 of" not in footfall_command(*arguments, "--resume").stderr
    assert files_of(out) == unbroken


def test_a_batch_of_bad_jobs_replaces_nothing(shop, unbroken, footfall_command, files_of, tmp_path):
    out = shutil.copytree(shop / "whole", tmp_path / "out")
    bad = ["--set", "data.transactions=missing.csv", "--overwrite"]
    assert footfall_command("calibrate", shop / "all.yaml", "-o", out, *bad).exit_code == 2
    assert files_of(out) == unbroken
