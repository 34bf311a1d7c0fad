"""YAML documents: reading them safely, `extends`, overrides, and errors that say where."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import yaml
from pydantic import BaseModel, ValidationError

from abm.io.schema import UnknownKey, Written, locate
from abm.runtime.errors import InputError, suggest

MAX_BYTES = 20_000_000
MAX_DEPTH = 32
MAX_VALUES = 2_000_000  # with aliases expanded
MAX_QUOTED = 80  # characters of a value, in a message
_TAG = "tag:yaml.org,2002:"
_NULL = _TAG + "null"
_PERCENT = r"([-+]?[0-9]*\.?[0-9]+) ?%"
_TELLTALES = {
    "data": "a calibration job. Run `footfall calibrate` on it, and then use the folder that this writes",
    "behavior": "a scenario, for `footfall run` or `compare`",
    "decide": "a study for `footfall optimize`",
    "vary": "a study for `footfall sweep`",
}

Document = dict[str, Any]
Overrides = Mapping[str, Any] | Sequence[str]
Schema = TypeVar("Schema", bound=BaseModel)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves scalars as text for the schema to convert, so that `007` and `no` survive as names."""

    file: Path | None = None

    def written(self, node: yaml.Node) -> Written:
        text = Written(self.construct_scalar(node))
        text.file, text.line = self.file, node.start_mark.line + 1
        return text

    def mapping(self, node: yaml.MappingNode) -> Document:
        if not isinstance(node, yaml.MappingNode):
            raise yaml.MarkedYAMLError(None, None, "expected `key: value` pairs", node.start_mark)
        seen, before = set(), -1
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                raise yaml.MarkedYAMLError(None, None, "each key must be a name, given once", key.start_mark)
            # In braces, `price: 3,50` is a price of 3 and a key 50, and `price:3.50` is only a key.
            split_off = key.value.isdigit() and key.start_mark.index == before + 1
            if node.flow_style and value.value == "" and (split_off or ":" in key.value):
                problem = "write numbers as 1234.5, and put a space after each colon"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen.add(key.value)
            before = value.end_mark.index
        section = self.construct_mapping(node, deep=True)
        blank = {key.value for key, value in node.value if value.tag == _NULL and value.value == ""}
        for key in section:
            if isinstance(key, Written):
                key.blank = key in blank
        return section

    def unknown_tag(self, node: yaml.Node) -> None:
        tag = node.tag.replace(_TAG, "!!")
        raise yaml.MarkedYAMLError(None, None, f"remove the tag {tag}, or put it in quotes", node.start_mark)


_Loader.yaml_constructors = {
    **{_TAG + kind: _Loader.written for kind in ("str", "int", "float", "bool", "timestamp", "value")},
    _NULL: _Loader.construct_yaml_null,
    _TAG + "seq": _Loader.construct_yaml_seq,
    _TAG + "map": _Loader.mapping,
    None: _Loader.unknown_tag,
}


def _refuse_oversized(text: bytes | str) -> None:
    """Count values from the parser's events, before any of them is built."""
    count, anchors = 0, dict[str, tuple[int, int]]()  # how many values each holds, and how deep they nest
    opened: list[tuple[str | None, int]] = []
    deepest = [0]  # how deep the values inside each open collection nest
    for event in yaml.parse(text, _Loader):
        size, height = (
            anchors.get(event.anchor or "", (1, 0)) if isinstance(event, yaml.AliasEvent) else (1, 0)
        )
        count += size
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            deepest.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), height = opened.pop(), deepest.pop() + 1
            if anchor:
                anchors[anchor] = count - before, height
        deepest[-1] = max(deepest[-1], height)
        if len(opened) + height > MAX_DEPTH or count > MAX_VALUES:
            raise yaml.YAMLError(f"it may nest {MAX_DEPTH} deep and hold {MAX_VALUES:,} values at most")


