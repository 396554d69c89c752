"""Which dtype to compute in where a kernel is missing, and whether that loses anything.

An integer value has a value range: a bound on the magnitude of its items. It lets indices and counts pass through
floats with no notice.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Value
from onnxhub.ir.annotations import VALUE_RANGE
from onnxhub.ir.schemas import Attributes, Signature
from onnxhub.ir.types import STRING, Array, DType
from onnxhub.ir.values import Inputs

INT64_IN_FLOAT64 = ("Pow", "ReduceL1", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare")
"""onnxruntime takes int64 for these ops, but computes them in float64."""

_ANY_DTYPE = ("Cast", "CastLike", "If", "Loop", "Scan", "Shape", "Size")
_WITHIN_FIRST_INPUT = (
    *("Expand", "Gather", "GatherElements", "GatherND", "Reshape"),
    *("Slice", "Split", "Squeeze", "Tile", "Unsqueeze"),
)
_WITHIN_ALL_INPUTS = (
    *("Abs", "Cast", "Clip", "Compress", "Concat", "Div", "Flatten", "Identity", "Max"),
    *("Min", "Mod", "Neg", "Range", "ReduceMax", "ReduceMin", "Sign", "Transpose", "Where"),
)
_LARGEST_DIM = 2**31 - 1


def main_variable(signature: Signature) -> str | None:
    """The type variable that picks the kernel, or None if one kernel serves every type."""
    name = signature.schema.name
    if name in _ANY_DTYPE or not signature.inputs:
        return None
    if name in ("ConstantOfShape", "OneHot"):
        return signature.outputs[0]
    if name == "Where":
        return signature.input(1)
    return signature.input(0)


def substitutes(dtype: DType) -> list[DType]:
    """The other dtypes in which an op might be computed, best first."""
    if dtype == STRING:
        return []
    names = ["float32", "float64"]
    if dtype.kind in "biu":
        names = ["int32", "int64", "float64", "float32"]
    return [np.dtype(name) for name in names if name != dtype.name]


def capacity(dtype: DType) -> float:
    """Up to where a type holds every whole number."""
    if dtype.kind == "b":
        return 1
    if dtype.kind in "iu":
        return float(np.iinfo(dtype).max) + 1
    if dtype.kind == "f":
        return 2.0 ** (np.finfo(dtype).nmant + 1)
    return math.inf


def holds(substitute: DType, dtype: DType, needed: float) -> bool:
    """Whether `substitute` loses nothing of values of `dtype` whose value range is `needed`."""
    if dtype.kind not in "biu":
        return substitute.itemsize > dtype.itemsize
    if substitute.kind == "f":
        return needed < capacity(substitute) + 1
    return np.can_cast(dtype, substitute) or needed < capacity(substitute)


def value_range(x: Value) -> float:
    """A bound on the magnitude of an integer value's items. It is infinite for other types."""
    if x.dtype.kind not in "biu":
        return math.inf
    if x.const is not None:
        return float(np.abs(x.const.astype(float)).max(initial=0))
    return min(VALUE_RANGE.get(x.raw), capacity(x.dtype))


def result_range(name: str, inputs: Inputs, attributes: Attributes) -> float:
    """The value range of an op's integer results."""
    operands = [x for x in inputs if x is not None]
    if not operands:
        return math.inf
    first = operands[0]
    if name in ("ArgMax", "ArgMin"):
        return _longest(first, attributes.get("axis", 0))
    if name == "TopK" and first.dtype.kind == "f":
        return _longest(first, attributes.get("axis", -1))
    if name in ("Shape", "NonZero"):
        return max(_dim_bounds(first))
    if name in ("LabelEncoder", "ConstantOfShape"):
        return _largest_listed(attributes)
    if name in _WITHIN_FIRST_INPUT:
        return value_range(first)
    if name in _WITHIN_ALL_INPUTS:
        return max(map(value_range, operands))
    if name == "Pad":
        return max(value_range(x) for x in (first, *inputs[2:3]) if x is not None)
    if name in ("Add", "Sub"):
        return value_range(first) + value_range(operands[1])
    if name == "Mul":
        return value_range(first) * value_range(operands[1])
    if name in ("ReduceSum", "CumSum"):
        return value_range(first) * _most_terms(first, operands[1].const if len(operands) > 1 else None)
    return math.inf


def _most_terms(x: Value, axes: Array | None) -> int:
    """How many items a sum along these axes can have. Without axes, any may be meant."""
    bounds = _dim_bounds(x)
    if x.shape and axes is not None and axes.size:
        bounds = [bounds[axis] for axis in axes.ravel()]
    return min(math.prod(bounds), _LARGEST_DIM)


def _dim_bounds(x: Value) -> Sequence[int]:
    if not x.shape:
        return [_LARGEST_DIM]
    return [dim if isinstance(dim, int) else _LARGEST_DIM for dim in x.shape]


def _longest(x: Value, axis: int) -> int:
    """How long this axis can be."""
    if not x.shape:
        return _LARGEST_DIM
    return _dim_bounds(x)[axis]


def _largest_listed(attributes: Attributes) -> float:
    """The value range of an op whose results are listed in its attributes."""
    if "values_tensor" in attributes:
        return math.inf
    values = np.hstack([attributes.get(key, 0) for key in ("values_int64s", "default_int64", "value")])
    return float(np.abs(values.astype(float)).max())
