"""Works on several batches at once, and keeps their order. onnxruntime lets go of Python's lock while it runs."""

from __future__ import annotations

import collections
import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from onnxhub.errors import OnnxHubError

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(function: Callable[[T], R], items: Iterator[T], workers: int) -> Iterator[tuple[T, Callable[[], R]]]:
    """Each item, with a call that gives or raises what the function did for it.

    It reads one item ahead for each worker, and no further. A fault in reading is raised in its turn.
    """
    if workers == 1:
        yield from ((item, functools.partial(function, item)) for item in items)
        return
    pending: collections.deque[tuple[T, Callable[[], R]]] = collections.deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                pending.append((item, pool.submit(function, item).result))
                if len(pending) > workers:
                    yield pending.popleft()
        except OnnxHubError:
            yield from pending
            raise
        yield from pending
