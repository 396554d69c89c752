"""Recurrent layers, of `[steps, batch, channels, 1, 1]`. Further inputs and outputs are the states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxhub.ir import Array, Builder, Step, Value
from onnxhub_coreml.messages import Message, member
from onnxhub_coreml.network.arithmetic import activation
from onnxhub_coreml.network.table import layer, weights
from onnxhub_coreml.ops.recurrent import Activation, Lstm, run_directions, simple_cell
from onnxhub_coreml.ops.table import size

_LIMIT = 50.0
"""Of what goes into an activation, and by default of an LSTM's cell."""
_LSTM_GATES = ("input", "forget", "output", "block")


def _vectors(op: Builder, x: Value) -> Value:
    if x.rank != 5:
        raise ValueError(f"it needs 5 axes, and gets {x.type}")
    return op.Squeeze(x, [3, 4])


def _first_states(op: Builder, params: Message, x: Value, given: Sequence[Value], count: int) -> list[Value]:
    if given:
        return [op.Reshape(state, [-1, params.outputs]) for state in given]
    return [op.full([size(op, x, 1), params.outputs], 0, np.float32)] * count


def _results(output: Value, states: Sequence[Value]) -> list[Value]:
    return [output[..., None, None], *(state[None, :, :, None, None] for state in states)]


def _clipped(op: Builder, stated: Message) -> Activation:
    return lambda x: activation(op, stated, op.Clip(x, -_LIMIT, _LIMIT))


def _projected(op: Builder, params: Message, x: Value, matrix: Message, bias: Message) -> Value:
    items = _vectors(op, x[::-1] if params.reverseInput else x) @ weights(matrix, [params.outputs, params.inputs]).T
    return items + weights(bias, [params.outputs]) if params.hasBias else items


@layer("simpleRecurrent")
def simple_recurrent(op: Builder, params: Message, x: Value, *states: Value) -> list[Value]:
    items = _projected(op, params, x, params.weights, params.bias)
    recursion = weights(params.recursion, [params.outputs] * 2)
    (h,) = _first_states(op, params, x, states, 1)
    outputs, h = simple_cell(op, items, h, recursion, _clipped(op, params.activation))
    return _results(outputs if params.sequenceOutput else h[None], [h])


@layer("gru")
def gru(op: Builder, params: Message, x: Value, *states: Value) -> list[Value]:
    gate, squash = (_clipped(op, stated) for stated in params.activations)
    names = ("update", "reset", "output")
    items = [_projected(op, params, x, getattr(params, f"{n}Weights"), getattr(params, f"{n}Bias")) for n in names]
    recursion = {name: weights(getattr(params, f"{name}Recursion"), [params.outputs] * 2).T for name in names}

    def step(h: Value, update: Value, reset: Value, output: Value) -> Step:
        kept = gate(update + h @ recursion["update"])
        remembered = h * gate(reset + h @ recursion["reset"])
        h = (1 - kept) * squash(output + remembered @ recursion["output"]) + kept * h
        return Step([h], [h])

    h, outputs = op.scan(step, _first_states(op, params, x, states, 1), items)
    return _results(outputs if params.sequenceOutput else h[None], [h])


@layer("uniDirectionalLSTM", "biDirectionalLSTM")
def lstm(op: Builder, params: Message, x: Value, *states: Value) -> list[Value]:
    activations = (
        [params.activations, params.backwardActivations] if params.backwardActivations else [params.activations]
    )
    cells = [_lstm(op, params, *own) for own in zip(params.weightParams, activations, strict=True)]
    first = _first_states(op, params, x, states, 2 * len(cells))
    runs = list(zip(cells, first[::2], first[1::2], strict=True))
    whole = params.params.sequenceOutput
    return _results(*run_directions(op, _vectors(op, x), runs, is_reversed=params.reverseInput, whole_sequence=whole))


def _lstm(op: Builder, params: Message, stored: Message, activations: Sequence[Message]) -> Lstm:
    options, units = params.params, params.outputs

    def gates(part: str, shape: list[int], names: Sequence[str] = _LSTM_GATES) -> Array:
        return np.concatenate([weights(getattr(stored, name + part), shape) for name in names])

    matrix = gates("Weights", [units, params.inputs])
    bias = gates("Bias", [units]) if options.hasBias else np.zeros(4 * units, np.float32)
    bias[units : 2 * units] += options.forgetBias
    is_usual = [member(stated)[0] for stated in activations] == ["sigmoid", "tanh", "tanh"]
    return Lstm(
        matrix,
        gates("Recursion", [units, units]),
        bias,
        gates("Peephole", [units], _LSTM_GATES[:3]).reshape(3, units) if options.hasPeepholeVectors else None,
        None if is_usual else _lstm_activations(op, activations),
        options.cellClipThreshold or _LIMIT,
        options.coupledInputAndForgetGate,
    )


def _lstm_activations(op: Builder, stated: Sequence[Message]) -> list[Activation]:
    gate, block, output = stated
    return [_clipped(op, gate), _clipped(op, block), lambda c: activation(op, output, c)]
