import json

import pytest

from tests.support.input_files import get_ids_and_texts, read_comments, read_texts

HI, YO = {"text": "hi"}, {"text": "yo"}


@pytest.mark.parametrize(
    "document",
    [
        [HI | {"replies": [YO]}],
        [{"content": "hi", "comments": {"edges": [{"node": {"body": "yo"}}]}}],
        [{"message": "hi", "comments": {"data": [{"message": "yo"}], "paging": {}}}],
        [HI | {"reply": YO}],
        [HI | {"quoted_post": YO}],
        [HI | {"replies": ["yo"]}],
        [HI | {"replies": {"r1": YO}}],
        [HI | {"others": [YO | {"author": "a"}]}],
        [
            HI | {"spans": [{"text": "h", "user": 1}], "files": [{"text": "x"}], "replies": ["r1"]},
            YO,
        ],
        [{"title": "a", "comments": [HI]}, {"title": "b", "comments": [YO]}],
        [[HI], [YO]],
        [HI | {"thread": [YO]}],
        [HI | {"items": [YO | {"id": 1, "date": "d"}]}],
        [{"message": "hi", "data": [YO]}],
        {"pinned": [HI], "recent": [{"body": "yo"}], "errors": [{"message": "x"}]},
        {"status": 200, "message": "OK", "comments": ["hi", "yo"]},
        {"content": [HI | {"id": 1}, YO | {"id": 2}]},
        {"comments": {"-Na": HI, "-Nb": YO}},
        {"first": HI, "second": YO},
        {"id": [1, 2], "text": ["hi", "yo"]},
        YO | {"replies": [HI]},
        [{"text": ["h", {"type": "bold", "text": "i"}]}, {"text": [{"text": "yo"}]}],
    ],
    ids=json.dumps,
)
def test_comments_are_found_at_any_depth(tmp_path, document):
    assert read_texts(tmp_path / "a.json", json.dumps(document)) == ["hi", "yo"]


@pytest.mark.parametrize("key", ["repost", "forwarded_message"])
def test_embedded_comment_of_an_unknown_platform_is_read(tmp_path, key):
    assert read_texts(tmp_path / "a.jsonl", json.dumps({"text": "", key: YO})) == ["", "yo"]


def test_rich_text_blocks_are_separate_lines(tmp_path):
    blocks = [{"type": "paragraph", "content": [{"type": "text"} | part]} for part in (HI, YO)]
    records = [{"body": {"type": "doc", "content": blocks}}]
    assert read_texts(tmp_path / "a.json", json.dumps(records)) == ["hi\nyo\n"]


def test_replies_after_the_head_are_found(tmp_path):
    lines = [HI] * 1500 + [HI | {"replies": [YO | {"id": 7}]}]
    comments = read_comments(tmp_path / "a.jsonl", "\n".join(map(json.dumps, lines)))
    assert get_ids_and_texts(comments[-2:]) == [("a.jsonl:1500", "hi"), ("7", "yo")]


def test_thread_deeper_than_the_recursion_limit_is_read(tmp_path):
    content = '[{"text": "hi", "replies": ' * 1200 + "[]" + "}]" * 1200
    assert read_texts(tmp_path / "a.json", content) == ["hi"] * 1200


def test_source_record_of_a_flat_comment_is_not_a_row(tmp_path):
    record = HI | {"id": 1, "raw": {"id_str": "9", "text": "hi"}}
    comments = read_comments(tmp_path / "a.jsonl", json.dumps(record))
    assert [(comment.id, comment.text, comment.input) for comment in comments] == [
        ("1", "hi", None)
    ]


def test_explicit_columns_also_apply_to_replies(tmp_path):
    reply = {"key": "b", "said": "yo", "votes": 2}
    records = [{"key": "a", "post": {"said": "hi"}, "votes": 1, "replies": [reply]}]
    settings = {"text_column": "post.said", "id_column": "key", "keep_columns": "votes"}
    comments = read_comments(tmp_path / "a.json", json.dumps(records), **settings)
    assert get_ids_and_texts(comments) == [("a", "hi"), ("b", "yo")]
    assert [comment.input for comment in comments] == [{"votes": 1}, {"votes": 2}]
