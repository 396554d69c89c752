"""Recurrent layers and their wrappers."""

import functools
import operator
from typing import Any

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Builder, Value
from onnxhub_keras.caller import LayerCaller
from onnxhub_keras.layers.activations import activation_name
from onnxhub_keras.layers.cells import convolve_input
from onnxhub_keras.layers.table import LAYERS, converts, unknown_options
from onnxhub_keras.masks import Masked, MaskRules, mask_of
from onnxhub_keras.network import Layer, leaves, map_leaves
from onnxhub_keras.ops import reductions, shaping, spatial
from onnxhub_keras.ops.table import floating
from onnxhub_keras.sources.weight_names import CELL_OF

_NATIVE: dict[str, Any] = {"LSTMCell": "LSTM", "GRUCell": "GRU", "SimpleRNNCell": "RNN"}
_NATIVE_ACTIVATIONS = {
    **{name: nn.Activation(name.title()) for name in ("relu", "sigmoid", "softplus", "softsign", "tanh")},
    "copy": nn.Activation("Affine", 1.0, 0.0),
    "elu": nn.Activation("Elu", 1.0),
    "hard_sigmoid": nn.Activation("HardSigmoid", 1 / 6, 0.5),
    "leaky_relu": nn.Activation("LeakyRelu", 0.2),
}


def _as_native(cell: Layer) -> nn.Cell | None:
    """Runtimes have no float64 kernels for these ops."""
    if cell.kind not in _NATIVE or cell.dtype != np.float32 or unknown_options(cell):
        return None
    known = _NATIVE_ACTIVATIONS | ({"hard_sigmoid": nn.Activation("HardSigmoid", 0.2, 0.5)} if cell.legacy else {})
    inner, gate = (known.get(activation_name(cell, key) or "") for key in ("activation", "recurrent_activation"))
    if inner is None or gate is None:
        return None
    bias, reset_after = cell.weights.get("bias"), bool(cell.config.get("reset_after"))
    biases = tuple(bias) if bias is not None and reset_after else (bias, None)
    kernels = cell.weights["kernel"], cell.weights["recurrent_kernel"]
    return nn.Cell(_NATIVE[cell.kind], *kernels, biases[0], biases[1], inner, gate, reset_after)


def _zero_state(caller: LayerCaller, cell: Layer, x: Value) -> list[Any]:
    op, batch = caller.op, caller.op.size(x, 0)
    if cell.kind == "StackedRNNCells":
        return [_zero_state(caller, inner, x) for inner in cell.parts.values()]
    if cell.kind not in LAYERS:
        return caller.custom_initial_state(cell, batch)
    if cell.kind == "ConvLSTMCell":
        axis = -1 if spatial.is_last(cell.config["data_format"]) else 1
        gate = shaping.split(op, convolve_input(op, cell, x[:, 0]), 4, axis)[0]
        return [op.full(op.Shape(gate), 0, cell.dtype).refine(gate.shape)] * 2
    return [op.full([batch, len(cell.weights["recurrent_kernel"])], 0, cell.dtype)] * (1 + (cell.kind == "LSTMCell"))


def _recur(
    caller: LayerCaller, layer: Layer, x: Value, given: Any, mask: Value | None, zero_masked: bool
) -> nn.Recurrence:
    """Runs a recurrent layer. The sequence comes in the input's order of time, even if the layer goes backwards."""
    op, cell, config = caller.op, layer.parts["cell"], layer.config
    x, mask = floating(op, x).astype(layer.dtype), None if mask is None else mask.astype(bool)
    if config.get("time_major"):
        x, mask = shaping.swapaxes(op, x, 0, 1), None if mask is None else shaping.swapaxes(op, mask, 0, 1)
    state = None if given is None else [op.constant(part, layer.dtype) for part in leaves(given)]
    if state is None and config.get("stateful"):
        state = caller.states.get(layer)
    options: Any = {"mask": mask, "backwards": bool(config.get("go_backwards")), "zero_masked": zero_masked}

    if native := _as_native(cell):
        result = nn.recurrent(op, native, x, state, **options)
    else:
        zeros = _zero_state(caller, cell, x)

        def step(item: Value, current: list[Value]) -> tuple[Value, list[Value]]:
            rest = iter(current)
            output, following = caller.call(cell, item, map_leaves(lambda _: next(rest), zeros))
            return output, leaves(following)

        result = nn.scan_cell(op, step, x, state or leaves(zeros), **options)
    if config.get("stateful"):
        caller.states[layer] = result.state
    return result


