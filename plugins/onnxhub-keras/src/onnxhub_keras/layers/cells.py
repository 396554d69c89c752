"""One step of each recurrent cell, for a Scan or for code that calls a cell itself."""

from typing import Any

from onnxhub.ir import Array, Builder, Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.convolution import add_bias
from onnxhub_keras.layers.table import Activation, converts
from onnxhub_keras.network import Layer, leaves
from onnxhub_keras.ops import shaping, spatial

LOOP_OPTIONS = "return_sequences return_state go_backwards stateful unroll zero_output_for_mask time_major use_cudnn"
_IGNORED = f"{LOOP_OPTIONS} implementation unit_forget_bias input_dim input_length"


def _like(states: Any, following: Value) -> Any:
    return [following] if isinstance(states, list | tuple) else following


@converts("SimpleRNNCell", ignores=_IGNORED)
def simple_cell(
    op: Builder,
    x: Value,
    states: Any,
    *,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array | int = 0,
    activation: Activation,
) -> Any:
    output = activation(x @ kernel + bias + leaves(states)[0] @ recurrent_kernel)
    return output, _like(states, output)


@converts("GRUCell", ignores=_IGNORED)
def gru_cell(
    op: Builder,
    x: Value,
    states: Any,
    *,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array | None = None,
    reset_after: bool = False,
    activation: Activation,
    recurrent_activation: Activation,
) -> Any:
    (previous,) = leaves(states)
    input_bias, recurrent_bias = (0, 0) if bias is None else bias if reset_after else (bias, 0)
    x_update, x_reset, x_new = shaping.split(op, x @ kernel + input_bias, 3, 1)
    h_update, h_reset, h_new = shaping.split(op, previous @ recurrent_kernel + recurrent_bias, 3, 1)
    update, reset = recurrent_activation(x_update + h_update), recurrent_activation(x_reset + h_reset)
    kept = reset * h_new if reset_after else (reset * previous) @ recurrent_kernel[:, 2 * len(recurrent_kernel) :]
    output = update * previous + (1 - update) * activation(x_new + kept)
    return output, _like(states, output)


def _lstm_gates(op: Builder, sums: Value, axis: int, carry: Value, activation: Activation, gate: Activation) -> Any:
    admit, forget, new, emit = shaping.split(op, sums, 4, axis)
    carry = gate(forget) * carry + gate(admit) * activation(new)
    output = gate(emit) * activation(carry)
    return output, [output, carry]


@converts("LSTMCell", ignores=_IGNORED)
def lstm_cell(
    op: Builder,
    x: Value,
    states: Any,
    *,
    kernel: Array,
    recurrent_kernel: Array,
    bias: Array | int = 0,
    activation: Activation,
    recurrent_activation: Activation,
) -> Any:
    return _lstm_gates(
        op, x @ kernel + states[0] @ recurrent_kernel + bias, 1, states[1], activation, recurrent_activation
    )


def convolve_input(op: Builder, cell: Layer, x: Value) -> Value:
    options = (cell.config[name] for name in ("strides", "padding", "data_format", "dilation_rate"))
    return spatial.conv(op, x, cell.weights["kernel"], *options)


@converts("ConvLSTMCell", ignores=f"{_IGNORED} strides padding dilation_rate rank")
def conv_lstm_cell(
    op: Builder,
    x: Value,
    states: Any,
    *,
    layer: Layer,
    recurrent_kernel: Array,
    bias: Array | None = None,
    data_format: str,
    activation: Activation,
    recurrent_activation: Activation,
) -> Any:
    sums = add_bias(op, convolve_input(op, layer, x), bias, data_format)
    sums = sums + spatial.conv(op, states[0], recurrent_kernel, padding="same", data_format=data_format)
    return _lstm_gates(op, sums, -1 if spatial.is_last(data_format) else 1, states[1], activation, recurrent_activation)


@converts("StackedRNNCells", ignores="cells")
def stacked_cells(op: Builder, x: Value, states: Any, *, layer: Layer, caller: LayerCaller) -> Any:
    following = []
    for cell, own in zip(layer.parts.values(), states, strict=True):
        x, new = caller.call(cell, x, leaves(own))
        following.append(new)
    return x, following