def parse_yaml(text: bytes | str, file: Path | None = None) -> Any:
    try:
        _refuse_oversized(text)
        loader = _Loader(text)
        loader.file = file
        return loader.get_single_data()
    except (yaml.reader.ReaderError, UnicodeEncodeError) as error:
        raise InputError(f"{file or text!s}: {error.reason}. Give a YAML file, saved as UTF-8.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{file or text!s}{f', line {mark.line + 1}' if mark else ''}"
        problem = getattr(error, "problem", None) or error
        lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
        # Quoting the line shows up a tab or a no-break space.
        quoted = (
            f" The line reads {lines[mark.line][:MAX_QUOTED]!r}." if mark and mark.line < len(lines) else ""
        )
        raise InputError(f"{where}: this cannot be read as YAML: {problem}.{quoted}") from None


def _read_file(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a YAML file may hold {MAX_BYTES:,} bytes. Move its rows to a table.")
        document = parse_yaml(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected a YAML file of `key: value` lines.")
    return document


def merge(base: Document, changes: Document) -> Document:
    """Sections merge key by key; anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def read_document(
    source: str | Path | Mapping[str, Any] | BaseModel,
    extend: Callable[[Document, Document], Document] = merge,
    _chain: tuple[Path, ...] = (),
) -> Document:
    """A file, mapping or loaded document as plain data, laid over whatever it `extends`."""
    if isinstance(source, BaseModel):
        return source.model_dump(exclude_unset=True)
    if isinstance(source, str | Path):
        path = locate(source)
        if path.is_dir():
            path /= "scenario.yaml"
        if path.resolve() in _chain or len(_chain) > MAX_DEPTH:
            raise InputError(f"{path}: `extends` leads back to this file. Remove the loop.")
        document, _chain = _read_file(path), (*_chain, path.resolve())
    else:
        document = dict(source)
    refuse_blanks(key for key in document if key == "extends")
    base = document.pop("extends", None)
    if base is not None and (not isinstance(base, str | Path | Mapping | BaseModel) or "\0" in str(base)):
        raise InputError(f"{name_of(source)}: extends: give the path of one file.")
    return extend({} if base is None else read_document(base, extend, _chain), document)


def refuse_blanks(keys: Iterable[object]) -> None:
    """A key with nothing after it is more likely unfinished than meant as null."""
    for key in keys:
        if isinstance(key, Written) and key.blank:
            raise InputError(f"{key.place}: {key}: this is blank. Give it a value, or remove the key.")


def parse_overrides(overrides: Overrides) -> Document:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    parsed = {}
    for setting in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = setting.partition("=")
        if not equals or not value.strip():
            raise InputError(f"--set {setting}: write it as key.path=value.")
        parsed[key.strip()] = parse_yaml(value)
    return parsed


def override(document: Document, overrides: Overrides) -> Document:
    """A copy with each `key.path` set. A list item is named by its position or its product id."""

    def replaced(node: Any, keys: list[str], value: Any, path: str) -> Any:
        if not keys:
            return value
        if isinstance(node, pd.DataFrame):
            node = node.to_dict("records")
        if isinstance(node, list):
            places = {str(i - back): i for back in (0, len(node)) for i in range(len(node))}
            places |= {
                str(r["product"]): i for i, r in enumerate(node) if isinstance(r, dict) and "product" in r
            }
            if keys[0] not in places:
                raise InputError(f"--set {path}: there is no item '{keys[0]}'. {suggest(keys[0], places)}")
            at = places[keys[0]]
            return [*node[:at], replaced(node[at], keys[1:], value, path), *node[at + 1 :]]
        if node is not None and not isinstance(node, dict):
            raise InputError(f"--set {path}: '{node}' is a single value, with no '{keys[0]}' inside it.")
        return {**(node or {}), keys[0]: replaced((node or {}).get(keys[0]), keys[1:], value, path)}

    for path, value in parse_overrides(overrides).items():
        document = replaced(document, path.split("."), value, path)
    return document


def name_of(source: object, unnamed: str = "The settings") -> str:
    return str(source) if isinstance(source, str | Path) else unnamed


def _as_written(key: object, section: object) -> object:
    """The section's own copy of a key, which knows its file and line."""
    return next((own for own in section if own == key), key) if isinstance(section, dict) else key


def validate(schema: type[Schema], document: Document, name: str) -> Schema:
    for key in _TELLTALES.keys() - schema.model_fields.keys() if isinstance(document, dict) else ():
        if key in document:
            file = getattr(_as_written(key, document), "file", None) or name
            raise InputError(f"{file}: it has `{key}`, so it is {_TELLTALES[key]}.")
    try:
        return schema.model_validate(document)
    except ValidationError as errors:
        lines: dict[str, None] = {}
        for error in errors.errors()[:8]:
            cause, keys, culprit = error.get("ctx", {}).get("error"), list(error["loc"]), error["input"]
            if isinstance(cause, UnknownKey):
                keys, culprit = [*keys, str(cause.key)], _as_written(cause.key, culprit)
            problem = str(cause or error["msg"]).replace("Field required", "this key is required")
            if error["type"] == "literal_error":
                allowed = error["ctx"]["expected"].split("'")[1::2]
                problem = f"'{culprit}' is not known. {suggest(culprit, allowed)}"
            elif error["type"] in ("model_type", "dict_type"):
                problem = "expected a section of `key: value` pairs"
            elif error["type"] == "float_parsing" and (percent := re.fullmatch(_PERCENT, culprit)):
                is_money = not {"price", "prices", "cost"}.isdisjoint(keys[-2:])
                share = f"write {culprit} as {float(percent[1]) / 100:g}"
                problem = f"give an amount of money, not {culprit}" if is_money else share
            elif not cause and isinstance(culprit, str):
                problem += f", not {culprit[:MAX_QUOTED]!r}"
            where = culprit.place if getattr(culprit, "file", None) else name
            path = ".".join(str(key) for key in keys if "[" not in str(key))
            lines[": ".join(filter(None, [where, path, problem])).replace("\n", " ")] = None
        raise InputError("\n".join(lines)) from None


def load_document(schema: type[Schema], source: Any, overrides: Overrides = ()) -> Schema:
    return validate(schema, override(read_document(source), overrides), name_of(source))


def as_files(document: BaseModel | Document, name: str) -> dict[str, str | pd.DataFrame | Path]:
    """A document as YAML text under `name`, and each table that it needs as a file beside it."""
    files: dict[str, str | pd.DataFrame | Path] = {}

    def plain(node: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(node, pd.DataFrame | Path):
            stem = "_".join(key for key in keys if key not in ("table", "data"))
            filename = stem + (node.suffix if isinstance(node, Path) else ".csv")
            files[filename] = node
            return filename
        if isinstance(node, dict):
            return {str(key): plain(value, (*keys, key)) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [plain(value, (*keys, str(i))) for i, value in enumerate(node)]
        return node.item() if isinstance(node, np.generic) else str(node) if isinstance(node, str) else node

    data = plain(read_document(document), ())
    return {name: yaml.safe_dump(data, sort_keys=False, allow_unicode=True, default_flow_style=None), **files}
