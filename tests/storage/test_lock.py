import pytest

from tests.support.servers import wait_until
from toxspans import ToxspansError
from toxspans.storage import lock
from toxspans.storage.location import Location
from toxspans.storage.lock import lock_directory


def expect_conflict():
    return pytest.raises(ToxspansError, match="another job is writing")


def test_file_lock_is_exclusive_and_keeps_its_file(tmp_path):
    directory = Location.parse(tmp_path / "new" / "out")
    for _ in range(2):
        with lock_directory(directory), expect_conflict(), lock_directory(directory):
            pass
        assert directory.list_files(hidden=True) == [".toxspans-lock"]


def test_lease_is_exclusive_and_deleted_on_release(s3, monkeypatch):
    monkeypatch.setattr(lock, "_RENEW_SECONDS", 0.2)
    directory = Location.parse(f"s3://{s3.BUCKET}/lease")
    with lock_directory(directory) as check_lock:
        with expect_conflict(), lock_directory(directory):
            pass
        check_lock()
    assert directory.list_files(hidden=True) == []


def test_expired_lease_is_taken_over_and_its_holder_notices(s3, monkeypatch):
    monkeypatch.setattr(lock, "_EXPIRY_SECONDS", 0.5)
    directory = Location.parse(f"s3://{s3.BUCKET}/expired-lease")
    with lock_directory(directory) as check_old_lock, lock_directory(directory) as check_new_lock:
        with expect_conflict():
            wait_until(check_old_lock, 10)
        check_new_lock()
