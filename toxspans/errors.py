"""The exception that toxspans raises for errors that the user can correct."""


class ToxspansError(ValueError):
    """An invalid input, option or environment. The message is one line and names the cause."""


def summarize_error(error: BaseException) -> str:
    """Return the first non-blank line of `error`, or its type name if it has no message."""
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
