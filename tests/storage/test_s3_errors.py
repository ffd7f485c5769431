"""Responses of S3 that SeaweedFS does not produce, from a mock server on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toxspans import ToxspansError
from toxspans.storage import lock
from toxspans.storage.location import Location

ERROR_CODES = {403: "AccessDenied", 404: "NoSuchKey", 503: "SlowDown"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.get_status(self)
        body = "" if self.command == "PUT" else "data"
        if status != 200:
            body = f"<Error><Code>{ERROR_CODES[status]}</Code></Error>"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body.encode())

    do_GET = do_HEAD = do_PUT = do_DELETE = respond

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """A server whose `get_status` a test sets to a function of the request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "test")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_throttled_request_is_retried_beyond_the_default_three_attempts(server):
    statuses = [503] * 4
    server.get_status = lambda request: statuses.pop() if statuses else 200
    assert Location.parse("s3://throttled/in/a.csv").read() == b"data"


def test_grant_limited_to_a_prefix_is_enough(server):
    server.get_status = lambda request: 200 if request.path.startswith("/limited/in/") else 403
    with pytest.raises(ToxspansError, match=r"cannot reach s3://limited/other.*credentials"):
        Location.parse("s3://limited/other").exists()
    assert Location.parse("s3://limited/in/a.csv").read() == b"data"


def test_lease_is_created_if_deleted_before_the_conditional_write(server, monkeypatch):
    monkeypatch.setattr(lock, "_EXPIRY_SECONDS", 0)
    conditions = []

    def get_status(request):
        if request.command != "PUT":
            return 404 if conditions else 200
        conditions.append("If-Match" if "If-Match" in request.headers else "If-None-Match")
        return 404 if "If-Match" in request.headers else 200

    server.get_status = get_status
    with lock.lock_directory(Location.parse("s3://deleted/out")):
        assert conditions == ["If-Match", "If-None-Match"]


def test_throttled_lease_is_acquired(server):
    statuses = [200, 503, 503]

    def get_status(request):
        return (
            statuses.pop() if request.command == "PUT" else {"GET": 404}.get(request.command, 200)
        )

    server.get_status = get_status
    with lock.lock_directory(Location.parse("s3://busy/out")):
        assert statuses == []
