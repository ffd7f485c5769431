"""Downloads the public CivilAnn and CivilCom data sets."""

import logging
import tempfile

import pyarrow as pa

from toxspans.errors import ToxspansError, summarize_error
from toxspans.extras import require_extra
from toxspans.storage.location import Location

CIVILANN_URL = "https://raw.githubusercontent.com/ipavlopoulos/toxic_spans/master/SemEval2021/data"
CIVILANN_FILES = ("tsd_train.csv", "tsd_trial.csv", "tsd_test.csv")
CIVILCOM_URL = "https://huggingface.co/datasets/google/civil_comments/resolve/main/data"
CIVILCOM_FILES = (
    "train-00000-of-00002.parquet",
    "train-00001-of-00002.parquet",
    "validation-00000-of-00001.parquet",
    "test-00000-of-00001.parquet",
)
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**20


def is_url(name: str) -> bool:
    """Return whether `name` is an HTTP or HTTPS URL."""
    return name.lower().startswith(("http://", "https://"))


def fetch_file(source: str, name: str, directory: Location) -> Location:
    """Copy the file `name` into `directory`, unless it is there already, and return the copy.

    Args:
        source: The URL, local path or S3 path of the directory that has the file.
        name: The file's name in both directories.
        directory: The destination.

    Raises:
        ToxspansError: The file is unavailable or the download is truncated. No file is written.
    """
    file = directory / name
    if file.is_file():
        return file
    try:
        if is_url(source):
            _download_file(f"{source.rstrip('/')}/{name}", file)
        else:
            file.write((Location.parse(source) / name).read())
    except OSError as error:  # Also the base class of the HTTP errors that pooch raises.
        raise ToxspansError(f"cannot get {name} from {source}: {summarize_error(error)}") from None
    return file


def _download_file(url: str, file: Location) -> None:
    require_extra("training", "downloading data sets")
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_SECONDS)
    # `file` may be in S3, where pooch cannot write.
    with tempfile.TemporaryDirectory() as directory:
        path = pooch.retrieve(url, None, file.name, directory, downloader=downloader)
        with pa.memory_map(path) as content:
            file.write(content.read_buffer())
