"""Reads stored JSON documents, and validates their structure."""

import json
import reprlib
from types import GenericAlias
from typing import Any, Union, get_args

from toxspans.errors import ToxspansError, summarize_error
from toxspans.storage.location import Location


class DamagedFileError(ToxspansError):
    """A stored `file` is invalid because of `reason`. `remedy` tells the user what to do."""

    def __init__(
        self, file: object, reason: str, remedy: str = "restore it, or create it again"
    ) -> None:
        super().__init__(str(file), reason, remedy)  # Unpickling passes these to the constructor.
        self.file, self.reason, self.remedy = str(file), reason, remedy

    def __str__(self) -> str:
        return f"{self.file} is damaged ({self.reason}): {self.remedy}"


def read_json(file: Location, schema: Any) -> Any:
    """Return the JSON document in `file`, which `validate_json` checks against `schema`.

    Raises:
        DamagedFileError: The file is not JSON, or does not match `schema`.
        OSError: The file is unreadable.
    """
    try:
        document = json.loads(file.read())
        validate_json(document, schema)
    except (RecursionError, ValueError) as error:
        raise DamagedFileError(file, summarize_error(error)) from None
    return document


def validate_json(value: Any, schema: Any, path: str = "") -> None:
    """Raise a ValueError that names the first part of `value` that does not match `schema`.

    Args:
        value: A parsed JSON value.
        schema: A type such as `dict[str, list[int]]` or `str | None`, where `float` accepts an
            integer. Or a dict of schemas by key, where a key with the suffix "?" is optional and
            unlisted keys are accepted.
        path: The keys that lead to `value`, for the message.
    """
    if isinstance(schema, dict):
        validate_json(value, dict, path)
        for pattern, member_schema in schema.items():
            key = pattern.removesuffix("?")
            if key in value:
                validate_json(value[key], member_schema, f"{path}/{key}")
            elif key == pattern:
                raise ValueError(f"{path}/{key} is missing")
    elif isinstance(schema, Union):  # type: ignore[arg-type]
        if value is not None:
            validate_json(value, get_args(schema)[0], path)
    elif isinstance(schema, GenericAlias):
        validate_json(value, schema.__origin__, path)
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            validate_json(member, get_args(schema)[-1], f"{path}/{key}")
    elif type(value) not in ((int, float) if schema is float else (schema,)):
        raise ValueError(
            f"{path or 'the content'} must be of type {schema.__name__}, not {reprlib.repr(value)}"
        )
