"""The block LSTM and GRU ops, and loops that were found to be an LSTM or a GRU."""

from typing import Any

import numpy as np

from onnxhub import nn
from onnxhub.ir import Array, Builder, Step, Value
from onnxhub_tf.graph.nodes import Node
from onnxhub_tf.ops.control import filled_with, trip_count
from onnxhub_tf.ops.lists import stacked
from onnxhub_tf.ops.operands import arange, long, move_axis, scalar, size
from onnxhub_tf.ops.shapes import pad
from onnxhub_tf.ops.table import converts


def _swapped(x: Value) -> Value:
    return move_axis(x, 0, 1)


@converts("_Recurrence", anything=True)
def recurrence(
    op: Builder, *inputs: Any, cell: nn.Cell, roles: list[str], limits: int, masking: str, zero_masked: bool
) -> list[Any]:
    """The inputs are the loop's first values, its limits, the list of inputs, then the mask or the lengths."""
    first, (steps, *rest) = inputs[: len(roles)], inputs[len(roles) + limits :]
    trips = trip_count(op, inputs[len(roles) : len(roles) + limits])
    x = _swapped(stacked(op, steps)[:trips]).refine((None, None, len(cell.kernel)))
    mask = None
    if masking == "lengths":
        mask = arange(op, size(x, 1)) < long(rest[0])[:, None]
    elif masking:
        flags = stacked(op, rest[0])[:trips]
        mask = _swapped(flags if flags.rank == 2 else flags[:, :, 0])
    units = len(cell.recurrent_kernel)
    # A loop would broadcast a state or mask of one row.
    state = [op.Expand(first[roles.index(r)], op.vector(size(x, 0), units)) for r in ("hidden", "cell") if r in roles]
    mask = None if mask is None else op.Expand(mask, op.Shape(x)[:2])
    run = nn.recurrent(op, cell, x, state, mask=mask, zero_masked=zero_masked)

    def result(role: str, start: Any) -> Any:
        if role == "counter":
            return trips.astype(start.dtype)
        if role in ("sequence", "final"):
            return filled_with(op, start, _swapped(run.sequence) if role == "sequence" else run.last[None])
        return run.last if role == "output" else run.state[role == "cell"]

    return [result(role, start) for role, start in zip(roles, first, strict=True)]


def lstm_cell(weights: Array, bias: Array, forget_bias: float, order: str) -> nn.Cell:
    """From one matrix for the input and the state, with its gates in this order."""
    units = len(bias) // 4
    columns = np.concatenate([np.arange(units) + order.index(gate) * units for gate in "ifco"])
    shifted = bias[columns] + np.repeat(np.array([0, forget_bias, 0, 0], bias.dtype), units)
    return nn.Cell("LSTM", weights[:-units, columns], weights[-units:, columns], shifted)


def _gates(op: Builder, total: Value, order: str) -> list[Value]:
    parts = op.node("Split", total, axis=-1, num_outputs=4)
    return [parts[order.index(gate)] for gate in "ifco"]


def _lstm_step(op: Builder, gates: list[Value], before: Value, peepholes: Any, node: Node) -> list[Value]:
    """The op's seven results: i, cs, f, o, ci, co, h."""
    (i, f, c, o), clip = gates, node.attrs["cell_clip"]
    f = f + node.attrs.get("forget_bias", 0.0)
    if node.attrs["use_peephole"]:
        i, f = i + before * peepholes[0], f + before * peepholes[1]
    i, f, c = op.Sigmoid(i), op.Sigmoid(f), op.Tanh(c)
    state = i * c + f * before
    state = op.Clip(state, -clip, clip) if clip > 0 else state
    o = op.Sigmoid(o + state * peepholes[2] if node.attrs["use_peephole"] else o)
    return [i, state, f, o, c, op.Tanh(state), o * op.Tanh(state)]


@converts("LSTMBlockCell")
def lstm_block_cell(
    op: Builder, *inputs: Value, node: Node, forget_bias: float, cell_clip: float, use_peephole: bool
) -> list[Value]:
    x, state, hidden, weights, *peepholes, bias = inputs
    return _lstm_step(op, _gates(op, op.Concat(x, hidden, axis=1) @ weights + bias, "icfo"), state, peepholes, node)


@converts("BlockLSTM", "BlockLSTMV2", note="a Scan with peepholes or cell_clip")
def block_lstm(
    op: Builder, *inputs: Value, node: Node, cell_clip: float, use_peephole: bool, forget_bias: float = 0.0
) -> list[Value]:
    count, whole, state, hidden, weights, *peepholes, bias = inputs
    x, order = whole[: scalar(count)], "icfo" if node.op == "BlockLSTM" else "ifco"
    if use_peephole or cell_clip > 0 or weights.const is None or bias.const is None or x.dtype != np.float32:

        def turn(state: Value, hidden: Value, item: Value) -> Step:
            gates = _gates(op, op.Concat(item, hidden, axis=1) @ weights + bias, order)
            results = _lstm_step(op, gates, state, peepholes, node)
            return Step([results[1], results[6]], results)

        results = op.scan(turn, [state, hidden], [x])[2:]
    else:
        cell = lstm_cell(weights.const, bias.const, forget_bias, order)
        outputs = _swapped(nn.recurrent(op, cell, _swapped(x), [hidden, state]).sequence)
        # ONNX's LSTM keeps the gates to itself. Where they are read, they follow from its outputs.
        earlier = op.Concat(hidden[None], outputs[:-1], axis=0)
        gates = _gates(op, op.Concat(x, earlier, axis=2) @ weights + bias, order)

        def carry(state: Value, *gates: Value) -> Step:
            results = _lstm_step(op, list(gates), state, peepholes, node)
            return Step([results[1]], results[:6])

        results = [*op.scan(carry, [state], gates)[1:], outputs]
    if x is whole:
        return results
    amounts = op.Reshape(op.vector(0, size(whole, 0) - scalar(count), 0, 0, 0, 0), [3, 2])
    return [pad(op, result, amounts).refine((*whole.dims[:2], state.dims[1])) for result in results]


@converts("GRUBlockCell")
def gru_block_cell(
    op: Builder, x: Value, hidden: Value, gate_weights: Value, weights: Value, gate_bias: Value, bias: Value
) -> list[Value]:
    gates = op.Sigmoid(op.Concat(x, hidden, axis=1) @ gate_weights + gate_bias)
    reset, update = op.node("Split", gates, axis=1, num_outputs=2)
    candidate = op.Tanh(op.Concat(x, hidden * reset, axis=1) @ weights + bias)
    return [reset, update, candidate, update * (hidden - candidate) + candidate]
