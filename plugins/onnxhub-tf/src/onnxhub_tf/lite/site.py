"""What the translation of one TFLite operator works with.

A quantised tensor is held as its integers. An op reads it through a DequantizeLinear, computes in floats, and writes
through a QuantizeLinear. Runtimes fuse such a group into an integer kernel.

A hybrid op has floats as its operand and integers as its weights. The interpreter rounds that operand to 8 bits, by
its own range, and so does the translation.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub_tf.formats.values import Array, DType
from onnxhub_tf.formats.writing import NodeWriter, Port
from onnxhub_tf.lite.model import ABSENT, Operator, Subgraph
from onnxhub_tf.lite.tensors import LiteTensor, Quantisation

FLOAT32 = np.dtype(np.float32)
ACTIVATIONS = {0: "NONE", 1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6", 4: "TANH", 5: "SIGN_BIT"}
_COPYING = (
    *("BATCH_TO_SPACE_ND", "DEPTH_TO_SPACE", "EXPAND_DIMS", "GATHER", "MAX_POOL_2D", "RESHAPE", "REVERSE_V2", "SLICE"),
    *("SPACE_TO_DEPTH", "SPLIT", "SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"),
)
_QUANTISED_TYPES = ("int8", "uint8", "int16", "uint16")


class Tensors:
    """The tensors of one subgraph, and the ports that stand for them so far."""

    def __init__(self, subgraph: Subgraph, writer: NodeWriter, *, dequantize: bool) -> None:
        self.writer = writer
        self.dequantize = dequantize
        self.declared = subgraph.tensors
        self.stored = list(subgraph.tensors)
        """As they are declared, but a dequantised or densified constant stands for the constant itself."""
        self.names = [writer.free_name(tensor.name) for tensor in subgraph.tensors]
        self.ports: dict[int, Port] = {}

    def dtype(self, index: int) -> DType:
        """The type in which a tensor is held."""
        if self.dequantize and self.stored[index].quantisation:
            return FLOAT32
        return self.stored[index].dtype

    def held(self, index: int) -> Port:
        tensor = self.stored[index]
        if tensor.objection:
            raise UnsupportedError(tensor.objection)
        if index not in self.ports:
            if tensor.data is None:
                raise UnsupportedError(f"it reads {tensor.name}, which nothing has written: save the model again")
            data = tensor.weights() if self.dequantize else tensor.data
            self.ports[index] = self.writer.constant(self.names[index], data)
        return self.ports[index]

    def define(self, index: int, port: Port) -> None:
        """Gives the port the tensor's own name, by which --inputs and --outputs find it."""
        if index in self.ports:
            self.names[index] = self.writer.free_name(self.names[index])
        self.ports[index] = self.writer.add("Identity", self.names[index], [Port(port.name, self.dtype(index))])


