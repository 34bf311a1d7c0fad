"""Writes the reference page and the JSON Schemas from the schema classes: `make reference`."""

import json
from pathlib import Path
from typing import Any

from abm.scenario import Scenario
from abm.terms import TERMS, declared_parameters, meaning
from abm.terms.base import TREMBLING_HAND
from calibration.matrix import MatrixJob
from footfall.studies.optimization import Optimization
from footfall.studies.sweeps import SweepStudy

ROOT = Path(__file__).parents[1]
FILES = {"scenario": Scenario, "job": MatrixJob, "optimize": Optimization, "sweep": SweepStudy}
Schema = dict[str, Any]
INTRO = """# Reference

Every key of the four kinds of file, generated from the schema by `make reference`. Paths are relative to the
file that holds them. Any file may start with `extends: other.yaml`. `--set key.path=value` changes any key;
a list item is named by its position or its product id.

`footfall init` copies a JSON Schema for each kind. For completion in an editor, start a file with
`# yaml-language-server: $schema=scenario.schema.json`, or the same with `job`, `optimize` or `sweep`.
"""


def one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def built_in_terms() -> dict[str, type]:
    return {name: term for name, term in sorted(TERMS.items()) if term.__module__.startswith("abm.")}


def parameters() -> dict[str, Any]:
    own = {each.name for term in built_in_terms().values() for each in term.parameters}
    return {name: each for name, each in sorted(declared_parameters().items()) if name in own}


def json_schema(model: Any) -> Schema:
    schema = model.model_json_schema()
    schema["properties"]["extends"] = {"type": "string", "description": "The file that this one changes."}
    for name, section in schema["$defs"].items():
        if name in ("Behavior", "Segment"):
            weights = {term: {"type": "number"} for term in [*built_in_terms(), TREMBLING_HAND]}
            section["properties"]["weights"]["properties"] = weights
            for key, each in parameters().items():
                bounds = {"minimum": each.low, "maximum": each.high, "default": each.default}
                section["properties"][key] = {"type": "number", "description": each.description, **bounds}
            section["additionalProperties"] = False
    required = schema.pop("required", [])
    return schema | {"if": {"not": {"required": ["extends"]}}, "then": {"required": required}}


def sections_in(field: Any) -> list[str]:
    if isinstance(field, dict):
        own = [field["$ref"].rpartition("/")[2]] if "$ref" in field else []
        return own + sections_in(list(field.values()))
    return [name for part in field for name in sections_in(part)] if isinstance(field, list) else []


def key_row(key: str, field: Schema, required: bool) -> str:
    options = [each for way in field.get("anyOf", [field]) for each in way.get("enum", [])]
    said = one_line(field.get("description", ""))
    if options and not all(str(option) in said for option in options):
        said += f" One of {', '.join(f'`{option}`' for option in options)}."
    default = field.get("default")
    shown = "required" if required else "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
    return f"| `{key}` | {said.strip()} | {shown.replace(chr(34), '') if len(shown) < 30 else ''} |"


def tables(section: Schema, path: str, definitions: Schema, shown: dict[str, str]) -> list[str]:
    """A section's keys, then those of the sections inside it. Each is shown once."""
    fields = {key: field for key, field in section["properties"].items() if "const" not in field}
    rows, inner = [], []
    for key, field in fields.items():
        rows.append(key_row(key, field, key in section.get("required", ())))
        for name in dict.fromkeys(sections_in(field)):
            kind = definitions[name].get("properties", {}).get("kind", {}).get("const")
            where = f"{path}.{key}".lstrip(".") + (f" (kind: {kind})" if kind else "")
            if name in shown:
                rows[-1] = key_row(
                    key,
                    field | {"description": f"{field.get('description', '')} Keys as for `{shown[name]}`."},
                    False,
                )
            elif "properties" in definitions[name]:
                shown[name] = where
                about = (
                    [one_line(definitions[name]["description"]), ""]
                    if "description" in definitions[name]
                    else []
                )
                inner += [f"### `{where}`", "", *about, *tables(definitions[name], where, definitions, shown)]
    return ["| Key | Meaning | Default |", "|---|---|---|", *rows, "", *inner]


def reference() -> str:
    lines, shown = [INTRO], {}
    for name, model in FILES.items():
        schema = model.model_json_schema()
        title = f"The `{name}` study" if name in ("optimize", "sweep") else f"The {name}"
        lines += [f"## {title}", "", *tables(schema, "", schema["$defs"], shown)]
    lines += ["## Terms", "", "| Weight | Value | Parameters |", "|---|---|---|"]
    for name, term in built_in_terms().items():
        about = one_line(meaning(name))
        lines.append(f"| `{name}` | {about} | {', '.join(f'`{each.name}`' for each in term.parameters)} |")
    lines += ["", "## Parameters", "", "These are keys of `behavior` and of each segment.", ""]
    lines += ["| Parameter | Meaning | Default | Range |", "|---|---|---|---|"]
    for name, each in parameters().items():
        lines.append(
            f"| `{name}` | {one_line(each.description)} | {each.default:g} | {each.low:g} to {each.high:g} |"
        )
    return "\n".join(lines) + "\n"


def generated() -> dict[Path, str]:
    schemas = {
        ROOT / "scenarios" / f"{name}.schema.json": json_schema(model) for name, model in FILES.items()
    }
    files = {path: json.dumps(schema, ensure_ascii=False) + "\n" for path, schema in schemas.items()}
    return files | {ROOT / "docs" / "reference.md": reference()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
