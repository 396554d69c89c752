"""Renews the tables of docs/own-code.md from the tracer's own: `python -m tools.own_code`."""

from pathlib import Path

from onnxhub.trace.numpy.ufuncs import UFUNCS
from onnxhub.trace.pandas import frames, labelled, series, strings, times
from onnxhub.trace.polars import expressions
from onnxhub.trace.polars.frames import PolarsFrame
from onnxhub.trace.scalar.builtins import BUILTINS
from onnxhub.trace.scalar.moments import Moment
from onnxhub.trace.scalar.texts import Text
from onnxhub.trace.str_methods import STR_METHODS
from onnxhub.trace.symbolic import FUNCTIONS

from onnxhub.trace import calendar, clock, date_formats, models

PAGE = Path(__file__).parents[1] / "docs" / "own-code.md"
HEADING = "## What is traced\n"
OURS = {"real", "priority", "any_value", "mapped", "as_table", "as_text", "changed", "rebuilt", "picked", "operate"}
OURS |= {"kinds", "example", "length"}


def methods(kind):
    return {name for name in vars(kind) if not name.startswith("_")} - OURS


def functions(package):
    return {name.removeprefix(f"{package}.") for name in FUNCTIONS if name.startswith(f"{package}.")}


def rows():
    return {
        "Fitted models": set(models.METHODS),
        "Series and DataFrame": methods(labelled.Labelled) | set(labelled.ARITHMETIC),
        "Series": methods(series.Series),
        "DataFrame": methods(frames.Frame) | {"merge", "join"},
        "DataFrame, with `axis=1`": set(frames.REDUCTIONS),
        "`.str`": methods(strings.Strings) | set(STR_METHODS),
        "`.str`, on lists": methods(strings.Lists),
        "`.dt`": methods(times.Times) | set(calendar.OF_MOMENTS) | set(calendar.OF_DURATIONS),
        "`.cat`": methods(series.Categories),
        "`pandas`": functions("pandas") - {"join"},
        "`numpy`": functions("numpy"),
        "ufuncs": set(UFUNCS),
        "`scipy`": functions("scipy"),
        "Built-in functions": {*BUILTINS, "abs", "round", "divmod", "isinstance"} - {"enumerate", "sorted"},
        "`str`": methods(Text) | set(STR_METHODS) | {"join"},
        "One date or duration": methods(Moment),
        **{f"`{package}`": functions(package) for package in ("re", "math", "datetime", "unicodedata")},
        "Fields that are parsed": {f"%{field}" for field in date_formats.READ},
        "Fields of `strftime`": {f"%{field}" for field in date_formats.WRITTEN},
        "The clock": set(clock.READERS),
        "Polars' frames": methods(PolarsFrame) - {"filter"},
        "Polars' expressions": {*expressions.POLARS_FUNCTIONS, *expressions.METHODS, "alias"},
        "Polars' `.str`": set(expressions.STRING_METHODS),
        "Polars' `.dt`": set(expressions.TIME_METHODS),
    }


def page():
    text = PAGE.read_text().partition(HEADING)[0]
    lines = [f"| {title} | {', '.join(f'`{name}`' for name in sorted(names))} |" for title, names in rows().items()]
    return "\n".join([text + HEADING, "| Of | Names |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
