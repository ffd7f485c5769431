"""Verifies a detection job's input and result files."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from toxspans.errors import ToxspansError
from toxspans.readers.comments import CommentReader
from toxspans.results.seen import read_skipped_hashes
from toxspans.results.shards import format_part_name, has_intact_shards
from toxspans.results.store import Results
from toxspans.results.workspace import Workspace
from toxspans.storage.documents import DamagedFileError
from toxspans.storage.parquet import load_parquet

_COMMENT_COLUMNS = ["id", "row", "source", "text"]


@contextmanager
def detect_input_changes(reader: CommentReader, workspace: Workspace) -> Iterator[None]:
    """Check, after a block that stages `reader`, that its files still have their fingerprints.

    Raises:
        ToxspansError: A file changed or was deleted. This replaces any error of the block, which
            the change may have caused. The shards in `workspace` are deleted.
    """
    fingerprints = reader.identity["input"]

    def verify_fingerprints() -> None:
        for source, file in reader.files.items():
            try:
                if file.compute_fingerprint() == fingerprints[source]:
                    continue
                change = "changed"
            except FileNotFoundError:
                change = "was deleted"
            workspace.shards.delete()
            raise ToxspansError(
                f"{file} {change} after the job started: run the command again when no other "
                "program is writing --input"
            ) from None

    try:
        yield
    except Exception:
        verify_fingerprints()
        raise
    verify_fingerprints()


def verify_parts(results: Results) -> dict[str, dict[str, int] | None]:
    """Return the counts of each file of `results` by name, or None for a damaged one."""
    names = results.spans.list_files()
    with results.spans.create_thread_pool() as pool:
        return dict(zip(names, pool.map(results.verify_part, names), strict=True))


def describe_damage(results: Results, counts: Mapping[str, int]) -> str | None:
    """Describe the first file of `results` that contradicts the manifest's `counts`, if any."""
    parts = verify_parts(results)
    totals = Counter(files=len(parts))
    for name in map(format_part_name, range(max(counts.get("files", 0), len(parts), 1))):
        if (part_counts := parts.get(name)) is None:
            return f"{results.spans / name} is {'damaged' if name in parts else 'missing'}"
        totals.update(part_counts)
    if any(counts.get(name) != total for name, total in totals.items()):
        return f"{results.manifest_file} does not match the files in {results.spans}"
    if counts.get("skipped"):
        try:
            read_skipped_hashes(results)
        except DamagedFileError:
            return f"{results.skipped_file} is damaged"
    return None


def is_staged(results: Results, shards: Mapping[str, int]) -> bool:
    """Return whether the plan's `shards` are intact, and no shard or result file is unlisted."""
    directory = Workspace(results.directory).shards
    names = {*directory.list_files(), *results.spans.list_files()}
    return names == shards.keys() and has_intact_shards(directory, shards)


def delete_mismatched_parts(results: Results, shards: Mapping[str, int]) -> None:
    """Delete each result file that is damaged, or has other comments than its shard in `shards`."""
    directory = Workspace(results.directory).shards

    def is_reusable(name: str) -> bool:
        try:
            return name in shards and bool(
                results.read_part(name, _COMMENT_COLUMNS).equals(
                    load_parquet(directory / name, _COMMENT_COLUMNS)
                )
            )
        except DamagedFileError:
            return False

    names = results.spans.list_files()
    with results.spans.create_thread_pool() as pool:
        for name, is_kept in zip(names, pool.map(is_reusable, names), strict=True):
            if not is_kept:
                (results.spans / name).delete()
