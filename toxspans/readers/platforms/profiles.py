"""The profile of each supported platform. To support another, add an entry to `PROFILES`."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toxspans.readers.json_files import HEAD_RECORD_COUNT
from toxspans.readers.platforms.profile import Profile
from toxspans.readers.platforms.rich_text import is_takeout_cell

_TAKEOUT = Profile(
    platform="Google Takeout",
    signatures=(
        ("Comment Create Timestamp", "Comment Text"),
        ("Channel ID", "Comment Text"),
        ("Channel ID", "Live Chat Text"),
    ),
    text=("Comment Text", "Live Chat Text"),
    id=("Comment ID", "Live Chat ID"),
    author=("Channel ID",),
    time=("Comment Create Timestamp", "Live Chat Create Timestamp"),
    parent=("Parent Comment ID",),
    has_segments=True,
)

PROFILES = (
    Profile(
        platform="YouTube",
        signatures=(("snippet.textOriginal",), ("snippet.textDisplay",)),
        text=("snippet.textOriginal", "snippet.textDisplay"),
        author=("snippet.authorDisplayName",),
        time=("snippet.publishedAt",),
        parent=("snippet.parentId",),
        link=("https://www.youtube.com/watch?v={snippet.videoId}&lc={id}",),
    ),
    Profile(
        platform="YouTube Live API",
        signatures=(("snippet.liveChatId", "snippet.type"), ("snippet.displayMessage",)),
        text=(
            "snippet.textMessageDetails.messageText",
            "snippet.superChatDetails.userComment",
            "snippet.memberMilestoneChatDetails.userComment",
            "snippet.displayMessage",
        ),
        author=("authorDetails.displayName", "snippet.authorChannelId"),
        time=("snippet.publishedAt",),
    ),
    Profile(
        platform="YouTube live chat",
        signatures=(("message.runs", "authorName"), ("message.simpleText", "authorName")),
        text=("message",),
        author=("authorName.simpleText",),
        time=("timestampUsec",),
        ignored_keys=("addLiveChatTickerItemAction", "addBannerToLiveChatCommand"),
    ),
    Profile(
        platform="yt-dlp",
        signatures=(("text", "parent", "author", "timestamp"), ("text", "author_is_uploader")),
        text=("text",),
        author=("author",),
        time=("timestamp",),
        parent=("parent",),
    ),
    _TAKEOUT,
    Profile(
        platform="Reddit",
        signatures=(
            ("body", "subreddit"),
            ("body", "link_id"),
            ("body", "body_html", "author"),
            ("body", "author", "created_utc"),
            ("selftext", "title"),
        ),
        text=("body", "selftext", "title"),
        author=("author",),
        time=("created_utc", "date"),
        parent=("parent_id", "parent"),
        link=("https://www.reddit.com{permalink}", "permalink"),
    ),
    Profile(
        platform="Discord",
        signatures=(("content", "author", "embeds"), ("content", "author", "channel_id")),
        text=("content",),
        extra_text=(
            *(
                f"{message}{field}"
                for message in ("", "forwardedMessage.", "message_snapshots.message.")
                for field in (
                    *("content", "embeds.title", "embeds.description", "embeds.fields.name"),
                    *("embeds.fields.value", "embeds.footer.text"),
                )
            ),
            *("poll.question.text", "poll.answers.poll_media.text"),
        ),
        author=("author.username", "author.name"),
        time=("timestamp",),
        parent=("reference.messageId", "message_reference.message_id"),
        ignored_keys=("referenced_message",),
    ),
    Profile(
        platform="Discord tables",
        signatures=(("ID", "Timestamp", "Contents"), ("AuthorID", "Author", "Date", "Content")),
        text=("Contents", "Content"),
        id=("ID",),
        author=("Author",),
        time=("Timestamp", "Date"),
    ),
    Profile(
        platform="Slack",
        signatures=(
            ("type", "ts", "text"),
            ("type", "ts", "blocks"),
            ("type", "ts", "attachments"),
        ),
        text=("text", "blocks"),
        extra_text=(
            *("blocks.text.text", "blocks.fields.text", "attachments.pretext", "attachments.title"),
            *("attachments.text", "attachments.fields.value", "attachments.blocks"),
        ),
        author=("user_profile.name", "user", "username"),
        time=("ts",),
        parent=("thread_ts",),
        link=("permalink",),
        ignored_keys=("previous_message",),
    ),
    Profile(
        platform="Telegram",
        signatures=(("text", "date", "text_entities"), ("text", "date", "type", "from")),
        text=("text",),
        extra_text=("poll.question", "poll.answers.text"),
        author=("from", "actor"),
        time=("date",),
        parent=("reply_to_message_id",),
    ),
    Profile(
        platform="Telegram Bot API",
        signatures=(("message_id", "chat", "text"), ("message_id", "chat", "caption")),
        text=("text", "caption"),
        author=("from.username", "from.first_name"),
        time=("date",),
        parent=("reply_to_message.message_id",),
        ignored_keys=("reply_to_message",),
    ),
    Profile(
        platform="WhatsApp",
        signatures=(("text", "chat_author", "chat_time"),),  # The fields of `open_chat_log`.
        text=("text",),
        author=("chat_author",),
        time=("chat_time",),
    ),
    Profile(
        platform="Mastodon",
        signatures=(("content", "account", "spoiler_text"), ("content", "account", "reblog")),
        text=("content",),
        extra_text=tuple(
            f"{status}{field}"
            for status in ("", "reblog.")
            for field in (
                *("content", "spoiler_text", "poll.options.title"),
                "media_attachments.description",
            )
        ),
        author=("reblog.account.acct", "account.acct"),
        time=("created_at",),
        parent=("in_reply_to_id",),
        link=("reblog.url", "url", "uri"),
    ),
    Profile(
        platform="ActivityPub",
        signatures=(("content", "attributedTo"),),
        text=("content",),
        extra_text=("summary", "name", "oneOf.name", "anyOf.name", "attachment.name"),
        author=("attributedTo",),
        time=("published",),
        parent=("inReplyTo",),
        link=("url", "id"),
    ),
    Profile(
        platform="Bluesky",
        signatures=(("uri", "record.text"), ("uri", "value.text"), ("did", "commit.record.text")),
        text=("record.text", "value.text", "commit.record.text"),
        extra_text=tuple(
            f"{record}.embed.{field}"
            for record in ("record", "value", "commit.record")
            for field in (
                "images.alt",
                "media.images.alt",
                "external.title",
                "external.description",
            )
        ),
        id=("cid", "commit.cid", "uri"),
        author=("author.handle", "did"),
        time=("record.createdAt", "value.createdAt", "commit.record.createdAt"),
        parent=tuple(
            f"{record}.reply.parent.cid" for record in ("record", "value", "commit.record")
        ),
        link=("uri",),
        nested_keys=("embed", "embeds"),
        ignored_keys=("reply",),
    ),
    Profile(
        platform="X",
        signatures=(
            *(("id_str", "text"), ("id_str", "full_text"), ("text", "extended_tweet")),
            *(("text", "edit_history_tweet_ids"), ("text", "note_tweet")),
            *(("text", "author_id", "conversation_id"), ("text", "retweeted_status")),
            *(("rest_id", "legacy.full_text"), ("id", "full_text", "created_at")),
        ),
        text=tuple(
            f"{tweet}{field}"
            for tweet in ("retweeted_status.", "legacy.retweeted_status_result.result.", "")
            for field in (
                *("note_tweet.note_tweet_results.result.text", "note_tweet.text"),
                *("extended_tweet.full_text", "legacy.full_text", "full_text", "text"),
            )
        ),
        id=("id_str", "rest_id", "id"),
        author=(
            *("retweeted_status.user.screen_name", "user.screen_name", "author.username"),
            *("author_id", "legacy.user_id_str"),
        ),
        time=("created_at", "legacy.created_at"),
        parent=(
            "in_reply_to_status_id_str",
            "legacy.in_reply_to_status_id_str",
            "referenced_tweets.id",
        ),
        link=tuple(f"https://x.com/i/status/{{{key}}}" for key in ("id_str", "rest_id", "id")),
    ),
    Profile(
        platform="X archive",
        signatures=(
            ("noteTweetId", "core.text"),
            ("tweetId", "fullText"),
            ("senderId", "text", "createdAt"),
        ),
        text=("core.text", "fullText", "text"),
        id=("noteTweetId", "tweetId", "id"),
        author=("senderId",),
        time=("createdAt",),
        link=("expandedUrl",),
    ),
    Profile(
        platform="Discourse",
        signatures=(
            ("cooked", "post_number"),
            ("cooked", "username"),
            ("cooked", "topic_id"),
            ("raw", "post_number"),
        ),
        text=("raw", "cooked"),
        author=("username",),
        time=("created_at",),
        parent=("reply_to_post_number",),
        link=("post_url", "/t/{topic_id}/{post_number}"),
    ),
    Profile(
        platform="WordPress",
        signatures=(("comment_content",),),
        text=("comment_content",),
        id=("comment_id", "comment_ID", "id"),
        author=("comment_author",),
        time=("comment_date_gmt", "comment_date"),
        parent=("comment_parent",),
        link=("page_link",),
    ),
    Profile(
        platform="WordPress REST API",
        signatures=(("content.rendered",),),
        text=("content.raw", "content.rendered"),
        author=("author_name", "author"),
        time=("date_gmt", "date"),
        parent=("parent",),
        link=("link",),
    ),
    Profile(
        platform="Disqus",
        signatures=(
            ("message", "thread", "createdAt"),
            ("message", "raw_message", "author"),
            ("message", "dsq:id"),
        ),
        text=("raw_message", "message"),
        id=("dsq:id", "id"),
        author=("author.username", "author.name"),
        time=("createdAt",),
        parent=("parent.dsq:id", "parent"),
        link=("url", "page_link", "thread.link"),
    ),
    Profile(
        platform="Lemmy",
        signatures=(("comment.content", "creator", "post"),),
        text=("comment.content",),
        id=("comment.id",),
        author=("creator.name",),
        time=("comment.published",),
        link=("comment.ap_id",),
    ),
)


def detect_profiles(head: list[Any]) -> list[Profile]:
    """Return the profiles of every platform that has a record in `head`, at any depth."""
    platforms: set[str] = set()
    candidates_by_keys: dict[tuple[str, ...], list[Profile]] = {}
    stack: list[Any] = [head]
    while stack:
        value = stack.pop()
        if isinstance(value, list):
            stack += itertools.islice(value, HEAD_RECORD_COUNT)
        elif isinstance(value, dict):
            keys = tuple(value)
            if keys not in candidates_by_keys:
                candidates_by_keys[keys] = [p for p in PROFILES if not p.text_keys.isdisjoint(keys)]
            platforms.update(p.platform for p in candidates_by_keys[keys] if p.is_match(value))
            stack += value.values()
    return [profile for profile in PROFILES if profile.platform in platforms]


def find_table_profile(names: Sequence[str], last_cell: Sequence[Any]) -> Profile | None:
    """Return the profile of a table with the columns `names`, if it is a platform's export.

    `last_cell` has the first row's last value, if it is known. It identifies a Takeout file,
    whose header is in the user's language.
    """
    name_set = set(names)
    for profile in PROFILES:
        if any(map(name_set.issuperset, profile.signatures)):
            return profile
    if len(names) >= 6 and any(map(is_takeout_cell, last_cell)):
        return replace(_TAKEOUT, text=(names[-1],))
    return None
