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
