"""The manual's commands and code run, as do those of release 0.1.0, and every example."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

import footfall
from docs.generate import generated
from footfall.cli import cli
from tests.registries import restored

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "scenarios").rglob("*.yaml"))
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RELEASED_PAGES = sorted((ROOT / "tests" / "stored" / "manual_0_1_0").glob("*.md"))
NAMED_IN_RELEASED_PROSE = [
    "abm.learning.beliefs",
    "abm.ragged.Ragged",
    "abm.values.Closeness",
    "abm.values.Sparse",
    "abm.values.Table",
    "footfall.app",
    "footfall.cli.main",
    "footfall.diagnose",
    "footfall.rank_cuisines",
]


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "footfall", f"Only footfall's own commands run here. Put `{line}` in a text block."
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.fixture
def examples_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    footfall.init()
    with restored():
        yield


def blocks_of(page):
    return BLOCK.findall(page.read_text())


def run_blocks(blocks):
    names = {}
    for number, (language, code) in enumerate(blocks):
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


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, examples_here):
    run_blocks(blocks_of(page))


def builds_on(block, earlier):
    """Python blocks share their names. Any block may use a file or a folder that an earlier one wrote."""
    written = re.findall(r"""(?:\A# |-o |out="|\.save\("|\.to_csv\(")([\w.]+)""", earlier[1])
    uses_a_file = any(re.search(rf"\b{re.escape(name)}\b", block[1]) for name in written)
    return uses_a_file or block[0] == earlier[0] == "python" or earlier[1].startswith("footfall init")


def outdated_part(page):
    """The released blocks that today's manual lacks, those that build on them, and all that these need."""
    blocks, current = blocks_of(page), {block for each in PAGES for block in blocks_of(each)}
    part = []
    for block in blocks:
        if block not in current or any(builds_on(block, earlier) for earlier in part):
            part.append(block)
    for number in reversed(range(len(blocks))):
        if any(later in part and builds_on(later, blocks[number]) for later in blocks[number + 1 :]):
            part.append(blocks[number])
    return [block for block in blocks if block in part]


@pytest.mark.parametrize("page", list(filter(outdated_part, RELEASED_PAGES)), ids=lambda page: page.name)
def test_a_released_page_still_runs(page, examples_here):
    run_blocks(outdated_part(page))


def test_the_released_import_paths_still_lead_somewhere():
    code = "\n".join(code for page in RELEASED_PAGES for kind, code in blocks_of(page) if kind == "python")
    imports = re.findall(r"^from ((?:abm|calibration|footfall)\S*) import (.+)", code, re.MULTILINE)
    imported = [f"{module}.{name}" for module, names in imports for name in names.split(", ")]
    assert "calibration.data.load_dataset" in imported
    for path in {*imported, *re.findall(r"\bfootfall\.\w+", code), *NAMED_IN_RELEASED_PROSE}:
        assert resolve_name(path) is not None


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
