"""Damaged files, full disks and Excel's limits."""

import errno
import gc
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from abm.io.tables import read_table, write_workbook
from abm.runtime.errors import InputError

FRAME = pd.DataFrame({"product": [f"P{n}" for n in range(2000)], "price": np.arange(2000) / 7})


@pytest.mark.parametrize("kind", ["xlsx", "parquet"])
@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_file_gives_one_line(tmp_path, kind, damage):
    path = tmp_path / f"t.{kind}"
    write_workbook({"t": FRAME}, path) if kind == "xlsx" else FRAME.to_parquet(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:3000] if damage == "cut short" else whole[:20] + b"\xff" * 3000 + whole[3020:])
    with pytest.raises(InputError, match=rf"\A.*t\.{kind}: is damaged.*Export it again.*\Z"):
        read_table(path)


@pytest.mark.parametrize("start", [b"PARE", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"])
def test_a_file_with_only_the_right_start_gives_one_line(tmp_path, start):
    (tmp_path / "t").write_bytes(start + np.random.default_rng(0).bytes(4000))
    with pytest.raises(InputError, match="is damaged, encrypted or not"):
        read_table(tmp_path / "t")


def test_a_zip_is_not_a_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("log.csv", "product\nA\n")
    with pytest.raises(InputError, match="not a workbook"):
        read_table(tmp_path / "t.zip")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
@pytest.mark.parametrize("room", [0, 1, 3])
def test_a_full_disk_is_an_os_error_and_leaves_nothing(tmp_path, monkeypatch, room):
    def mkstemp(*args, **options):
        if len(made) == room:
            raise OSError(errno.ENOSPC, "No space left on device")
        made.append(real(*args, **options))
        return made[-1]

    made, real = [], tempfile.mkstemp
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile, "mkstemp", mkstemp)
    with pytest.raises(OSError, match="No space") as caught:
        write_workbook({"t": FRAME}, tmp_path / "t.xlsx")
    assert caught.value.errno == errno.ENOSPC
    del caught
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_wide_table_continues_on_the_next_sheet(tmp_path):
    frame = pd.DataFrame([np.arange(16_390.0)]).add_prefix("c")
    write_workbook({"wide": frame}, tmp_path / "t.xlsx")
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert book.sheetnames == ["wide", "wide 2"]
    written = dict(pair for sheet in book for pair in zip(*sheet.values, strict=True))
    assert written == frame.iloc[0].to_dict()


def test_a_cell_that_is_too_long_says_that_it_was_cut(tmp_path):
    write_workbook(
        {"t": pd.DataFrame({"note": ["x" * 32_767, "x" * 32_768, "😀" * 20_000]})}, tmp_path / "t.xlsx"
    )
    _, whole, *cut = (cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"])
    assert whole == "x" * 32_767
    assert [text.endswith("[cut at Excel's limit for a cell]") for text in cut] == [True, True]