def _output(op: Builder, layer: Layer, result: nn.Recurrence, reversed_: bool) -> Value:
    if not layer.config.get("return_sequences"):
        return result.last
    y = result.sequence[:, ::-1] if reversed_ else result.sequence
    return shaping.swapaxes(op, y, 0, 1) if layer.config.get("time_major") else y


def _split_inputs(inputs: Any, initial_state: Any, layer: Layer) -> tuple[Value, Any]:
    """Keras 2 lists the initial state among the inputs."""
    x, *state = leaves(inputs)
    if state and (not layer.legacy or layer.config.get("num_constants")):
        raise UnsupportedError("a recurrent layer with several inputs, or with constants, has no converter")
    return x, state or initial_state


@converts("RNN", *CELL_OF, masks="own", ignores=None)
def recurrent(
    op: Builder,
    inputs: Any,
    initial_state: Any = None,
    mask: Any = None,
    *,
    layer: Layer,
    caller: LayerCaller,
    rules: MaskRules,
) -> Any:
    """The options are checked on the cell, which has them all."""
    config, (x, state), mask = layer.config, _split_inputs(inputs, initial_state, layer), leaves(mask)[0]
    result = _recur(caller, layer, x, state, mask, bool(config.get("zero_output_for_mask")))
    y = _output(op, layer, result, bool(config.get("go_backwards")))
    y = Masked(
        y,
        (mask_of(x) if mask is None else mask) if config.get("return_sequences") and rules.sequences_pass_on else None,
    )
    return [y, *result.state] if config.get("return_state") else y


@converts("Bidirectional", masks="own", ignores="backward_layer")
def bidirectional(
    op: Builder,
    inputs: Any,
    initial_state: Any = None,
    mask: Any = None,
    *,
    layer: Layer,
    caller: LayerCaller,
    rules: MaskRules,
    merge_mode: str | None,
) -> Any:
    (x, state), mask = _split_inputs(inputs, initial_state, layer), leaves(mask)[0]
    pair = layer.parts["forward_layer"], layer.parts["backward_layer"]
    if any("cell" not in part.parts for part in pair):
        raise UnsupportedError(f"Bidirectional converts around Keras's own recurrent layers, and not {pair[0].kind}")
    sequences, given = bool(pair[0].config.get("return_sequences")), leaves(state)
    halves = (None, None) if state is None else (given[: len(given) // 2], given[len(given) // 2 :])
    results = [_recur(caller, part, x, half, mask, sequences) for part, half in zip(pair, halves, strict=True)]
    ys = [
        _output(op, part, result, bool(part.config.get("go_backwards")) != is_second)
        for is_second, (part, result) in enumerate(zip(pair, results, strict=True))
    ]
    if merge_mode == "concat":
        ys = [shaping.concatenate(op, ys, -1)]
    elif merge_mode is not None:
        merged = functools.reduce({"sum": operator.add, "ave": operator.add, "mul": operator.mul}[merge_mode], ys)
        ys = [merged / 2 if merge_mode == "ave" else merged]
    mask = mask_of(x) if mask is None else mask
    ys = [Masked(y, mask if sequences and rules.sequences_pass_on else None) for y in ys]
    ys += [*results[0].state, *results[1].state] if pair[0].config.get("return_state") else []
    return ys[0] if len(ys) == 1 else ys


@converts("TimeDistributed", masks="own")
def time_distributed(
    op: Builder, inputs: Any, mask: Any = None, *, layer: Layer, caller: LayerCaller, rules: MaskRules
) -> Any:
    """The steps are laid end to end as one batch."""
    first, mask = leaves(inputs)[0], leaves(mask)[0]

    def joined(x: Value) -> Value:
        return op.Reshape(x, op.vector(-1, op.Shape(x)[2:]))

    def parted(y: Value) -> Value:
        return op.Reshape(y, op.vector(op.Shape(first)[:2], op.Shape(y)[1:])).refine((*first.dims[:2], *y.dims[1:]))

    def result(y: Value) -> Value:
        if not layer.legacy:
            return Masked(parted(y), mask if rules.sequences_pass_on else None)
        if (inner := mask_of(y)) is not None:
            return Masked(parted(y), parted(inner))
        # Where the inner layer ends the mask, a step counts if any part of it did.
        return Masked(parted(y), None if mask is None else reductions.any_(op, mask, list(range(2, mask.rank))))

    inner_mask = joined(mask) if mask is not None and mask.rank > 2 else None
    return map_leaves(
        result, caller.call(layer.parts["layer"], map_leaves(lambda x: Masked(joined(x), inner_mask), inputs))
    )
