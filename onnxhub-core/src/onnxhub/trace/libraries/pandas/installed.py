"""How the installed pandas behaves, where pandas 2 and 3, or strings in Python and in Arrow, differ."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING

from onnxhub.ir import STRING
from onnxhub.ml.text.cases import Table
from onnxhub.ml.text.regex_syntax import Dialect
from onnxhub.ml.text.replacements import changes
from onnxhub.trace.values.arrays import Array

if TYPE_CHECKING:
    import pandas as pd


def pandas() -> ModuleType:
    """Only code that uses pandas gets here."""
    return importlib.import_module("pandas")


def string_storage(x: Array) -> str:
    """`object`, `str` or `string`."""
    if x.logical.storage in ("object", "str", "string"):
        return str(x.logical.storage)
    return str(pandas().Series(["a"]).dtype)


def dtype_of(x: Array) -> object:
    """What `series.dtype` gives."""
    storage = x.logical.storage
    if x.logical.items is not None:
        return STRING
    if storage == "category" or x.logical.categories is not None:
        return pandas().CategoricalDtype(x.logical.categories, x.logical.ordered)
    if storage not in (None, "whole"):
        return pandas().api.types.pandas_dtype(storage)
    if x.dtype == STRING:
        return pandas().Series(["a"]).dtype
    return x.dtype


def empty_like(x: Array) -> pd.Series:
    """A real Series without rows, of which pandas can be asked about the type."""
    return pandas().Series([], dtype=dtype_of(x))


def keeps_gaps_as_strings() -> bool:
    """Before pandas 3, `astype(str)` wrote a missing value as "nan"."""
    return bool(pandas().Series([float("nan")]).astype(str).isna().all())


@functools.cache
def missing_answer(storage: str, method: str) -> object:
    """What a test such as `contains` says of a missing string."""
    accessor = pandas().Series(["a", None], dtype=storage).str
    return getattr(accessor, method)(*([] if method.startswith("is") else ["a"]))[1]


@functools.cache
def dialect(storage: str, method: str) -> Dialect:
    """Some releases hand a pattern to RE2, to which é is no word character."""
    accessor = pandas().Series(["é"], dtype=storage).str
    if method == "replace":
        if accessor.replace(r"\w", "", regex=True)[0] == "":
            return "python"
        return "re2"
    return "python" if getattr(accessor, method)(r"\w")[0] else "re2"


@functools.cache
def case_table(storage: str, method: str) -> Table | None:
    """For `lower` or `upper`: Arrow's map of characters, or None if the strings' case is Python's."""
    python = getattr(str, method)
    if all(getattr(pandas().Series([text], dtype=storage).str, method)()[0] == python(text) for text in ("aΣ", "ß")):
        return None

    @functools.cache
    def table() -> Mapping[str, str]:
        letters = list(changes(lambda character: ""))
        changed = getattr(pandas().Series(letters, dtype=storage).str, method)()
        return {old: new for old, new in zip(letters, changed.tolist(), strict=True) if old != new}

    return table


@functools.cache
def applies_to_nan() -> bool:
    """Whether `apply` hands on a missing number of a nullable type as NaN, and not as NA."""
    return bool(pandas().Series([1, None], dtype="Int64").apply(lambda x: x is not pandas().NA).all())
