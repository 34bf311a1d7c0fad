"""Opening a job's tables, and checking the job's `columns` against them."""

from collections.abc import Mapping
from difflib import get_close_matches

from abm.io.tables import Table, open_table
from abm.runtime.errors import InputError
from calibration.data.columns import Columns
from calibration.data.spec import DataSpec
from calibration.data.spellings import ALIASES, SPELLINGS, role_spelt, spellings
from calibration.data.wide import long_choices, long_sales


def open_named(spec: DataSpec, name: str) -> Table:
    """Open one of the job's tables with the job's settings."""
    expected = spellings(name) + [header for headers in mapping(spec).values() for header in headers]
    sheets = spec.sheet if isinstance(spec.sheet, dict) else {spec.log: spec.sheet}
    settings = {"decimal": spec.decimal, "date_order": spec.date_order, "encoding": spec.encoding}
    return open_table(getattr(spec, name), expected=expected, name=name, sheet=sheets.get(name), **settings)


def lengthened(table: Table, kind: str, spec: DataSpec) -> Table:
    """The table with a row per offer or per week, if it has a column for each."""
    frame = long_sales(table) if kind == "sales" else None
    if kind == "choices":
        frame = long_choices(table, surely=spec.log == kind)
    if frame is None:
        return table
    return open_table(frame, name=table.label, decimal=spec.decimal, date_order=spec.date_order)


def mapping(spec: DataSpec) -> dict[str, list[str]]:
    """The job's `columns`, each as a list of headers."""
    return {
        ALIASES.get(role, role): [headers] if isinstance(headers, str) else headers or []
        for role, headers in spec.columns.items()
    }


def check_mapping(spec: DataSpec, log: Columns, tables: Mapping[str, Table]) -> None:
    """Refuse a misspelt role, or headers that no table has."""
    for role, headers in mapping(spec).items():
        if role not in SPELLINGS:
            # A name of the user's own is fine, unless it was clearly meant as one of ours.
            missing = (spelt := role_spelt(role, log.kind)) and spelt not in log
            if near := [spelt] if missing else get_close_matches(role.lower(), SPELLINGS, 1, 0.85):
                raise InputError(f"data.columns: '{role}' is not one of our names. Did you mean '{near[0]}'?")
        if not any(all(map(table.find, headers)) for table in (log.table, *tables.values())):
            for header in headers:
                log.table.require(header)
