import gzip

import pytest
import xlsxwriter

from tests.support.input_files import get_ids_and_texts, read_comments, read_texts
from toxspans import ToxspansError


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffID,Text\r\n1,hi\r\n2,yo\r\n",
        "id;Comment Text\r1;hi\r2;yo",
        "My export, 2026\n\nid,text\n1,hi\n,\n\n2,yo\n",
        "Export,\nToday,\nid,text\n1,hi\n2,yo\n",
        "Comment\nid,comment\n1,hi\n2,yo\n",
        'id, text\n1, hi\n2, "yo"\n',
        "sep=;\nid;text\n1;hi;\n2;yo\n",
    ],
)
def test_csv_header_and_delimiter_are_detected(tmp_path, content):
    comments = read_comments(tmp_path / "a.CSV", content)
    assert get_ids_and_texts(comments) == [("1", "hi"), ("2", "yo")]
    assert [(comment.row, comment.error) for comment in comments] == [(0, None), (1, None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "padding_rows"), [("a.csv", 0), ("a.TSV.GZ", 40_000), ("a.txt", 0)]
)
def test_encoding_is_detected(tmp_path, encoding, name, padding_rows):
    texts = ["plain"] * padding_rows + ["don\u2019t, café €5"]
    content = "\r\n".join(
        f"{key}\t{text}" for key, text in [("id", "text"), *enumerate(texts)]
    ).encode(encoding)
    comments = read_comments(tmp_path / name, gzip.compress(content) if padding_rows else content)
    assert [comment.text for comment in comments] == texts


def test_explicit_encoding_and_text_column(tmp_path):
    content = "Said,text\ncafé,no\n".encode("utf-16")
    assert (
        read_comments(tmp_path / "a.csv", content, encoding="utf-16", text_column="said")[0].text
        == "café"
    )


def test_quoted_line_breaks_in_a_large_gzip_file(tmp_path):
    text = "one\ntwo " * 20_000
    content = gzip.compress(("text\n" + f'"{text}"\n' * 10).encode())
    assert [comment.text for comment in read_comments(tmp_path / "a.csv.gz", content)] == [
        text
    ] * 10


def test_plain_text_has_a_comment_on_each_line(tmp_path):
    comments = read_comments(tmp_path / "a.txt", 'text\r\n\r\n "a, b\u2028c\rlast')
    assert [comment.text for comment in comments] == ["text", ' "a, b\u2028c', "last"]


def test_xlsx_sheet_and_header_are_detected(tmp_path):
    def write_workbook(*sheet_names):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            workbook.add_worksheet("Notes").write_row(0, 0, ["made", "today"])
            workbook.add_worksheet("Empty")
            for sheet_name in sheet_names:
                sheet = workbook.add_worksheet(sheet_name)
                rows = [["Comment"], [], ["ID", "Comment", ""], [7, "a\r\nb", 1.5], [], ["007", 12]]
                for line, cells in enumerate(rows, 1):
                    sheet.write_row(line, 1, cells)
        return tmp_path / "a.xlsx"

    comments = read_comments(write_workbook("May"), keep_columns="*")
    assert get_ids_and_texts(comments) == [("7", "a\r\nb"), ("007", "12")]
    assert comments[0].input == {"(column 3)": "1.5"}
    with pytest.raises(ToxspansError, match="--sheet to one of 'May', 'June'"):
        read_comments(write_workbook("May", "June"))
    assert len(read_comments(write_workbook("May", "June"), sheet="June")) == 2


@pytest.mark.parametrize("padding_rows", [0, 300])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("Ты полный идиот", "cp1251"), ("да", "cp1251"), ("ТУПОЙ", "cp1251")),
        *(("お前は馬鹿だ", "shift_jis"), ("馬鹿", "shift_jis"), ("バカ", "shift_jis")),
        *(("死ね", "shift_jis"), ("είσαι ηλίθιος", "cp1253"), ("你是个白痴", "gbk")),
    ],
)
def test_other_code_pages_require_the_encoding_option(tmp_path, text, encoding, padding_rows):
    content = ("text\n" + "You are nice\n" * padding_rows + text + "\n").encode(encoding)
    with pytest.raises(ToxspansError, match="--encoding"):
        read_comments(tmp_path / "a.csv", content)
    assert read_comments(tmp_path / "a.csv", encoding=encoding)[-1].text == text


@pytest.mark.parametrize(
    "text",
    [
        *("café", "“idiot” — £5…", "Grüße", "¿Qué años?", "à é ü", "nãããão é ação", "þú ert það"),
        *("hyvää päivää", "l'élève a été", "«\xa0À demain\xa0»", "wait………", "½ off", "“I” am"),
    ],
)
def test_western_text_is_read_as_windows_1252(tmp_path, text):
    content = f"id,text\n1,{text}\n".encode("cp1252")
    assert read_comments(tmp_path / "a.csv", content)[0].text == text


@pytest.mark.parametrize(
    "texts",
    [
        ['"Well that went badly', "You idiot.", "He is 5'10\"", "Nice"],
        ['"Experts" are idiots', "Nice"],
        ['"never closed', "You idiot."],
        ['"', '"a', 'b"'],
    ],
)
@pytest.mark.parametrize("template", ["{id}\t{text}", "{text}\t{id}\tx"])
def test_unquoted_tsv_keeps_its_quotation_marks(tmp_path, texts, template):
    rows = [(str(i), text) for i, text in enumerate(texts)]
    lines = [template.format(id=key, text=text) for key, text in [("id", "text"), *rows]]
    assert get_ids_and_texts(read_comments(tmp_path / "a.tsv", "\n".join(lines))) == rows


def test_quoted_tsv_keeps_line_breaks_and_tabs(tmp_path):
    comments = read_comments(tmp_path / "a.tsv", 'id\ttext\n1\t"a\nb"\n2\t"c\nd\t""e"""\n')
    assert get_ids_and_texts(comments) == [("1", "a\nb"), ("2", 'c\nd\t"e"')]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_single_column_keeps_unquoted_commas(tmp_path, name):
    assert read_texts(tmp_path / name, "text\nhi, you idiot\n") == ["hi, you idiot"]


@pytest.mark.parametrize("first_lines", [[], ["You idiot."]])
def test_tab_in_plain_text_is_not_a_header(tmp_path, first_lines):
    lines = [*first_lines, "Comment\tthanks for reading", "Nice work\tfriend"]
    assert read_texts(tmp_path / "a.txt", "\n".join(lines)) == lines


@pytest.mark.parametrize("category", ["comment", "reply"])
def test_headerless_csv_is_read_by_column_number(tmp_path, category):
    content = f"1,{category},You absolute idiot.\n2,post,What a moron\n"
    with pytest.raises(ToxspansError, match=r"no header.*'column 3'"):
        read_comments(tmp_path / "a.csv", content)
    comments = read_comments(tmp_path / "a.csv", text_column="column 3", id_column="column 1")
    assert get_ids_and_texts(comments) == [("1", "You absolute idiot."), ("2", "What a moron")]
