"""Avoids the forms that OpenVINO loads, and then computes wrongly."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ir.graphs import all_nodes
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.control import scan
from onnxhub.opsets.rules.reductions import REDUCTIONS
from onnxhub.opsets.rules.signals import signal_axis
from onnxhub.opsets.table import Result, workaround
from onnxhub.targets.quirks import Quirk

_SATURATING = 1e30


@workaround(Quirk.FLOATS_COMPARE_BY_LESS, "Greater", "GreaterOrEqual", last=True)
def mirrored(op: Lowerer, a: Value, b: Value) -> Result:
    """It finds NaN greater than any number, but rightly less than none."""
    if a.dtype.kind != "f":
        return None
    return op.node(op.name.replace("Greater", "Less"), b, a)


@workaround(Quirk.PLAIN_CONTROL_FLOW, "Scan")
def scan_as_loop(op: Lowerer, *inputs: Value, body: ir.Graph, **attributes: Any) -> Result:
    own = {body, *(node.graph for node in all_nodes(body))}
    read = (raw for node in all_nodes(body) for raw in node.inputs if raw is not None and raw.const_value is None)
    if all(raw.graph in own for raw in read):
        return None
    return scan(op, *inputs, body=body, **attributes)


@workaround(Quirk.PLAIN_CONTROL_FLOW, "Loop", last=True)
def never_negative_turns(op: Lowerer, trips: Value | None, *others: Value | None, body: ir.Graph) -> Result:
    if trips is None:
        return None
    return op.old("Loop", op.Max(trips, 0), *others, body=body)


@workaround(Quirk.PLAIN_CONTROL_FLOW, "If")
def refuse_unknown_ranks(op: Lowerer, condition: Value, **branches: ir.Graph) -> Result:
    if any(result.shape is None and not result.sequence for result in op.results):
        raise UnsupportedError("an If whose branches differ in rank is not available")
    return None


@workaround(Quirk.NO_REDUCTIONS_AT_RANK_3, *REDUCTIONS)
def reduce_at_rank_4(op: Lowerer, x: Value, axes: Value | None = None, **attributes: Any) -> Result:
    if len(x.shape or ()) != 3 or axes is None or axes.const is None:
        return None
    reduced_axes = axes.const % 3
    if not reduced_axes.size or 1 in reduced_axes:  # no channels are left to mistake
        return None
    (reduced,) = op.node(op.name, op.Unsqueeze(x, [3]), [*reduced_axes, 3], **attributes)
    if attributes.get("keepdims", 1):
        return op.Squeeze(reduced, [3])
    return reduced


@workaround(Quirk.NO_REDUCTIONS_AT_RANK_3, "GlobalAveragePool", "GlobalMaxPool", last=True)
def pool_at_rank_4(op: Lowerer, x: Value) -> Result:
    if len(x.shape or ()) != 3:
        return None
    (pooled,) = op.node(op.name, op.Unsqueeze(x, [3]))
    return op.Squeeze(pooled, [3])


@workaround(Quirk.PLAIN_DFT, "DFT")
def two_sided_dft(
    op: Lowerer, x: Value, length: Value | None = None, axis: Value | None = None, inverse: int = 0, onesided: int = 0
) -> Result:
    if not onesided or op.plan.opset < 17:
        return None
    if inverse:
        raise UnsupportedError("an inverse one-sided DFT is not available")
    chosen = signal_axis(op, x, axis)
    spectrum = op.DFT(x, length, chosen)
    bins = op.size(spectrum, chosen) / 2 + 1
    return op.Slice(spectrum, [0], op.vector(bins), [chosen])


@workaround(Quirk.PLAIN_DFT, "DFT", last=True)
def dft_along_axis_1(
    op: Lowerer, x: Value, length: Value | None = None, axis: Value | None = None, **attributes: int
) -> Result:
    chosen = signal_axis(op, x, axis)
    if chosen == 1:
        return None
    if chosen == 0:
        return op.Squeeze(op.DFT(x[None], length, 1, **attributes), [0])
    swapped = list(range(x.rank))
    swapped[1], swapped[chosen] = chosen, 1
    return op.Transpose(op.DFT(op.Transpose(x, perm=swapped), length, 1, **attributes), perm=swapped)


@workaround(Quirk.PLAIN_RECURRENCE, "LSTM", "GRU", "RNN")
def forwards(op: Lowerer, x: Value, *others: Value | None, direction: str = "forward", **attributes: Any) -> Result:
    """A reverse layer, as a forward one over the reversed sequence."""
    has_lengths = len(others) > 3 and others[3] is not None
    if direction != "reverse" or has_lengths or attributes.get("layout"):
        return None
    y, *state = op.node(op.name, x[::-1], *others, outputs=len(op.results), **attributes)
    return [y[::-1], *state]


@workaround(Quirk.PLAIN_RECURRENCE, "LSTM", "GRU", "RNN")
def without_lengths(
    op: Lowerer,
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    *state: Value | None,
    **attributes: Any,
) -> Result:
    """It runs every row to the end, whatever its length. So the state is read from the row's last step."""
    if lengths is None:
        return None
    if attributes.get("direction", "forward") != "forward" or attributes.get("layout") or "clip" in attributes:
        raise UnsupportedError(f"{op.name} with lengths and a direction, layout or clip is not available")
    lengths = lengths.astype(np.int64)
    batch = op.size(x, 1)
    within = (op.Range(0, op.size(x, 0), 1)[:, None] < lengths)[:, :, None]
    if op.name == "LSTM":
        if attributes.get("activations", ["Sigmoid"])[0] not in ("Sigmoid", "HardSigmoid"):
            raise UnsupportedError("LSTM with lengths and gates that are no sigmoids is not available")
        x, w = _holding_the_cell(op, x, w, within, attributes["hidden_size"])
    y, _, *cell = op.node(op.name, x, w, r, bias, None, *state, outputs=max(len(op.results), 2), **attributes)
    y = op.Where(within[:, None], y, 0)
    steps = op.Flatten(y, axis=3)
    last_steps = op.Max(lengths - 1, 0) * batch + op.Range(0, batch, 1)
    return [y, op.take(steps, last_steps, 0)[None], *cell]


def _holding_the_cell(op: Lowerer, x: Value, w: Value, within: Value, units: int) -> tuple[Value, Value]:
    """No output has each step's cell. One more feature holds it past the end: input gate shut, forget gate open."""
    gates = np.repeat([-_SATURATING, 0, _SATURATING, 0], units)[None, :, None]
    gates = gates.clip(np.finfo(x.dtype).min, np.finfo(x.dtype).max)
    x = op.Concat(op.Where(within, x, 0), op.Not(within).astype(x.dtype), axis=2)
    return x, op.Concat(w, op.constant(gates, x.dtype), axis=2)
