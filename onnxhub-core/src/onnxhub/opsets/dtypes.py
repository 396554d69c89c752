"""Which dtype to compute in where a kernel is missing, and whether that loses anything."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Value
from onnxhub.ir.annotations import VALUE_RANGE
from onnxhub.ir.schemas import Signature
from onnxhub.ir.types import DType

# onnxruntime takes int64 for these, but computes them in float64.
INT64_IN_FLOAT64 = ("Pow", "ReduceL1", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare")
_FOR_INTEGERS = ("int32", "int64", "float64", "float32")
_KEEPS_RANGE = frozenset(
    "Abs Cast Clip Compress Concat Div Expand Flatten Gather GatherElements GatherND Identity Max Min Mod Neg Range "  # noqa: SIM905
    "ReduceMax ReduceMin Reshape Sign Slice Split Squeeze Tile Transpose Unsqueeze Where".split()
)
_FIRST_ONLY = (
    "Expand",
    "Gather",
    "GatherElements",
    "GatherND",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "Unsqueeze",
)
_LARGEST_DIM = 2**31 - 1


def main_variable(found: Signature) -> str | None:
    """The type variable that picks the kernel."""
    if found.schema.name in ("Cast", "CastLike", "If", "Loop", "Scan", "Shape", "Size") or not found.inputs:
        return None
    if found.schema.name in ("ConstantOfShape", "OneHot"):
        return found.outputs[0]
    return found.input(1 if found.schema.name == "Where" else 0)


def candidates(dtype: DType) -> list[DType]:
    names = _FOR_INTEGERS if dtype.kind in "biu" else () if dtype.kind == "O" else ("float32", "float64")
    return [np.dtype(name) for name in names if name != dtype.name]


def capacity(dtype: DType) -> float:
    """Up to where a type holds every whole number."""
    if dtype.kind in "iu":
        return float(np.iinfo(dtype).max) + 1
    return 1 if dtype.kind == "b" else 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else math.inf


def reach(x: Value) -> float:
    """A bound on the size of an integer value's items."""
    if x.dtype.kind not in "biu":
        return math.inf
    if x.const is not None:
        return float(np.abs(x.const.astype(float)).max(initial=0))
    return float(min(VALUE_RANGE.get(x.raw), capacity(x.dtype)))


def result_reach(name: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> float:
    """The same for an op's integer results, so that indices and counts can pass through floats with no notice."""
    given = [x for x in inputs if x is not None]
    if not given:
        return math.inf
    sizes = [dim if isinstance(dim, int) else _LARGEST_DIM for dim in given[0].shape or [_LARGEST_DIM]]
    if name in ("ArgMax", "ArgMin") or (name == "TopK" and given[0].dtype.kind == "f"):
        return sizes[attributes.get("axis", -1 if name == "TopK" else 0)] if given[0].shape else _LARGEST_DIM
    if name in ("Shape", "NonZero"):
        return max(sizes)
    if name in ("LabelEncoder", "ConstantOfShape"):
        values = np.hstack([attributes.get(key, 0) for key in ("values_int64s", "default_int64", "value")])
        return math.inf if "values_tensor" in attributes else float(np.abs(values.astype(float)).max())
    if name in _KEEPS_RANGE:
        return max(map(reach, given[:1] if name in _FIRST_ONLY else given))
    if name in ("Add", "Sub", "Mul"):
        return reach(given[0]) * reach(given[1]) if name == "Mul" else reach(given[0]) + reach(given[1])
    return reach(given[0]) * min(math.prod(sizes), _LARGEST_DIM) if name in ("ReduceSum", "CumSum") else math.inf


def holds(wider: DType, dtype: DType, needed: float) -> bool:
    if dtype.kind not in "biu":
        return wider.itemsize > dtype.itemsize
    return (wider.kind == "i" and np.can_cast(dtype, wider)) or needed < capacity(wider) + (wider.kind == "f")
