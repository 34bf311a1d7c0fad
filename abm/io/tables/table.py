"""A table whose columns are parsed on request, each distinct value once."""

import re
from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from abm.io.tables.cells import Distinct, cell_text, distinct
from abm.io.tables.dates import (
    ORDERED_DATE,
    parse_clocks,
    parse_days,
    parse_iso,
    possible_orders,
    separate_parts,
    split_stamps,
)
from abm.io.tables.files import Grid, frame_grid, read_grid
from abm.io.tables.headers import snake_case, squash
from abm.io.tables.numbers import parse_numbers, readable, undress
from abm.io.tables.periods import possible_periods
from abm.io.tables.units import is_unit_row
from abm.runtime.errors import InputError, suggest

TOTAL_LABEL = r"(?i)(?:grand |sub[- ]?)?(?:totals?|sum|summe|gesamt|totaal|totale)(?: \(.*\))?:?"
_FORMULA_ERROR = "#(?:(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|NAME[?])"
_FLAGS = {"true": 1.0, "t": 1.0, "yes": 1.0, "y": 1.0, "x": 1.0, "false": 0.0, "f": 0.0, "no": 0.0, "n": 0.0}


class Table:
    """Named columns of cells. Every Series that it returns is indexed by the file's row numbers."""

    def __init__(self, grid: Grid, label: str, decimal: str | None, date_order: str | None) -> None:
        self.label, self._separator, self._errors = label, grid.separator, grid.errors
        self._decimal, self._date_order = decimal, date_order
        self._parsed: dict[str, Distinct] = {}
        self._repeated: set[str] = set()
        self.headers: dict[str, str] = {}
        """Each column's header as written, by its lower_snake_case name."""
        positions = []
        for position, header in enumerate(map(cell_text, grid.cells.columns)):
            name = snake_case(header)
            if name in self.headers:
                self._repeated.add(name)
            elif name and not re.fullmatch("unnamed_[0-9]+", name):
                self.headers[name] = header.strip()
                positions.append(position)
        self._cells = grid.cells.iloc[:, positions].set_axis(list(self.headers), axis=1)
        self._keep = np.ones(len(self._cells), bool)
        self.skipped = 0
        """How many rows were totals, footnotes, units or repeated headers."""
        self.rows = self._cells.index
        """The row numbers of the data."""
        self._skip_non_data()

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its case and word breaks."""
        if snake_case(name) in self.headers:
            return snake_case(name)
        return next((column for column in self.headers if squash(column) == squash(name)), None)

    def require(self, name: str) -> str:
        """As `find`, for a column that must exist."""
        if column := self.find(name):
            return column
        raise InputError(f"{self.label}: there is no column '{name}'. {suggest(name, self.headers)}")

    def reject(self, bad: pd.Series, name: str, problem: str) -> None:
        """Raise an error about the first of the `bad` rows, if there is one."""
        if bad.any():
            row = bad.idxmax()
            cell = self._cells.loc[[row], name]
            value = "" if cell.isna().all() else cell_text(cell.iloc[0])
            more = f" ({bad.sum():,} rows are like this.)" if bad.sum() > 1 else ""
            where = f"{self.label}, row {row}, column '{self.headers[name]}'"
            raise InputError(f"{where}: '{value[:60]}' {problem}.{more}")

    def reject_errors(self, name: str) -> None:
        """Refuse a column with a failed formula, such as #REF!. `ids`, `numbers` and `dates` call this."""
        if self.may_hold_text(name):
            text = self._column(name).text
            failed = (text.str.fullmatch(_FORMULA_ERROR) | text.isin(self._errors)).to_numpy(bool)
            if failed.any():
                problem = "is a formula's error. Correct it or leave it blank"
                self.reject(self._spread(name, failed), name, problem)

    def skip(self, rows: pd.Series) -> None:
        """Leave out rows that hold no data."""
        self._keep[self._keep] = ~rows.to_numpy(bool)
        self.rows = self._cells.index[self._keep]
        self.skipped += int(rows.sum())

    def may_hold_text(self, name: str) -> bool:
        return self._cells[name].dtype.kind not in "iufbM"

    def matches(self, name: str, pattern: str) -> pd.Series:
        """Which cells are, in full, this regular expression."""
        return self._spread(name, self._column(name).text.str.fullmatch(pattern).to_numpy(bool))

    def labels(self, name: str) -> pd.Series:
        """Text as typed, as a categorical in sorted order; NaN where blank."""
        text = self._column(name).text
        codes, levels = pd.factorize(text.where(text != ""), sort=True)
        levels = pd.Index(pa.array(levels).to_pandas())
        labels = pd.Categorical.from_codes(self._spread(name, codes).to_numpy(), levels)
        return pd.Series(labels, self.rows, name=name)

    def ids(self, name: str) -> pd.Series:
        """As `labels`, for ids that may have passed through a spreadsheet as numbers."""
        self.reject_errors(name)
        rounded = self.matches(name, r"[0-9][.,][0-9]+[eE]\+[0-9]{2}")
        self.reject(rounded, name, "is an id that lost digits as a number. Export the column as text")
        column, used = self._column(name), self._used(name)
        blank = column.missing()
        # Blanks turn a column of whole numbers into floats, which are then exported as 17850.0.
        exported = self._separator or (used & blank).any()
        if exported and column.text[used & ~blank].str.fullmatch("[0-9]+[.,]0").all():
            self._parsed[name] = replace(column, text=column.text.str.replace("[.,]0$", "", regex=True))
        return self.labels(name)

    def numbers(self, name: str, flags: bool = False) -> pd.Series:
        """Floats; NaN where blank. With `flags`, yes and no count as 1 and 0."""
        self.reject_errors(name)
        return self._numbers(name, flags)

    def _numbers(self, name: str, flags: bool = False) -> pd.Series:
        if self._cells[name].dtype.kind in "fiub" and name not in self._repeated:
            stored = self._cells[name].to_numpy(float, na_value=np.nan)
            numbers = pd.Series(stored[self._keep], self.rows, name=name)
            self.reject(np.isinf(numbers), name, "is not a finite number")
            return numbers
        column = self._column(name)
        values = self._parse_numbers(name)
        if flags:
            words = column.text.str.lower().map(_FLAGS).to_numpy(float, na_value=np.nan)
            values = np.where(np.isnan(values), words, values)
        bad = self._spread(name, ~np.isfinite(values) & ~column.missing())
        self.reject(bad, name, "is not a number. Correct it or leave it blank")
        return self._spread(name, values)

    def in_date_order(self, order: str) -> "Table":
        other = copy(self)
        other._date_order = order
        return other

    def dates(self, name: str) -> pd.Series:
        """Local dates and times; NaT where blank. A week is its Monday, and a month its first day."""
        if self._cells[name].dtype.kind == "M" and name not in self._repeated:
            stored = pd.DatetimeIndex(self._cells[name][self._keep]).tz_localize(None).as_unit("us")
            return pd.Series(stored, self.rows, name=name)
        self.reject_errors(name)
        text = self._filled(name)
        values = parse_iso(text)
        if values is None:
            values = self._parse_dates(name, text)
        bad = np.isnat(values) & (text != "").to_numpy(bool)
        self.reject(self._spread(name, bad), name, "is not a date. Write it as 2025-01-31")
        return self._spread(name, values)

    def period(self, name: str) -> str | None:
        """'week' or 'month' if a column of dates names whole periods, as 202423 and Jun 2024 do."""
        if self._cells[name].dtype.kind == "M":
            return None
        return self._settle_period(name, split_stamps(self._filled(name))[0].unique())

    def clocks(self, name: str) -> pd.Series:
        """Times of day; NaT where a cell holds something else."""
        return self._spread(name, parse_clocks(split_stamps(self._column(name).text)[1]))

    def inferred(self, name: str) -> pd.Series:
        """Numbers if every filled cell is one (codes such as 007 are not), and otherwise text."""
        if self._cells[name].dtype.kind == "f":
            return self.numbers(name)
        column = self._column(name)
        filled = self._used(name) & ~column.missing()
        text = column.text[filled & np.isnan(column.typed)]
        bare = undress(text[~text.str.fullmatch(_FORMULA_ERROR)])
        numeric = readable(bare, ".").all() or readable(bare, ",").all()
        if numeric and not text.str.fullmatch("(?:0[0-9]+|[0-9]{16,})").any():
            return self._numbers(name)
        return as_text(self.labels(name))

    def _column(self, name: str, check: bool = True) -> Distinct:
        if check and name in self._repeated:
            raise InputError(f"{self.label}: two columns are called '{name}'. Rename or remove one.")
        if name not in self._parsed:
            self._parsed[name] = distinct(self._cells[name], guarded=self._separator is not None)
        return self._parsed[name]

    def _spread(self, name: str, values: np.ndarray) -> pd.Series:
        return pd.Series(values[self._column(name).codes[self._keep]], self.rows, name=name, copy=False)

    def _used(self, name: str) -> np.ndarray:
        column = self._column(name)
        used = np.zeros(len(column.text), bool)
        used[column.codes[self._keep]] = True
        return used

    def _filled(self, name: str) -> pd.Series:
        """A column's distinct texts, blank where they are missing or only in skipped rows."""
        column = self._column(name)
        return column.text.where(self._used(name) & ~column.missing(), "")

    def _written(self) -> Iterable[pd.Series]:
        """The distinct texts of every column, as evidence of how this file writes numbers and dates."""
        for name in self.headers:
            if self._cells[name].dtype.kind == "O":
                column = self._column(name, check=False)
                yield column.text[np.isnan(column.typed)]

    def _parse_numbers(self, name: str) -> np.ndarray:
        column = self._column(name)
        written = np.isnan(column.typed)
        text = column.text.where(written & self._used(name), "")
        bare = undress(text)
        decimal = self._decimal or self._settle_decimal(name, bare)
        return np.where(written, parse_numbers(text, bare, decimal), column.typed)

    def _settle_decimal(self, name: str, bare: pd.Series) -> str:
        def lead_of_point(texts: pd.Series) -> int:
            return int(readable(texts, ".").sum() - readable(texts, ",").sum())

        unclear = bare.str.contains("[.,]").to_numpy(bool) & readable(bare, ".")
        lead = lead_of_point(bare)
        if not lead and not unclear.any():
            return "."
        if not lead:
            lead = sum(lead_of_point(undress(texts)) for texts in self._written())
            if self._separator in (None, ",") and not bare.str.contains(",").any():
                # Here 1.234 usually has a decimal point. Commas in other columns only cast doubt.
                lead = int(lead >= 0)
        if not lead:
            problem = "could have a decimal mark or a thousands mark. Set `decimal` to '.' or ','"
            self.reject(self._spread(name, unclear), name, problem)
        return "." if lead > 0 else ","

    def _parse_dates(self, name: str, text: pd.Series) -> np.ndarray:
        day, clock = split_stamps(text)
        codes, unique = pd.factorize(day)
        days = pd.Series(unique)
        period = self._settle_period(name, days)
        if self._date_order and not period:
            days = separate_parts(days, self._date_order)
        return parse_days(days, self._settle_order(name, days), period)[codes] + parse_clocks(clock)

    def _settle_period(self, name: str, days: Iterable[str]) -> str | None:
        periods = possible_periods([day for day in days if day], name)
        if not periods or ("day" in periods and self._date_order):
            return None
        if len(periods) > 1:
            problem = f"could be a {' or a '.join(periods)}. Put 'week' or 'month' in the column's header"
            problem += ", or set `date_order`" if "day" in periods else ""
            self.reject(self._spread(name, (self._filled(name) != "").to_numpy(bool)), name, problem)
        return periods[0]

    def _settle_order(self, name: str, days: pd.Series) -> str:
        # One setting serves every table of a job, and ymd cannot be meant for 31/01/2025.
        year_last = days.str.fullmatch("[0-9]{1,2}[^0-9A-Za-z]+[0-9]{1,2}[^0-9]+[0-9]{4}[.]?").any()
        if self._date_order and not (self._date_order == "ymd" and year_last):
            return self._date_order
        orders = possible_orders(days)
        if len(orders) > 1:
            dated = [texts[texts.str.match(ORDERED_DATE)] for texts in self._written()]
            orders = possible_orders({*days, *split_stamps(pd.concat(dated))[0].unique()})
        if len(orders) > 1:
            problem = f"can be read in more than one order. Set `date_order` to {' or '.join(orders)}"
            self.reject(self.matches(name, f".*{ORDERED_DATE}.*"), name, problem)
        return orders[0]

    def _skip_non_data(self) -> None:
        """Leave out empty rows, repeated headers, units, and the footnotes and totals that end a report."""
        blank, header = self._keep.copy(), self._keep.copy()
        for name, written in self.headers.items():
            if not (blank.any() or header.any()):
                break
            column = self._column(name, check=False)
            blank &= (column.text == "").to_numpy(bool)[column.codes]
            header &= (column.text.str.lstrip("\ufeff") == written).to_numpy(bool)[column.codes]
        header &= len(self.headers) > 1
        self._keep = ~(blank | header)
        self.skipped = int(header.sum())
        self.rows = self._cells.index[self._keep]
        self._skip_units()
        for position in np.flatnonzero(self._keep)[:0:-1][:10]:
            if not self._is_footer(position, after_gap=any(blank[max(position - 4, 0) : position])):
                break
            self.skip(pd.Series(self.rows == self._cells.index[position]))

    def _skip_units(self) -> None:
        """Units stand under the header, and again wherever a report's next page repeats it."""
        if len(self.headers) < 2 or len(self.rows) < 2:
            return
        top = self._cells.iloc[np.flatnonzero(self._keep)[:20]].astype(object)
        first, *below = (
            top.where(top.notna(), "").map(lambda cell: cell_text(cell).strip()).to_numpy().tolist()
        )
        if not is_unit_row(first, below):
            return
        alike = self._keep.copy()
        for name in self.headers:
            codes = self._column(name, check=False).codes
            alike &= codes == codes[self._keep.argmax()]
        self.skip(pd.Series(alike[self._keep]))

    def _is_footer(self, position: int, after_gap: bool) -> bool:
        def filled(at: int) -> dict[str, str]:
            cells = self._cells.iloc[at].dropna().items()
            return {name: text for name, cell in cells if (text := cell_text(cell).strip())}

        cells, first = filled(position), filled(int(self._keep.argmax()))
        label = next(iter(cells.values()), "")
        if len(cells) == 1 < len(first) and (label.startswith(("#", "```")) or (" " in label and after_gap)):
            return True
        if len(cells) == 1 < len(first) and re.match(r"(?i)\(?[0-9,]+ (rows?|records?)\b|source:", label):
            return True
        if not re.fullmatch(TOTAL_LABEL, label):
            return False
        # Total is also a brand, so the row has to look like a sum.
        figures = [name for name, text in cells.items() if re.fullmatch("[^A-Za-z]*[0-9][^A-Za-z]*", text)]
        if len(figures) < len(cells) - 1:
            return False
        above = self._keep & (np.arange(len(self._keep)) < position)
        for name in figures:
            column = self._column(name)
            values = self._parse_numbers(name)[column.codes]
            if above.sum() > 1 and np.isclose(np.nansum(values[above]), values[position], rtol=1e-4):
                return True
        return len(cells) < len(first)


