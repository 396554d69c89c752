"""Recurrent layers: LSTM, GRU and the simple RNN as ONNX's own ops, and any other cell as a Scan.

A masked step leaves the state as it was, and repeats the previous output, which starts at zero. A mask may have holes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from onnxhub.ir import Array, Builder, Step, Value

# Where each of ONNX's gates lies in Keras's order: input, forget, cell, output; and update, reset, hidden.
_GATES = {"LSTM": [0, 3, 1, 2], "GRU": [0, 1, 2], "RNN": [0]}


class Activation(NamedTuple):
    """One of the functions that ONNX's recurrent ops know, such as `Activation("HardSigmoid", 0.2, 0.5)`."""

    name: str
    alpha: float | None = None
    beta: float | None = None


@dataclass(frozen=True, eq=False)
class Cell:
    """Weights in Keras's layout: `[inputs, gates * units]` and `[units, gates * units]`."""

    kind: Literal["LSTM", "GRU", "RNN"]
    kernel: Array
    recurrent_kernel: Array
    bias: Array | None = None
    recurrent_bias: Array | None = None
    activation: Activation = Activation("Tanh")  # noqa: RUF009
    gate_activation: Activation = Activation("Sigmoid")  # noqa: RUF009
    reset_after: bool = False
    """Whether a GRU applies its reset gate after the product with the recurrent kernel."""


class Recurrence(NamedTuple):
    """What a recurrent cell gives for a sequence."""

    sequence: Value
    """The output of every step, `[batch, time, ...]`, in the input's order of time."""
    last: Value
    """The output of the step that ran last."""
    state: list[Value]


def recurrent(
    op: Builder,
    cell: Cell,
    x: Value,
    state: Sequence[Value] | None = None,
    *,
    mask: Value | None = None,
    backwards: bool = False,
    zero_masked: bool = False,
) -> Recurrence:
    """Runs the cell over `x`, `[batch, time, inputs]`. With `zero_masked`, a masked step gives zeros."""
    if mask is None:
        y, *final = _native(op, cell, op.Transpose(x, perm=[1, 0, 2]), state, None, backwards)
        return Recurrence(op.Transpose(y, perm=[1, 0, 2]), final[0], final)

    # The ops know only a length for each row. So the steps that count go to the front, and come back afterwards.
    batch, time = op.size(x, 0), op.size(x, 1)
    rows = op.Range(0, batch, 1)
    counts = op.CumSum(mask.astype(np.int64), 1, reverse=int(backwards) or None)
    end = 0 if backwards else -1
    _, order = op.node("TopK", op.Where(mask, -counts, -time - 1).astype(np.float32), op.vector(time))
    packed = op.Gather(op.Flatten(x, axis=2), op.Transpose(order, perm=[1, 0]) + rows * time)
    lengths = op.Max(counts[:, end], 1).astype(np.int32)
    y, *final = _native(op, cell, packed.refine((x.dims[1], x.dims[0], None)), state, lengths, False)

    unpacked = op.Gather(op.Flatten(y, axis=2), op.Max(counts - 1, 0) * batch + rows[:, None])
    speaks = mask if zero_masked else counts > 0
    sequence = op.Where(speaks[:, :, None], unpacked, 0).refine((*x.dims[:2], None))
    ran = (counts[:, end] > 0)[:, None]
    kept = [op.Where(ran, new, 0 if state is None else state[place]) for place, new in enumerate(final)]
    return Recurrence(sequence, op.Where(speaks[:, end, None], final[0], 0), kept)


def _native(
    op: Builder, cell: Cell, x: Value, state: Sequence[Value] | None, lengths: Value | None, backwards: bool
) -> list[Value]:
    """Time comes first in `x` and in the first result. The states follow."""
    units, gates = len(cell.recurrent_kernel), _GATES[cell.kind]

    def ordered(weights: Array | None) -> Array:
        columns = np.zeros(units * len(gates)) if weights is None else weights.T
        return columns.reshape(len(gates), units, -1)[gates].reshape(1, *columns.shape).astype(x.dtype, copy=False)

    inner, gate = cell.activation, cell.gate_activation
    functions = {"LSTM": [gate, inner, inner], "GRU": [gate, inner], "RNN": [inner]}[cell.kind]
    attributes: dict[str, Any] = {"linear_before_reset": 1} if cell.reset_after else {}
    results = op.node(
        cell.kind,
        x,
        ordered(cell.kernel),
        ordered(cell.recurrent_kernel),
        np.concatenate([ordered(cell.bias), ordered(cell.recurrent_bias)], axis=1),
        lengths,
        *(part[None] for part in state or ()),
        outputs=3 if cell.kind == "LSTM" else 2,
        hidden_size=units,
        direction="reverse" if backwards else None,
        activations=[function.name for function in functions],
        activation_alpha=[function.alpha for function in functions if function.alpha is not None] or None,
        activation_beta=[function.beta for function in functions if function.beta is not None] or None,
        **attributes,
    )
    y, *final = keeping_nan(op, x, lengths, "reverse" if backwards else "forward", results)
    return [op.Squeeze(y, [1]), *(op.Squeeze(part, [0]) for part in final)]


