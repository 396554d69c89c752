"""Avoids the forms that OpenVINO loads, and then computes wrongly."""

from typing import Any

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.opsets.lowering import Lowerer
from onnxhub.opsets.table import ALWAYS, lowering

_REDUCTIONS = ("Sum", "Max", "Mean", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")
_SATURATING = 1e30


@lowering("Greater", "GreaterOrEqual", below=ALWAYS)
def mirrored(op: Lowerer, a: Value, b: Value) -> Any:
    """It finds NaN greater than any number, but rightly less than none."""
    if not op.plan.has("floats compare by Less") or a.dtype.kind != "f":
        return NotImplemented
    return op.node(op.name.replace("Greater", "Less"), b, a)


@lowering(*(f"Reduce{kind}" for kind in _REDUCTIONS), "GlobalAveragePool", "GlobalMaxPool", below=ALWAYS)
def at_rank_four(op: Lowerer, x: Value, axes: Value | None = None, **attributes: Any) -> Any:
    """It fuses a following constant per channel into a reduction, and at rank 3 takes the wrong channels."""
    if not op.plan.has("no reductions at rank 3") or x.shape is None or x.rank != 3:
        return NotImplemented
    if op.name.startswith("Global"):
        return op.Squeeze(op.node(op.name, op.Unsqueeze(x, [3]))[0], [3])
    if axes is None or axes.const is None or not axes.const.size or 1 in axes.const % 3:
        return NotImplemented
    (reduced,) = op.node(op.name, op.Unsqueeze(x, [3]), [*axes.const % 3, 3], **attributes)
    return op.Squeeze(reduced, [3]) if attributes.get("keepdims", 1) else reduced


@lowering("LSTM", "GRU", "RNN", below=ALWAYS)
def forwards(op: Lowerer, x: Value, *others: Value | None, direction: str = "forward", **attributes: Any) -> Any:
    """It gets a reverse layer wrong when a forward one of the same shape is beside it."""
    has_lengths = len(others) > 3 and others[3] is not None
    if direction != "reverse" or has_lengths or attributes.get("layout") or not op.plan.has("plain recurrence"):
        return NotImplemented
    y, *state = op.node(op.name, x[::-1], *others, outputs=len(op.results), **attributes)
    return [y[::-1], *state]


@lowering("LSTM", "GRU", "RNN", below=ALWAYS)
def without_lengths(
    op: Lowerer, x: Value, w: Value, r: Value, bias: Any = None, lengths: Any = None, *state: Any, **attributes: Any
) -> Any:
    """It runs every row to the end, whatever its length. So the state is read from the row's last step."""
    if lengths is None or not op.plan.has("plain recurrence"):
        return NotImplemented
    if attributes.get("direction", "forward") != "forward" or attributes.get("layout") or "clip" in attributes:
        raise UnsupportedError(f"{op.name} with lengths and a direction, layout or clip is not available")
    lengths, batch = lengths.astype(np.int64), op.size(x, 1)
    within = (op.Range(0, op.size(x, 0), 1)[:, None] < lengths)[:, :, None]
    if op.name == "LSTM":
        if attributes.get("activations", ["Sigmoid"])[0] not in ("Sigmoid", "HardSigmoid"):
            raise UnsupportedError("LSTM with lengths and gates that are no sigmoids is not available")
        # No output has each step's cell. One more feature holds it past the end: input gate shut, forget gate open.
        holding = np.repeat([-_SATURATING, 0, _SATURATING, 0], attributes["hidden_size"])[None, :, None]
        x = op.Concat(op.Where(within, x, 0), op.Not(within).astype(x.dtype), axis=2)
        w = op.Concat(w, op.constant(holding.clip(np.finfo(x.dtype).min, np.finfo(x.dtype).max), x.dtype), axis=2)
    y, _, *cell = op.node(op.name, x, w, r, bias, None, *state, outputs=max(len(op.results), 2), **attributes)
    y = op.Where(within[:, None], y, 0)
    last = op.take(op.Flatten(y, axis=3), op.Max(lengths - 1, 0) * batch + op.Range(0, batch, 1), 0)
    return [y, last[None], *cell]