def as_text(labels: pd.Series) -> pd.Series:
    """A categorical of ids as ordinary text."""
    text = labels.cat.categories.array.take(labels.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(text, labels.index, name=labels.name)


def open_table(
    source: Path | str | pd.DataFrame,
    *,
    expected: Collection[str] = (),
    name: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Open a table without parsing it. `expected` headers help to find its sheet, separator and first row."""
    if isinstance(source, pd.DataFrame):
        return Table(frame_grid(source), name or "table", decimal, date_order)
    return Table(read_grid(Path(source), expected, sheet, encoding, name), str(source), decimal, date_order)


def read_table(
    source: Path | str | pd.DataFrame,
    *,
    ids: Collection[str] = (),
    numbers: Collection[str] = (),
    dates: Collection[str] = (),
    required: Collection[str] = (),
    name: str | None = None,
    **settings: str | None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file, or clean a DataFrame, under lower_snake_case headers.

    `ids` are text as typed, `numbers` float64 (yes and no are 1 and 0) and `dates` datetime64. Other columns
    are float64 if every filled cell is a number, and otherwise text. Only `required` columns must exist, and
    a required id may not be blank. `name` stands for a DataFrame in messages and picks a sheet of that name.
    `settings` are `decimal` ('.' or ','), `date_order` (dmy, mdy or ymd), `sheet` and `encoding`.
    """
    table = open_table(source, expected=[*ids, *numbers, *dates, *required], name=name, **settings)
    for wanted in required:
        table.require(wanted)
    asked = {table.find(wanted): wanted for wanted in (*required, *ids, *numbers, *dates)}
    columns = {}
    for column in table.headers:
        wanted = asked.get(column, column)
        if wanted in ids:
            values = as_text(table.ids(column))
            if wanted in required:
                table.reject(values.isna(), column, "is blank. Fill it in or remove the row")
        elif wanted in numbers:
            values = table.numbers(column, flags=True)
        else:
            values = table.dates(column) if wanted in dates else table.inferred(column)
        columns[snake_case(wanted)] = values
    return pd.DataFrame(columns).reset_index(drop=True)
