"""From a file to a grid of unparsed cells, indexed by the row numbers that a spreadsheet would show."""

import logging
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from abm.io.tables.delimited import Splitter
from abm.io.tables.headers import find_header, snake_case
from abm.runtime.errors import InputError, suggest

MAX_FILE_BYTES = 2_000_000_000
MAX_UNZIPPED_BYTES = 500_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 20_000

logging.getLogger("bs4").addHandler(logging.NullHandler())  # It would print a warning about an empty file.


@dataclass(frozen=True)
class Grid:
    """Cells under their headers as written. Only text files have a separator."""

    cells: pd.DataFrame
    separator: str | None = None
    errors: frozenset[str] = frozenset()
    """The texts, such as #REF!, that stand for a workbook's error cells."""


def read_grid(
    path: Path, expected: Collection[str], sheet: str | None, encoding: str | None, name: str | None
) -> Grid:
    """Read a file by what it holds, whatever its ending."""
    try:
        if not path.is_file():
            nearby = [file.name for file in path.parent.glob("*.*")]
            raise InputError(f"{path}: there is no such file. {suggest(path.name, nearby) if nearby else ''}")
        _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
        with path.open("rb") as file:
            magic = file.read(4)
        if magic in (b"PAR1", b"PARE"):
            return _read_parquet(path)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _read_workbook(path, expected, sheet, name)
        return _read_text(path, expected, encoding)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


def frame_grid(frame: pd.DataFrame) -> Grid:
    """A DataFrame's cells, with a named index as columns and rows counted from 1."""
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    return Grid(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"{path}: {size:,} {unit} is over the limit of {limit:,}. Export a part of it.")


@contextmanager
def _unpacking(path: Path, kind: str) -> Iterator[None]:
    """A damaged file can fail in any layer of its reader, each with errors of its own."""
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the workbook reader, which is Rust, is no Exception.
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path}: is damaged, encrypted or not {kind} ({reason}). Export it again, with no password."
        ) from error


def _read_parquet(path: Path) -> Grid:
    # Spark's timestamps would otherwise be nanoseconds, in which 9999-12-31 wraps round to 1816.
    with _unpacking(path, "Parquet"), pa.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        _check_size(path, file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
        # Nullable integers, because a long id with gaps would lose digits as a float.
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        table = file.read()
        table.validate(full=True)
        return frame_grid(table.to_pandas(types_mapper=exact.get, date_as_object=False))


def _largest_sheet(archive: zipfile.ZipFile) -> int:
    """One stray cell far from the table makes the reader allocate everything in between."""
    cells = [0]
    for entry in archive.namelist():
        with archive.open(entry) as file:
            if span := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"', file.read(4096)):
                width = sum((letter - 64) * 26**place for place, letter in enumerate(span[1][::-1]))
                cells.append(width * int(span[2]))
    return max(cells)


def _read_sheets(path: Path, sheet: str | None, name: str | None) -> dict[str, list[list]]:
    """The rows of the sheet that was asked for, or else of every visible one."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unzipped = sum(entry.file_size for entry in archive.infolist())
            _check_size(path, unzipped, MAX_UNZIPPED_BYTES, "unzipped bytes")
            _check_size(path, _largest_sheet(archive), MAX_SHEET_CELLS, "cells in a sheet's used range")
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    titles = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    named = [title for title in book.sheet_names if snake_case(title) == snake_case(sheet or name)]
    if sheet and not named:
        raise InputError(f"{path}: there is no sheet '{sheet}'. {suggest(sheet, book.sheet_names)}")
    sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in named or titles}
    return {
        title: each.to_python(skip_empty_area=False, preserve_errors=True) for title, each in sheets.items()
    }


def _read_workbook(path: Path, expected: Collection[str], sheet: str | None, name: str | None) -> Grid:
    with _unpacking(path, "a workbook"):
        sheets = _read_sheets(path, sheet, name)
    headers = {title: find_header(rows, expected) for title, rows in sheets.items() if rows}
    if not headers:
        raise InputError(f"{path}: the workbook is empty.")
    most = max(hits for _, hits in headers.values())
    best = [title for title, (_, hits) in headers.items() if hits == most]
    if len(best) > 1:
        raise InputError(f"{path}: the table could be on any of {', '.join(best)}. Set `sheet` to one.")
    rows, at = sheets[best[0]], headers[best[0]][0]
    errors: set[str] = set()
    for row in rows:
        if CellError in map(type, row):
            errors.update(cell.value for cell in row if isinstance(cell, CellError))
            row[:] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
    cells = pd.DataFrame(rows[at + 1 :], range(at + 2, len(rows) + 1), rows[at], dtype=object)
    return Grid(cells, errors=frozenset(errors))


def _decode(path: Path, encoding: str | None) -> str:
    from bs4 import UnicodeDammit

    if not encoding:
        western = ["utf-8", "cp1252", "latin-1"]
        return UnicodeDammit(path.read_bytes(), user_encodings=western).unicode_markup or ""
    try:
        return path.read_bytes().decode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as {encoding} ({error}). Correct `encoding`.") from error


def _read_text(path: Path, expected: Collection[str], encoding: str | None) -> Grid:
    text = _decode(path, encoding).strip("\ufeff\x1a")
    if "\0" in text:
        raise InputError(f"{path}: is not text in a known encoding. Save it as UTF-8, or set `encoding`.")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty.")
    splitter = Splitter(path, text, expected)
    header, header_row, body = splitter.header(text, expected)
    del text
    _check_size(path, len(header), MAX_COLUMNS, "columns")
    cells = splitter.cells(body, len(header), header_row + 1)
    return Grid(cells.set_axis(header, axis=1), splitter.separator)
