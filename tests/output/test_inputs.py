"""No command destroys a file that it was given, even one that an earlier result in its folder wrote."""

import inspect
from pathlib import Path

import pytest
from typer.testing import CliRunner

import footfall
from footfall.cli import cli
from footfall.reports.output import Result

MARKET = "{products: [{product: a, price: 1}, {product: b, price: 2}], steps: 1, consumers: {count: 20}}"
PRICING = "objective: revenue\ndecide: {prices: {a: [1, 2]}}"
WRITTEN = {
    "scenario.yaml": MARKET,
    "change.yaml": "events: [{kind: price, change: 0.1}]",
    "best.yaml": f"scenario: ../market.yaml\n{PRICING}",
    "grid.yaml": "{scenario: ../market.yaml, vary: {steps: [1, 2]}}",
    "job.yaml": "data: {transactions: ../log.csv}",
    "table.csv": "product,price,cost\na,1,0.5\nb,2,1\n",
}
OWN = {
    "market.yaml": MARKET,
    "log.csv": "customer,product,date\na,x,2025-01-01\n",
    "child.yaml": "extends: out/scenario.yaml",
    "grandchild.yaml": "extends: child.yaml",
    "study.yaml": f"scenario: out/scenario.yaml\n{PRICING}",
    "tables.yaml": "{scenario: market.yaml, vary: {products: [out/table.csv]}}",
    "job.yaml": "extends: out/job.yaml",
}


class Earlier(Result):
    def write_extras(self, folder):
        for name, text in WRITTEN.items():
            (folder / name).write_text(text)


@pytest.fixture(autouse=True)
def earlier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in OWN.items():
        Path(name).write_text(text)
    Path("link").symlink_to(Earlier().save("out"))
    Path("link.yaml").symlink_to("out/scenario.yaml")


def is_whole():
    return {name: Path("out", name).read_text() for name in WRITTEN} == WRITTEN


@pytest.mark.parametrize(
    "words",
    [
        "run out",
        "run grandchild.yaml",
        "run link.yaml",
        "run link/../link/scenario.yaml",
        "run market.yaml --set products=out/table.csv",
        "compare market.yaml out/change.yaml",
        "compare market.yaml market.yaml --costs link/table.csv",
        "elasticities out",
        "recommend out",
        "optimize study.yaml",
        "optimize out/best.yaml",
        "sweep out/grid.yaml",
        "sweep tables.yaml",
        "diagnose out/job.yaml",
        "calibrate job.yaml",
        "calibrate log.csv out/job.yaml",
    ],
)
def test_an_input_is_never_replaced(words):
    run = CliRunner().invoke(cli, [*words.split(), "-o", "out", "--overwrite"], catch_exceptions=False)
    assert run.exit_code == 2 and "which this result is made from" in run.output
    assert is_whole()


def test_saving_later_spares_the_inputs(monkeypatch, tmp_path):
    result = footfall.run("grandchild.yaml")
    monkeypatch.chdir("out")
    with pytest.raises(footfall.InputError, match=r"destroy scenario\.yaml"):
        result.save(".", overwrite=True)
    monkeypatch.chdir(tmp_path)
    assert is_whole()


def test_what_another_command_read_may_be_replaced():
    footfall.run("out", out="out/inner")
    footfall.load_scenario("out")
    footfall.run("market.yaml", out="link", overwrite=True)
    assert not Path("out/scenario.yaml").exists() and len(footfall.load_result("out/inner").sales) == 2


def test_every_command_that_saves_notes_its_inputs():
    functions = filter(inspect.isfunction, (getattr(footfall, name) for name in footfall.__all__))
    saving = [each for each in functions if "overwrite" in inspect.signature(each).parameters]
    assert saving and [each.__name__ for each in saving if not hasattr(each, "__wrapped__")] == []


def test_commands_show_the_shared_options_that_they_take_and_refuse_others():
    keywords = inspect.signature(footfall.compare).parameters
    defaults = {"workers": None, "scheduler": None, "out": None, "resume": False, "overwrite": False}
    assert {name: keywords[name].default for name in defaults} == defaults
    assert "workers" not in inspect.signature(footfall.recommend).parameters
    with pytest.raises(TypeError, match=r"recommend\(\) got an unexpected keyword argument 'workers'"):
        footfall.recommend("market.yaml", workers=2)
