"""Tables that open safely in a spreadsheet and read back exactly."""

import csv
import io
import math
import re
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from abm.io.tables.numbers import PLAIN_NUMBER

# Excel's limits. One of its 1,048,576 rows is the header, and it counts a cell's length in UTF-16 units.
SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_LENGTH = 32_767
_CUT = "… [cut at Excel's limit for a cell]"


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
    """Write each table's columns to a sheet. A table too long or wide for one continues on the next."""
    import xlsxwriter

    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd",
        "remove_timezone": True,
        "use_zip64": True,
    }
    # Zipped in memory, as XlsxWriter leaves its archive open when a write fails.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            with xlsxwriter.Workbook(packed, options | {"tmpdir": scratch}) as book:
                bold = book.add_format({"bold": True, "bottom": 1})
                taken: set[str] = set()
                for title, frame in sheets.items():
                    for part in _sheet_parts(frame):
                        _write_sheet(book.add_worksheet(_sheet_title(title, taken)), part, bold)
        except xlsxwriter.exceptions.FileCreateError as error:
            cause = error.args[0]
            traceback.clear_frames(cause.__traceback__)  # Closes the archive before its buffer goes.
            raise cause from None
    Path(path).write_bytes(packed.getvalue())


def _sheet_parts(frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for left in range(0, max(frame.shape[1], 1), SHEET_COLUMNS):
        for top in range(0, max(len(frame), 1), SHEET_ROWS):
            yield frame.iloc[top : top + SHEET_ROWS, left : left + SHEET_COLUMNS]


def _write_sheet(sheet: Any, frame: pd.DataFrame, bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    for at, name in enumerate(frame.columns):
        sheet.set_column(at, at, min(max(len(str(name)) + 2, 13), 40))
        sheet.write_string(0, at, _fitted(str(name)), bold)
    for row, cells in enumerate(frame.to_numpy(object), 1):
        for at, cell in enumerate(cells):
            _write_cell(sheet, row, at, cell)


def _fitted(text: str) -> str:
    """Text that a cell can hold, which says so if it was cut."""
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_LENGTH:
        return text
    return units[: 2 * (CELL_LENGTH - len(_CUT))].decode("utf-16-le", errors="ignore") + _CUT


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
    elif isinstance(cell, date) and cell.year >= 1900:  # Excel has no earlier dates.
        sheet.write_datetime(row, column, cell)
    else:
        sheet.write_string(row, column, _fitted(str(cell)))
