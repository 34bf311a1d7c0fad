from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abm.io.tables import files, read_table, write_csv, write_workbook
from abm.runtime.errors import InputError

KINDS = {"ids": ["product"], "numbers": ["unit_price"], "dates": ["date"]}


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(saved_as))
        return read_table(path, **KINDS, **options)

    return read


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("product,unit_price,date\ncafé,1234.5,2025-01-13\n007,2,2025-02-01\n", "utf-8"),
        ('Product, Unit Price ,DATE\r\ncafé,"$1,234.50",1/13/25\r\n007,$2,2/1/25\r\n', "utf-8-sig"),
        ("Sales\n\nProduct;Unit price (€);Date\ncafé;1.234,50 €;13.01.2025\n;;\n007;2;01.02.2025", "cp1252"),
        ("product\tunitPrice\tdate\ncafé\t1 234.5\t13 Jan 2025\n007\t2\tFeb 1, 2025\n", "utf-16"),
        ("sep=|\nproduct|unit_price|date\ncafé|1234.5|20250113\n007|2|45689\nTotal|1236.5|\n", "utf-8"),
        (",product,unit_price,date\n0,café,1234.5,2025/01/13\n1,007,2,2025/2/1\n\nMade by a till\n", "utf-8"),
    ],
)
def test_saved_forms_read_alike(read, text, encoding):
    assert read(text, encoding).to_dict("list") == {
        "product": ["café", "007"],
        "unit_price": [1234.5, 2],
        "date": [pd.Timestamp("2025-01-13"), pd.Timestamp("2025-02-01")],
    }


def test_ids_stay_as_typed(read):
    ids = ["007", "7", "1234567890123456789", "NA", "no", "Total"]
    assert read("product,unit_price\n" + "".join(f"{id},1\n" for id in ids))["product"].tolist() == ids


def test_stored_numbers_become_whole_ids(tmp_path):
    frame = pd.DataFrame({"product": pd.array([7, None, 1234567890123456789], "Int64"), "size": [1, 2, 3]})
    frame.to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", **KINDS)["product"].dropna().tolist() == [
        "7",
        "1234567890123456789",
    ]
    inline = pd.DataFrame([{"product": 7.0, "size": "2"}, {"product": "x", "size": 1.5}], dtype=object)
    assert read_table(inline, **KINDS).to_dict("list") == {"product": ["7", "x"], "size": [2, 1.5]}


def test_text_and_spreadsheet_dates_agree(read, tmp_path):
    days = [date(2025, 11, 1), date(2025, 12, 20), date(2026, 1, 15)]
    book = save_workbook(tmp_path / "t.xlsx", notes=[["Hello"]], log=[["Title"], [], ["Date"], *zip(days)])
    for table in (read("date\n11/01/2025\n12/20/2025\n01/15/2026\n"), read_table(book, **KINDS)):
        assert table["date"].dt.date.tolist() == days


def test_zones_and_half_days_keep_the_local_day(read):
    table = read("date\n2025-01-13T23:30:00-05:00\n13/01/2025 11:30 PM\n")
    assert table["date"].tolist() == [pd.Timestamp("2025-01-13 23:30")] * 2
    assert read("date\n1/13/2025 11:30 PM\n")["date"][0] == pd.Timestamp("2025-01-13 23:30")


def test_ambiguity_names_the_setting(read):
    with pytest.raises(InputError, match=r"row 2.*01/02/2025.*date_order"):
        read("date\n01/02/2025\n03/04/2025\n")
    assert read("date\n01/02/2025\n", date_order="dmy")["date"][0].month == 2
    with pytest.raises(InputError, match=r"1\.234.*`decimal`"):
        read("product;unit_price\na;1.234\n")
    assert read("product;unit_price\na;1.234\n", decimal=",")["unit_price"][0] == 1234
    assert read("product;unit_price;size\na;1.234;0,5\n")["unit_price"][0] == 1234


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,cheap,2025-01-01", "'cheap' is not a number"),
        ("b,1,2025-02-30", "'2025-02-30' is not a date"),
        ("1.23457E+18,1,2025-01-01", "lost digits"),
        ("b,1,5,2025-01-01", "4 cells under 3 headers"),
        ('"b,1,2025-01-01', "close every quote"),
    ],
)
def test_a_bad_cell_is_named_by_its_row(read, row, message):
    with pytest.raises(InputError, match=rf"table\.csv, row 5.*{message}"):
        read(f"Title\nproduct,unit_price,date\na,1.5,2025-01-01\n\n{row}\n")


def test_twin_sheets_need_a_choice(tmp_path):
    book = save_workbook(tmp_path / "t.xlsx", jan=[["product"], ["a"]], feb=[["product"], ["b"]])
    with pytest.raises(InputError, match="`sheet`"):
        read_table(book, **KINDS)
    assert read_table(book, **KINDS, sheet="Feb")["product"].tolist() == ["b"]


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_UNZIPPED_BYTES", "MAX_SHEET_CELLS"])
def test_oversized_files_are_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 1)
    with pytest.raises(InputError, match="over the limit"):
        read_table(save_workbook(tmp_path / "t.xlsx", log=[["product"], ["a"]]))


def test_names_never_become_formulas(tmp_path):
    frame = pd.DataFrame({"product": ["=1+1", "@x", "-5", "'=y"], "=z": [0.1 + 0.2, -1, np.nan, 2]})
    write_csv(frame, tmp_path / "t.csv")
    write_workbook({"a/b": frame}, tmp_path / "t.xlsx")
    assert (tmp_path / "t.csv").read_text() == "product,'=z\n'=1+1,0.30000000000000004\n'@x,-1\n-5,\n''=y,2\n"
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [("=1+1", "s"), (0.1 + 0.2, "n")]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.text("=+-@'\",;07aé攫躇<b>", min_size=1), st.floats(allow_nan=False, allow_infinity=False)
        ),
        min_size=1,
    )
)
def test_csv_round_trips(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    frame = pd.DataFrame(rows, columns=["product", "unit_price"])
    write_csv(frame, path)
    assert read_table(path, **KINDS).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        "product,size\n1.0,12.5\n20.0,3\nTotal,15.5\n",
        "product;size\n1,0;12,5\n20,0;3\n",
        "```csv\nproduct,size\n1,12.5\n20,3\n```\n",
        "product,size\n\uff11,\uff11\uff12\uff0e\uff15\n20,3\n",
    ],
)
def test_ids_and_figures_survive_floats_fences_and_wide_digits(read, text):
    assert read(text).to_dict("list") == {"product": ["1", "20"], "size": [12.5, 3]}


def test_ids_with_real_decimals_stay_as_typed(read):
    assert read("product,size\n1.0,1\n1.5,1\n")["product"].tolist() == ["1.0", "1.5"]


def test_a_point_is_not_taken_for_decimal_beside_decimal_commas(read):
    assert read("product,unit_price,size\na,1.200,2\n")["unit_price"][0] == 1.2
    with pytest.raises(InputError, match=r"1\.200.*`decimal`"):
        read('product,unit_price,size\na,1.200,"2,5"\n')
