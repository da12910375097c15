import datetime
import re
import zipfile

import openpyxl
import pytest

from paramgen.core import limits
from tests.support.reading import error_of, only


@pytest.fixture
def write(tmp_path):
    """Writes sheets, each a list of rows. `edits` are replacements in the workbook's XML."""

    def write(edits=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "saved.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "saved.xlsx") as saved,
            zipfile.ZipFile(tmp_path / "w.xlsx", "w") as edited,
        ):
            for name in saved.namelist():
                text = saved.read(name).decode()
                for old, new in edits:
                    text = re.sub(old, new, text)
                edited.writestr(name, text)
        return tmp_path / "w.xlsx"

    return write


def stored(value):
    return "<v ?/>|<v></v>", f"<v>{value}</v>"


def test_a_sheet_is_read_as_csv_is(write):
    day = datetime.datetime(2024, 5, 1)
    rows = [["Batch 7"], ["rate", 50], [], ["day", "x", "y"], [day, 0.1, 2, "note"], ["#2", 3, "4"]]
    path = write(Notes=[["no numbers"]], Data=rows)
    assert only(path, columns=("y", 1)).tolist() == [[2, 0.1], [4, 3]]
    assert "sheet 'Data', cell A5: '2024-05-01 00:00:00'" in error_of(path)


def test_a_table_may_start_anywhere_and_the_stated_size_is_not_trusted(write):
    rows = [["Title"], [], [None, "x", "y"], [None, 1, 2], ["# checked"], [None, 3, 4]]
    path = write([('<dimension ref="[^"]*"', '<dimension ref="A1"')], S=rows)
    assert only(path).tolist() == [[1, 2], [3, 4]]
    assert only(path, header=4).tolist() == [3, 4]


def test_sheets_and_ranges_are_chosen(write):
    path = write(One=[[1]], Map=[[None, 10, 20], [1, 5, 6], [2, 7, 8]])
    assert "'One', 'Map' hold numbers; choose one with `sheet`" in error_of(path)
    assert "did you mean 'Map'" in error_of(path, sheet="Mop")
    assert "`cells: B2:C3`" in error_of(path, sheet="Map")
    assert only(path, sheet="map", cells="B2:C3").tolist() == [[5, 6], [7, 8]]
    assert only(path, sheet="Map", cells="B1:C1").tolist() == [10, 20]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    ("cell", "words"), [("=1+1", "no stored value"), ("#DIV/0!", "'#DIV/0!'"), ("n/a", "'n/a'")]
)
def test_a_cell_without_a_value_is_an_error_that_names_it(write, place, cell, words):
    rows = [["x"], [1], [2], [3]]
    rows[place + 1] = [cell]
    message = error_of(write(S=rows))
    assert f"cell A{place + 2}" in message
    assert words in message


def test_a_formula_gives_its_stored_value_unless_that_is_a_placeholder(write):
    rows = [[1], ["=A1*2"]]
    assert only(write([stored(2)], S=rows)).tolist() == [1, 2]
    assert only(write([stored(0), ('fullCalcOnLoad="1"', "")], S=rows)).tolist() == [1, 0]
    assert "no stored value" in error_of(write([stored(0)], S=rows))


def test_the_limits_hold(write, monkeypatch):
    far = [('r="A2"', 'r="XFD9999"'), ('<row r="2"', '<row r="9999"')]
    assert "limit of 20,000,000 cells" in error_of(write(far, S=[[1], [2]]))
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1000)
    assert "the limit is 1,000" in error_of(write(S=[[1]]))
