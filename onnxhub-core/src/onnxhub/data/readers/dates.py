"""Reads dates in the spellings of programs and spreadsheets."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from onnxhub.data.readers.batches import CellError
from onnxhub.data.times import times_of
from onnxhub.ir.types import Array

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_TIME = r"(?:[ T,]+(?P<hour>\d\d?)(?P<rest>:\d\d.*?)\s*(?P<half>[AP]M)?)?"
_SPELLINGS = [
    re.compile(date + _TIME, re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{2,4})",
        rf"(?P<day>\d\d?)[ .-]+(?P<month>{_MONTH})[ ,.-]+(?P<year>\d{{2,4}})",
        rf"(?P<month>{_MONTH})\.? (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")


def is_date(text: str) -> bool:
    return any(spelling.fullmatch(text) for spelling in _SPELLINGS)


def _parts(text: str) -> dict[str, str]:
    return next(match.groupdict("") for spelling in _SPELLINGS if (match := spelling.fullmatch(text)))


@dataclass
class DateReader:
    day_first: bool | None = None
    """Of dates such as 13/02/2024, once one has shown it."""

    def read(self, texts: Sequence[str]) -> Array:
        if all(map(_ISO.fullmatch, texts)):
            with contextlib.suppress(ValueError):  # the slow way names the cell
                return np.array(texts, "datetime64[us]")
        return times_of(self.moments(texts))

    def moments(self, texts: Sequence[str]) -> list[datetime]:
        dates = list(map(_parts, texts))
        if self.day_first is None:
            self.day_first = _shows_day_first([date for date in dates if "first" in date])
        moments = []
        for place, (text, date) in enumerate(zip(texts, dates, strict=True)):
            is_open = self.day_first is None and int(date.get("first", 0)) != int(date.get("second", 0))
            if is_open or len(date["year"]) < 4:
                raise CellError(place, f"the date {text!r} can be read in more than one way: write YYYY-MM-DD")
            try:
                moments.append(self._moment(date))
            except ValueError:
                raise CellError(place, f"{text!r} is not a date: write YYYY-MM-DD") from None
        return moments

    def _moment(self, date: dict[str, str]) -> datetime:
        if "first" not in date:
            day, month = date["day"], date["month"]
        elif self.day_first:
            day, month = date["first"], date["second"]
        else:
            day, month = date["second"], date["first"]
        if month.isalpha():
            month = str(_MONTHS.index(month[:3].lower()) + 1)
        hour = int(date["hour"] or 0)
        if date["half"] and hour > 12:
            raise ValueError(hour)
        if date["half"]:
            hour = hour % 12 + 12 * (date["half"].upper() == "PM")
        rest = (date["rest"] or ":00").replace(" UTC", "Z").replace(" ", "")
        return datetime.fromisoformat(f"{date['year']}-{month:0>2}-{day:0>2}T{hour:02}{rest}")


def _shows_day_first(dates: Sequence[dict[str, str]]) -> bool | None:
    day_first = any(int(date["first"]) > 12 or date["mark"] == "." for date in dates)
    month_first = any(int(date["second"]) > 12 for date in dates)
    return None if day_first == month_first else day_first
