import http.server
import logging
import threading

import pytest

from toxspans import ToxspansError
from toxspans.datasets.downloads import fetch_file
from toxspans.storage.location import Location

CONTENT = b"text\nhello\n"


class FileHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        missing_byte_count = 5 if self.path == "/truncated.csv" else 0
        self.send_response(404 if self.path == "/absent.csv" else 200)
        self.send_header("Content-Length", str(len(CONTENT) + missing_byte_count))
        self.end_headers()
        self.wfile.write(CONTENT)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def server_url():
    with http.server.HTTPServer(("127.0.0.1", 0), FileHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_download_writes_the_file_without_logging(server_url, tmp_path):
    import pooch

    assert fetch_file(server_url, "a.csv", Location.parse(tmp_path)).read() == CONTENT
    assert not pooch.get_logger().isEnabledFor(logging.INFO)


@pytest.mark.parametrize("name", ["truncated.csv", "absent.csv"])
def test_failed_download_raises_and_leaves_no_file(server_url, tmp_path, name):
    with pytest.raises(ToxspansError, match=f"cannot get {name} from {server_url}"):
        fetch_file(server_url, name, Location.parse(tmp_path))
    assert not list(tmp_path.iterdir())


def test_local_file_is_copied_and_never_overwritten(tmp_path):
    for content in (CONTENT, b"changed"):
        (tmp_path / "a.csv").write_bytes(content)
        assert fetch_file(str(tmp_path), "a.csv", Location.parse(tmp_path / "b")).read() == CONTENT
