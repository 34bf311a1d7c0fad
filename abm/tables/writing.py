"""Tables that open safely in a spreadsheet and read back exactly."""

import csv
import io
import math
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from abm.tables.numbers import PLAIN_NUMBER

SHEET_ROWS = 1_048_575


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write the columns as UTF-8. Text that a spreadsheet would run gets a leading apostrophe."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_guard(str(name)) for name in frame.columns)
    columns = [_csv_column(column) for _, column in frame.items()]
    texts = (text for column in columns if pa.types.is_dictionary(column.type) for text in column.dictionary)
    quoted = any(re.search('[",\r\n]', text.as_py()) for text in texts)
    options = pa.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    with Path(path).open("wb") as file:
        file.write(header.getvalue().encode())
        pa.csv.write_csv(pa.table(columns, names=[str(n) for n in range(len(columns))]), file, options)


def _guard(text: str) -> str:
    return f"'{text}" if re.match(r"\s*'*[-=+@]", text) and not re.fullmatch(PLAIN_NUMBER, text) else text


def _csv_column(column: pd.Series) -> pa.Array:
    column = column.infer_objects()
    if column.dtype.kind in "fiu":
        return pa.array(column, from_pandas=True)
    codes, values = pd.factorize(column)
    if column.dtype.kind == "M" and (values == values.normalize()).all():
        values = values.strftime("%Y-%m-%d")
    texts = pa.array([_guard(str(value)) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)


class _Exact(float):
    """XlsxWriter formats 16 digits, and some floats need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path | str) -> None:
    """Write each table's columns to a sheet. A table too long for one sheet continues on the next."""
    import xlsxwriter

    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with Path(path).open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        taken: set[str] = set()
        for title, frame in sheets.items():
            for start in range(0, max(len(frame), 1), SHEET_ROWS):
                sheet = book.add_worksheet(_sheet_title(title, taken))
                sheet.freeze_panes(1, 0)
                for at, name in enumerate(frame.columns):
                    sheet.set_column(at, at, min(max(len(str(name)) + 2, 13), 40))
                    sheet.write_string(0, at, str(name), bold)
                for row, cells in enumerate(frame.iloc[start : start + SHEET_ROWS].to_numpy(object), 1):
                    for at, cell in enumerate(cells):
                        _write_cell(sheet, row, at, cell)


def _sheet_title(title: str, taken: set[str]) -> str:
    title = stem = re.sub(r"[][:*?/\\']", " ", title).strip()[:31] or "Sheet"
    while title.lower() in taken:
        title = f"{stem[:26]} {int(title.rpartition(' ')[2]) + 1 if title != stem else 2}"
    taken.add(title.lower())
    return title


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, float) and math.isfinite(cell):
        sheet.write_number(row, column, _Exact(cell))
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif pd.api.types.is_integer(cell) and abs(cell) < 10**15:
        sheet.write_number(row, column, cell)
    elif pd.isna(cell) is True:
        return
    elif isinstance(cell, date):
        sheet.write_datetime(row, column, cell)
    else:
        sheet.write_string(row, column, str(cell))
