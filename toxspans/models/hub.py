"""Downloads models from the Hugging Face hub."""

import logging
import sys
from pathlib import Path
from typing import Any

from toxspans.errors import ToxspansError, summarize_error

_PROGRESS_DELAY_SECONDS = 2


def download_snapshot(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Download the files of a model into the hub's cache, unless they are there.

    Progress bars and the hub's warnings are shown only if standard error is a terminal.

    Args:
        name: The repository, such as "unitary/toxic-bert".
        revision: A commit, branch or tag, or None for the latest commit.
        patterns: Glob patterns of the files to download.

    Returns:
        The snapshot directory, whose name is the commit hash.

    Raises:
        ToxspansError: `name` is invalid, unknown or gated, or the download failed.
    """
    from huggingface_hub import errors, snapshot_download, utils
    from huggingface_hub.utils.tqdm import tqdm

    is_terminal = sys.stderr.isatty()

    class DelayedProgressBar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs |= {"delay": _PROGRESS_DELAY_SECONDS, "disable": not is_terminal}
            super().__init__(*args, **kwargs)  # type: ignore[no-untyped-call]

    logger = logging.getLogger("huggingface_hub")
    previous_level = logger.level
    if not is_terminal:
        logger.setLevel(logging.ERROR)
    try:
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=patterns, tqdm_class=DelayedProgressBar
            )
        )
    except errors.HFValidationError:
        message = f"model {name} is neither a directory nor a Hugging Face name"
    except errors.GatedRepoError:
        message = (
            f"model {name} is gated: accept its license at https://huggingface.co/{name} "
            "and set HF_TOKEN to an access token of that account"
        )
    except OSError as error:
        message = (
            f"model {name} is not a directory, and Hugging Face did not supply it: "
            f"{summarize_error(error)}"
        )
    except (utils.httpx.RequestError, errors.XetDownloadError) as error:  # type: ignore[attr-defined]
        message = (
            f"the download of model {name} failed ({summarize_error(error)}): "
            "check the network connection and run the command again"
        )
    finally:
        logger.setLevel(previous_level)
    raise ToxspansError(message)
