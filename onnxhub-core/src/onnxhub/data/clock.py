"""The inputs through which a graph reads the clock, where the source's code did."""

import datetime
import json
from collections.abc import Mapping

import numpy as np

from onnxhub.ir.types import INT64, Array, TensorType

CLOCK_TYPE = TensorType(INT64, (1,))
"""Microseconds since 1970, like every datetime in a graph."""
METADATA_KEY = "clock_inputs"

_ZONES = {"now": None, "now_utc": datetime.UTC}


def clock_inputs(metadata: Mapping[str, str]) -> list[str]:
    """The names of a graph's clock inputs: `now` for the local time, and `now_utc`."""
    stated = metadata.get(METADATA_KEY, "")
    return [name for name in _ZONES if json.dumps(name) in stated]


def read_clock(metadata: Mapping[str, str]) -> dict[str, Array]:
    """The feeds for a graph's clock inputs, at this moment."""
    feeds = {}
    for name in clock_inputs(metadata):
        wall_time = datetime.datetime.now(_ZONES[name]).replace(tzinfo=None)
        feeds[name] = np.array([wall_time], "datetime64[us]").view(INT64)
    return feeds
