"""Finds the column that each of a model's lists of categories belongs to.

LightGBM saves a list for every column of category type, in order, and not the columns' names. Those are not always its
categorical features: an ordered column is split as a number, and a column of integers may be named as categorical.
"""

from collections.abc import Callable, Sequence
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, Table
from onnxhub_lightgbm.model import Model

Fits = Callable[[int, int], bool]
"""Whether a list, by its place, may belong to a column."""


def category_columns(op: Builder, model: Model, x: Table) -> dict[int, Sequence[Any]]:
    """The categories of each column that had the category type in training."""
    if not model.levels or not x.names:
        return {}
    columns = [column for column in range(x.width) if x.categories(column) is not None]
    if len(columns) != len(model.levels):
        columns = _inferred(op, model, x)
    return dict(zip(columns, model.levels, strict=True))


def _inferred(op: Builder, model: Model, x: Table) -> list[int]:
    dtypes, count = x.dtypes, len(model.levels)

    def fits(place: int, column: int) -> bool:
        levels, dtype = model.levels[place], dtypes[column]
        if dtype is not None and levels and (dtype == STRING) != _is_text(levels):
            return False
        return model.highest_codes[column] < len(levels)

    earliest = _first_fitting(range(count), range(x.width), fits)
    latest = _first_fitting(range(count)[::-1], range(x.width)[::-1], fits)[::-1]
    if len(earliest) == count and earliest == latest:
        return earliest

    usual = list(model.categorical)
    if len(usual) == count and all(fits(place, column) for place, column in enumerate(usual)):
        in_doubt = [place for place in range(count) if earliest[place] != latest[place]]
        if all(_is_safe_to_guess(model.levels[place]) for place in in_doubt):
            names = ", ".join(model.names[usual[place]] for place in in_doubt)
            op.notice(f"the model does not say which columns had the category type: they are taken to include {names}")
            return usual
    raise UnsupportedError(
        "the model does not say which columns had the category type: give a sample that has the types of the"
        " training frame, as a DataFrame or a Parquet file"
    )


def _first_fitting(places: Sequence[int], columns: Sequence[int], fits: Fits) -> list[int]:
    """Gives each list in turn the next column that it fits. The result is short if the columns run out."""
    found: list[int] = []
    for column in columns:
        if len(found) < len(places) and fits(places[len(found)], column):
            found.append(column)
    return found


def _is_text(levels: Sequence[Any]) -> bool:
    return all(isinstance(level, str) for level in levels)


def _is_safe_to_guess(levels: Sequence[Any]) -> bool:
    """Text in the wrong column fails at the first run, and categories that equal their codes change nothing."""
    return _is_text(levels) or list(levels) == list(range(len(levels)))
