"""Reports a damaged model directory as a `ToxspansError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toxspans.errors import ToxspansError, summarize_error
from toxspans.storage.documents import validate_json

MODEL_REMEDY = "restore the model's files, or train it again into a new directory"
_CONFIG_SCHEMA = {
    "model_type?": str,
    "architectures?": list[str] | None,
    "id2label?": dict | None,
    "toxspans_head?": {"method": str},
    "toxspans_min_best_score?": float | None,
}
_SCHEMAS_BY_MODEL_TYPE: dict[str | None, dict[str, Any]] = {
    "toxspans-ensemble": {"components": dict[str, list[str]]},
    "toxspans-lexicon": {"words": list[str]},
    "toxspans-svm": {"bias": float},
}


def validate_config(config: Any) -> None:
    """Raise a ValueError if a key that toxspans itself reads from `config` is invalid."""
    validate_json(config, _CONFIG_SCHEMA)
    validate_json(config, _SCHEMAS_BY_MODEL_TYPE.get(config.get("model_type"), {}))
    if not all(key.isdecimal() for key in config.get("id2label") or ()):
        raise ValueError("the keys of /id2label must be integers")
    if config.get("model_type") == "toxspans-ensemble":
        fold_counts = set(map(len, config["components"].values()))
        if len(fold_counts) != 1 or 0 in fold_counts:
            raise ValueError("/components must list the same number of folds for each component")


@contextmanager
def wrap_model_errors(directory: Path, action: str = "load") -> Iterator[None]:
    """Convert an error of the block, which reads or runs the model in `directory`.

    The exception type depends on the library, the file format and the architecture. An `OSError`
    with an error number, such as that of a full disk, already names its cause and is not converted.

    Raises:
        ToxspansError: "cannot `action` the model", with the original error as its cause.
    """
    try:
        yield
    except ToxspansError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            raise
        reason = f"{error} is missing" if isinstance(error, KeyError) else summarize_error(error)
        raise ToxspansError(
            f"cannot {action} the model in {directory}: {reason} (if it is damaged, {MODEL_REMEDY})"
        ) from error
