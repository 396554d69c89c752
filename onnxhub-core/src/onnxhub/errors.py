"""The errors that onnxhub raises on purpose. Each names its cause and the way out."""

from collections.abc import Sequence
from typing import Any


class OnnxHubError(Exception):
    """The base of all our errors: the model, file or sample was refused."""

    exit_status = 1


class UsageError(OnnxHubError):
    """An option or argument is unknown or malformed."""

    exit_status = 2


class UnsupportedError(OnnxHubError):
    """A step cannot be converted. Raised by a parser or converter, it is listed under that step's path."""


class MismatchError(OnnxHubError):
    """The file and the source give different answers. `report` holds the comparison."""

    exit_status = 3

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


def explained(error: Exception) -> str:
    """Why a plugin's function did not handle a step: it refused, or it has a fault, which means nothing to a user."""
    if isinstance(error, OnnxHubError):
        return str(error)
    return (
        "its converter does not know it in this form: save it again with its library's current release, "
        "or send the plugin's authors what --debug prints"
    )


def listing(headline: str, rows: Sequence[tuple[str, str]], most: int = 40) -> str:
    """A headline, then one aligned line for each place and its cause."""
    width = min(max(len(place) for place, _ in rows[:most]), 48)
    lines = [f"  {place:<{width}}   {cause}" for place, cause in rows[:most]]
    rest = [f"  and {len(rows) - most} more"] if len(rows) > most else []
    return "\n".join([headline, *lines, *rest])
