import pytest

from tests.support.input_files import read_comments, read_texts


@pytest.mark.parametrize(
    "prefix",
    [
        "[01/03/2026, 10:00:00] ",
        "\u200e[3/1/26, 9:00:00\u202fPM] ",
        "[01.03.26 10.00.00] ",
        "[10:00, 01/03/2026] ",
        "3/1/26, 9:00\u202fpm - ",
        "01/03/2026 10:00 - ",
        "1/3/26, 9:00 p.\xa0m. - ",
        "2026-03-01, 9:00 a.m. - ",
        "2026/3/1 下午9:00 - ",
    ],
)
def test_whatsapp_messages_are_separated_from_their_authors(tmp_path, prefix):
    content = (
        f"{prefix}Messages and calls are end-to-end encrypted. Tap to learn more.\n"
        f"{prefix}Dumbass Dave: note: again,\r\n\r\nyou idiot\r\n"
        f'{prefix}Ann changed the subject to "rule: no idiots"\n'
    )
    comments = read_comments(tmp_path / "_chat.txt", content)
    assert [(comment.input["author"], comment.text) for comment in comments] == [
        ("Dumbass Dave", "note: again,\n\nyou idiot"),
        (None, 'Ann changed the subject to "rule: no idiots"'),
    ]
    assert comments[0].input["time"] in prefix


def test_text_file_that_quotes_a_message_has_a_comment_on_each_line(tmp_path):
    lines = ["You idiot", "[01/03/2026, 10:00:00] Ann: hi", "yo"]
    assert read_texts(tmp_path / "a.txt", "\n".join(lines)) == lines
