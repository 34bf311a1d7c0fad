"""A first calibration job for a user's own table."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from abm.errors import InputError
from abm.tables import Table
from calibration.data.columns import Columns, check_mapping, mapping, open_named
from calibration.data.lines import Lines
from calibration.data.spec import LOGS, DataSpec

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


def draft_job(table: Path, relative_to: Path, **settings: Any) -> tuple[str, dict[str, str]]:
    """The text of a job to save in the folder `relative_to`, and the header matched to each of our names.

    `settings` are further keys of `data`, such as `date_order` or `columns`. What the file leaves open is
    written into the job as a comment that starts with TO DO.
    """
    spec = DataSpec(transactions=table, **settings)
    opened, stated = open_named(spec, "transactions"), settings.pop("columns", {})
    check_mapping(spec, {"transactions": opened})
    columns = _recognise(opened, mapping(spec))
    lines = ["# A job for `footfall calibrate`. Paths are relative to this file.", "data:"]
    lines.append(_entry(columns.kind, Path(os.path.relpath(table, relative_to)).as_posix()))
    lines += [_entry(key, value) for key, value in settings.items()]
    to_do, log = [], None
    try:
        log = Lines(columns)
    except InputError as error:
        to_do = [*columns.doubts, str(error)]
    for problem in dict.fromkeys(to_do or columns.doubts):
        lines.append(f"  # TO DO: {_one_line(problem.removeprefix(opened.label).lstrip(':, '))}")
    lines.append("  columns:   # our name: your header" if columns.matched else "  # columns:")
    lines += ["  " + _entry(role, header) for role, header in (columns.matched | stated).items()]
    if columns.others:
        lines.append(
            f"  # Other columns: {_one_line(', '.join(opened.headers[c] for c in columns.others[:30]))}"
        )
    lines += _category(opened, log.frame["reason"] == 0 if log else slice(None))
    return "\n".join([*lines, _OPTIONAL_TABLES]), columns.matched


def _recognise(table: Table, stated: dict[str, list[str]]) -> Columns:
    log, choices, sales = (Columns(table, kind, stated, strict=False) for kind in LOGS)
    if all(role in choices for role in ("occasion", "chosen", "product")):
        return choices
    # A column that we do not know may be the customer, unless each product has just one row per date.
    if (
        "customer" not in log
        and not log.doubts
        and all(role in sales for role in ("product", "date", "quantity"))
    ):
        keys = [sales["product"], sales["date"], *([log["store"]] if "store" in log else [])]
        rows = table.labels(keys[0]).groupby([table.labels(key) for key in keys], observed=True).size()
        if not log.others or rows.max() == 1:
            return sales
    return log


def _category(table: Table, kept: pd.Series | slice) -> list[str]:
    """A market is one category, so start a whole store's log on its largest."""
    for column in filter(None, map(table.find, _CATEGORY_COLUMNS)):
        counts = table.labels(column)[kept].value_counts(sort=False)
        counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
        if len(counts) > 1:
            listing = ", ".join(f"{name} ({rows:,})" for name, rows in counts[:8].items())
            return [
                f"  # The log has {len(counts):,} categories, and the job fits the first. To fit another, "
                f"change its `category`. In rows: {_one_line(listing)}.",
                "  category:",
                "  " + _entry(table.headers[column], counts.index[0]),
            ]
    return []


def _entry(key: str, value: object) -> str:
    return "  " + yaml.safe_dump({key: value}, allow_unicode=True, width=10**6).strip().replace(
        "\n", "\n      "
    )


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
