"""Applies a ufunc or `where` to symbolic arrays and constants, by the rules for numbers, strings, times and NA."""

from __future__ import annotations

import functools
import types
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub.columns.column import DURATION, MOMENT
from onnxhub.columns.decimals import EXACT_INTEGERS
from onnxhub.columns.strings import precedes
from onnxhub.columns.ufuncs import PREDICATES, UFUNCS, elementwise
from onnxhub.ir import STRING, Builder, Value
from onnxhub.ir.columns import PLAIN, LogicalType
from onnxhub.ir.types import DType
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.numpy.casts import check_whole
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import NOT_A_TIME, WHOLE, Array, any_gaps, as_operand, gaps_of, operand, with_gaps
from onnxhub.trace.values.cells import broadcast
from onnxhub.trace.values.choices import Choice
from onnxhub.trace.values.constant_operands import in_microseconds, is_nan, is_text
from onnxhub.trace.values.entries import Entry
from onnxhub.trace.values.local import Local, as_local
from onnxhub.trace.values.scalars import Scalar
from onnxhub.trace.values.symbolic import Mutable, Symbolic, mixes_rows

_ON_BOOLEANS = ("add", "multiply", "invert", "bitwise_", "logical_")
_ON_TIMES = ("add", "subtract", "absolute", "negative", "maximum", "minimum", "remainder")
_WHOLE_RESULTS = ("add", "subtract", "multiply", "floor_divide", "remainder", "absolute", "negative")
_ORDERS = ("less", "less_equal", "greater", "greater_equal")
_BY_LAST_DIGITS = ("subtract", "floor_divide", "remainder", "fmod", "equal", "not_equal")
_NULLABLE_BOOLEAN = LogicalType(storage="boolean")


def aligned(*given: object) -> tuple[Builder, list[object]]:
    """The operands of an elementwise function as symbolic arrays and constants, with each input's type settled."""
    operands = [as_operand(x) for x in given]
    arrays = [x for x in operands if isinstance(x, Array)]
    like = _implied_dtype(operands)
    for x in arrays:
        x.read(like)
    rank = arrays[0].ndim
    if not all(_fits(x, rank) for x in operands):
        mixes_rows("broadcasting these shapes")
    if any(x.dtype == MOMENT for x in arrays):
        operands = [np.asarray(x, MOMENT) if is_text(x) else x for x in operands]
    return arrays[0].op, operands


def _implied_dtype(operands: list[object]) -> DType | None:
    """The type for an input that has none yet: beside strings it is a string, and beside times a time."""
    settled = [x for x in operands if isinstance(x, np.ndarray) or (isinstance(x, Array) and not x.is_open)]
    if any(map(is_text, operands)) or any(x.dtype == STRING for x in settled):
        return STRING
    if any(x.dtype.kind in "Mm" for x in settled):
        return MOMENT
    return None


def _fits(x: Any, rank: int) -> bool:
    """Whether the operand is the same for all rows, or has one entry for each."""
    if isinstance(x, Array):
        return x.ndim == rank
    return np.ndim(x) < rank or (np.ndim(x) == rank and np.shape(x)[0] == 1)


def _dummies(operands: list[Any]) -> list[Any]:
    """Stand-ins from which NumPy can tell the result's dtype."""
    return [np.ones(1, x.dtype) if isinstance(x, Array) or np.ndim(x) else x for x in operands]


def _is_string(x: object) -> bool:
    return x.dtype == STRING if isinstance(x, Array) else is_text(x)


def _shared_type(operands: list[object]) -> LogicalType:
    """What a choice between operands, or a join of strings, keeps of their logical types."""
    return next((x.logical for x in operands if isinstance(x, Array) and x.logical is not PLAIN), PLAIN)


def apply_ufunc(ufunc: np.ufunc, *given: object) -> Array:
    """A ufunc of symbolic arrays and constants."""
    name = ufunc.__name__
    if name not in UFUNCS:
        refuse(f"{name} cannot be traced")
    op, operands = aligned(*given)
    arrays = [x for x in operands if isinstance(x, Array)]
    if any(map(_is_string, operands)):
        result = _on_text(op, name, operands)
    elif any(x.dtype.kind in "Mm" for x in arrays):
        return _on_times(op, ufunc, operands)
    else:
        result = _on_numbers(op, ufunc, operands)
    if any(x.is_nullable for x in arrays) and result.ndim == 1:
        return _with_na(name, result, operands)
    return result


