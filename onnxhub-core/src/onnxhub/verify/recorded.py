"""Answers that were recorded for the sample, as `--expected` gives them, matched to the file's outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from onnxhub.data.samples import Sample
from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import STRING, Array
from onnxhub.verify.comparison import as_rows

_FEWEST_DECIMALS = 2
_MOST_DECIMALS = 9


def recorded_answers(
    given: object, outputs: Mapping[str, Array], count: int, classes: Sequence[object]
) -> dict[str, Array]:
    """The recorded answers, for each output that has some. `outputs` holds the file's answers for one row.

    Columns are matched by the names that `onnxhub run` writes. Others stand for the first output of their width.
    """
    arrays = Sample(given, whole=True).arrays
    if lengths := {len(np.atleast_1d(array)) for array in arrays.values()} - {count}:
        raise OnnxHubError(f"--expected has {lengths.pop():,} rows, and the sample has {count:,}: give one for each")
    found = {}
    for name, ours in outputs.items():
        if (columns := _columns_named(name, as_rows(ours).shape[1], arrays, classes)) is not None:
            found[name] = columns
    if not found:
        found = _by_width(np.column_stack([as_rows(array) for array in arrays.values()]), outputs)
    return {name: _like(array, outputs[name]) for name, array in found.items()}


def _columns_named(name: str, width: int, arrays: Mapping[object, Array], classes: Sequence[object]) -> Array | None:
    if name in arrays and as_rows(arrays[name]).shape[1] == width:
        return arrays[name]
    for suffixes in (classes, range(width)):
        titles = [f"{name}_{suffix}" for suffix in suffixes]
        if len(titles) == width and all(title in arrays for title in titles):
            return np.column_stack([arrays[title] for title in titles])
    return None


def _by_width(table: Array, outputs: Mapping[str, Array]) -> dict[str, Array]:
    for name, ours in outputs.items():
        if as_rows(ours).shape[1] == table.shape[1]:
            return {name: table}
    raise OnnxHubError(
        f"--expected has {table.shape[1]} columns, which fit no output: name them after {', '.join(outputs)}"
    )


def _like(recorded: Array, ours: Array) -> Array:
    """A text file does not say whether `1` is a number or a label."""
    recorded = recorded.reshape(len(recorded), *ours.shape[1:])
    if ours.dtype == STRING and recorded.dtype != STRING:
        return recorded.astype(str).astype(object)
    return recorded


def rounding_of(answers: Mapping[str, Array]) -> float:
    """How far the answers may be off because they were written with few decimals."""
    floats = [array[np.isfinite(array)].ravel() for array in answers.values() if array.dtype.kind == "f"]
    if not floats:
        return 0.0
    numbers = np.concatenate(floats).astype(float)
    for decimals in range(_FEWEST_DECIMALS, _MOST_DECIMALS + 1):
        if np.array_equal(numbers.round(decimals), numbers):
            return 0.5 * 10.0**-decimals
    return 0.0
