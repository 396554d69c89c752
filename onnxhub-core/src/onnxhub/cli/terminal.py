"""What every command does alike: logging, progress, errors and the exit status."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import click

from onnxhub.errors import MismatchError, OnnxHubError
from onnxhub.progress import log, meter

_INTERRUPTED = 130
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


@contextlib.contextmanager
def session(verbose: bool, debug: bool, as_json: bool) -> Iterator[None]:
    debug = debug or os.environ.get("ONNXHUB_DEBUG", "") not in ("", "0")
    logger, handler = (log, logging.StreamHandler()) if verbose or debug else (meter, _Meter())
    handler.setFormatter(logging.Formatter("%(relativeCreated)6.0f ms  %(message)s"))
    if logger is log or sys.stderr.isatty():
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        with warnings.catch_warnings(action=None if logger is log else "ignore"):
            yield
    except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
        raise
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            log.error("the traceback", exc_info=error)
        raise click.exceptions.Exit(_complain(error, as_json)) from None
    finally:
        _clear_meter()
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def _complain(error: BaseException, as_json: bool) -> int:
    if isinstance(error, OnnxHubError):
        status, text = error.exit_status, str(error)
    elif isinstance(error, KeyboardInterrupt):
        status, text = _INTERRUPTED, "interrupted"
    elif isinstance(error, MemoryError):
        status, text = 1, "out of memory: try a smaller --sample, or --no-verify"
    else:
        status, text = (
            1,
            f"unexpected {type(error).__name__}: {error}\n  run again with --debug to see where, and please report it",
        )
    say(f"error: {text}", error=True)
    if as_json:
        report = error.report.as_dict() if isinstance(error, MismatchError) and error.report else {}
        show(True, {"error": text, "status": status, **report}, "")
    return status
