import os
import subprocess
import sys

import pytest
import typer

import footfall
from abm.errors import InputError
from abm.progress import report_progress
from footfall.cli.runner import call
from footfall.output import perform


@pytest.fixture
def status_of(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(work):
        monkeypatch.setitem(vars(footfall), "toy", lambda out: perform("toy", work, settings={}, out=out))
        with pytest.raises(typer.Exit) as stop:
            call("toy", out=None, seed=None)
        return stop.value.exit_code

    return run


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "footfall", "--help"], capture_output=True, text=True
    )
    assert "Usage" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "mesa", "pydantic"}


def test_every_public_name_exists():
    assert "load_result" in footfall.__all__
    assert all(callable(getattr(footfall, name)) for name in footfall.__all__)


def test_each_run_gets_a_new_folder_and_logs_few_lines(status_of, result, tmp_path, capsys):
    def work(_):
        for done in range(1001):
            report_progress("Counting", done, 1000)
        return result

    assert [status_of(work), status_of(work)] == [0, 0]
    assert len(list(tmp_path.glob("results/toy-*/manifest.json"))) == 2
    shown = capsys.readouterr()
    assert shown.err.splitlines() == ["Counting: 0 of 1,000", "Counting: 1,000 of 1,000"] * 2
    assert "<b>x</b> sold best." in shown.out
    assert "007" in shown.out


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("no [red] jar"), 2, "no [red] jar"),
        (KeyboardInterrupt(), 1, "Interrupted"),
        (OSError(28, "No space"), 1, "disk is full"),
    ],
)
def test_failures_have_a_status_and_a_message(status_of, tmp_path, capsys, error, status, message):
    def fail(_):
        raise error

    assert status_of(fail) == status
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_names_that_the_terminal_cannot_show_do_not_stop_it(tmp_path):
    (table := tmp_path / "log.csv").write_text(
        "customer,product,date (é)\na,x,2025-01-01\n", encoding="utf-8"
    )
    done = subprocess.run(
        [sys.executable, "-m", "footfall", "init", table, "-o", tmp_path],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert done.returncode == 0 and rb"date (\xe9)" in done.stdout
