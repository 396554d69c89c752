"""cuDNN's recurrent networks, as ONNX's own."""

from typing import Any

import numpy as np

from onnxhub import UnsupportedError, nn
from onnxhub.ir import Array, Builder, Value
from onnxhub_tf.ops.operands import arange, fixed_dim, flat, known, long, move_axis, size
from onnxhub_tf.ops.table import converts

# For each mode: the kind of cell, where each of Keras's gates lies in cuDNN's order, and the activation.
_MODES: dict[str, tuple[Any, list[int], str]] = {
    "lstm": ("LSTM", [0, 1, 2, 3], "Tanh"),
    "gru": ("GRU", [1, 0, 2], "Tanh"),
    "rnn_tanh": ("RNN", [0], "Tanh"),
    "rnn_relu": ("RNN", [0], "Relu"),
}


def _cells(packed: Array, mode: str, width: int, units: int, directions: int) -> list[nn.Cell]:
    """The parameters are each cell's input and recurrent matrices, gate by gate, then each cell's two biases."""
    kind, order, function = _MODES[mode]
    rows, widths = len(order) * units, [width] * directions
    while (needed := rows * sum(inputs + units + 2 for inputs in widths)) < packed.size:
        widths += [units * directions] * directions
    if needed != packed.size:
        raise UnsupportedError(f"its {packed.size} parameters make no whole layers of {units} units")
    columns = [count for inputs in widths for count in (inputs, units)] + [1, 1] * len(widths)
    parts = np.split(packed, np.cumsum(columns)[:-1] * rows)
    parts = [part.reshape(len(order), units, -1)[order].reshape(rows, -1).T for part in parts]
    matrices, biases = parts[: len(parts) // 2], [part[0] for part in parts[len(parts) // 2 :]]
    return [
        nn.Cell(kind, kernel, recurrent, first, second, nn.Activation(function), reset_after=kind == "GRU")
        for kernel, recurrent, first, second in zip(
            matrices[::2], matrices[1::2], biases[::2], biases[1::2], strict=True
        )
    ]


@converts("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", note="without projection")
def cudnn_rnn(
    op: Builder,
    x: Value,
    hidden: Value,
    state: Value,
    parameters: Value,
    lengths: Value | None = None,
    *,
    rnn_mode: str,
    direction: str,
    dropout: float,
    is_training: bool,
    time_major: bool = True,
) -> list[Value]:
    directions = 2 if direction == "bidirectional" else 1
    width, units = fixed_dim(x, 2, "input width"), fixed_dim(hidden, 2, "state width")
    cells = _cells(known(parameters, "weights"), rnn_mode, width, units, directions)
    if dropout and is_training and len(cells) > directions:
        raise UnsupportedError("it drops units out between its layers: export the model for inference")
    x = move_axis(x, 0, 1) if time_major else x
    starts = [part if time_major else move_axis(part, 0, 1) for part in [hidden, state][: 1 + (rnn_mode == "lstm")]]
    mask = None if lengths is None else arange(op, size(x, 1)) < long(lengths)[:, None]
    runs: list[nn.Recurrence] = []
    for index, cell in enumerate(cells):
        start, backwards = [part[index] for part in starts], bool(index % directions)
        runs.append(nn.recurrent(op, cell, x, start, mask=mask, backwards=backwards, zero_masked=True))
        if len(runs) % directions == 0:
            x = op.Concat(*(run.sequence for run in runs[-directions:]), axis=2)
    axis = int(not time_major)
    finals = zip(*(run.state for run in runs), strict=True)
    stacked = [op.Concat(*(op.Unsqueeze(part, [axis]) for part in parts), axis=axis) for parts in finals]
    return [move_axis(x, 0, 1) if time_major else x, *stacked]


@converts("CudnnRNNCanonicalToParams")
def packed_parameters(op: Builder, *inputs: Value, rnn_mode: str, direction: str, dropout: float) -> Value:
    """A checkpoint holds the matrices and biases apart. They follow the counts of layers, units and inputs."""
    return op.Concat(*map(flat, inputs[3:]), axis=0)
