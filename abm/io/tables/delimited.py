"""From the text of a CSV or TSV file to its cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from abm.io.tables.headers import HEADER_SEARCH_ROWS, find_header
from abm.runtime.errors import InputError

# Separators, and figures in their usual columns, that tell rows from prose. "12, High Street" has two.
ROW_EVIDENCE = 3
_TEXT = pd.StringDtype("pyarrow")


def _find_separator(sample: str, expected: Collection[str]) -> str:
    """Prefer the mark that reveals the expected headers, then the one that splits rows most evenly."""

    def score(separator: str) -> tuple[int, int, int]:
        lines = io.StringIO(sample, newline="")
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEADER_SEARCH_ROWS))
        at, hits = find_header(rows, expected)
        widths = Counter(len(row) for row in rows)
        width = len(rows[at])
        return hits, widths[width] if width > 1 else 0, width

    return max(",;\t|", key=score)


class Splitter:
    """Splits one file's text. Rows are numbered as a spreadsheet would show them."""

    def __init__(self, path: Path, text: str, expected: Collection[str]) -> None:
        sample = text[:100_000]
        self.path, self.separator = path, _find_separator(sample, expected)
        self._spaced = 2 * sample.count(f"{self.separator} ") > sample.count(self.separator)

    def header(self, text: str, expected: Collection[str]) -> tuple[list[str], int, str]:
        """The header's cells, its row number, and the text below it."""
        lines = io.StringIO(text[:1_000_000], newline="")
        rows, ends = [], []
        for row in islice(self._rows(lines, 1), HEADER_SEARCH_ROWS):
            rows.append(row)
            ends.append(lines.tell())
        at, _ = find_header(rows, expected)
        for number, row in enumerate(rows[: at + 1], 1):
            self._check_line_breaks(row, number)
        return rows[at], at + 1, text[ends[at] :]

    def cells(self, body: str, width: int, first_row: int) -> pd.DataFrame:
        """The rows below the header, all of its width."""
        cells = self._split_regular(body, width)
        if cells is None:
            cells = self._split_ragged(body, width, first_row)
        cells = cells.set_axis(cells.index + first_row)
        if '"' in body and _count_lines(body) > len(cells):
            broken = [column.str.contains("[\r\n]").to_numpy(bool) for _, column in cells.items()]
            tall = cells[np.any(broken, axis=0)]
            for number, row in zip(tall.index, tall.to_numpy().tolist(), strict=True):
                self._check_line_breaks(row, number)
        return cells

    def _split_regular(self, body: str, width: int) -> pd.DataFrame | None:
        """The fast path, for rows of equal length with no spaces before their quotes."""
        if '"' in body and f'{self.separator} "' in body:
            return None
        names = [str(column) for column in range(width)]
        try:
            return pa.csv.read_csv(
                pa.py_buffer(body.encode()),
                pa.csv.ReadOptions(column_names=names, block_size=1 << 24),
                pa.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values='"' in body, ignore_empty_lines=False
                ),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            ).to_pandas(types_mapper=lambda _: _TEXT)
        except pa.ArrowInvalid:
            return None

    def _split_ragged(self, body: str, width: int, first_row: int) -> pd.DataFrame:
        rows: list[list[str]] = []
        last_full = [""] * width
        for number, row in enumerate(self._rows(io.StringIO(body, newline=""), first_row), first_row):
            if len(row) != width:
                self._check_line_breaks(row, number)
            if any(cell.strip() for cell in row[width:]):
                raise self._error(number, f"{len(row)} cells under {width} headers")
            if len(row) >= width:
                last_full = row[:width]
            elif len(unquoted := self._unquoted(row)) == width and _are_rows([unquoted], last_full):
                raise self._error(number, "a quote runs on over the cells after it")
            rows.append(row[:width] + [""] * (width - len(row)))
        return pd.DataFrame(rows, columns=range(width), dtype=_TEXT)

    def _rows(self, lines: io.StringIO, number: int) -> Iterator[list[str]]:
        try:
            for row in csv.reader(lines, delimiter=self.separator, skipinitialspace=True):
                yield row
                number += 1
        except csv.Error as error:
            raise self._error(number, str(error)) from error

    def _unquoted(self, cells: Sequence[str]) -> list[str]:
        return self.separator.join(cells).split(self.separator)

    def _split_line(self, line: str) -> list[str]:
        """Prose has a space after every comma, and is one cell, unless the whole file is written so."""
        cells = line.split(self.separator)
        prose = not self._spaced and all(cell.startswith(" ") for cell in cells[1:])
        return [line] if prose else cells

    def _check_line_breaks(self, row: list[str], number: int) -> None:
        """A cell may have several lines. If they read as rows of the table, its quote is a stray one."""
        for at, cell in enumerate(row):
            first, *later = re.split("[\r\n]+", cell)
            if not later:
                continue
            lines = [self._split_line(line) for line in later]
            # The stray quote is in free text, which says nothing of what the column holds.
            opening = [*row[:at], "", *self._split_line(first)[1:]]
            lacking = len(row) - len(opening)
            # The cells after the closing quote may be the rest of this row, and then prove nothing.
            lines[-1] = [] if lacking > 0 else lines[-1] + row[at + 1 :]
            if _are_rows(lines, opening + [""] * lacking):
                raise self._error(number, f"the quote before '{first[:40]}' runs on over the rows below")

    def _error(self, number: int, problem: str) -> InputError:
        return InputError(
            f"{self.path}, row {number}: {problem}. "
            f"Put quotes around any cell that holds {self.separator!r}, and close every quote."
        )


def _count_lines(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns + (not text.endswith(("\r", "\n")))


def _are_rows(lines: list[list[str]], model: list[str]) -> bool:
    """Whether most of these lines are laid out as the `model` row is."""
    figures = _figure_columns(model)
    filled = [cells for cells in lines if any(cells)]
    evidence = []
    for cells in filled:
        shared = len(figures & _figure_columns(cells))
        # Figures show a row even if it leaves out its last cells. Without them only its width can.
        fits = len(cells) == len(model) or (shared > 1 and len(cells) > max(figures))
        if fits and 2 * shared >= len(figures):
            evidence.append(len(cells) - 1 + shared)
    return 2 * len(evidence) >= len(filled) and sum(evidence) >= ROW_EVIDENCE


def _figure_columns(cells: list[str]) -> set[int]:
    """Where the numbers, dates and codes are. "Flat 3" is none of these."""
    with_digits = {at: cell.strip() for at, cell in enumerate(cells) if re.search("[0-9]", cell)}
    return {at for at, cell in with_digits.items() if " " not in cell or not re.search("[A-Za-z]", cell)}
