"""Resolves `--input`, which is a file, a directory or a glob pattern."""

import re
from pathlib import Path

from toxspans.errors import ToxspansError
from toxspans.storage.location import Location

_WILDCARD = re.compile(r"[*?\[]")
_RESULT_SHARD = re.compile(r"(.+/)spans/part-\d{7}\.parquet")


def find_input_files(name: str | Path, output: Location) -> dict[str, Location]:
    """Return the files that `name` selects, sorted and keyed by their relative paths.

    A directory or pattern excludes hidden files and the results of any job, including those in
    `output`.

    Raises:
        ToxspansError: `name` does not exist, is an invalid pattern, or selects no file.
    """
    root = Location.parse(name)
    if root.is_file():
        return {root.name: root}
    if root.exists():
        paths = root.list_files()
    elif wildcard := _WILDCARD.search(str(name)):
        root, paths = _expand_glob(str(name), wildcard.start())
    else:
        raise ToxspansError(f"there is no file or directory {root}")
    result_directories = tuple({match[1] for match in map(_RESULT_SHARD.fullmatch, paths) if match})
    files = {
        path: root / path
        for path in paths
        if not path.startswith(result_directories)
        and not path.rpartition("/")[2].startswith("~$")  # Excel's lock file for an open workbook.
        and not str(root / path).startswith(f"{output}/")
    }
    if not files:
        raise ToxspansError(f"{name} holds no input file outside the output")
    return files


def _expand_glob(glob: str, wildcard_index: int) -> tuple[Location, list[str]]:
    """Return the directory before the first wildcard, and the matching paths relative to it."""
    from fsspec.utils import glob_translate

    prefix_length = glob.rfind("/", 0, wildcard_index) + 1
    root, pattern = Location.parse(glob[:prefix_length] or "."), glob[prefix_length:]
    try:
        path_regex = re.compile(glob_translate(pattern))
    except ValueError as error:
        raise ToxspansError(f"{glob} is not a valid pattern: {error}") from None
    paths = root.list_files(recursive="/" in pattern or "**" in pattern)
    return root, list(filter(path_regex.match, paths))
