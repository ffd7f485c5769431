"""Helpers that write and read small input files."""

from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.storage.location import Location


def write_input_file(directory, content, name="in.csv"):
    """Write the text `content` to `directory / name`, and return its location."""
    (directory / name).write_text(content)
    return Location.parse(directory / name)


def read_comments(path, content=None, **settings):
    """Return the comments at `path`, after writing `content` there if it is set."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(CommentReader(InputSettings(input=path, **settings), Location.parse(path / "out")))


def get_ids_and_texts(comments):
    return [(comment.id, comment.text) for comment in comments]


def read_texts(path, content=None, **settings):
    """Return the texts of `read_comments`, none of which may have an error."""
    comments = read_comments(path, content, **settings)
    assert [comment.error for comment in comments if comment.error] == []
    return [comment.text for comment in comments]
