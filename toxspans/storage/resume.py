"""Ties an output directory to one request, so that a rerun resumes and replaces nothing else.

A request maps each option of a job to a JSON value, with fingerprints in place of input files.
Detection stores it in its plan and manifest, and every other job through `RunState`.
"""

import json
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.settings import format_flag
from toxspans.storage.documents import DamagedFileError, read_json
from toxspans.storage.location import Location

TRAINING_STATE_DIRECTORY = ".toxspans-training"
"""The subdirectory of the output for what only an unfinished training job needs."""
OVERWRITE_REMEDY = "add --overwrite to run the job again, or choose another --output"
"""For a damaged record, without which the results cannot be attributed to a request."""
_REQUEST_FILE = ".toxspans-request.json"
_REQUEST_SCHEMA = {"request": dict, "writes": list[str]}


def describe_change(
    request: Mapping[str, Any],
    stored_request: Mapping[str, Any],
    stored_settings: Mapping[str, Any] | None = None,
) -> str | None:
    """Return the first difference between two requests, such as "another --seed", or None.

    A missing option equals None, so an option that a later release adds is no change until it
    is set.

    Args:
        request: The job to run.
        stored_request: The job that wrote the output directory.
        stored_settings: The values that the stored job resolved its options to. Passing such a
            value explicitly is no change.
    """
    for name, value in request.items():
        is_resolved_value = value is not None and value == (stored_settings or {}).get(name)
        if not (is_resolved_value or _is_equivalent(value, stored_request.get(name))):
            return f"another {name if name in ('job', 'input') else format_flag(name)}"
    return None


def _is_equivalent(value: object, stored_value: object) -> bool:
    if isinstance(value, Mapping) and isinstance(stored_value, Mapping):
        keys = {*value, *stored_value}
        return all(_is_equivalent(value.get(key), stored_value.get(key)) for key in keys)
    return value == stored_value


def check_overwrite(directory: Location, change: str, overwrite: bool) -> None:
    """Unless `overwrite` is set, raise ToxspansError: `directory` holds results of `change`."""
    if not overwrite:
        raise ToxspansError(
            f"{directory} holds results of {change}: choose another --output, or add --overwrite"
        )


class RunState:
    """Compares a job's request with the one stored in its output directory.

    Args:
        directory: The output directory, which the caller has locked.
        request: The job to run.
        file_patterns: `fnmatch` patterns for the files that the job may write.
        overwrite: Whether the results of a different request may be replaced.

    Attributes:
        is_resumed: Whether the directory already belongs to this request.

    Raises:
        ToxspansError: The job would replace a file that toxspans did not write, or the results
            of a different or unreadable request without `overwrite`.
    """

    def __init__(
        self,
        directory: Location,
        request: Mapping[str, Any],
        file_patterns: Sequence[str],
        overwrite: bool,
    ) -> None:
        self._directory = directory
        self._file = directory / _REQUEST_FILE
        self._document = json.dumps({"request": request, "writes": file_patterns})
        try:
            stored = read_json(self._file, _REQUEST_SCHEMA) if self._file.is_file() else None
        except DamagedFileError as error:
            if not overwrite:
                raise DamagedFileError(self._file, error.reason, OVERWRITE_REMEDY) from None
            stored = {"request": {}, "writes": file_patterns}
        self._stored_patterns = stored["writes"] if stored else []

        stored_files = self._list_files(self._stored_patterns)
        if foreign_files := set(self._list_files(file_patterns)) - set(stored_files):
            raise ToxspansError(
                f"{directory} has a {min(foreign_files)} that this job did not write: "
                "choose another --output"
            )
        # The round trip through JSON turns tuples into lists, as in the stored request.
        request = json.loads(self._document)["request"]
        change = describe_change(request, stored["request"]) if stored else "an unknown job"
        self.is_resumed = change is None
        if change and stored_files:
            check_overwrite(directory, change, overwrite)

    def begin_run(self) -> None:
        """Delete a different request's results and store this request, once it is validated."""
        if self.is_resumed:
            return
        # In the order of the patterns, whose first is the file that marks a job as finished.
        for pattern in self._stored_patterns:
            for name in self._list_files([pattern]):
                (self._directory / name).delete()
        self._file.write(self._document.encode())

    def _list_files(self, patterns: Sequence[str]) -> list[str]:
        names = self._directory.list_files(hidden=True)
        return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]
