import json

import pytest

from tests.support.input_files import get_ids_and_texts, read_comments, read_texts


def make_listing(*children):
    return {"kind": "Listing", "data": {"children": [{"data": child} for child in children]}}


def make_reddit_comment(key, body, **fields):
    return {"id": key, "body": body, "subreddit": "s", "author": "ann", "score": 3} | fields


def make_youtube_comment(key, text):
    return {"id": key, "snippet": {"textOriginal": text, "textDisplay": "<b>", "videoId": "v"}}


def make_chat_action(renderer, action="addChatItemAction", **fields):
    return {"replayChatItemAction": {"actions": [{action: {"item": {renderer: fields}}}]}}


def make_status(key, content, **fields):
    return {"id": key, "content": content, "spoiler_text": "", "account": {"note": "x"}} | fields


def make_bluesky_post(key, text, **fields):
    return {"uri": f"at://{key}", "cid": key, "record": {"text": text}} | fields


def make_telegram_message(key, text, **fields):
    return {"id": key, "type": "message", "date": "d", "text": text, "text_entities": []} | fields


PAID_MESSAGE = {
    "id": "1",
    "authorName": {"simpleText": "ann"},
    "message": {"runs": [{"text": "hi "}, {"emoji": {"emojiId": "🙄"}}]},
}
DISCORD_MESSAGE = {"author": {"username": "ann"}, "embeds": [], "content": ""}
QUOTE = {"record": {"uri": "at://2", "cid": "2", "value": {"text": "yo"}, "author": {}}}
HI_YO = [("1", "hi"), ("2", "yo")]

