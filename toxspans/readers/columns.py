"""Finds a file's text, id and label columns by name."""

from collections.abc import Sequence
from dataclasses import dataclass

from toxspans.errors import ToxspansError

_TEXT_NAMES = (
    *("text", "comment_text", "comment", "body", "content", "message"),
    *("selftext", "textOriginal", "textDisplay", "raw_message"),
)
_PLAIN_NAMES_BY_HTML_NAME = {"textdisplay": "textoriginal", "message": "rawmessage"}
"""YouTube and Disqus export a comment both as HTML and as plain text, which is preferred."""


class NoCommentsError(ToxspansError):
    """A file is empty, has an unknown format or has no text column. A directory skips it."""


@dataclass(frozen=True)
class Column:
    """A column to look for. Names match in any case, ignoring spaces, hyphens and underscores.

    Attributes:
        role: The column's purpose, as in the flag `--<role>-column`.
        default_names: The names to look for if `name` is None.
        name: The name that the user set, which must then exist.
        required: Whether it is an error if no default name matches.
    """

    role: str
    default_names: tuple[str, ...]
    name: str | None = None
    required: bool = True

    def find_matches(self, names: Sequence[str], *, nested: bool = True) -> list[int]:
        """Return the indices of the `names` that could be this column.

        With `nested`, a default name also matches the last part of a dotted path, and only the
        shallowest matches are returned.
        """
        if exact_matches := [i for i, name in enumerate(names) if name == self.name]:
            return exact_matches
        keys = list(map(normalize_name, names))
        if self.name:
            return [i for i, key in enumerate(keys) if key == normalize_name(self.name)]
        paths = [tuple(key.split(".")) if nested else (key,) for key in keys]
        default_keys = set(map(normalize_name, self.default_names))
        parents = {path[:-1] for path in paths}  # Beside comment.text, "comment" is an object.
        candidates = {
            i: path
            for i, path in enumerate(paths)
            if path[-1] in default_keys and path not in parents
        }
        min_depth = min(map(len, candidates.values()), default=0)
        leaves = {i: path[-1] for i, path in candidates.items() if len(path) == min_depth}
        return [
            i
            for i, key in leaves.items()
            if _PLAIN_NAMES_BY_HTML_NAME.get(key) not in leaves.values()
        ]

    def find_index(
        self, names: Sequence[str], top_level_count: int, text_name: str = ""
    ) -> int | None:
        """Return the index of this column in `names`, or None if it is optional and absent.

        Args:
            names: The top-level columns, followed by nested fields.
            top_level_count: The number of top-level columns.
            text_name: The text column. If it is set, a nested field matches a default name only if
                its parent also contains the text, which excludes such fields as `author.id`.

        Raises:
            ToxspansError: Several names match, or a required or explicitly named column is absent.
        """
        candidates = list(names)
        if text_name and not self.name:
            candidates[top_level_count:] = [
                name if text_name.startswith(name.rpartition(".")[0] + ".") else ""
                for name in names[top_level_count:]
            ]
        matches = self.find_matches(candidates)
        if len(matches) == 1:
            return matches[0]
        if matches:
            reason = f"several columns could be the {self.role}"
        elif self.name:
            reason = f"there is no column {self.name!r}"
        elif self.required:
            reason = f"no column is clearly the {self.role}"
        else:
            return None
        is_missing_text = self.role == "text" and not matches
        raise (NoCommentsError if is_missing_text else ToxspansError)(
            f"{reason}: set --{self.role}-column to one of {format_column_names(names)}"
        )


def format_column_names(names: Sequence[str]) -> str:
    """Quote and join `names` for an error message, truncating long names and long lists."""
    return ", ".join(repr(name[:60]) for name in names[:60])


def make_text_column(name: str | None = None) -> Column:
    """Describe the column of comments, which is detected if `name` is None."""
    return Column("text", _TEXT_NAMES, name)


def make_id_column(name: str | None = None) -> Column:
    """Describe the optional column of ids, which is detected if `name` is None."""
    return Column("id", ("id", "comment_id", "cid"), name, required=False)


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without spaces, hyphens and underscores."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())
