"""Shifts, and ops on the bits of numbers."""

import functools
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.arithmetic import floor_div, is_negative
from onnxhub_tf.ops.operands import long, summed
from onnxhub_tf.ops.table import converts


def _single_bits(dtype: DType) -> Array:
    return (np.uint64(1) << np.arange(dtype.itemsize * 8, dtype=np.uint64)).astype(dtype)


def _distance(op: Builder, y: Value) -> Value:
    return op.Clip(long(y), 0, y.dtype.itemsize * 8 - 1)


@converts("LeftShift")
def left_shift(op: Builder, x: Value, y: Value) -> Value:
    return x * op.Gather(_single_bits(x.dtype), _distance(op, y))


@converts("RightShift")
def right_shift(op: Builder, x: Value, y: Value) -> Value:
    # In two halves, since the top bit is no positive divisor of a signed type.
    distance = _distance(op, y)
    for part in (distance / 2, distance - distance / 2):
        x = floor_div(op, x, op.Gather(_single_bits(x.dtype), part))
    return x


@converts("PopulationCount")
def population_count(op: Builder, x: Value) -> Value:
    is_clear = op.Equal(op.BitwiseAnd(op.Unsqueeze(x, [-1]), _single_bits(x.dtype)), 0)
    return summed((~is_clear).astype(np.int32), [-1]).astype(np.uint8)


def _layout(dtype: DType) -> tuple[int, Array, int]:
    """A float type's fraction width, the least number of each exponent, and the sign bit as an integer."""
    info: Any = np.finfo(dtype)
    return int(info.nmant), np.ldexp(1.0, np.arange(info.minexp, info.maxexp)), -(2 ** (dtype.itemsize * 8 - 1))


def _bits_of(op: Builder, x: Value) -> Value:
    """Opset 21 cannot reinterpret a float, so its bits are computed. Every NaN gives the usual one's."""
    width, powers, sign = _layout(x.dtype)
    magnitude = abs(x.astype(np.float64))
    finite = op.Where(magnitude < np.inf, magnitude, 0)
    # The logarithm may be off by a rounding, so it is taken a little low and then corrected.
    guess = long(op.Log(op.Max(finite, powers[0]) / 2) / np.log(2) - np.log2(powers[0]) + 0.5)
    exponent = guess + long(finite >= op.Gather(np.append(powers[1:], np.inf), guess))
    bits = exponent * 2**width + long(finite / op.Gather(powers, exponent) * 2.0**width)
    infinity = (len(powers) + 1) << width
    bits = op.Where(magnitude < np.inf, bits, infinity + long(op.IsNaN(magnitude)) * 2 ** (width - 1))
    return (bits + long(is_negative(x.astype(np.float64))) * sign).astype(f"i{x.dtype.itemsize}")


def _float_of(op: Builder, bits: Value, dtype: DType) -> Value:
    width, powers, sign = _layout(dtype)
    rest = long(bits) - long(bits < 0) * sign
    field = rest / 2**width
    digits = rest - (field - long(field > 0)) * 2**width
    magnitude = digits.astype(np.float64) * 2.0**-width * op.Gather(np.r_[powers[0], powers, np.inf], field)
    magnitude = op.Where(rest > (len(powers) + 1) << width, np.nan, magnitude)
    return (magnitude * (1 - (bits < 0).astype(np.float64) * 2)).astype(dtype)


def _regrouped(op: Builder, x: Value, dtype: DType) -> Value:
    """Integers as those of another width, which adds or removes the last axis."""
    if x.dtype.itemsize == dtype.itemsize:
        return x.astype(dtype)
    narrow, wide = sorted((x.dtype.itemsize, dtype.itemsize))
    bits, shifts = (
        x.astype(f"u{x.dtype.itemsize}").astype(np.uint64),
        np.arange(0, wide * 8, narrow * 8, dtype=np.uint64),
    )
    if x.dtype.itemsize > dtype.itemsize:
        return op.BitShift(op.Unsqueeze(bits, [-1]), shifts, direction="RIGHT").astype(dtype)
    shifted = op.BitShift(bits, shifts, direction="LEFT")
    return functools.reduce(op.BitwiseOr, (shifted[..., i] for i in range(len(shifts)))).astype(dtype)


@converts("Bitcast", note="integers and floats; a NaN loses its sign and payload")
def bitcast(op: Builder, x: Value, *, type: DType) -> Value:
    if x.dtype == type:
        return x
    if x.dtype.kind not in "iuf" or type.kind not in "iuf":
        raise UnsupportedError(f"Bitcast from {x.dtype} to {type} has no converter")
    bits = _bits_of(op, x) if x.dtype.kind == "f" else x
    if type.kind == "f":
        return _float_of(op, _regrouped(op, bits, np.dtype(f"i{type.itemsize}")), type)
    return _regrouped(op, bits, type)


@converts("NextAfter")
def next_after(op: Builder, x: Value, goal: Value) -> Value:
    step = (long(op.Equal(goal > x, x > 0)) * 2 - 1).astype(f"i{x.dtype.itemsize}")
    from_zero = op.Sign(goal) * np.finfo(x.dtype).smallest_subnormal
    moved = op.Where(op.Equal(x, 0), from_zero, _float_of(op, _bits_of(op, x) + step, x.dtype))
    return op.Where((x < goal) | (x > goal), moved, op.Where(op.IsNaN(x), x, goal))
