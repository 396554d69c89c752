"""One row's number or time. Each holds the array of all rows' values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.ir import Value
from onnxhub.trace.numpy.arrays import MOMENT, Array
from onnxhub.trace.pandas import dates
from onnxhub.trace.symbolic import Symbolic


class Scalar(Symbolic):
    priority = -1
    ndim = 0

    def __init__(self, values: Array) -> None:
        self.values = values

    def any_value(self) -> Value:
        return self.values.value

    def mapped(self, function: Callable[..., Any], *operands: Any) -> Scalar:
        result = function(*(x.values if isinstance(x, Scalar) else x for x in operands))
        return Moment(result) if result.dtype.kind in "Mm" else Number(result)


class Number(Scalar):
    real = "builtins.float"


class Moment(Scalar):
    real = "pandas.Timestamp"

    def __getattr__(self, name: str) -> Any:
        fields = dates.OF_MOMENTS if self.values.dtype == MOMENT else dates.OF_DURATIONS
        if name in fields:
            return Number(dates.field(self.values, fields[name]))
        return super().__getattr__(name)

    def floor(self, freq: str) -> Moment:
        step = int(np.timedelta64(1, freq) / np.timedelta64(1, "us"))
        return Moment(Array((Array(self.values.value) // step * step).value, MOMENT))

    def normalize(self) -> Moment:
        return self.floor("D")

    date = normalize
