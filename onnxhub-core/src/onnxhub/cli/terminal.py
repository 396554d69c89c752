"""What every command does alike: logging, progress, errors and the exit status."""

from __future__ import annotations

import contextlib
import errno
import json
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import click

from onnxhub.errors import MismatchError, OnnxHubError
from onnxhub.progress import log, meter

_INTERRUPTED = 130
_BROKEN_PIPE = 141
_BY_SIGNAL = 128
_CLEAR = "\r\x1b[K"


def printable(text: str) -> str:
    """Names come from the model, and must not reach the terminal as control codes."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str, *, error: bool = False) -> None:
    _clear_meter()
    click.echo(printable(text), err=error)


def show(as_json: bool, data: Any, text: str) -> None:
    if as_json:
        _clear_meter()
        click.echo(json.dumps(data, indent=2))
    else:
        say(text)


class _Meter(logging.Handler):
    """One line that rewrites itself, once the work has gone on for a while."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.relativeCreated > 1000:
            sys.stderr.write(f"{_CLEAR}{printable(record.getMessage())[:70]} ({record.relativeCreated / 1000:.0f} s)")
            sys.stderr.flush()


def _clear_meter() -> None:
    if any(isinstance(handler, _Meter) for handler in meter.handlers):
        sys.stderr.write(_CLEAR)


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, raised like Ctrl-C so that half-written files are removed. Its argument is the signal."""


@contextlib.contextmanager
def _terminating_cleanly() -> Iterator[None]:
    def terminate(number: int, frame: object) -> None:
        for other in numbers:  # a closing terminal sends its signal twice, and the second would stop the clean-up
            signal.signal(other, signal.SIG_IGN)
        raise Terminated(number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    previous = {number: signal.signal(number, terminate) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _logging(verbose: bool, debug: bool) -> Iterator[None]:
    """Each step is logged if that was asked for. Otherwise a terminal shows a meter, and no warnings."""
    logs_steps = verbose or debug
    logger = log if logs_steps else meter
    handler = logging.StreamHandler() if logs_steps else _Meter()
    handler.setFormatter(logging.Formatter("%(relativeCreated)6.0f ms  %(message)s"))
    if logs_steps or sys.stderr.isatty():
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        with warnings.catch_warnings(action=None if logs_steps else "ignore"):
            yield
    finally:
        _clear_meter()
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@contextlib.contextmanager
def session(verbose: bool, debug: bool, as_json: bool) -> Iterator[None]:
    """Turns whatever a command raises into a message and an exit status."""
    debug = debug or os.environ.get("ONNXHUB_DEBUG", "") not in ("", "0")
    with _logging(verbose, debug), _terminating_cleanly():
        try:
            yield
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:  # the reader has all that it wants, as `head` does
            _drop_output()
            raise click.exceptions.Exit(_BROKEN_PIPE) from None
        except (Exception, KeyboardInterrupt) as error:
            if debug:
                log.error("the traceback", exc_info=error)
            raise click.exceptions.Exit(_complain(error, as_json)) from None


def _drop_output() -> None:
    """Python would try again to write it when it exits."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _complain(error: BaseException, as_json: bool) -> int:
    status, text = _status_and_text(error)
    say(f"error: {text}", error=True)
    if isinstance(error, OSError) and _disk_is_full(error):
        _drop_output()
    elif as_json:
        report = error.report.as_dict() if isinstance(error, MismatchError) and error.report else {}
        show(True, {"error": text, "status": status, **report}, "")
    return status


def _status_and_text(error: BaseException) -> tuple[int, str]:
    if isinstance(error, Terminated):
        return _BY_SIGNAL + error.args[0], "terminated"
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED, "interrupted"
    if _disk_is_full(error) and not str(error).startswith("cannot write"):
        return 1, "the disk is full: free some space for the output, or set TMPDIR to a folder with more"
    if isinstance(error, OnnxHubError):
        return error.exit_status, str(error)
    if isinstance(error, MemoryError):
        return 1, "out of memory: try a smaller --sample, or --no-verify"
    advice = "run again with --debug to see where, and please report it"
    return 1, f"unexpected {type(error).__name__}: {error}\n  {advice}"


def _disk_is_full(error: BaseException | None) -> bool:
    """Whatever a reader or a library has made of that."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return True
        error = error.__cause__
    return False
