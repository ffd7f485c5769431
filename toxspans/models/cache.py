"""Cache directories that are built once per machine, and rebuilt if their files are damaged."""

import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from toxspans.storage.location import Location

_CHECKSUM_FILE = ".sha256sums"
_MIN_MEMOIZED_BYTES = 2**24
"""A smaller file can be hashed and then rewritten within one tick of the file system's clock."""


def get_cached_directory(name: str, build: Callable[[Path], None]) -> Path:
    """Return the cache directory `name`, after verifying the checksum of each of its files.

    If it is absent or damaged, `build` first fills an empty directory. The directory appears
    atomically, even if the process that builds it is killed.
    """
    default_root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toxspans"
    directory = Path(os.environ.get("TOXSPANS_CACHE") or default_root) / name
    if not _is_intact(directory):
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if not _is_intact(directory):
                temporary_directory = directory.with_name(f"{name}.tmp")
                _delete_path(temporary_directory)
                temporary_directory.mkdir()
                build(temporary_directory)
                checksums = _compute_checksums(temporary_directory)
                (temporary_directory / _CHECKSUM_FILE).write_bytes(checksums)
                _delete_path(directory)
                temporary_directory.rename(directory)
    return directory


def hash_file(path: Path) -> str:
    """Return the SHA-256 of `path`. A process reads a large file again only if it has changed."""
    status = path.stat()
    if status.st_size < _MIN_MEMOIZED_BYTES:
        return Location.parse(path).compute_fingerprint()
    return _hash_large_file(path.resolve(), (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache
def _hash_large_file(path: Path, _version: tuple[int, ...]) -> str:
    return Location.parse(path).compute_fingerprint()


def _compute_checksums(directory: Path) -> bytes:
    """Return a line for each file that is not hidden, in the format of `sha256sum`."""
    paths = sorted(directory.glob("[!.]*"))
    return os.fsencode("".join(f"{hash_file(path)}  {path.name}\n" for path in paths))


def _is_intact(directory: Path) -> bool:
    try:
        checksums = (directory / _CHECKSUM_FILE).read_bytes()
        return bool(checksums) and checksums == _compute_checksums(directory)
    except OSError:
        return False


def _delete_path(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    if not path.is_dir():
        path.unlink(missing_ok=True)
