import zipfile

import pytest
from python_calamine import CalamineWorkbook

from tests.support.exports import TOXIC_IDS, read_csv, run_export
from tests.support.jobs import read_rows
from toxspans.errors import ToxspansError
from toxspans.reports.spreadsheets import check_row_count, write_xlsx


def test_csv_escapes_formulas(forum_results, tmp_path):
    rows = {row["id"]: row for row in read_csv(run_export(forum_results, tmp_path / "a.csv"))}
    assert rows["formula"]["text"] == "'=1+1 you idiot"
    assert (rows["quoted"]["marked"], rows["quoted"]["votes"]) == ("idiot (quoted)", "002")
    assert "fields" in rows["broken"]["error"]


def test_xlsx_preserves_text_highlights_spans_and_has_no_formulas(forum_results, tmp_path):
    file = run_export(forum_results, tmp_path / "a.xlsx")
    sheet = CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False)
    header, *rows = sheet.to_python()
    assert [row[header.index("text")] for row in rows] == [
        row["text"] for row in read_rows(forum_results)
    ]
    assert rows[1][header.index("votes")] == "001"
    xml = zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in xml
    assert xml.count("<b/>") == len(TOXIC_IDS) + 1  # A text that is one span has two segments.


def test_xlsx_limits_are_enforced(tmp_path):
    with pytest.raises(ToxspansError, match="over the 32,767 characters"):
        write_xlsx([{"id": "a", "text": "😂" * 17_000}], tmp_path / "a.xlsx", None)
    with pytest.raises(ToxspansError, match="a sheet holds 1,048,575"):
        check_row_count(2**20)
