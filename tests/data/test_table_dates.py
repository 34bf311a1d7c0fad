"""Dates, weeks and months, however they are spelled."""

from datetime import date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from abm.io.tables import open_table
from abm.runtime.errors import InputError

DAYS = pd.date_range("2023-09-04", periods=280)
MONDAYS = DAYS[::7]
MONTHS = pd.date_range("2023-09-01", periods=10, freq="MS")


def read(cells, header="date", **settings):
    dates = open_table(pd.DataFrame({header: cells}), **settings).dates(header)
    assert dates.dtype == "datetime64[us]"
    return dates.tolist()


@pytest.mark.parametrize("mark", "/.- ")
@pytest.mark.parametrize("parts", ["ymd", "dmy", "ybd", "dby", "mdy"])
def test_a_log_shows_where_its_two_digit_year_stands(parts, mark):
    assert read(DAYS.strftime(mark.join(f"%{part}" for part in parts))) == DAYS.tolist()


@pytest.mark.parametrize(
    "cells", [["24/01/13", "24/01/14"], ["24.01.05", "24.02.05"], ["24-Jan-13", "24-Jan-15"]]
)
def test_a_few_days_do_not_show_it(cells):
    with pytest.raises(InputError, match=r"row 1.*`date_order` to dmy or ymd"):
        read(cells)


def test_one_impossible_day_does_not_turn_the_others_round():
    with pytest.raises(InputError, match=r"row 281.*'31/02/24' is not a date"):
        read([*DAYS.strftime("%d/%m/%y"), "31/02/24"])


@pytest.mark.parametrize(
    "cell",
    ["24-Sep-23", "24Sep23", "24 September 23", "24/09/23", "240923", "Mon 24.09.23", "24-SEP-23 00:00"],
)
def test_date_order_is_obeyed(cell):
    assert read([cell], date_order="ymd") == [datetime(2024, 9, 23)]
    assert read([cell], date_order="dmy") == [datetime(2023, 9, 24)]


def test_an_order_that_cannot_apply_is_not_replaced_by_a_guess():
    assert read(["01/13/2024", "02/01/2024"], date_order="ymd")[1] == datetime(2024, 2, 1)
    assert read(["Thu, 01/02/2024"], date_order="dmy") == [datetime(2024, 2, 1)]
    assert read(["Sep 24, 23", "24 Sep 2023"], date_order="ymd") == [datetime(2023, 9, 24)] * 2
    with pytest.raises(InputError, match="more than one order"):
        read(["01/02/2024"], date_order="ymd")


@pytest.mark.parametrize(
    "form", ["%G%V", "%G-%V", "%GW%V", "%G-W%V", "%G-W%V-1", "%G wk %V", "W%V %G", "Week %V, %G", "%V/%G"]
)
def test_a_week_is_its_monday(form):
    assert read(MONDAYS.strftime(form)) == MONDAYS.tolist()


@pytest.mark.parametrize("form", ["%Y%m", "%Y-%m", "%m/%Y", "%b %Y", "%YM%m"])
def test_a_month_is_its_first_day(form):
    assert read(MONTHS.strftime(form)) == MONTHS.tolist()


def test_the_header_tells_weeks_from_months():
    cells = [202405, 202406]
    assert read(cells, "fiscal_wk")[1] == datetime(2024, 2, 5)
    assert read(cells, "month")[1] == datetime(2024, 6, 1)
    assert open_table(pd.DataFrame({"YearWeek": cells})).period("year_week") == "week"


@pytest.mark.parametrize("cells", [[202405, 202406], [202312, 202313, 202401], [200105, 200131]])
def test_periods_that_are_not_settled_are_asked_about(cells):
    with pytest.raises(InputError, match=r"row 1.*could be a week or a month"):
        read(cells)


@pytest.mark.parametrize(
    ("header", "cells"),
    [("week", [202423, 202453]), ("month", [202401, 202413]), ("date", ["2024-01-05", "Jan 2024"])],
)
def test_a_period_that_does_not_fit_is_named(header, cells):
    with pytest.raises(InputError, match=r"row 2.*is not a date"):
        read(cells, header)


@pytest.mark.parametrize("far", [date(9999, 12, 31), date(1900, 1, 1)])
@pytest.mark.parametrize("form", ["iso", "dmy", "dates", "times", "xlsx", "parquet", "spark", "zoned"])
def test_far_off_dates_are_values(tmp_path, form, far):
    days = [date(2024, 1, 13), far]
    times = [datetime(day.year, day.month, day.day) for day in days]
    cells = {"iso": map(str, days), "dmy": (f"{day:%d/%m/%Y}" for day in days), "dates": days, "times": times}
    source = tmp_path / "table"
    if form in cells:
        source = pd.DataFrame({"date": list(cells[form])}, dtype=object)
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for cell in ["date", *times]:
            book.active.append([cell])
        book.save(source)
    else:
        stored = pa.array(days if form == "parquet" else times)
        stored = stored.cast(pa.timestamp("us", "UTC")) if form == "zoned" else stored
        pa.parquet.write_table(
            pa.table({"date": stored}), source, use_deprecated_int96_timestamps=form == "spark"
        )
    dates = open_table(source).dates("date")
    assert dates.dtype == "datetime64[us]"
    assert dates.tolist() == times


@pytest.mark.parametrize("cell", ["0024-01-05", "1899-12-30", "0000-00-00", "05/01/0024", "00/00/00"])
def test_dates_before_1900_are_named(cell):
    with pytest.raises(InputError, match=f"row 2.*'{cell}' is not a date"):
        read(["2024-01-13", cell], date_order="dmy")
