"""Recurrent cells over `[steps, batch, inputs]`. A reversed one gives its results in the order in which it ran."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Step, Value
from onnxhub_coreml.ops.table import known, mil

Activation = Callable[[Value], Value]
_ACTIVATIONS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


@dataclass(frozen=True)
class Lstm:
    """One direction. Its gates are in the order input, forget, output, cell."""

    weights: Array
    recursion: Array
    bias: Array
    peepholes: Array | None = None
    activations: Sequence[Activation] | None = None
    """For the gates, the cell's input and the output. None stands for sigmoid, tanh and tanh."""
    cell_limit: float | None = None
    is_coupled: bool = False

    def run(self, op: Builder, x: Value, h: Value, c: Value) -> list[Value]:
        """Each step's output, and the last output and cell."""
        if self.activations or self.peepholes is not None or self.is_coupled or self._may_reach_limit(x, c):
            h, c, outputs = op.scan(functools.partial(self._step, op), [h, c], [x @ self.weights.T + self.bias])
            return [outputs, h, c]
        weights, recursion, bias = map(_in_onnx_order, (self.weights, self.recursion, self.bias))
        biases = np.concatenate([bias, np.zeros_like(bias)], axis=1)
        units = self.recursion.shape[1]
        outputs, h, c = op.node(
            "LSTM", x, weights, recursion, biases, None, h[None], c[None], hidden_size=units, outputs=3
        )
        return [op.Squeeze(outputs, [1]), op.Squeeze(h, [0]), op.Squeeze(c, [0])]

    def _may_reach_limit(self, x: Value, c: Value) -> bool:
        """ONNX's LSTM cannot clip its cell, which grows by at most 1 in a step."""
        if self.cell_limit is None:
            return False
        steps = x.dims[0]
        return c.const is None or not isinstance(steps, int) or steps + np.abs(c.const).max() > self.cell_limit

    def _step(self, op: Builder, h: Value, c: Value, item: Value) -> Step:
        gate, squash_input, squash_output = self.activations or (op.Sigmoid, op.Tanh, op.Tanh)
        admit, keep, show, block = op.node("Split", item + h @ self.recursion.T, axis=1, num_outputs=4, outputs=4)
        if self.peepholes is not None:
            admit, keep = admit + c * self.peepholes[0], keep + c * self.peepholes[1]
        admitted = gate(admit)
        c = c * (1 - admitted if self.is_coupled else gate(keep)) + admitted * squash_input(block)
        if self.cell_limit is not None:
            c = op.Clip(c, -self.cell_limit, self.cell_limit)
        if self.peepholes is not None:
            show = show + c * self.peepholes[2]
        h = gate(show) * squash_output(c)
        return Step([h, c], [h])


def _in_onnx_order(gates: Array) -> Array:
    admit, keep, show, block = np.split(gates, 4)
    return np.concatenate([admit, show, keep, block])[None]


def run_directions(
    op: Builder, x: Value, runs: Sequence[tuple[Lstm, Value, Value]], *, is_reversed: bool, whole_sequence: bool
) -> tuple[Value, list[Value]]:
    """The output of one or two directions, each with its first states; and the last `h` and `c` of each in turn."""
    outputs, states = [], []
    for is_second, (cell, h, c) in enumerate(runs):
        sequence, h, c = cell.run(op, x[::-1] if is_reversed or is_second else x, h, c)
        if is_second:
            sequence = sequence[::-1]
        outputs.append(sequence if whole_sequence else h[None])
        states += [h, c]
    return op.Concat(*outputs, axis=2), states


def _activation(op: Builder, name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise UnsupportedError(f"its activation {name} is not supported")
    return lambda x: op.node(_ACTIVATIONS[name], x)[0]


@mil
def lstm(
    op: Builder,
    x: Value,
    initial_h: Value,
    initial_c: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    weight_ih_back: Value | None = None,
    weight_hh_back: Value | None = None,
    bias_back: Value | None = None,
    *,
    direction: str = "forward",
    output_sequence: bool = False,
    recurrent_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    activation: str = "tanh",
) -> list[Value]:
    names = recurrent_activation, cell_activation, activation
    activations = None if names == ("sigmoid", "tanh", "tanh") else [_activation(op, name) for name in names]
    given = [(weight_ih, weight_hh, bias), (weight_ih_back, weight_hh_back, bias_back)]
    runs = []
    for place, _ in enumerate(_DIRECTIONS[direction]):
        weights, recursion, offsets = (None if part is None else known(part, "weight") for part in given[place])
        if weights is None or recursion is None:
            raise ValueError("it lacks the weights of the backward direction")
        offsets = np.zeros(len(weights), np.float32) if offsets is None else offsets
        own = slice(place * recursion.shape[1], (place + 1) * recursion.shape[1])
        runs.append((Lstm(weights, recursion, offsets, None, activations), initial_h[:, own], initial_c[:, own]))
    output, states = run_directions(op, x, runs, is_reversed=direction == "reverse", whole_sequence=output_sequence)
    return [output, op.Concat(*states[::2], axis=1), op.Concat(*states[1::2], axis=1)]


@mil
def rnn(
    op: Builder,
    x: Value,
    initial_h: Value,
    weight_ih: Value,
    weight_hh: Value,
    bias: Value | None = None,
    *,
    direction: str = "forward",
    output_sequence: bool = False,
    activation: str = "tanh",
) -> list[Value]:
    (is_reversed,) = _DIRECTIONS[direction]
    items = (x[::-1] if is_reversed else x) @ known(weight_ih, "weight").T
    items = items if bias is None else items + bias
    outputs, h = simple_cell(op, items, initial_h, known(weight_hh, "weight"), _activation(op, activation))
    return [outputs if output_sequence else h[None], h]


def simple_cell(op: Builder, items: Value, h: Value, recursion: Array, activation: Activation) -> tuple[Value, Value]:
    """Each step's output and the last, from inputs that have been through their weights."""

    def step(h: Value, item: Value) -> Step:
        h = activation(item + h @ recursion.T)
        return Step([h], [h])

    h, outputs = op.scan(step, [h], [items])
    return outputs, h
