"""The inputs through which a graph reads the clock, where the source's code did."""

import datetime
from collections.abc import Iterable

import numpy as np

from onnxhub.ir.types import INT64, Array, TensorType

CLOCK_TYPE = TensorType(INT64, (1,))
"""Microseconds since 1970, like every datetime in a graph."""


def read_clock(clocks: Iterable[str]) -> dict[str, Array]:
    """The feeds for these clock inputs, at this moment."""
    feeds = {}
    for name in clocks:
        wall_time = datetime.datetime.now(datetime.UTC if name == "now_utc" else None).replace(tzinfo=None)
        feeds[name] = np.array([wall_time], "datetime64[us]").view(INT64)
    return feeds
