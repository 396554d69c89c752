"""Settings that belong to the whole process, changed so that conversions in several threads leave them as they were."""

import contextlib
import functools
import gc
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, TextIO

Setting = Callable[[], AbstractContextManager[object]]

_IS_MUTED = ContextVar("is muted", default=False)


def shared_by_threads(setting: Setting) -> Setting:
    """The first thread to enter makes the change, and the last one to leave undoes it."""
    lock = threading.Lock()
    undo = contextlib.ExitStack()
    holders = 0

    @functools.wraps(setting)
    @contextlib.contextmanager
    def held() -> Iterator[None]:
        nonlocal holders
        with lock:
            if not holders:
                undo.enter_context(setting())
            holders += 1
        try:
            yield
        finally:
            with lock:
                holders -= 1
                if not holders:
                    undo.close()

    return held


@shared_by_threads
@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A growing graph is no garbage, yet Python's searches through it would take two fifths of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@shared_by_threads
def warning_filters_restored() -> AbstractContextManager[object]:
    """Frameworks silence warnings with `catch_warnings`, which restores the wrong filters when two threads overlap."""
    return warnings.catch_warnings()


@contextlib.contextmanager
def stdout_muted() -> Iterator[None]:
    """Drops what this thread prints, such as a network's progress bar. Other threads print as before."""
    token = _IS_MUTED.set(True)
    try:
        with _stdout_filtered():
            yield
    finally:
        _IS_MUTED.reset(token)


@shared_by_threads
def _stdout_filtered() -> AbstractContextManager[object]:
    return contextlib.redirect_stdout(_Filtered(sys.stdout))


class _Filtered:
    """A stream that ignores the muted threads. A program with no console has None for its stream."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if self._stream is None or _IS_MUTED.get():
            return len(text)
        return self._stream.write(text)

    def flush(self) -> None:
        if self._stream is not None:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
