"""Skips the comments that a previous job processed."""

import hashlib
from array import array
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from toxspans.readers.comments import Comment, CommentReader, make_comment_id
from toxspans.results.store import REBUILD_REMEDY, Results
from toxspans.storage.documents import DamagedFileError
from toxspans.storage.parquet import load_parquet


def _hash_comment(comment_id: str, row: int, source: str, text: str) -> int:
    """Hash the id and the text, so that an edited comment is a new one."""
    if comment_id == make_comment_id(source, row):
        comment_id = ""  # A generated id depends on the position, which differs between exports.
    content = f"{len(comment_id)} {comment_id}{text}".encode()
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())


class UnseenComments:
    """The `comments` that are not in `previous_results`, with the interface of `CommentSource`.

    A comment that was seen n times is skipped n times.

    Attributes:
        skipped: The hashes of the comments skipped so far.
    """

    def __init__(self, comments: CommentReader, previous_results: Results) -> None:
        self._comments = comments
        self._previous_results = previous_results
        self.kept_type = comments.kept_type
        self.identity = comments.identity | {"skip_seen": previous_results.compute_fingerprint()}
        self.skipped = array("Q")

    def __iter__(self) -> Iterator[Comment]:
        keys, remaining_counts = np.unique(self._read_seen_hashes(), return_counts=True)
        self.skipped = array("Q")
        for comment in self._comments:
            if comment.text is not None and not comment.error:
                key = _hash_comment(comment.id, comment.row, comment.source, comment.text)
                index = keys.searchsorted(np.uint64(key))
                if index < len(keys) and keys[index] == key and remaining_counts[index]:
                    remaining_counts[index] -= 1
                    self.skipped.append(key)
                    continue
            yield comment

    def iter_after(self, source: str, row: int) -> Iterator[Comment]:
        """Return the unseen comments that follow row `row` of the file `source`."""
        comments = iter(self)
        next(comment for comment in comments if (comment.source, comment.row) == (source, row))
        return comments

    def build_skipped_table(self) -> pa.Table:
        """Return `skipped` as a table. The job stores it, so that the next job skips them too."""
        return pa.table({"key": np.array(self.skipped, np.uint64)})

    def _read_seen_hashes(self) -> np.ndarray:
        results = self._previous_results
        keys = array("Q")
        for table in results.iter_tables(["id", "row", "source", "text", "error"]):
            processed = table.filter(table["error"].is_null()).drop_columns("error")
            keys.extend(map(_hash_comment, *processed.to_pydict().values(), strict=True))
        arrays = [np.array(keys, np.uint64)]
        if results.manifest.counts.get("skipped"):
            arrays.append(read_skipped_hashes(results))
        return np.concatenate(arrays)


def read_skipped_hashes(results: Results) -> np.ndarray:
    """Return the hashes of the comments that `results` skipped, or raise `DamagedFileError`."""
    try:
        return np.asarray(load_parquet(results.skipped_file, ["key"])["key"].to_numpy())
    except DamagedFileError as error:
        raise DamagedFileError(error.file, error.reason, REBUILD_REMEDY) from None
