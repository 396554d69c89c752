"""Renews the tables of docs/own-code.md from the tracer's own: `python -m tools.own_code`."""

from pathlib import Path

import pandas as pd
import polars as pl

from onnxhub.columns import calendar, date_formats
from onnxhub.columns.strings import STR_METHODS
from onnxhub.columns.ufuncs import UFUNCS
from onnxhub.trace.libraries import clock, models
from onnxhub.trace.libraries.pandas import frames, labelled, series, strings, times
from onnxhub.trace.libraries.polars import expressions
from onnxhub.trace.libraries.polars.frames import PolarsFrame
from onnxhub.trace.rules import registry

PAGE = Path(__file__).parents[1] / "docs" / "own-code.md"
HEADING = "## What is traced\n"
REFUSING = {"builtins.eval", "builtins.exec", "builtins.globals", "builtins.locals", "builtins.hash", "builtins.id"}
REFUSING |= {
    "builtins.open",
    "builtins.bytearray",
    "numpy.frombuffer",
    "builtins.ascii",
    "builtins.repr",
    "numpy.arange",
}
"""Their rules refuse all data, or nearly all."""
TYPES = ("str", "list", "bytes", "tuple", "dict", "set")
MODULES = ("re", "math", "statistics", "itertools", "functools", "bisect", "heapq", "copy", "json", "unicodedata")
MODULES += ("urllib.parse",)


def ruled(*owners):
    """The public names that have a rule, in these modules or classes."""
    names = [name.rpartition(".") for name in registry.onnxhub_rules(()) if name not in REFUSING]
    return {name for owner, _, name in names if owner in owners and not name.startswith("_")}


def methods(stand_in, *real):
    """What a class of ours defines of the library's own."""
    public = [name for name in vars(stand_in) if not name.startswith("_")]
    return {name for name in public if any(hasattr(kind, name) for kind in real)}


def pandas_rows():
    moment_fields = {*calendar.OF_MOMENTS, *calendar.OF_DURATIONS}
    return {
        "Series and DataFrame": methods(labelled.Labelled, pd.Series) | set(labelled.ARITHMETIC),
        "Series": methods(series.Series, pd.Series) | ruled("pandas.Series"),
        "DataFrame": methods(frames.Frame, pd.DataFrame()) | ruled("pandas.DataFrame"),
        "DataFrame, with `axis=1`": set(frames.REDUCTIONS),
        "`.str`": methods(strings.Strings, pd.Series.str) | set(STR_METHODS),
        "`.str`, on lists": methods(strings.Lists, pd.Series.str),
        "`.dt`": methods(times.Times, pd.Series.dt, pd.DatetimeIndex) | moment_fields,
        "`.cat`": methods(series.Categories, pd.Categorical([])),
        "`pandas`": ruled("pandas", "pandas.api.types"),
    }


def python_rows():
    of_times = ruled("datetime.datetime", "datetime.timedelta", "pandas.Timestamp", "pandas.Timedelta")
    return {
        "Built-in functions": ruled("builtins"),
        **{f"`{kind}`": ruled(f"builtins.{kind}") for kind in TYPES},
        **{f"`{module}`": ruled(module) for module in MODULES},
        "`datetime`": ruled("datetime"),
        "One date or duration": of_times - {"now", "today", "utcnow"},
        "Fields that are parsed": {f"%{field}" for field in date_formats.READ},
        "Fields of `strftime`": {f"%{field}" for field in date_formats.WRITTEN},
        "The clock": set(clock.READERS),
    }


def rows():
    return {
        "Fitted models": set(models.METHODS),
        **python_rows(),
        **pandas_rows(),
        "`numpy`": ruled("numpy") | {f"linalg.{name}" for name in ruled("numpy.linalg")},
        "ufuncs": set(UFUNCS),
        "`scipy`": ruled("scipy.sparse", "scipy.special"),
        "Polars' frames": methods(PolarsFrame, pl.DataFrame, pl.LazyFrame) - {"filter"},
        "Polars' expressions": {*expressions.POLARS_FUNCTIONS, *expressions.METHODS, "alias"},
        "Polars' `.str`": set(expressions.STRING_METHODS),
        "Polars' `.dt`": set(expressions.TIME_METHODS),
        "pydantic's models": ruled("pydantic.main.BaseModel") | {"model_validate", "model_validate_json"},
    }


def page():
    text = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    lines = [f"| {title} | {', '.join(f'`{name}`' for name in sorted(names))} |" for title, names in rows().items()]
    return "\n".join([text + HEADING, "| Of | Names |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
