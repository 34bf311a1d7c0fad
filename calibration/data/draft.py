"""A first calibration job for a user's own table."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from abm.io.tables import Table
from abm.runtime.errors import InputError
from calibration.data.columns import Columns
from calibration.data.ledger import ledger_of, loss_warnings
from calibration.data.lines import Lines
from calibration.data.opening import check_mapping, lengthened, mapping, open_named
from calibration.data.spec import LOGS, DataSpec
from calibration.data.spellings import NUMBERS

_CATEGORY_COLUMNS = (
    "category",
    "product_category",
    "product_type",
    "subcategory",
    "product_group",
    "department",
)
_OPTIONAL_TABLES = """\
  # products: products.csv       # product, then attributes such as brand and size
  # promotions: promotions.csv   # product, start, end; optional: store, kind
  # prices: prices.csv           # product, start, price; optional: end, store
  # consumers: consumers.csv     # customer, then demographics and location
holdout: {fraction: 0.25}   # the last quarter is kept for scoring; or {from: YYYY-MM-DD}
model: full   # or habitual, max_utility
seed: 1
"""


@dataclass(frozen=True)
class Draft:
    text: str
    matched: dict[str, str]
    """The header for each of our names."""
    to_do: list[str]
    """What the file leaves open. The text has these as comments."""
    notes: list[str]
    """What was chosen for the user, and what the import will leave out."""


def draft_job(table: Path, relative_to: Path, **settings: Any) -> Draft:
    """A job to save in the folder `relative_to`. `settings` are further keys of `data`, such as `columns`."""
    spec = DataSpec(transactions=table, **settings)
    columns, stated = recognise(spec), settings.pop("columns", {})
    check_mapping(spec, columns, {})
    to_do, notes, log = [], [], None
    try:
        log = Lines(columns, spec)
        notes = [*columns.warnings, *loss_warnings(ledger_of(log.frame, log.frame["reason"], 0))]
    except InputError as error:
        with suppress(InputError):
            columns.raise_doubts()
        problems = dict.fromkeys([*columns.doubts, *str(error).splitlines()])
        to_do = [
            f"TO DO: {_one_line(each.removeprefix(columns.table.label).lstrip(':, '))}" for each in problems
        ]
    lines = ["# A job for `footfall calibrate`. Paths are relative to this file.", "data:"]
    lines.append(_entry(columns.kind, Path(os.path.relpath(table, relative_to)).as_posix()))
    lines += [_entry(key, value) for key, value in settings.items()]
    lines += [f"  # {line}" for line in to_do]
    lines += _columns(columns, stated)
    choice, category = _category(columns.table, log.kept if log else slice(None))
    lines += [*(f"  # {line}" for line in choice), *category, _OPTIONAL_TABLES]
    matched = {role: header for role, header in columns.matched.items() if role not in columns.doubted}
    return Draft("\n".join(lines), matched, to_do, [*choice, *columns.notes, *notes])


def recognise(spec: DataSpec) -> Columns:
    """The table that `spec` has as its transactions, as the kind of log that it really is."""
    table, stated = open_named(spec, "transactions"), mapping(spec)
    for kind in ("choices", "sales"):
        if (long := lengthened(table, kind, spec)) is not table:
            return Columns(long, kind, stated, strict=False)
    log, choices, sales = (Columns(table, kind, stated, strict=False) for kind in LOGS)
    if all(role in choices for role in ("occasion", "chosen", "product")):
        return choices
    # A column that we do not know may be the customer, unless each product has just one row per date.
    if "customer" not in log and all(role in sales for role in ("product", "date", "quantity")):
        keys = [sales["product"], sales["date"], *([log["store"]] if "store" in log else [])]
        rows = table.labels(keys[0]).groupby([table.labels(key) for key in keys], observed=True).size()
        if not log.others or rows.max() == 1:
            return sales
    return log


def _columns(columns: Columns, stated: dict[str, Any]) -> list[str]:
    """A column that the job names is believed, so a guess that is not yet checked stays a comment."""
    written: dict[str, Any] = {role: None for role in columns.passed_over if role in NUMBERS}
    for role, found in columns.found.items():
        headers = [columns.header(column) for column in found]
        written[role] = headers if len(headers) > 1 else headers[0]
    open_roles = (
        columns.doubted | {"status"} | (set() if columns.checked else {*NUMBERS, "customer", "product"})
    )
    settled = {role: header for role, header in written.items() if role not in open_roles} | stated
    lines = ["  columns:   # our name: your header" if settled else "  # columns:"]
    lines += ["  " + _entry(role, header) for role, header in settled.items()]
    lines += [
        f"    # {role}: {_one_line(columns.matched[role])}" for role in columns.found if role not in settled
    ]
    if columns.others:
        lines.append(f"  # Other columns: {_one_line(', '.join(map(columns.header, columns.others[:30])))}")
    return lines


def _category(table: Table, kept: np.ndarray | slice) -> tuple[list[str], list[str]]:
    """A market is one category, so a whole store's log starts on its largest: a note, and the job's lines."""
    for column in filter(None, map(table.find, _CATEGORY_COLUMNS)):
        counts = table.labels(column)[kept].value_counts(sort=False)
        counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
        if len(counts) > 1:
            listing = ", ".join(f"{name} ({rows:,})" for name, rows in counts[:8].items())
            note = (
                f"The log has {len(counts):,} categories, and the job fits the first. To fit another, "
                f"change its `category`. In rows: {_one_line(listing)}."
            )
            return [note], ["  category:", "  " + _entry(table.headers[column], counts.index[0])]
    return [], []


def _entry(key: str, value: object) -> str:
    return "  " + yaml.safe_dump({key: value}, allow_unicode=True, width=10**6).strip().replace(
        "\n", "\n      "
    )


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
