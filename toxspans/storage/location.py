"""A file or directory, on the local disk or in an S3 bucket."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pyarrow as pa
from pyarrow import fs

from toxspans.errors import ToxspansError, summarize_error

S3_SCHEME = "s3://"
_MAX_S3_ATTEMPTS = 10
"""With exponential backoff, these outlast about 25 seconds of throttling."""
_filesystems: dict[tuple[str, str | None], fs.S3FileSystem] = {}
"""The verified connections, by bucket and endpoint."""


def get_s3_endpoint() -> str | None:
    """Return the custom S3 endpoint that the environment sets, if any."""
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def _connect_to_bucket(path: str, endpoint: str | None) -> fs.S3FileSystem:
    """Connect to the bucket of `path`. With an `endpoint`, AWS is not queried for its region."""
    bucket = path.partition("/")[0]
    try:
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        filesystem = fs.S3FileSystem(
            endpoint_override=endpoint,
            region=(region or "us-east-1") if endpoint else fs.resolve_s3_region(bucket),
            allow_delayed_open=True,  # A small file is then one request, not three.
            connect_timeout=10,
            request_timeout=60,
            # The standard strategy has a quota of retries, which Arrow never refills.
            retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=_MAX_S3_ATTEMPTS),
        )
        try:
            if filesystem.get_file_info(bucket).type == fs.FileType.NotFound:
                raise ToxspansError(f"there is no bucket {S3_SCHEME}{bucket}")
        except OSError as error:
            if "ACCESS_DENIED" not in str(error):
                raise
            # HeadBucket needs s3:ListBucket on the whole bucket, but a grant may cover one prefix.
            filesystem.get_file_info(path)
    except (OSError, pa.ArrowException) as error:
        raise ToxspansError(
            f"cannot reach {S3_SCHEME}{path}; check its name and your credentials: "
            f"{summarize_error(error)}"
        ) from None
    return filesystem


@dataclass(frozen=True)
class Location:
    """The path of a local or S3 file or directory.

    It holds no connection, so each process that receives one uses its own credentials.

    Attributes:
        path: An absolute local path, or `bucket/key`.
        is_local: Whether `path` is local.
    """

    path: str
    is_local: bool = True

    @classmethod
    def parse(cls, name: str | Path) -> Self:
        """Parse `name`, a local path or an s3:// URI. Other schemes raise `ToxspansError`."""
        scheme, is_uri, rest = str(name).partition("://")
        if not is_uri:
            return cls(Path(name).expanduser().resolve().as_posix())
        if scheme.lower() != "s3":
            raise ToxspansError(f"{scheme}:// is not supported: use a local path or {S3_SCHEME}")
        return cls(rest.strip("/"), is_local=False)

    def __str__(self) -> str:
        return self.path if self.is_local else S3_SCHEME + self.path

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}")

    @property
    def name(self) -> str:
        """The last component of the path."""
        return self.path.rpartition("/")[2]

    @property
    def filesystem(self) -> fs.FileSystem:
        """The Arrow filesystem. An unreachable bucket raises `ToxspansError`."""
        if self.is_local:
            return fs.LocalFileSystem()
        bucket, endpoint = self.path.partition("/")[0], get_s3_endpoint()
        if (bucket, endpoint) not in _filesystems:
            _filesystems[bucket, endpoint] = _connect_to_bucket(self.path, endpoint)
        return _filesystems[bucket, endpoint]

    def create_thread_pool(self) -> ThreadPoolExecutor:
        """Create a pool for I/O on many files.

        Threads hide S3's latency. On a local disk they would only use more memory.
        """
        return ThreadPoolExecutor(1 if self.is_local else 8)

    def exists(self) -> bool:
        """Return whether a file or directory has this path."""
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def is_file(self) -> bool:
        """Return whether a file has this path."""
        return bool(self.filesystem.get_file_info(self.path).is_file)

    def get_size(self) -> int:
        """Return the file's size in bytes. Raises FileNotFoundError if there is no such file."""
        if (size := self.filesystem.get_file_info(self.path).size) is None:
            raise FileNotFoundError(f"there is no file {self}")
        return int(size)

    def list_files(self, *, hidden: bool = False, recursive: bool = True) -> list[str]:
        """Return the sorted relative paths of the files in this directory, if it exists.

        Args:
            hidden: Whether to include paths with a component that starts with a dot.
            recursive: Whether to include subdirectories.
        """
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        paths = [info.path for info in self.filesystem.get_file_info(selector) if info.is_file]
        names = [path.removeprefix(self.path).lstrip("/") for path in paths]
        return sorted(name for name in names if hidden or "/." not in f"/{name}")

    def compute_fingerprint(self) -> str:
        """Return a hash of the file's content: its SHA-256 if it is local, else its ETag."""
        if self.is_local:
            with Path(self.path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        with self.filesystem.open_input_file(self.path) as file:
            return str(file.metadata()["ETag"].decode().strip('"'))

    def read(self) -> bytes:
        """Return the file's content, without decompressing it."""
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def copy_to(self, path: Path) -> None:
        """Stream the file to the local `path`."""
        stream = self.filesystem.open_input_stream(self.path, compression=None)
        with stream, path.open("wb") as file:
            shutil.copyfileobj(stream, file, 2**24)

    def write(self, content: bytes | pa.Buffer) -> None:
        """Replace the file with `content` atomically. An S3 upload is always atomic."""
        if not self.is_local:
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(content)
            return
        with self.write_atomically() as temporary_path, temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    @contextlib.contextmanager
    def write_atomically(self) -> Iterator[Path]:
        """Yield a temporary local path, which replaces this file unless the block raises."""
        if not self.is_local:
            with tempfile.TemporaryDirectory() as directory:
                temporary_path = Path(directory) / "upload"
                yield temporary_path
                self.write(pa.memory_map(str(temporary_path)).read_buffer())
            return
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        try:
            yield temporary_path
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)

    def delete(self) -> None:
        """Delete the file, or the directory and its content, if it exists."""
        if self.is_file():
            self.filesystem.delete_file(self.path)
        elif self.exists():
            # Some S3 servers still list a directory after its last file is deleted.
            with contextlib.suppress(FileNotFoundError):
                self.filesystem.delete_dir(self.path)