EXPORTS = {
    "youtube": (
        {
            "items": [
                {
                    "id": "1",
                    "snippet": {"topLevelComment": make_youtube_comment("1", "hi")},
                    "replies": {"comments": [make_youtube_comment("2", "yo")]},
                }
            ]
        },
        HI_YO,
    ),
    "youtube-live-chat": (
        [
            make_chat_action(
                "liveChatViewerEngagementMessageRenderer", message={"runs": [{"text": "x"}]}
            ),
            make_chat_action("liveChatPaidMessageRenderer", **PAID_MESSAGE),
            make_chat_action("ticker", "addLiveChatTickerItemAction", **PAID_MESSAGE),
        ],
        [("1", "hi 🙄")],
    ),
    "reddit-thread": (
        [
            make_listing({"id": "0", "title": "link post", "selftext": ""}),
            make_listing(
                make_reddit_comment(
                    "1", "hi", replies=make_listing(make_reddit_comment("2", "yo"))
                ),
                {"id": "more", "count": 2, "children": ["abcdef", "ghijkl"]},
            ),
        ],
        [("0", "link post"), *HI_YO],
    ),
    "reddit-moderation-queue": (
        make_listing(
            make_reddit_comment("1", "hi", user_reports=[["spam here", 1]]),
            {"id": "2", "title": "title", "selftext": "yo"},
        ),
        HI_YO,
    ),
    "discord-api": (
        [
            DISCORD_MESSAGE
            | {
                "id": "1",
                "content": "hi",
                "referenced_message": DISCORD_MESSAGE | {"content": "x"},
            },
            DISCORD_MESSAGE | {"id": "2", "message_snapshots": [{"message": {"content": "yo"}}]},
            DISCORD_MESSAGE
            | {"id": "3", "embeds": [{"title": "a", "description": "b", "author": {}}]},
        ],
        [*HI_YO, ("3", "a\nb")],
    ),
    "discord-data-package": ([{"ID": 1, "Timestamp": "t", "Contents": "hi"}], [("1", "hi")]),
    "slack": (
        [
            {
                "type": "message",
                "ts": "1",
                "text": "",
                "attachments": [{"text": "hi", "author_name": "a"}],
            },
            {
                "type": "message",
                "ts": "2",
                "text": "yo",
                "blocks": [{"elements": [{"text": "yo"}]}],
            },
        ],
        [("a.json:0", "hi"), ("a.json:1", "yo")],
    ),
    "telegram-account": (
        {
            "about": "x",
            "chats": {"list": [{"messages": [make_telegram_message(1, ["h", {"text": "i"}])]}]},
            "left_chats": {
                "list": [{"messages": [make_telegram_message(2, "", poll={"question": "yo"})]}]
            },
        },
        HI_YO,
    ),
    "mastodon": (
        [
            make_status("1", "hi", quote={"quoted_status": make_status("2", "yo")}),
            make_status("3", "", reblog=make_status("9", "a", spoiler_text="b")),
        ],
        [*HI_YO, ("3", "a\nb")],
    ),
    "mastodon-outbox": (
        {
            "orderedItems": [
                {"object": {"id": "1", "attributedTo": "a", "content": "hi", "contentMap": {}}},
                {"type": "Announce", "object": "https://example.com/1"},
            ]
        },
        [("1", "hi")],
    ),
    "bluesky-thread": (
        {
            "thread": {
                "parent": {"post": make_bluesky_post("0", "root")},
                "post": make_bluesky_post("1", "hi"),
                "replies": [{"post": make_bluesky_post("2", "yo"), "replies": []}],
            }
        },
        [("0", "root"), *HI_YO],
    ),
    "bluesky-feed": (
        {
            "feed": [
                {
                    "post": make_bluesky_post("1", "hi", embed=QUOTE),
                    "reply": {"parent": make_bluesky_post("0", "x")},
                }
            ]
        },
        HI_YO,
    ),
    "x-v1": (
        [
            {
                "id_str": "1",
                "text": "RT @a: h…",
                "retweeted_status": {
                    "id_str": "9",
                    "text": "h…",
                    "extended_tweet": {"full_text": "hi"},
                },
                "quoted_status": {"id_str": "2", "full_text": "yo"},
                "entities": {"hashtags": [{"text": "x"}]},
            }
        ],
        HI_YO,
    ),
    "x-v2": (
        {
            "data": [{"id": "1", "text": "h…", "note_tweet": {"text": "hi"}}],
            "includes": {"tweets": [{"id": "2", "text": "yo"}], "users": [{"id": "9"}]},
        },
        HI_YO,
    ),
    "discourse": (
        {"post_stream": {"posts": [{"id": 1, "cooked": "hi", "post_number": 1}]}},
        [("1", "hi")],
    ),
    "wordpress-api": ([{"id": 1, "content": {"rendered": "hi"}}], [("1", "hi")]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_read_without_options(tmp_path, name):
    export, expected = EXPORTS[name]
    assert get_ids_and_texts(read_comments(tmp_path / "a.json", json.dumps(export))) == expected


@pytest.mark.parametrize("name", EXPORTS)
def test_export_is_read_with_one_page_on_each_line(tmp_path, name):
    export, expected = EXPORTS[name]
    texts = read_texts(tmp_path / "a.jsonl", f"{json.dumps(export)}\n" * 2)
    assert texts == [text for _, text in expected] * 2


def test_x_archive_is_read(tmp_path):
    content = 'window.YTD.tweets.part0 = [{"tweet": {"id_str": "1", "full_text": "hi"}}]'
    assert get_ids_and_texts(read_comments(tmp_path / "tweets.js", content)) == [("1", "hi")]


@pytest.mark.parametrize(
    "header",
    [
        "Comment ID,Channel ID,Comment Create Timestamp,Price,Video ID,Comment Text",
        "Kommentar-ID,Kanal-ID,Zeitstempel,Preis,Video-ID,Kommentartext",
    ],
)
def test_takeout_segments_are_joined(tmp_path, header):
    cells = ['{"text":"a"},{"text":"\\nb"}', '{"takeoutSegments":[{"text":"c"}]}', '{"text":""d"}']
    rows = "".join('1,UC,t,0,v,"{}"\n'.format(cell.replace('"', '""')) for cell in cells)
    assert read_texts(tmp_path / "a.csv", f"{header}\n{rows}") == ["a\nb", "c", cells[2]]


@pytest.mark.parametrize(
    ("keep_columns", "expected"),
    [
        (
            None,
            {"author": "ann", "time": "17", "parent": "t3_p", "link": "https://www.reddit.com/c"},
        ),
        ("data.score,time", {"data.score": "3", "time": "17"}),
        ("", None),
    ],
)
def test_metadata_is_kept_by_default(tmp_path, keep_columns, expected):
    comment = make_reddit_comment("1", "hi", created_utc=17, parent_id="t3_p", permalink="/c")
    content = json.dumps(make_listing(comment))
    assert (
        read_comments(tmp_path / "a.json", content, keep_columns=keep_columns)[0].input == expected
    )


def test_table_of_a_platform_keeps_metadata_and_falls_back_to_the_title(tmp_path):
    comments = read_comments(tmp_path / "a.csv", "id,title,selftext,author\n1,a,hi,ann\n2,yo,,bo\n")
    assert get_ids_and_texts(comments) == HI_YO
    assert [comment.input for comment in comments] == [{"author": "ann"}, {"author": "bo"}]