def _on_numbers(op: Builder, ufunc: np.ufunc, operands: list[Any]) -> Array:
    """The result's type is that which NumPy gives for stand-ins of the operands."""
    name, dummies = ufunc.__name__, _dummies(operands)
    is_small = any(not isinstance(x, Array) and np.abs(x).max() < EXACT_INTEGERS for x in operands)
    if name in _BY_LAST_DIGITS and not (is_small and name in PREDICATES):
        for x in operands:
            if isinstance(x, Array):
                check_whole(x)
    with np.errstate(all="ignore"):
        result = ufunc(*dummies).dtype
    dtype = np.result_type(*dummies) if name in PREDICATES else result
    has_gaps = any(isinstance(x, Array) and x.gaps is not None for x in operands)
    if has_gaps and dtype.kind in "iu":
        dtype = np.dtype(np.float64)
    if dtype == np.float16 or (dtype.kind == "b" and not name.startswith(_ON_BOOLEANS)):
        dtype = np.dtype(np.float32)
    values = [_tensor(op, x, dtype) for x in operands]
    value = elementwise(ufunc, *values).astype(bool if result.kind == "b" else dtype)
    stays_whole = name in _WHOLE_RESULTS and dtype.kind == "f" and all(map(_is_whole, operands))
    return Array(value, WHOLE if stays_whole else PLAIN)


def _tensor(op: Builder, x: object, dtype: DType) -> Value:
    if dtype.kind == "b":
        return _truth(op, x)
    return operand(op, x, dtype)


def _is_whole(x: object) -> bool:
    """Whether an operand stands for integers, though it may be held as floats."""
    if isinstance(x, Array):
        return x.logical.storage in (WHOLE.storage, "Int64", "Int32") or x.dtype.kind in "biu"
    return np.asarray(x).dtype.kind in "biu"


def _truth(op: Builder, x: object) -> Value:
    """A boolean operand, in which a missing value counts as false."""
    if isinstance(x, Array) and x.dtype == bool and (gaps := gaps_of(x)) is not None:
        return x.read() & ~gaps
    return operand(op, x, bool)


def _with_na(name: str, result: Array, operands: list[object]) -> Array:
    """With pandas' nullable types, what depends on a missing value is missing."""
    if result.dtype == STRING:
        return result
    if result.dtype != bool:
        return result.typed(storage="Int64" if result.logical is WHOLE else "Float64")
    gaps = any_gaps(*operands)
    if gaps is not None and name.endswith("_or"):
        gaps = gaps & ~result.read()
    elif gaps is not None and name.endswith("_and"):
        for x in operands:
            own = gaps_of(x)
            may_be_true = _truth(result.op, x)
            if own is not None:
                may_be_true = may_be_true | own
            gaps = gaps & may_be_true
    return with_gaps(result.read(), gaps, _NULLABLE_BOOLEAN)


def _texts(op: Builder, x: object) -> Value:
    return x.read() if isinstance(x, Array) else operand(op, x, STRING)


def _on_text(op: Builder, name: str, operands: list[object]) -> Array:
    """Comparisons and `+`, where an operand is a string."""
    if name in ("equal", "not_equal"):
        same = _same_texts(op, operands)
        return Array(same if name == "equal" else ~same)
    if name in _ORDERS and all(map(_is_string, operands)):
        first, second = (_texts(op, x) for x in operands)
        if "greater" in name:
            first, second = second, first
        holds, gaps = precedes(first, second, or_equals=name.endswith("equal")), any_gaps(*operands)
        return Array(holds if gaps is None else holds & ~gaps)
    if name != "add" or not all(map(_is_string, operands)):
        refuse(f"{name} cannot be traced on strings")
    a, b = (_texts(op, x) for x in operands)
    return with_gaps(a + b, any_gaps(*operands), LogicalType(storage=_shared_type(operands).storage))


def _same_texts(op: Builder, operands: list[object]) -> Value:
    """`==`. A string equals no number."""
    arrays = [x for x in operands if isinstance(x, Array)]
    if not all(map(_is_string, operands)):
        return op.full(op.Shape(arrays[0].read()), False, bool)
    same = op.Equal(*(_texts(op, x) for x in operands))
    # A missing string equals nothing, and only the empty text could be taken for it.
    if len(arrays) == 1 and arrays[0].gaps is None and not any(isinstance(x, str) and not x for x in operands):
        return same
    gaps = any_gaps(*operands)
    return same if gaps is None else same & ~gaps


def _on_times(op: Builder, ufunc: np.ufunc, operands: list[object]) -> Array:
    """Arithmetic and comparisons on microseconds. NaT spreads, and is equal to nothing."""
    name = ufunc.__name__
    _check_zones(operands)
    result = ufunc(*_dummies(operands)).dtype
    gaps = any_gaps(*operands)
    if result.kind == "f" and name == "divide":
        a, b = (operand(op, x, np.int64).astype(np.float64) for x in operands)
        return with_gaps(a / b, gaps)
    if result.kind == "i" and name == "floor_divide":
        return with_gaps(elementwise(ufunc, *(operand(op, x, np.int64) for x in operands)), gaps)
    if name == "multiply":
        product = functools.reduce(op.Mul, (operand(op, x, np.float64) for x in operands))
        return with_gaps(product.astype(np.int64), gaps, LogicalType(DURATION))
    if name not in _ON_TIMES and name not in PREDICATES:
        refuse(f"{name} cannot be traced on dates")
    value = elementwise(ufunc, *(operand(op, x, np.int64) for x in operands))
    if result.kind != "b":
        return with_gaps(value, gaps, LogicalType(in_microseconds(result)))
    assert gaps is not None
    return Array(value | gaps if name == "not_equal" else value & ~gaps)


