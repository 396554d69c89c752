"""Values that no file can compute, such as a random draw. They do no harm while the code only logs them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NoReturn

from onnxhub.trace.flow.state import Refusal, refuse, running


@dataclass(frozen=True, eq=False)
class Unknown:
    cause: str
    place: str
    outline: str = "a value"
    """What stands for it in a guard's message."""
    is_error_text: bool = False
    """Whether it is the message of an exception that one of our rules has raised."""

    def refuse(self) -> NoReturn:
        """For when an answer depends on it. The refusal names the line where it came from."""
        if self.place:
            raise Refusal(self.place, self.cause)
        refuse(self.cause)


def unknown(cause: str) -> Unknown:
    """An unknown value that comes from the current line."""
    return Unknown(cause, running().place)


def error_of(kind: type[BaseException], message: str) -> BaseException:
    """The exception that Python raises. Its own message would quote the data, so the code cannot read this one."""
    cause = f"it reads the message of a {kind.__name__}: give a text of your own"
    return kind(Unknown(cause, "", message, is_error_text=True))


@dataclass(frozen=True, eq=False)
class Earlier(Unknown):
    """What earlier turns of a loop have left in a variable or a container. Reading it tells the loop to work it out."""

    is_watched: list[bool] | None = None
    """Empty once the loop has ended."""


class ReadEarlier(BaseException):
    def __init__(self, marker: Earlier) -> None:
        self.marker = marker
