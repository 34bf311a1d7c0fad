"""The manual's commands and code run, and so does every example."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

import footfall
from abm.events.base import EVENTS
from abm.terms import TERMS
from docs.generate import generated
from footfall.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "scenarios").rglob("*.yaml"))
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "footfall", f"Only footfall's own commands run here. Put `{line}` in a text block."
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.fixture
def examples_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    footfall.init()
    before = [(registry, dict(registry)) for registry in (TERMS, EVENTS)]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda page: page.name
)
def test_a_page_runs_from_top_to_bottom(page, examples_here):
    names = {}
    for number, (language, code) in enumerate(BLOCK.findall(page.read_text())):
        if language == "python":
            script = Path(f"block_{number}.py")
            script.write_text(code)
            names = runpy.run_path(str(script), names, run_name="manual")
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)
        elif named := re.match(r"# (\S+\.yaml)", code):
            Path(named[1]).write_text(code)
        else:
            assert isinstance(yaml.safe_load(code), dict)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def kind_of(document):
    keys = {"data": "job", "decide": "optimize", "vary": "sweep"}
    return next((kind for key, kind in keys.items() if key in document), "scenario")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_fits_its_json_schema(example):
    document = json.loads(json.dumps(yaml.safe_load(example.read_text()), default=str))
    schema = json.loads((ROOT / "scenarios" / f"{kind_of(document)}.schema.json").read_text())
    jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"stpes": 3}, schema)


@pytest.mark.parametrize(
    "example", [e for e in EXAMPLES if e.parent.name == "scenarios"], ids=lambda path: path.name
)
def test_an_example_runs(example):
    document = yaml.safe_load(example.read_text())
    if (kind := kind_of(document)) == "scenario":
        assert footfall.run(example, replicates=1).summary["purchases"] > 0
    elif kind == "job":
        result = footfall.calibrate(example, overrides={"model": "habitual", "search.evaluations": 300})
        assert result.exit_status() == 0 and result.lead()
    else:
        smaller = {"search.evaluations": 24} if kind == "optimize" else {}
        assert getattr(footfall, kind)(example, replicates=2, overrides=smaller).lead()


def test_the_reference_and_the_schemas_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], (
        "make reference"
    )


def test_run_py_is_the_command(tmp_path):
    arguments = [ROOT / "run.py", "run", ROOT / "scenarios" / "grocery.yaml", "--set", "steps=3", "-o", "out"]
    subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert list(footfall.load_result(tmp_path / "out").tables()["sales"]["step"].unique()) == [1, 2, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
