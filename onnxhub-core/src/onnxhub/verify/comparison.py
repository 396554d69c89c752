"""When two answers count as the same. The page on verification states these rules for users."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxhub.ir.graphs import bodies
from onnxhub.ir.types import FLOAT64, STRING, Array, DType, numpy_dtype


class Tolerance(NamedTuple):
    relative: float
    row_share: float
    """The share of a row's largest value that counts towards the scale of each of its items."""


TOLERANCES = {
    "float64": Tolerance(1e-7, 1e-4),
    "float32": Tolerance(1e-4, 1.0),
    "float16": Tolerance(2e-2, 1.0),
    "bfloat16": Tolerance(8e-2, 1.0),
}
_SCALE_OF_ZEROS = 0.01
_EXACT = ("Cast", "Concat", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze", "Where")


def coarsest(*dtypes: DType) -> DType:
    """The float type with the widest tolerance. Other types do not count."""
    floats = [dtype for dtype in dtypes if dtype.name in TOLERANCES]
    return max([FLOAT64, *floats], key=lambda dtype: TOLERANCES[dtype.name].relative)


def working_precision(output: ir.Value) -> DType:
    """The coarsest float type in which arithmetic is done on the way to this output."""
    dtypes = set()
    pending = [output]
    seen = {output}
    for value in pending:
        node = value.producer()
        if node is None or value.dtype is None or not value.dtype.is_floating_point():
            continue
        if _rounds(node):
            dtypes.add(numpy_dtype(value.dtype))
        unseen = _sources(node) - seen
        seen |= unseen
        pending += unseen
    return coarsest(*dtypes)


def _rounds(node: ir.Node) -> bool:
    """Moving values is exact, and so is adding up the votes of trees."""
    if node.op_type == "TreeEnsemble":
        return bool((node.attributes["leaf_weights"].value.numpy() % 1).any())
    return node.op_type not in _EXACT


def _sources(node: ir.Node) -> set[ir.Value]:
    """The values whose rounding reaches the node's result."""
    if node.op_type == "TreeEnsemble":
        return set()
    sources = {x for x in node.inputs if x is not None}
    for body in bodies(node):
        sources.update(body.outputs)
    return sources


def plain(result: object) -> Array:
    """A framework's result as an array, with strings as `str` and datetimes as microseconds."""
    if getattr(result, "requires_grad", False):
        result = result.detach()  # type: ignore[attr-defined]
    array = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]").view(np.int64)
    if array.dtype.kind not in "OUST":
        return array
    items = list(map(_plain_item, array.astype(object).flat))
    if any(isinstance(item, str) for item in items):
        return np.fromiter(items, object, len(items)).reshape(array.shape)
    return np.array(items).reshape(array.shape)


def _plain_item(item: object) -> object:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    if item is None or type(item).__name__ == "NAType":
        return np.nan
    return item


def as_rows(array: Array) -> Array:
    """The array as `[rows, items]`."""
    if not array.size:
        return array.reshape(0, 0)
    return array.reshape(len(np.atleast_1d(array)), -1)


@dataclass(frozen=True)
class Difference:
    """For each row: the largest gap, and whether any item is out of tolerance."""

    gaps: Array
    differs: Array


def allowance(expected: Array, precision: DType) -> Array:
    """How far each item of `[rows, items]` may be off."""
    tolerance = TOLERANCES[precision.name]
    size = np.abs(np.where(np.isfinite(expected), expected, 0))
    if not size.any():
        return np.full(size.shape, tolerance.relative * _SCALE_OF_ZEROS)
    row_largest = size.max(axis=1, keepdims=True)
    row_scale = np.maximum(row_largest, np.median(row_largest))
    scale: Array = size + np.median(size, axis=0) + tolerance.row_share * row_scale
    return tolerance.relative * scale


def compare(
    actual: Array, expected: Array, precision: DType = FLOAT64, slack: float = 0, missing: str = ""
) -> Difference:
    """The shapes must be equal. Floats agree to the tolerance of the coarsest type in play, and all else exactly.

    `slack` is added to each float's allowance. `missing` is the string that the file gives for a missing one.
    """
    actual = as_rows(actual)
    expected = as_rows(expected)
    if not actual.size:
        return Difference(np.zeros(0), np.zeros(0, bool))
    expects_numbers = expected.dtype.name in TOLERANCES or expected.dtype.kind in "biu"
    if actual.dtype.name in TOLERANCES and expects_numbers:
        return _compare_floats(actual, expected, coarsest(precision, actual.dtype, expected.dtype), slack)
    if actual.dtype == STRING:
        expected = np.where(expected != expected, missing, expected.astype(object))
    differs = np.asarray((actual != expected).any(axis=1))
    return Difference(differs.astype(float), differs)


def _compare_floats(actual: Array, expected: Array, precision: DType, slack: float) -> Difference:
    actual = actual.astype(float)
    expected = expected.astype(float)
    equal = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(np.abs(actual - expected), nan=np.inf, posinf=np.inf)
    gaps[equal] = 0
    too_far = gaps > allowance(expected, precision) + slack
    return Difference(gaps.max(axis=1), np.asarray(too_far.any(axis=1)))


def tied(scores: Array, precision: DType) -> Array:
    """The rows whose two best scores differ by rounding alone. One score per row is compared with zero."""
    rows = as_rows(scores).astype(float)
    if rows.shape[1] == 1:
        rows = np.c_[np.zeros(len(rows)), rows]
    best_two = np.sort(rows, axis=1)[:, -2:]
    size = np.abs(np.nan_to_num(best_two, posinf=0, neginf=0)).max(axis=1)
    tolerance = TOLERANCES[coarsest(precision, scores.dtype).name].relative / 10
    with np.errstate(invalid="ignore"):
        lead = best_two[:, 1] - best_two[:, 0]
        clear = lead > tolerance * np.maximum(size, np.median(size))
    return np.asarray(~clear & ~np.isnan(rows).any(axis=1))


def differing_rows(actual: object, expected: object, *, scores: object = None) -> tuple[Array, Array]:
    """For each row of two results of one shape: whether they differ, by verification's rules, and the largest gap.

    With the source's `scores`, the results are labels, and may differ where the best two are tied.
    """
    found = compare(plain(actual), plain(expected))
    if scores is None:
        return found.differs, found.gaps
    return found.differs & ~tied(plain(scores), FLOAT64), found.gaps