def keeping_nan(op: Builder, x: Value, lengths: Value | None, direction: str, results: Sequence[Value]) -> list[Value]:
    """The outputs of one of ONNX's recurrent ops, with NaN from the step on at which `x` has one.

    onnxruntime clips what goes into a gate, and so makes a number of a NaN. Frameworks carry it along.
    """
    if op.inputs and all(given.dtype.kind != "f" for given in op.inputs):
        return list(results)
    sums = op.ReduceSum(x, [2], keepdims=0)
    is_nan = op.IsNaN(sums)
    if lengths is not None:
        is_nan = is_nan & (op.Range(0, op.size(x, 0), 1)[:, None] < lengths.astype(np.int64))
    steps = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    counts = is_nan.astype(np.float32)
    seen = op.Concat(*(op.CumSum(counts, 0, reverse=int(back) or None)[:, None] for back in steps), axis=1)
    # Old releases of onnxruntime keep an empty axis that they sum over, so it gets one more step.
    seen_at_all = op.ReduceSum(op.Pad(counts, [1, 0, 0, 0]), [0])

    def marks(count: Value) -> Value:
        return op.Where(count > 0, np.array(np.nan, x.dtype), np.array(0, x.dtype))[..., None]

    y, *final = results
    return [y + marks(seen), *(part + marks(seen_at_all) for part in final)]


def scan_cell(
    op: Builder,
    step: Callable[[Value, list[Value]], tuple[Value, Sequence[Value]]],
    x: Value,
    state: Sequence[Value],
    *,
    mask: Value | None = None,
    backwards: bool = False,
    zero_masked: bool = False,
) -> Recurrence:
    """As `recurrent`, for any cell. `step(item, state)` gives the output and the next state."""

    def swapped(value: Value) -> Value:
        return op.Transpose(value, perm=[1, 0, *range(2, value.rank)])

    def in_turn(value: Value) -> Value:
        return value[::-1] if backwards else value

    def choose(counts: Value, new: Value, old: Value | int) -> Value:
        return op.Where(counts[(..., *[None] * (new.rank - counts.rank))], new, old)

    def turn(*given: Value) -> Step:
        current, (item, *counts) = list(given[: len(state)]), given[len(state) :]
        output, following = step(item, current)
        if counts:
            following = [choose(counts[0], new, old) for new, old in zip(following, current, strict=True)]
        return Step(following, [output])

    sequences = [in_turn(swapped(value)) for value in (x, mask) if value is not None]
    *final, outputs = op.scan(turn, state, sequences)
    if mask is not None:
        speaks = sequences[1]
        if not zero_masked:
            outputs, speaks = _repeat_previous(op, outputs, speaks)
        outputs = choose(speaks, outputs, 0)
    return Recurrence(swapped(in_turn(outputs)), outputs[-1], final)


def _repeat_previous(op: Builder, outputs: Value, mask: Value) -> tuple[Value, Value]:
    """For each step of `[time, batch, ...]`, the output of the latest step that counted, and whether there was one."""
    time, batch = op.size(mask, 0), op.size(mask, 1)
    counts = op.CumSum(mask.astype(np.int64), 0)
    _, order = op.node("TopK", op.Where(mask, -counts, -time - 1).astype(np.float32), op.vector(time), axis=0)
    latest = op.GatherElements(order, op.Max(counts - 1, 0), axis=0)
    flat = op.Reshape(outputs, op.vector(time * batch, op.Shape(outputs)[2:]))
    return op.Gather(flat, latest * batch + op.Range(0, batch, 1)).refine(outputs.shape), counts > 0
