import pickle

import pytest

from toxspans.storage.documents import DamagedFileError, read_json
from toxspans.storage.location import Location

SCHEMA = {"scores": dict[str, list[float]], "name?": str | None}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "Expecting value"),
        (b"\xff{}", "can't decode"),
        pytest.param(b"[" * 1_000_000, "", id="deep nesting"),
        (b"[]", "the content must be of type dict, not []"),
        (b"{}", "/scores is missing"),
        (b'{"scores": {"a": [1, true]}}', "/scores/a/1 must be of type float, not True"),
        (b'{"scores": {}, "name": 1}', "/name must be of type str, not 1"),
    ],
)
def test_invalid_document_is_reported_with_its_file_and_key(tmp_path, content, reason):
    (file := Location.parse(tmp_path / "a.json")).write(content)
    with pytest.raises(DamagedFileError, match=r"a\.json is damaged") as raised:
        read_json(file, SCHEMA)
    assert reason in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_optional_and_unlisted_keys_are_accepted(tmp_path):
    (file := Location.parse(tmp_path / "a.json")).write(b'{"scores": {"a": [1, 0.5]}, "new": 1}')
    assert read_json(file, SCHEMA) == {"scores": {"a": [1, 0.5]}, "new": 1}