def _check_zones(operands: list[object]) -> None:
    """Refuses times in any zone but UTC."""
    for x in operands:
        zone = x.logical.zone if isinstance(x, Array) else None
        if zone is not None and zone.upper() != "UTC":
            refuse(
                f"it computes with times in the zone {zone}, whose clocks may change, and the file takes the time "
                "as the clocks show it: give the columns in UTC"
            )


def where(condition: object, chosen: object, other: object) -> Array:
    """`np.where` on arrays and constants."""
    mask = as_operand(condition)
    choices = [as_operand(chosen), as_operand(other)]
    like = _implied_dtype(choices)
    if isinstance(mask, Array):
        mask.read()
    for x in choices:
        if isinstance(x, Array):
            x.read(like)
    op, (mask, *choices) = aligned(mask, *choices)
    picks = _truth(op, mask)
    logical = _shared_type(choices)
    if any(map(_is_string, choices)):
        return _where_texts(picks, choices, logical)
    if logical.time is not None:
        times = [op.constant(NOT_A_TIME) if is_nan(x) else operand(op, x, np.int64) for x in choices]
        return Array(op.Where(picks, *times), logical)
    dtype = np.result_type(*_dummies(choices))
    if dtype.kind in "biu" and any_gaps(*choices) is not None:
        dtype = np.dtype(np.float64)
    stored = np.int64 if dtype.kind in "Mmb" else dtype
    value = op.Where(picks, *(operand(op, x, stored) for x in choices))
    if dtype.kind in "Mm":
        return Array.times(value, in_microseconds(dtype))
    if logical.storage == WHOLE.storage and not all(map(_is_whole, choices)):
        logical = PLAIN
    return Array(value.astype(dtype), logical)


def _where_texts(picks: Value, choices: list[object], logical: LogicalType) -> Array:
    """`np.where` between strings, of which one side may be a constant NaN."""
    op = picks.op
    if not all(_is_string(x) or is_nan(x) for x in choices):
        refuse("it mixes strings and numbers in one column: make them all strings")
    chosen_gaps, other_gaps = (op.constant(True) if is_nan(x) else gaps_of(x) for x in choices)
    masks = []
    if chosen_gaps is not None:
        masks.append(picks & chosen_gaps)
    if other_gaps is not None:
        masks.append(~picks & other_gaps)
    gaps = functools.reduce(op.Or, masks) if masks else None
    arrays = [x for x in choices if isinstance(x, Array)]
    if len(arrays) == 1 and any(map(is_nan, choices)):
        return with_gaps(arrays[0].read(), gaps, logical)
    return with_gaps(op.Where(picks, *(_texts(op, x) for x in choices)), gaps, replace(logical, items=None))


@rule("numpy.ufunc.__call__")
def call_ufunc(ufunc: np.ufunc, *operands: Any, out: object = None, **options: object) -> Any:
    if options or len(operands) != ufunc.nin:
        refuse(f"{ufunc.__name__} can be traced only as a plain call, with no options")
    if ufunc is np.abs and _has_own_abs(operands[0]):
        return call(operands[0].__abs__)
    if ufunc is np.matmul:
        return np.dot(*operands)
    operands = tuple(as_local(x) if isinstance(x, list | tuple) and holds_data(x) else x for x in operands)
    if any(isinstance(x, Scalar) for x in operands):
        operands = tuple(as_local(x) if _is_constant_array(x, operands) else x for x in operands)
    result = broadcast(functools.partial(apply_ufunc, ufunc), *operands)
    if out is None:
        return result
    target = out[0] if isinstance(out, tuple) else out
    if not isinstance(target, Mutable):
        refuse("it writes its data into a constant array")
    if isinstance(target, Array | Local):
        result = result.astype(target.dtype)
    target.become(result)
    return target


def _has_own_abs(x: object) -> bool:
    """Whether it is an object of a plugin's rule, such as a spectrum, that defines `abs` in Python."""
    method = getattr(type(x), "__abs__", None)
    return isinstance(method, types.FunctionType) and not isinstance(x, Symbolic)


def holds_data(x: object) -> bool:
    """Whether it is symbolic, or is a nested list that holds something which is."""
    if isinstance(x, list | tuple):
        return any(map(holds_data, x))
    return isinstance(x, Symbolic | Choice | Entry)


def _is_constant_array(x: Any, operands: tuple[object, ...]) -> bool:
    """Whether it makes one row's result an array, where all symbolic operands are scalars."""
    are_scalars = all(isinstance(other, Scalar) for other in operands if isinstance(other, Symbolic))
    return are_scalars and not isinstance(x, Symbolic) and np.ndim(x) > 0
