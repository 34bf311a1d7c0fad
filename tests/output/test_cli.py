import os
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

import footfall
from abm.runtime.errors import InputError
from abm.runtime.progress import report_progress
from footfall.cli import cli
from footfall.cli.runner import call
from tests.output.performing import perform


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


@pytest.mark.parametrize("command", [[], *([each.callback.__name__] for each in cli.registered_commands)])
def test_help_shows_plain_flags(command):
    shown = CliRunner().invoke(cli, [*command, "--help"]).output
    assert "--help" in shown and "bool" not in shown.lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run s.yaml --seed 1 --seed=2", "--seed is given 2 times"),
        ("run s.yaml -o a --out b", "--out is given 2 times"),
        ("app s.yaml --browser --no-browser", "--browser is given 2 times"),
        ("run s.yaml --set steps=3 --set steps=4", "--set steps would have no effect"),
        ("run s.yaml --set consumers.count=3 --set consumers={}", "--set consumers.count would have no"),
        ("run s.yaml --seed 0 --set seed=2", "as --seed replaces it"),
        ("sweep s.yaml --set replicates=2 --replicates 3", "as --replicates replaces it"),
        ("calibrate log.csv --seed 1 --set matrix.seeds=[2,3]", "matrix.seeds would have no effect"),
        ("run s.yaml --overwrite", "Name it with -o"),
        ("recommend s.yaml --customer 1 --overwrite", "Name it with -o"),
        ("calibrate log.csv --resume", "name the folder"),
        ("calibrate log.csv --scheduler=", "address is empty"),
        ("calibrate log.csv --replicates 2", "No such option"),
        ("diagnose log.csv --workers 2", "No such option"),
    ],
)
def test_an_option_without_effect_is_refused(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("customer,product,date\na,x,2025-01-01\n")
    run = CliRunner().invoke(cli, words.split())
    assert run.exit_code == 2 and message in run.output
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("name", ["sales.csv", "summary.json", "sold.xlsx", "report.html", "manifest.json"])
def test_a_full_disk_gives_one_line(status_of, result, tmp_path, capsys, name):
    write = result._write

    def onto_a_full_disk(folder):
        (folder / name).symlink_to("/dev/full")
        return write(folder)

    result._write = onto_a_full_disk
    assert status_of(lambda _: result) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "disk is full" in line
    assert not list(tmp_path.iterdir())
