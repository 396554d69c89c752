"""One row's date or duration."""

from __future__ import annotations

import datetime
import sys
from typing import Any

import numpy as np

from onnxhub.trace import calendar
from onnxhub.trace.date_formats import ISO, format_times, parse_times
from onnxhub.trace.numpy.arrays import MOMENT, Array
from onnxhub.trace.paths import fail
from onnxhub.trace.scalar.values import Scalar
from onnxhub.trace.symbolic import stands_for


class Moment(Scalar):
    real = "pandas.Timestamp"
    kinds = "Mm"

    @property
    def example(self) -> object:
        pandas = sys.modules.get("pandas")
        if self.values.dtype == MOMENT:
            return pandas.Timestamp(0) if pandas else datetime.datetime.min
        return pandas.Timedelta(0) if pandas else datetime.timedelta()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in calendar.fields_of(self.values):
            return super().__getattr__(name)
        return self.derived(calendar.fields_of(self.values)[name](calendar.calendar_of(self.values)))

    def __bool__(self) -> bool:
        return self.values.dtype == MOMENT or bool(self.total_seconds())

    def weekday(self) -> Any:
        return self.dayofweek

    def isoweekday(self) -> Any:
        return self.dayofweek + 1

    def day_name(self) -> Any:
        return self.strftime("%A")

    def month_name(self) -> Any:
        return self.strftime("%B")

    def strftime(self, format: str) -> Any:
        return self.derived(format_times(self.values, format))

    def total_seconds(self) -> Any:
        return self.derived(self.values / np.timedelta64(1, "s"))

    def floor(self, freq: str) -> Moment:
        return Moment(calendar.floored(self.values, freq), self.path)

    def normalize(self) -> Moment:
        return self.floor("D")

    def date(self) -> Moment:
        return self.floor("D")

    def as_text(self, spec: str = "") -> Any:
        return self.strftime(spec) if spec else super().as_text()


@stands_for("datetime.datetime.strptime")
def _strptime(text: Scalar, format: str) -> Moment:
    micros, valid = parse_times(text.values.read(), format)
    if not text.derived(valid):
        fail(ValueError(f"a text is no time of the format {format}"))
    return Moment(Array.times(micros), text.path)


@stands_for("datetime.datetime.fromisoformat", "pandas.Timestamp")
def _from_iso_format(text: Scalar) -> Moment:
    return text if isinstance(text, Moment) else _strptime(text, ISO)
