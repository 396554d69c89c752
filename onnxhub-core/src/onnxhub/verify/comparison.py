"""When two answers count as the same. docs/verification.md states these rules for users."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir.graphs import bodies
from onnxhub.ir.types import FLOAT64, STRING, Array, DType, numpy_dtype

# For each type: the tolerance, and the share of a row's largest value that counts towards every item's scale.
TOLERANCES = {"float64": (1e-7, 1e-4), "float32": (1e-4, 1.0), "float16": (2e-2, 1.0), "bfloat16": (8e-2, 1.0)}
_EXACT = ("Cast", "Concat", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze", "Where")


def coarsest(*dtypes: DType) -> DType:
    return max((d for d in (FLOAT64, *dtypes) if d.name in TOLERANCES), key=lambda d: TOLERANCES[d.name][0])


def working_precision(output: ir.Value) -> DType:
    """The coarsest float type in which arithmetic is done on the way to this output."""
    found, pending, seen = {FLOAT64}, [output], {output}
    for value in pending:
        if (node := value.producer()) is None or value.dtype is None or not value.dtype.is_floating_point():
            continue
        counts = node.op_type == "TreeEnsemble" and not (node.attributes["leaf_weights"].value.numpy() % 1).any()
        if node.op_type not in _EXACT and not counts and not _sums_counts(node):
            found.add(numpy_dtype(value.dtype))
        sources = (
            []
            if node.op_type == "TreeEnsemble"
            else [*node.inputs, *(x for body in bodies(node) for x in body.outputs)]
        )
        fresh = {source for source in sources if source is not None} - seen
        seen |= fresh
        pending += fresh
    return coarsest(*found)


def _sums_counts(node: ir.Node) -> bool:
    producers = [x.producer() for x in node.inputs if x is not None]
    return node.op_type == "Sum" and all(p is not None and p.op_type == "TreeEnsemble" for p in producers)


def plain(result: Any) -> Array:
    """A framework's result as an array, with strings as `str`."""
    array = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]").view(np.int64)
    if array.dtype.kind not in "OUST":
        return array
    items = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.astype(object).flat]
    if any(isinstance(item, str) for item in items):
        return np.fromiter(items, object, len(items)).reshape(array.shape)
    return np.array([np.nan if item is None or type(item).__name__ == "NAType" else item for item in items]).reshape(
        array.shape
    )


def as_rows(array: Array) -> Array:
    return array.reshape(len(array) if array.ndim else 1, -1) if array.size else array.reshape(0, 0)


@dataclass(frozen=True)
class Difference:
    """For each row: the largest gap, and whether any item is out of tolerance."""

    gaps: Array
    bad: Array


def allowance(expected: Array, precision: DType) -> Array:
    """How far each item of `[rows, items]` may be off."""
    tolerance, share = TOLERANCES[precision.name]
    size = np.abs(np.where(np.isfinite(expected), expected, 0))
    largest = size.max(axis=1, keepdims=True)
    scale = size + np.median(size, axis=0) + share * np.maximum(largest, np.median(largest))
    return np.asarray(tolerance * (scale if size.any() else scale + 0.01))


def compare(
    actual: Array, expected: Array, precision: DType = FLOAT64, slack: float = 0, missing: str = ""
) -> Difference:
    """The shapes must be equal. Floats agree to the tolerance of the coarsest type in play, and all else exactly."""
    a, b = as_rows(actual), as_rows(expected)
    if not a.size:
        return Difference(np.zeros(0), np.zeros(0, bool))
    if not all(side.dtype.name in TOLERANCES or side.dtype.kind in "biu" for side in (a, b)) or a.dtype.kind in "biu":
        b = np.where((b != b) | np.equal(b, np.array(None)), missing, b) if a.dtype == b.dtype == STRING else b
        bad = np.asarray((a != b).any(axis=1))
        return Difference(bad.astype(float), bad)
    precision = coarsest(precision, a.dtype, b.dtype)
    a, b = a.astype(float), b.astype(float)
    with np.errstate(all="ignore"):
        gaps = np.where(
            (a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
        )
    return Difference(gaps.max(axis=1), np.asarray((gaps > allowance(b, precision) + slack).any(axis=1)))


def tied(scores: Array, precision: DType) -> Array:
    """The rows whose two best scores differ by rounding alone. One score per row is compared with zero."""
    rows = as_rows(scores).astype(float)
    best = np.sort(rows, axis=1)[:, -2:] if rows.shape[1] > 1 else np.c_[np.zeros(len(rows)), rows]
    tolerance = TOLERANCES[coarsest(precision, scores.dtype).name][0] / 10
    size = np.abs(np.nan_to_num(best, posinf=0, neginf=0)).max(axis=1)
    with np.errstate(invalid="ignore"):
        return np.asarray(~(np.abs(best[:, 1] - best[:, 0]) > tolerance * np.maximum(size, np.median(size))))


def differing_rows(actual: Any, expected: Any, *, scores: Any = None) -> tuple[Array, Array]:
    """For each row of two results of one shape: whether they differ, by verification's rules, and the largest gap.

    With the source's `scores`, the results are labels, and may differ where the best two are tied.
    """
    found = compare(plain(actual), plain(expected))
    return found.bad if scores is None else found.bad & ~tied(plain(scores), FLOAT64), found.gaps
