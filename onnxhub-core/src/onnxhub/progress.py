"""Progress of long work: logged always, drawn only where the command line asked for it."""

import logging
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("onnxhub")
meter = logging.getLogger("onnxhub_progress")
meter.propagate = False


def step(title: str) -> None:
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
