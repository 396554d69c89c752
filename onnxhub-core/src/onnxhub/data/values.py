"""Turns one input's values into its type. What could mean something else to the model is refused."""

from __future__ import annotations

import datetime
import numbers
from decimal import Decimal

import numpy as np

from onnxhub.data.missing import is_missing
from onnxhub.data.readers.batches import CellError
from onnxhub.data.readers.dates import DateReader, is_date
from onnxhub.data.times import OFFSET, TIME, WITH_OFFSET, as_shown, times_of
from onnxhub.interface import Spelling
from onnxhub.ir.types import STRING, Array, DType, dtype_name

_MICROSECONDS = (2.5e12, 2.6e17)
"""From the end of January 1970 to the year 10000. Days, seconds and milliseconds lie below, and nanoseconds above."""
_FOR_A_TIME = "where the model takes a datetime: write it as 2025-01-31 14:00, or as microseconds since 1970"


class BadValueError(ValueError):
    """`place` is the value's index in the flat array."""

    def __init__(self, place: int, found: str, advice: str) -> None:
        super().__init__(f"{found}, {advice}")
        self.place = int(place)
        self.found = found
        self.advice = advice


def as_strings(array: Array, spelling: Spelling) -> Array:
    items = as_shown(array).ravel().tolist()
    if not set(map(type, items)) <= {str} or (spelling.empty and "" in items):
        items = [_as_string(place, item, spelling) for place, item in enumerate(items)]
    return np.array(items, dtype=object).reshape(array.shape)


def _as_string(place: int, item: object, spelling: Spelling) -> str:
    if isinstance(item, str):
        return str(item) or spelling.empty
    if is_missing(item):
        return spelling.missing or ""
    if isinstance(item, float | np.floating) and float(item).is_integer():
        advice = f"where the model takes a text, which could be '{item:.0f}' or '{item}': give it as text"
        raise BadValueError(place, f"the number {item}", advice)
    if isinstance(item, list | dict | np.ndarray):
        raise BadValueError(place, f"a {type(item).__name__}", "where the model takes a text")
    return str(item)


def as_numbers(array: Array, dtype: DType, name: str) -> Array:
    advice = f"where the model takes {dtype_name(dtype)}"
    array = as_shown(array)
    if array.dtype.kind in "Mm":
        array = array.astype(TIME if array.dtype.kind == "M" else OFFSET).view(np.int64)
    if array.dtype == STRING:
        array = _from_objects(array, advice)
    with np.errstate(all="ignore"):
        feed = array.astype(dtype, copy=False)
    if dtype.kind not in "biu":
        return feed
    if (changed := np.flatnonzero(feed != array)).size:
        advice += f": correct it, or convert with --inputs {name}=float64"
        raise BadValueError(changed[0], str(array.flat[changed[0]]), advice)
    if array.dtype.kind == "f" and (rounded := np.flatnonzero(np.abs(array) >= _exact_below(array.dtype))).size:
        advice += ": a float has lost the last digits of so long a number, so give the column as integers"
        raise BadValueError(rounded[0], str(array.flat[rounded[0]]), advice)
    return feed


def _exact_below(dtype: DType) -> float:
    return float(2 ** (np.finfo(dtype).nmant + 1))


def _from_objects(array: Array, advice: str) -> Array:
    items = array.ravel().tolist()
    if texts := [place for place, item in enumerate(items) if isinstance(item, str)]:
        words = [place for place in texts if not items[place].lstrip("+-").replace(".", "", 1).isdigit()]
        place = (words or texts)[0]
        raise BadValueError(place, f"the text {items[place]!r}", advice)
    for place, item in enumerate(items):
        if is_missing(item):
            items[place] = np.nan
        elif not isinstance(item, numbers.Real | Decimal | np.bool_):
            raise BadValueError(place, f"a {type(item).__name__}", advice)
    values = np.array(items)
    # Decimals, and integers beyond 64 bits.
    return (values.astype(float) if values.dtype == object else values).reshape(array.shape)


def as_times(array: Array) -> Array:
    """Of the type `TIME` or `WITH_OFFSET`."""
    if array.dtype == WITH_OFFSET:
        return array
    if array.dtype.kind == "M":
        return array.astype(TIME)
    if array.dtype == STRING and not any(isinstance(item, numbers.Real) and item == item for item in array.flat):
        return _times_from_objects(array.ravel().tolist()).reshape(array.shape)
    if array.dtype == STRING:
        array = _from_objects(array, _FOR_A_TIME)
    gaps = np.isnan(array) | (array == np.iinfo(np.int64).min)
    size = np.abs(np.where(gaps, 0, array).astype(float))
    fewest, most = _MICROSECONDS
    if (others := np.flatnonzero((size > 0) & (size < fewest) | (size > most))).size:
        raise BadValueError(others[0], f"the number {array.flat[others[0]]}", _FOR_A_TIME)
    return np.where(gaps, np.iinfo(np.int64).min, np.where(gaps, 0, array).astype(np.int64)).view(TIME)


def _times_from_objects(items: list[object]) -> Array:
    moments: list[datetime.datetime | None] = []
    texts = {}
    for place, item in enumerate(items):
        if isinstance(item, np.datetime64):
            item = item.astype(TIME).item()
        if isinstance(item, str) and is_date(item):
            texts[place] = item
            moments.append(None)
        elif is_missing(item):
            moments.append(None)
        elif isinstance(item, datetime.datetime):
            moments.append(item)
        elif isinstance(item, datetime.date):
            moments.append(datetime.datetime.combine(item, datetime.time()))
        else:
            found = f"the text {item!r}" if isinstance(item, str) else f"a {type(item).__name__}"
            raise BadValueError(place, found, _FOR_A_TIME)
    try:
        for place, moment in zip(texts, DateReader().moments(list(texts.values())), strict=True):
            moments[place] = moment
    except CellError as error:
        place = list(texts)[error.row]
        raise BadValueError(place, f"the text {texts[place]!r}", _FOR_A_TIME) from error
    return times_of(moments)
