"""No row vanishes or changes as it is read, and none is made up."""

import hashlib
import unicodedata

import openpyxl
import pandas as pd
import pytest

from abm.io.tables import open_table, read_table
from abm.runtime.errors import InputError

HEADER = "customer,date,price,note"


@pytest.fixture
def save(tmp_path):
    def save(*lines, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes("\n".join([*lines, ""]).encode(encoding))
        return path

    return save


def log_lines(notes, rows=1200, usual=",ok"):
    """Lines of a log, with these notes by row number."""
    return [
        f"{row},2024-01-{row % 28 + 1:02},2.5" + (f",{notes[row]}" if row in notes else usual)
        for row in range(2, rows + 2)
    ]


@pytest.mark.parametrize("usual", [",ok", ""])
@pytest.mark.parametrize(
    "notes",
    [
        {101: '"see above', 1101: 'jar of 12"'},
        {101: '"see above', 102: 'jar of 12"'},
        {2: '"see above', 1201: 'jar of 12"'},
        {101: '"see above'},
        {101: '"', 102: '"', 103: '"', 104: '"'},
        {101: '"see above', 300: '"red, large"'},
        {101: '"see above', 300: '"red"', 400: '12"'},
        {101: '"Pizza 12""', 102: '"Cola"'},
    ],
)
def test_a_quote_that_swallows_rows_is_named(save, notes, usual):
    with pytest.raises(InputError, match=f"row {min(notes)}: .*close every quote"):
        open_table(save(HEADER, *log_lines(notes, usual=usual)))


@pytest.mark.parametrize(
    ("lines", "row"),
    [
        (['customer,date,price,"note', *log_lines({900: '12"'})], 1),
        ([HEADER, *log_lines({5: '"open'}, rows=20_000)], 5),
        (["product,name,price", 'A,"Big,2', "B,Small,3", 'C,Pizza 12",4'], 2),
        (["product,name,price", 'A,"Big,2', 'B,Small,3"', "C,Pizza,4"], 2),
        (["product,name,price,size", "A,Big,2,1", 'B,"Small,3,12"'], 3),
        (["product, price, note", 'A, 2, "see', 'B, 3, 12"'], 2),
        (["product,brand", 'A,"Acme', "B,Acme", "C,Best", 'D,Best"'], 2),
    ],
)
def test_stray_quotes_are_found_in_any_place(save, lines, row):
    with pytest.raises(InputError, match=f"row {row}: .*close every quote"):
        open_table(save(*lines))


@pytest.mark.parametrize("usual", [",ok", ""])
@pytest.mark.parametrize("marks", [1, 2, 3])
def test_inch_marks_are_text(save, marks, usual):
    notes = {100 * mark + 2: f'{mark}" pipe' for mark in range(marks)}
    table = open_table(save(HEADER, *log_lines(notes | {9: '"Best" mayo'}, usual=usual)))
    assert len(table.rows) == 1200
    assert table.labels("note")[list(notes)].tolist() == list(notes.values())


@pytest.mark.parametrize(
    "columns",
    [
        ["id", "note"],
        ["note", "id"],
        ["id", "note", "price", "date"],
        ["id", "date", "note", "price", "size"],
    ],
)
@pytest.mark.parametrize(
    "note",
    [
        "two\nlines",
        "Sizes\n12, 14, 16, 18",
        "Deliver to\nFlat 3, 12 High Street\nLeeds",
        "Flat 3\n12, High Street",
        'Ring twice, please\r\nthen say "hello", and wait\r\n\r\nThanks',
        "Contains:\neggs, oil, salt, sugar\nKeep cool\nShake well",
    ],
)
def test_cells_of_several_lines_are_read(tmp_path, columns, note):
    rows = [{"id": row, "note": note, "price": 2.5, "size": 3, "date": "2024-01-05"} for row in range(5)]
    pd.DataFrame(rows)[columns].to_csv(tmp_path / "t.csv", index=False)
    assert read_table(tmp_path / "t.csv")["note"].tolist() == [note] * 5


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#VALUE!", "#N/A", "#NULL!"])
@pytest.mark.parametrize("read", ["ids", "numbers", "dates"])
def test_error_cells_are_refused_where_they_are_used(tmp_path, error, read):
    book = openpyxl.Workbook()
    for row in (["product", "used"], ["A", 45_000], ["B", error], ["C", 45_001]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    table = open_table(tmp_path / "t.xlsx")
    assert table.ids("product").tolist() == ["A", "B", "C"]
    with pytest.raises(InputError, match=f"row 3, column 'used': '{error}' is a formula's error"):
        getattr(table, read)("used")


@pytest.mark.parametrize(
    "spell", [lambda n: n.to_bytes(2), lambda n: hashlib.sha256(bytes(n)).digest(), lambda n: b"C%d" % n]
)
def test_binary_ids_stay_apart(tmp_path, spell):
    pd.DataFrame({"customer": [*map(spell, range(300)), None]}).to_parquet(tmp_path / "t.parquet")
    assert open_table(tmp_path / "t.parquet").ids("customer").nunique() == 300


def test_text_stored_as_bytes_is_text():
    assert open_table(pd.DataFrame({"id": ["Café".encode(), b"7 "]})).ids("id").tolist() == ["Café", "7"]


def test_an_accent_has_one_spelling(save):
    names = ["Café", "한국", "½ kg"]
    path = save("product", *names, *(unicodedata.normalize("NFD", name) for name in names))
    assert open_table(path).ids("product").tolist() == names * 2


@pytest.mark.parametrize(
    ("name", "saved_as", "setting"),
    [
        *[("€ ™ Café", saved, None) for saved in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")],
        *[
            ("Café", name, name)
            for name in ("utf-8-sig", "UTF8", "utf-16-le", "latin1", "mac-roman", "cp850")
        ],
        ("€", "utf-8", None),
        ("Café", "utf-8-sig", "utf-8"),
        ("Молоко", "cp1251", "windows-1251"),
        ("牛乳", "shift_jis", "sjis"),
    ],
)
def test_encodings(save, name, saved_as, setting):
    table = open_table(save('"product",price', f"{name},1", encoding=saved_as), encoding=setting)
    assert table.headers["product"] == "product"
    assert table.ids("product").tolist() == [name]


@pytest.mark.parametrize("setting", ["klingon", "utf-8", "hex"])
def test_a_wrong_encoding_is_refused(save, setting):
    with pytest.raises(InputError, match=f"cannot be read as {setting}.*`encoding`"):
        open_table(save("product", "Café", encoding="cp1252"), encoding=setting)


@pytest.mark.parametrize(
    "units",
    [
        "-,-,EUR,ml",
        ",,€,(kg)",
        ",,[USD/100g],",
        "id,text,$,fl oz",
        "-,,Franken,Stück",
        "SKU,maker,EUR,g",
        "---,---,---,---",
    ],
)
def test_a_row_of_units_is_not_data(save, units):
    page = ["product,brand,price,size", units, "A,Acme,2.5,500", "B,Best,3,750"]
    table = open_table(save(*page, *page))
    assert table.numbers("size").tolist() == [500, 750] * 2
    assert table.skipped == 3


@pytest.mark.parametrize(
    "first", ["L,,,", "A,Acme,tbd,tbd", "A,-,-,-", "-,Acme,2,500", "A,Acme,,L", "M,G,2,kg"]
)
def test_an_odd_first_row_is_still_data(save, first):
    table = open_table(save("product,brand,price,size", first, "B,Best,3,750", "C,Best,3,750"))
    assert (len(table.rows), table.skipped) == (3, 0)
