"""Keeps two jobs from writing one output directory. A killed holder does not block it forever."""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator

import filelock

from toxspans.errors import ToxspansError, summarize_error
from toxspans.storage.location import Location, get_s3_endpoint

_LOCK_FILE = ".toxspans-lock"
_RENEW_SECONDS = 2.0
_EXPIRY_SECONDS = 15.0
_POLL_SECONDS = 0.5
_ACQUIRE_TIMEOUT_SECONDS = 25.0
"""How long a throttled or failed request for the lease is retried."""


@contextlib.contextmanager
def lock_directory(directory: Location) -> Iterator[Callable[[], None]]:
    """Lock `directory` for the duration of the block, with a file lock or an S3 lease.

    Yields:
        A function that raises ToxspansError if the lock has since been lost.

    Raises:
        ToxspansError: Another job holds the lock, or the bucket is not writable.
    """
    conflict_error = ToxspansError(f"another job is writing {directory}")
    hold_lock = _hold_file_lock if directory.is_local else _hold_lease
    with hold_lock(directory / _LOCK_FILE, conflict_error) as check_lock:
        yield check_lock


@contextlib.contextmanager
def _hold_file_lock(file: Location, conflict_error: ToxspansError) -> Iterator[Callable[[], None]]:
    # The file stays, because deleting it would let two jobs lock two different inodes.
    lock = filelock.FileLock(file.path, blocking=False, preserve_lock_file=True)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise conflict_error from None
    try:
        yield lambda: None
    finally:
        lock.release()


@contextlib.contextmanager
def _hold_lease(file: Location, conflict_error: ToxspansError) -> Iterator[Callable[[], None]]:
    from botocore.exceptions import BotoCoreError, ClientError

    lease = _Lease(file)
    try:
        is_acquired = _acquire_with_retries(lease)
    except (BotoCoreError, ClientError) as error:
        raise ToxspansError(f"cannot write {file}: {summarize_error(error)}") from None
    if not is_acquired:
        raise conflict_error
    released, lost = threading.Event(), threading.Event()

    def renew_lease() -> None:
        while not released.wait(_RENEW_SECONDS) and not lost.is_set():
            with contextlib.suppress(BotoCoreError, ClientError):  # The outage may be transient.
                if not lease.renew():
                    lost.set()

    def check_lease() -> None:
        if lost.is_set():
            raise conflict_error

    renewal_thread = threading.Thread(target=renew_lease, daemon=True)
    renewal_thread.start()
    try:
        yield check_lease
    finally:
        released.set()
        renewal_thread.join()
        with contextlib.suppress(BotoCoreError, ClientError):  # The lease then expires instead.
            lease.release()


def _acquire_with_retries(lease: _Lease) -> bool:
    """Retry here, since the client must give up on a renewal before the lease expires."""
    from botocore.exceptions import ClientError

    deadline = time.monotonic() + _ACQUIRE_TIMEOUT_SECONDS
    while True:
        try:
            return lease.acquire()
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if (status < 500 and status != 429) or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)


class _Lease:
    """An S3 object that its holder keeps rewriting. It expires after `_EXPIRY_SECONDS` unchanged.

    Every write is conditional on the last ETag read, and no two machines' clocks are compared.
    """

    def __init__(self, file: Location) -> None:
        import boto3
        from botocore.config import Config

        config = Config(connect_timeout=3, read_timeout=5, retries={"total_max_attempts": 2})
        self._client = boto3.session.Session().client(
            "s3", endpoint_url=get_s3_endpoint(), region_name=file.filesystem.region, config=config
        )
        bucket, _, key = file.path.partition("/")
        self._object = {"Bucket": bucket, "Key": key}
        self._holder_id = uuid.uuid4().hex

    def acquire(self) -> bool:
        """Take the lease once it is released or expired. Return False if its holder renews it."""
        etag, is_held = self._read_state()
        if is_held:  # An earlier call wrote it, but received an error.
            return True
        deadline = time.monotonic() + _EXPIRY_SECONDS
        while etag and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            previous_etag = etag
            etag, _ = self._read_state()
            if etag not in (None, previous_etag):
                return False
        # An expired lease may be deleted just before the write. It can then be created.
        return self._write_if_unchanged(etag) or (bool(etag) and self._write_if_unchanged(None))

    def renew(self) -> bool:
        """Rewrite the object. Return False if another holder has taken the lease."""
        etag, is_held = self._read_state()
        return is_held and self._write_if_unchanged(etag)

    def release(self) -> None:
        """Delete the object, unless another holder has taken the lease."""
        _, is_held = self._read_state()
        if is_held:
            self._client.delete_object(**self._object)

    def _read_state(self) -> tuple[str | None, bool]:
        """Return the object's ETag, and whether this holder wrote it."""
        try:
            response = self._client.get_object(**self._object)
        except self._client.exceptions.NoSuchKey:
            return None, False
        return response["ETag"], response["Body"].read().startswith(self._holder_id.encode())

    def _write_if_unchanged(self, etag: str | None) -> bool:
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        body = f"{self._holder_id} {time.monotonic_ns()}".encode()
        try:
            self._client.put_object(**self._object, Body=body, **condition)
        except self._client.exceptions.ClientError as error:
            # If-Match yields 404 once the object has been deleted.
            conflict_statuses = (404, 409, 412) if etag else (409, 412)
            if error.response["ResponseMetadata"]["HTTPStatusCode"] not in conflict_statuses:
                raise
            # A retried request conflicts with its first attempt, if that one succeeded.
            _, is_held = self._read_state()
            return is_held
        return True
