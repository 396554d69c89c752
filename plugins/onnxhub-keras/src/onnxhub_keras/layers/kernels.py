"""Products with a kernel and lookups in a table, whose weights may be quantised. Whole codes stay int8 in the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase

import ml_dtypes
import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.network import Layer
from onnxhub_keras.ops.table import EPSILON

_INT8_LIMIT = 127


@dataclass(frozen=True)
class Kernel:
    """With a `scale`, the values are codes. It divides each column, or with `groups` multiplies each block of rows."""

    layer: Layer
    values: Array
    scale: Array | None = None
    groups: Array | None = None

    @classmethod
    def of(cls, layer: Layer, name: str = "kernel") -> "Kernel":
        return cls(layer, layer.weights[name], layer.weights.get(f"{name}_scale"), layer.weights.get("groups"))

    def transposed(self) -> "Kernel":
        return Kernel(self.layer, self.values.T, None if self.scale is None else self.scale.T, self.groups)

    def contract(self, op: Builder, x: Value, axes: int = 1, columns: Sequence[int] = ()) -> Value:
        """Sums over the last `axes` of `x` and the first of the kernel. `columns` shapes those of a flattened one."""
        lead, inner = ascii_lowercase[: x.rank - axes], ascii_lowercase[x.rank - axes : x.rank]
        if self.scale is None:
            rest = ascii_uppercase[: self.values.ndim - axes]
            return self.einsum(op, f"{lead}{inner},{inner}{rest}->{lead}{rest}", x)
        width = self.scale.size if self.groups is None else self.scale.shape[1]
        matrix = self.values.reshape(-1, width)
        rows = x if axes == 1 else op.Reshape(x, [0] * len(lead) + [len(matrix)])
        codes, factor = _quantised(op, rows) if _quantises_inputs(self.layer) else (rows, None)
        scale = op.constant(self.scale.ravel() if self.groups is None else self.scale, x.dtype)
        if self.groups is not None:
            y = rows @ (op.constant(matrix).astype(x.dtype) * op.Gather(scale, self.groups))
        elif factor is None:
            y = (codes @ op.constant(matrix).astype(x.dtype)) / scale
        else:
            y = op.MatMulInteger(codes.astype(np.int8), matrix).astype(x.dtype) / (factor * scale)
        return op.Reshape(y, [0] * len(lead) + list(columns or self.values.shape[axes:]))

    def einsum(self, op: Builder, equation: str, x: Value) -> Value:
        """For a kernel of floats."""
        if (scale := self.layer.weights.get("inputs_scale")) is not None:
            x = _rounded_to_float8(op, x / scale) * scale
        return nn.einsum(op, equation, x, op.constant(self.values, x.dtype))

    def look_up(self, op: Builder, x: Value) -> Value:
        """For a table that has a row for each index, and its scales and blocks the other way round."""
        op.hint(x, bounds=(0, len(self.values) - 1))
        places, dtype = x if x.dtype in (np.int32, np.int64) else x.astype(np.int32), self.layer.dtype
        if self.scale is None:
            return op.Gather(op.constant(self.values, dtype), places)
        codes, scale = op.Gather(self.values, places).astype(dtype), op.Gather(op.constant(self.scale, dtype), places)
        return codes / scale[..., None] if self.groups is None else codes * scale[..., self.groups]


def _quantises_inputs(layer: Layer) -> bool:
    if not (config := layer.config.get("quantization_config")):
        return layer.quantisation != "int4"
    if (quantiser := config["config"]["activation_quantizer"]) is None:
        return False
    limits = quantiser["config"].get("value_range", ())
    limits = limits["config"]["value"] if isinstance(limits, dict) else limits
    plain = quantiser["config"].get("epsilon", EPSILON) == EPSILON and all(abs(end) == _INT8_LIMIT for end in limits)
    if quantiser["class_name"] != "AbsMaxQuantizer" or not plain:
        raise UnsupportedError("its activation_quantizer has no converter: use the default one, or None")
    return True


def _doubt(op: Builder, is_close: Value) -> None:
    """A value all but halfway between two codes may round either way."""
    op.doubt(op.ReduceMax(is_close.astype(np.float32), list(range(1, is_close.rank)), keepdims=0) > 0)


def _quantised(op: Builder, x: Value) -> tuple[Value, Value]:
    factor = _INT8_LIMIT / (op.ReduceMax(abs(x), [x.rank - 1]) + EPSILON)
    scaled = x * factor
    _doubt(op, abs(scaled - op.Floor(scaled) - 0.5) < 3e-4)
    return op.Round(scaled), factor


def _rounded_to_float8(op: Builder, x: Value) -> Value:
    def rounded(y: Value) -> Value:
        return y.astype(ml_dtypes.float8_e4m3fn).astype(x.dtype)

    _doubt(op, ~op.Equal(rounded(x * (1 - 1e-5)), rounded(x * (1 + 1e-5))))
    return rounded(x)
