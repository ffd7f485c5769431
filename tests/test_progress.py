from toxspans.progress import create_progress_bar


def test_progress_without_a_terminal_is_a_few_plain_lines(capsys):
    with create_progress_bar("comments", 1000) as bar:
        for _ in range(1000):
            bar.update()
    lines = capsys.readouterr().err.split("\n")
    assert [line.partition(" after ")[0] for line in lines] == [
        "0/1000 comments",
        "1000/1000 comments",
        "",
    ]
