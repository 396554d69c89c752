"""Transformers of dates. The tracer knows the calendar, so these are written in pandas."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from feature_engine.datetime import DatetimeFeatures, DatetimeOrdinal, DatetimeSubtraction
from feature_engine.datetime._datetime_constants import FEATURES_FUNCTIONS, FEATURES_SUFFIXES

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Value
from onnxhub.trace import trace
from onnxhub_feature_engine.frames import Frame, edits

_EPOCH = datetime.datetime(1970, 1, 1)


def _of_dates(frame: Frame, names: Sequence[Hashable], function: Callable[..., Any], model: Any = None) -> Value:
    """`function(*columns)` as `[N, 1]`, where each column is a Series of datetimes, parsed as the model would."""
    # `yearfirst` matters only for a text whose format pandas cannot guess, and the tracer refuses those.
    options = {name: getattr(model, name) for name in ("format", "dayfirst", "utc") if getattr(model, name, None)}
    columns = frame.table(dict.fromkeys(names))

    def parsed(data: Any) -> Any:
        return function(*(pd.to_datetime(data[str(name)], **options) for name in names))

    return trace(parsed, columns).column(0)


def is_missing_date(frame: Frame, name: Hashable) -> Value:
    return _of_dates(frame, [name], lambda dates: dates.isna())


def _check(op: Builder, model: Any, frame: Frame, names: Sequence[Hashable]) -> None:
    if model.missing_values != "raise":
        return
    for name in names:
        # The check comes before the parsing, so a text such as "NaT" passes.
        if frame.table([name]).dtypes[0] == STRING:
            frame.require_present([name])
        else:
            op.require(~is_missing_date(frame, name), f"column {name!r} holds a missing value")


@edits(DatetimeFeatures)
def date_parts(op: Builder, model: Any, frame: Frame) -> None:
    if model.variables == "index":
        raise UnsupportedError("it reads the frame's index, which is no input of the file: make that a column")
    _check(op, model, frame, model.variables_)
    for name in model.variables_:
        for part in model.features_to_extract_:
            frame[f"{name}{FEATURES_SUFFIXES[part]}"] = _of_dates(frame, [name], FEATURES_FUNCTIONS[part], model)
    if model.drop_original:
        frame.drop(model.variables_)


@edits(DatetimeOrdinal)
def ordinals(op: Builder, model: Any, frame: Frame) -> None:
    _check(op, model, frame, model.variables_)
    at_epoch = _EPOCH.toordinal()
    if model.start_date_ordinal_ is not None:
        at_epoch -= model.start_date_ordinal_ - 1
    for name in model.variables_:
        frame[f"{name}_ordinal"] = _of_dates(frame, [name], lambda dates: (dates - _EPOCH).dt.days + at_epoch)
    if model.drop_original:
        frame.drop(model.variables_)


@edits(DatetimeSubtraction)
def differences(op: Builder, model: Any, frame: Frame) -> None:
    used = [*model.variables_, *model.reference_]
    _check(op, model, frame, used)
    unit_microseconds = np.timedelta64(1, model.output_unit).astype("timedelta64[ns]").astype(np.int64) / 1000
    pairs = [(name, reference) for reference in model.reference_ for name in model.variables_]
    titles = model.new_variables_names or [f"{name}_sub_{reference}" for name, reference in pairs]
    for title, pair in zip(titles, pairs, strict=True):
        microseconds = _of_dates(frame, pair, lambda end, start: (end - start) / np.timedelta64(1, "us"), model)
        frame[title] = microseconds / unit_microseconds
    if model.drop_original:
        frame.drop(used)
