import pytest

from toxspans import ToxspansError
from toxspans.storage.location import Location
from toxspans.storage.resume import RunState, describe_change

STORED = {"job": "tagger", "seed": 0, "label": None, "input": {"a.csv": "1"}, "parts": {"a": {}}}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, None),
        ({"new_option": None}, None),
        ({"parts": {"a": {"new_option": None}}}, None),
        ({"label": "toxic"}, None),
        ({"label": "threat"}, "another --label"),
        ({"new_option": False}, "another --new-option"),
        ({"seed": None}, "another --seed"),
        ({"job": "classifier"}, "another job"),
        ({"input": {}}, "another input"),
        ({"input": {"a.csv": "1", "b.csv": "2"}}, "another input"),
        ({"parts": {"a": {}, "b": {}}}, "another --parts"),
    ],
)
def test_describe_change(changes, expected):
    assert describe_change(STORED | changes, STORED, {"label": "toxic"}) == expected


def test_run_state_replaces_only_its_own_files_and_only_with_overwrite(tmp_path):
    def open_state(seed, overwrite=False, patterns=("*.bin",)):
        request = {"seed": seed, "sizes": (1, 2)}
        return RunState(Location.parse(tmp_path), request, patterns, overwrite)

    assert not open_state(0).is_resumed
    open_state(0).begin_run()
    (tmp_path / "model.bin").touch()
    (tmp_path / "notes.txt").touch()
    assert open_state(0).is_resumed
    with pytest.raises(ToxspansError, match="results of another --seed"):
        open_state(1)
    with pytest.raises(ToxspansError, match=r"notes\.txt that this job did not write"):
        open_state(1, overwrite=True, patterns=["*.txt"])

    state = open_state(1, overwrite=True)
    assert (tmp_path / "model.bin").exists()
    state.begin_run()
    assert Location.parse(tmp_path).list_files() == ["notes.txt"]
    assert open_state(1).is_resumed


@pytest.mark.parametrize("content", ["", "[]", '{"request": {}}', '{"request": 1, "writes": []}'])
def test_damaged_request_needs_overwrite(tmp_path, content):
    arguments = Location.parse(tmp_path), {"seed": 0}, ["*.bin"]
    (tmp_path / ".toxspans-request.json").write_text(content)
    (tmp_path / "model.bin").touch()
    with pytest.raises(ToxspansError, match=r"request\.json is damaged .* --overwrite"):
        RunState(*arguments, overwrite=False)
    RunState(*arguments, overwrite=True).begin_run()
    assert not (tmp_path / "model.bin").exists()
    assert RunState(*arguments, overwrite=False).is_resumed
