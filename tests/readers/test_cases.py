import json

from tests.support.input_files import read_comments
from toxspans import ToxspansError


def test_shared_files_give_the_expected_comments(shared):
    cases = json.loads((shared / "cases" / "expected-files.json").read_text())
    for name, case in cases.items():
        try:
            comments = read_comments(shared / "cases" / "files" / name)
        except ToxspansError as error:
            assert case.get("or_refused"), error
            assert "set --" in str(error)
        else:
            assert sorted(comment.text for comment in comments) == sorted(case["texts"]), name
            assert not any(comment.error for comment in comments), name
