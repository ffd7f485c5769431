"""Progress and warnings on standard error."""

import io
import sys
from typing import Any

from tqdm import tqdm

_LOG_INTERVAL_SECONDS = 30


class _LineWriter(io.TextIOBase):
    """Prints each redraw of a progress bar as a line of its own, unless it is a repeat."""

    _previous_line = ""

    def write(self, text: str) -> int:
        if (line := text.strip()) and line != self._previous_line:
            print(line, file=sys.stderr, flush=True)
            self._previous_line = line
        return len(text)


def create_progress_bar(unit: str, total: int | None = None, **options: Any) -> Any:
    """Return a tqdm bar that counts `unit`, such as "comments", up to `total`.

    If standard error is not a terminal, it prints a plain line at the start, at the end and at
    most every 30 seconds in between. `options` are passed to tqdm.
    """
    if not sys.stderr.isatty():
        options |= {
            "file": _LineWriter(),
            "mininterval": _LOG_INTERVAL_SECONDS,
            "maxinterval": _LOG_INTERVAL_SECONDS,
            "bar_format": "{n_fmt}/{total_fmt}{unit} after {elapsed}",
        }
    return tqdm(total=total, unit=f" {unit}", **options)


def log_warning(message: str) -> None:
    """Print `message` on standard error, so that it stays out of piped results."""
    print(message, file=sys.stderr)
