"""From a file to a grid of unparsed cells, indexed by the row numbers that a spreadsheet would show."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from abm.errors import InputError, suggest
from abm.tables.headers import HEADER_SEARCH_ROWS, find_header, snake_case

MAX_FILE_BYTES = 2_000_000_000
MAX_UNZIPPED_BYTES = 500_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class Grid:
    """Cells under their headers as written. Only text files have a separator."""

    cells: pd.DataFrame
    separator: str | None = None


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
        if magic == b"PAR1":
            return _read_parquet(path)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return _read_workbook(path, expected, sheet, name)
        return _read_text(path, expected, encoding)
    except (OSError, csv.Error, pa.ArrowException, CalamineError, zipfile.BadZipFile, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read as CSV, Excel or Parquet ({error}).") from error


def frame_grid(frame: pd.DataFrame) -> Grid:
    """A DataFrame's cells, with a named index as columns and rows counted from 1."""
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    return Grid(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"{path}: {size:,} {unit} is over the limit of {limit:,}. Export a part of it.")


def _read_parquet(path: Path) -> Grid:
    with pa.parquet.ParquetFile(path) as file:
        _check_size(path, file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
        # Nullable integers, because a long id with gaps would lose digits as a float.
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        return frame_grid(file.read().to_pandas(types_mapper=exact.get, date_as_object=False))


def _largest_sheet(archive: zipfile.ZipFile) -> int:
    """One stray cell far from the table makes the reader allocate everything in between."""
    cells = [0]
    for entry in archive.namelist():
        with archive.open(entry) as file:
            if span := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"', file.read(4096)):
                width = sum((letter - 64) * 26**place for place, letter in enumerate(span[1][::-1]))
                cells.append(width * int(span[2]))
    return max(cells)


def _read_workbook(path: Path, expected: Collection[str], sheet: str | None, name: str | None) -> Grid:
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
    sheets = {
        t: book.get_sheet_by_name(t, load_merged_cells=False).to_python(skip_empty_area=False)
        for t in named or titles
    }
    headers = {title: find_header(rows, expected) for title, rows in sheets.items() if rows}
    if not headers:
        raise InputError(f"{path}: the workbook is empty.")
    most = max(hits for _, hits in headers.values())
    best = [title for title, (_, hits) in headers.items() if hits == most]
    if len(best) > 1:
        raise InputError(f"{path}: the table could be on any of {', '.join(best)}. Set `sheet` to one.")
    rows, at = sheets[best[0]], headers[best[0]][0]
    return Grid(pd.DataFrame(rows[at + 1 :], range(at + 2, len(rows) + 1), rows[at], dtype=object))


def _read_text(path: Path, expected: Collection[str], encoding: str | None) -> Grid:
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    readings = from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=100)
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    text = str(decoded).lstrip("\ufeff").rstrip("\x1a")
    if decoded is None or "\0" in text:
        raise InputError(f"{path}: is not text in a known encoding. Save it as UTF-8, or set `encoding`.")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty.")
    sample = text[:1_000_000]
    separator = max(",;\t|", key=lambda mark: _separator_score(sample, mark, expected))
    stream = io.StringIO(sample, newline="")
    at, _ = find_header(_first_rows(sample, separator), expected)
    header = next(islice(csv.reader(stream, delimiter=separator, skipinitialspace=True), at, None))
    _check_size(path, len(header), MAX_COLUMNS, "columns")
    body = text[stream.tell() :]
    del text, decoded, readings
    cells = _split_regular(body, separator, len(header))
    if cells is None:
        cells = _split_ragged(body, separator, len(header), path, at + 2)
    return Grid(cells.set_axis(header, axis=1).set_axis(cells.index + at + 2), separator)


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, HEADER_SEARCH_ROWS))


def _separator_score(sample: str, separator: str, expected: Collection[str]) -> tuple[int, int, int]:
    """Prefer the mark that reveals the expected headers, then the one that splits rows most evenly."""
    rows = _first_rows(sample[:100_000], separator)
    at, hits = find_header(rows, expected)
    widths = Counter(len(row) for row in rows)
    width = len(rows[at])
    return hits, widths[width] if width > 1 else 0, width


def _split_regular(body: str, separator: str, width: int) -> pd.DataFrame | None:
    """The fast path, for rows of equal length with well-formed quotes."""
    if '"' in body and (body.count('"') % 2 or f'{separator} "' in body):
        return None
    names = [str(column) for column in range(width)]
    try:
        return pa.csv.read_csv(
            pa.py_buffer(body.encode()),
            pa.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pa.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in body, ignore_empty_lines=False
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    except pa.ArrowInvalid:
        return None


def _split_ragged(body: str, separator: str, width: int, path: Path, first_row: int) -> pd.DataFrame:
    rows: list[list[str]] = []
    lines = io.StringIO(body, newline="")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            if any(cell.strip() for cell in row[width:]):
                raise csv.Error(f"{len(row)} cells under {width} headers")
            rows.append(row[:width] + [""] * (width - len(row)))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {first_row + len(rows)}: {error}. "
            f"Put quotes around any cell that holds {separator!r}, and close every quote."
        ) from error
    return pd.DataFrame(rows, columns=range(width), dtype=object)