class Site:
    def __init__(self, tensors: Tensors, operator: Operator) -> None:
        self.tensors = tensors
        self.operator = operator
        self.option = operator.options.scalar
        self._stem = tensors.names[operator.outputs[0]] if operator.outputs else operator.name

    def name(self, op: str) -> str:
        return self.tensors.writer.free_name(f"{self._stem}/{op.lstrip('_')}")

    def add(self, op: str, /, *inputs: Port, **attributes: Any) -> Port:
        return self.tensors.writer.add(op, self.name(op), list(inputs), **attributes)

    def constant(self, value: Any, dtype: Any = np.int32) -> Port:
        return self.tensors.writer.constant(self.name("Const"), np.asarray(value, dtype))

    def has(self, place: int) -> bool:
        return place < len(self.operator.inputs) and self.operator.inputs[place] != ABSENT

    def index(self, place: int) -> int:
        if not self.has(place):
            raise UnsupportedError(f"it lacks its operand {place}: save the model again")
        return self.operator.inputs[place]

    def operand(self, place: int) -> LiteTensor:
        tensor = self.tensors.stored[self.index(place)]
        if tensor.objection:
            raise UnsupportedError(tensor.objection)
        return tensor

    def result(self, place: int = 0) -> LiteTensor:
        return self.tensors.stored[self.operator.outputs[place]]

    def held(self, place: int) -> Port:
        return self.tensors.held(self.index(place))

    def all_held(self) -> list[Port]:
        return [self.held(place) for place in range(len(self.operator.inputs))]

    def real(self, place: int) -> Port:
        """An operand's real values."""
        tensor = self.operand(place)
        if tensor.quantisation is not None and tensor.data is not None:
            return self._real_constant(tensor)
        return self.dequantized(self.held(place), tensor.quantisation)

    def all_real(self) -> list[Port]:
        return [self.real(place) for place in range(len(self.operator.inputs))]

    def is_hybrid(self, place: int, weights: int) -> bool:
        """Whether the op rounds the floats at `place`, to multiply them with the integers at `weights`."""
        operand, kernel = (self.tensors.declared[self.index(each)] for each in (place, weights))
        return operand.dtype == FLOAT32 and kernel.quantisation is not None and not self.tensors.dequantize

    def multiplied(self, place: int, weights: int, *, axes: list[int], asymmetric: bool) -> Port:
        """The real values that the op multiplies with its weights. Items along `axes` share a range."""
        if not self.is_hybrid(place, weights):
            return self.real(place)
        return self.add("_RoundToRange", self.real(place), axes=axes, asymmetric=asymmetric)

    def weights(self, place: int) -> Array:
        return self._signed(self.operand(place)).weights()

    def kernel(self, place: int, order: list[int]) -> Port:
        """An operand with its axes in this order. Nothing stands between the integers and the op that reads them."""
        tensor = self.operand(place)
        if tensor.data is None:
            return self.add("Transpose", self.real(place), self.constant(order))
        kernel = self._signed(tensor).transposed(order)
        if kernel.quantisation is None or self.tensors.dequantize or self.result().quantisation is not None:
            return self._real_constant(kernel)
        scaled = self._linear("_ScaledWeights", self.constant(kernel.data, kernel.dtype), kernel.quantisation)
        return Port(scaled.name, FLOAT32)

    def dequantized(self, port: Port, quantisation: Quantisation | None) -> Port:
        if quantisation is None:
            return port
        if self.tensors.dequantize:
            return self._clipped(port, quantisation)
        return Port(self._linear("_DequantizeLinear", port, quantisation).name, FLOAT32)

    def activated(self, x: Port) -> Port:
        """Applies the activation that the options name."""
        return self.activation(ACTIVATIONS.get(self.option("fused_activation_function", "b"), "unknown"), x)

    def activation(self, name: str, x: Port) -> Port:
        if name == "NONE":
            return x
        if name in ("RELU", "RELU6", "TANH"):
            return self.add(name.capitalize(), x)
        bounds = {"RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
        if name not in bounds:
            raise UnsupportedError(f"its activation {name} has no converter")
        return self.add("ClipByValue", x, *(self.constant(bound, x.dtype) for bound in bounds[name]))

    def copied(self, x: Port, source: LiteTensor, target: LiteTensor) -> Port:
        """What values come to mean when a kernel copies their integers into a tensor with another scale."""
        old, new = source.quantisation, target.quantisation
        if old is None or new is None or old.scale.ndim or new.scale.ndim:
            return x
        if old.scale == new.scale and old.zero_point == new.zero_point:
            return x
        scaled = self.add("Mul", x, self.constant(new.scale / old.scale, FLOAT32))
        return self.add("Add", scaled, self.constant(new.real(old.zero_point), FLOAT32))

    def outputs_of(self, node: Port) -> list[Port]:
        return [Port(f"{node.name}:{port}", node.dtype) for port in range(len(self.operator.outputs))]

    def give(self, results: list[Port]) -> None:
        """Stores real values in the operator's outputs."""
        if self.operator.name in _COPYING:
            source = self.operand(1 if self.operator.name == "SPLIT" else 0)
            results = [self.copied(port, source, self.result(place)) for place, port in enumerate(results)]
        stored = [self._stored(port, self.result(place)) for place, port in enumerate(results)]
        self.give_held(stored)

    def give_held(self, results: list[Port]) -> None:
        for index, port in zip(self.operator.outputs, results, strict=True):
            self.tensors.define(index, port)

    def _stored(self, port: Port, tensor: LiteTensor) -> Port:
        if tensor.quantisation is None:
            return port
        if self.tensors.dequantize:
            return self._clipped(port, tensor.quantisation)
        if tensor.dtype.name not in _QUANTISED_TYPES:
            raise UnsupportedError(f"ONNX cannot quantise {tensor.name} to {tensor.dtype}: use --dequantize")
        return self._linear("_QuantizeLinear", port, tensor.quantisation)

    def _linear(self, op: str, x: Port, quantisation: Quantisation) -> Port:
        return self.add(op, x, scale=quantisation.scale, zero_point=quantisation.zero_point, axis=quantisation.axis)

    def _clipped(self, x: Port, quantisation: Quantisation) -> Port:
        """The range of the integers often stands in for an activation."""
        limits = np.iinfo(quantisation.zero_point.dtype)
        low, high = quantisation.real(np.array([limits.min, limits.max])).tolist()
        return self.add("_Saturate", Port(x.name, FLOAT32), low=low, high=high)

    def _real_constant(self, tensor: LiteTensor) -> Port:
        assert tensor.data is not None
        if tensor.quantisation is None or self.tensors.dequantize or tensor.dtype == np.int64:
            weights = tensor.weights()
            return self.constant(weights, weights.dtype)
        return self.dequantized(self.constant(tensor.data, tensor.dtype), tensor.quantisation)

    def _signed(self, tensor: LiteTensor) -> LiteTensor:
        """Old dynamic-range files call their signed weights uint8."""
        quantisation = tensor.quantisation
        is_hybrid = self.operand(0).dtype == FLOAT32 and tensor.dtype == np.uint8
        if not is_hybrid or tensor.data is None or quantisation is None or quantisation.zero_point.any():
            return tensor
        signed = replace(quantisation, zero_point=quantisation.zero_point.astype(np.int8))
        return replace(tensor, dtype=np.dtype(np.int8), data=tensor.data.view(np.int8), quantisation=signed)
