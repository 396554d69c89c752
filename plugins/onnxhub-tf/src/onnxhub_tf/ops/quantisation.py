"""Fake quantisation, which rounds floats to the grid that an integer model would have."""

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.arithmetic import round_away
from onnxhub_tf.ops.operands import known_int, limits, trailing
from onnxhub_tf.ops.table import converts


@converts("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(op: Builder, x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool) -> Value:
    """QuantizeLinear would round ties to even, and TensorFlow rounds them up."""
    first, last = float(narrow_range), float(2**num_bits - 1)
    scale, inverse = (high - low) / (last - first), (last - first) / (high - low)
    # The range is nudged so that zero lies on the grid.
    zero = op.Floor(op.Max(op.Min(first - low / scale, last), first) + 0.5)
    bottom, top = (first - zero) * scale, (last - zero) * scale
    steps = (op.Max(op.Min(x, top), bottom) - bottom) * inverse
    rounded = op.Floor(steps - op.Floor(-bottom * inverse + 0.5) + 0.5) * scale
    is_unset = op.Equal(low, 0) & op.Equal(high, 0)
    return rounded if is_unset.const is not None and not is_unset.const.any() else op.Where(is_unset, 0, rounded)


@converts("FakeQuantWithMinMaxArgs")
def fake_quant_args(op: Builder, x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Value:
    low, high = op.constant(min, x.dtype), op.constant(max, x.dtype)
    return fake_quant(op, x, low, high, num_bits=num_bits, narrow_range=narrow_range)


def _per_channel(x: Value, bound: Value, axis: int) -> Value:
    return bound if axis == -1 else trailing(bound, x.rank - axis)


@converts("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    op: Builder,
    x: Value,
    low: Value,
    high: Value,
    bits: Value | None = None,
    *,
    signed_input: bool,
    range_given: bool,
    num_bits: int = 8,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    count = num_bits if bits is None else known_int(bits, "number of bits")
    first, last = (narrow_range - 2 ** (count - 1), 2 ** (count - 1) - 1) if signed_input else (0, 2**count - 1)
    if range_given:
        low, high = _per_channel(x, low, axis), _per_channel(x, high, axis)
    else:
        others = [other for other in range(x.rank) if other != axis]
        low, high = (op.ReduceMin(x, others), op.ReduceMax(x, others)) if others else (x, x)
    huge = limits(x.dtype)[1]
    from_low, from_high = op.Where(low * first > 0, first / low, huge), op.Where(high * last > 0, last / high, huge)
    by_low = from_low < from_high
    scale, inverse = op.Where(by_low, from_low, from_high), op.Where(by_low, low / (first or 1), high / last)
    if range_given:
        x = op.Max(op.Min(x, op.Where(by_low, inverse * last, high)), op.Where(by_low, low, inverse * first))
    return (op.Round(x * scale) if round_mode == "HALF_TO_EVEN" else op.Floor(x * scale + 0.5)) * inverse


@converts("Dequantize")
def dequantize(
    op: Builder, x: Value, low: Value, high: Value, *, mode: str, narrow_range: bool, axis: int, dtype: DType
) -> Value:
    first, last = map(float, limits(x.dtype))
    low, high, steps = _per_channel(x, low, axis), _per_channel(x, high, axis), x.astype(np.float32)
    if mode == "SCALED":
        scale = op.Max(low / (first + narrow_range), high / last) if first else high / last
        return (steps * scale).astype(dtype)
    scale = (high - low) / (last - first)
    start = round_away(op, low / scale) * scale if mode == "MIN_FIRST" else low
    if mode not in ("MIN_FIRST", "MIN_COMBINED"):
        raise UnsupportedError(f"its mode {mode} has no converter")
    return ((steps - first) * scale + start).astype(dtype)
