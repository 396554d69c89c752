"""Progress of long work: logged always, drawn only where the command line asked for it."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

from onnxhub.process import shared_by_threads

T = TypeVar("T")

log = logging.getLogger("onnxhub")
meter = logging.getLogger("onnxhub_progress")
meter.propagate = False


def step(title: str) -> None:
    """Says what is being done now."""
    log.info("%s", title)
    meter.info("%s", title)


def counted(title: str, items: Collection[T]) -> Iterator[T]:
    """Yields the items, and reports how far it is a few times a second."""
    last = time.monotonic()
    for index, item in enumerate(items):
        if (now := time.monotonic()) - last > 0.2:
            meter.info("%s %d/%d", title, index, len(items))
            last = now
        yield item


@contextlib.contextmanager
def quiet_stderr() -> Iterator[None]:
    """Drops what native code writes to the standard error, as a framework does when it starts, unless -v was given."""
    if log.isEnabledFor(logging.INFO):
        yield
        return
    with _stderr_dropped():
        yield


@shared_by_threads
@contextlib.contextmanager
def _stderr_dropped() -> Iterator[None]:
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
