"""Keeps PyTorch's own output off the terminal, and cuts its errors to what a user can act on."""

import contextlib
import io
import logging
import re
import traceback
import warnings
from collections.abc import Iterator

from onnxhub.plugins import quiet_stderr

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_LONGEST = 240
_LIBRARY_FOLDERS = re.compile(r"(site|dist)-packages|onnxhub_\w+[/\\]|[/\\]lib[/\\]python|^<", re.IGNORECASE)


@contextlib.contextmanager
def quiet() -> Iterator[list[warnings.WarningMessage]]:
    """Drops logs and prints, and gives the list of the warnings."""
    earlier = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(record=True) as caught, quiet_stderr(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("always")
            yield caught
    finally:
        logging.disable(earlier)


def first_line(error: BaseException) -> str:
    """What the innermost cause says. PyTorch wraps it in pages of advice on how to report a fault."""
    text = _COLOURS.sub("", str(_innermost(error)))
    text = text.rpartition("WeightsUnpickler error:")[2].partition("Please use `torch.serialization")[0]
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if "TorchScript" in text[:_LONGEST]:  # its interpreter states the cause last
        lines.reverse()
    return lines[0][:_LONGEST] if lines else type(error).__name__


def users_line(error: BaseException) -> str:
    """Where in the user's own code it was raised, as in `net.py, line 12: `, or nothing."""
    frames = traceback.extract_tb(_innermost(error).__traceback__)
    own = [frame for frame in frames if not _LIBRARY_FOLDERS.search(frame.filename)]
    return f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""


def _innermost(error: BaseException) -> BaseException:
    while error.__cause__ is not None:
        error = error.__cause__
    return error
