"""Times with an offset from UTC. A graph takes a time as the clocks show it, in its input's zone if that has one."""

from __future__ import annotations

import datetime
import re
import zoneinfo
from collections.abc import Sequence

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import Array

TIME = np.dtype("datetime64[us]")
OFFSET = np.dtype("timedelta64[us]")
WITH_OFFSET = np.dtype([("clock", TIME), ("offset", OFFSET)])
"""A time as its clocks show it, and how far those are ahead of UTC. The offset is NaT where none was given."""

_FIXED_ZONE = re.compile(r"([+-])(\d\d):(\d\d)")
_MINUTES_IN_PYTZ = re.compile(r"pytz\.FixedOffset\((-?\d+)\)")


def with_offsets(clocks: Array, offsets: Array) -> Array:
    times = np.empty(clocks.shape, WITH_OFFSET)
    times["clock"], times["offset"] = clocks, offsets
    return times


def times_of(moments: Sequence[datetime.datetime | None]) -> Array:
    """Of the type `WITH_OFFSET` if any has an offset, and else `TIME`."""
    clocks = np.array([moment and moment.replace(tzinfo=None) for moment in moments], TIME)
    offsets = np.array([moment and moment.utcoffset() for moment in moments], OFFSET)
    return clocks if np.isnat(offsets).all() else with_offsets(clocks, offsets)


def as_shown(times: Array, zone: str | None = None) -> Array:
    """As the clocks in the zone show them, or else their own. Any other array stays as it is."""
    if times.dtype != WITH_OFFSET:
        return times
    clocks: Array = times["clock"].copy()
    if zone is not None:
        is_aware = ~np.isnat(times["offset"])
        utc = clocks[is_aware] - times["offset"][is_aware]
        clocks[is_aware] = utc + _offsets_in(_zone(zone), utc)
    return clocks


def zone_name(spelled: str) -> str:
    """A frame library's name for a zone as the metadata has it: `UTC`, `Europe/Oslo` or `+02:00`."""
    if spelled.upper() == "UTC":
        return "UTC"
    if pytz := _MINUTES_IN_PYTZ.fullmatch(spelled):
        spelled = str(datetime.timezone(datetime.timedelta(minutes=int(pytz[1]))))
    return spelled.removeprefix("UTC")


def _zone(name: str) -> datetime.tzinfo:
    if name == "UTC":
        return datetime.UTC
    if fixed := _FIXED_ZONE.fullmatch(name):
        sign, hours, minutes = fixed.groups()
        return datetime.timezone(datetime.timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise OnnxHubError(
            f"the model's time zone {name!r} is not known here: pip install tzdata, or give times with no offset"
        ) from None


def _offsets_in(zone: datetime.tzinfo, utc: Array) -> Array:
    if (fixed := zone.utcoffset(None)) is not None:
        return np.array(fixed, OFFSET)
    # Clocks change on a whole minute.
    minutes, places = np.unique(utc.astype("datetime64[m]"), return_inverse=True)
    moments = [moment.replace(tzinfo=datetime.UTC) for moment in minutes.tolist()]
    return np.array([moment.astimezone(zone).utcoffset() for moment in moments], OFFSET)[places]
