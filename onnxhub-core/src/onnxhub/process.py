"""Settings that belong to the whole process, changed so that conversions in several threads leave them as they were."""

import contextlib
import functools
import gc
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

Setting = Callable[[], AbstractContextManager[object]]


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
