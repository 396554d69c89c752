"""Avoids the faults of Windows 10's first runtimes, and of onnxruntime 0.1.4 and 0.3.0, which stand in for them."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Array, Value
from onnxhub.ir.graphs import bodies
from onnxhub.ir.types import type_of
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.gathering import one_hot_by_comparison
from onnxhub.opsets.rules.opset1 import BROADCASTING
from onnxhub.opsets.table import Result, workaround
from onnxhub.targets.quirks import Quirk

_VECTOR = 16
"""The floats in the widest registers that onnxruntime 0.1.4 uses."""


def read_every_input(op: Lowerer) -> None:
    """Gives the finished graph an idle reader for each input that only bodies read."""
    for x in op.inputs:
        if not any(node.graph is op.graph for node in x.raw.consumers()):
            op.writer.append("Identity", "", [x], [], [x.type])


@workaround(Quirk.NO_SCALAR_OPERANDS, *BROADCASTING, last=True)
def scalars_as_vectors(op: Lowerer, a: Value, b: Value) -> Result:
    if not any(x.const is not None and not x.rank for x in (a, b)):
        return None
    (result,) = op.node(op.name, *(x if x.rank else x[None] for x in (a, b)))
    if op.results[0].shape == ():
        return op.Squeeze(result, [0])
    return result


@workaround(Quirk.HIGHER_RANK_FIRST, "Add", "Mul", last=True)
def higher_rank_first(op: Lowerer, a: Value, b: Value) -> Result:
    # The rule for opset 1 orders the operands itself.
    if op.plan.opset < 7 or a.rank >= b.rank:
        return None
    return op.old(op.name, b, a)


@workaround(Quirk.INTEGER_ONE_HOT, "OneHot")
def one_hot_of_other_values(op: Lowerer, indices: Value, depth: Value, values: Value, axis: int = -1) -> Result:
    if values.dtype.kind in "iu":
        return None
    return one_hot_by_comparison(op, indices, depth, values, axis)


@workaround(Quirk.SIMPLE_BODIES, "If", "Loop")
def refuse_hard_bodies(op: Lowerer, *inputs: Value | None, **graphs: ir.Graph) -> Result:
    if op.name == "Loop" and _misaligns_integers(graphs["body"]):
        raise UnsupportedError("a Loop that computes vectors of indices is not available")
    if any(bodies(node) for graph in graphs.values() for node in graph):
        raise UnsupportedError(f"{op.name} with an If or Loop inside is not available")
    return None


def _misaligns_integers(body: ir.Graph) -> bool:
    """The runtime packs a Loop's buffers end to end. After one of smaller items, int64 arithmetic may crash."""
    computes_int64 = has_smaller_items = False
    for node in body:
        result = type_of(node.outputs[0])
        if all(dim == 1 for dim in result.shape or ()):
            continue
        computes_int64 |= node.op_type in ("Add", "Sub", "Mul") and result.dtype == np.int64
        has_smaller_items |= result.dtype.itemsize < 8
    return computes_int64 and has_smaller_items


@workaround(Quirk.WHOLE_CHANNEL_VECTORS, "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool")
def pool_padded_channels(op: Lowerer, x: Value, **attributes: Any) -> Result:
    """The padding repeats real channels, and is dropped again after the op."""
    if len(op.results) > 1:
        return None
    channels = x.dims[1]
    if not isinstance(channels, int) or channels == _padded(channels):
        return None
    padded = op.Gather(x, _regrouped(1, channels, _padded(channels)), axis=1)
    (pooled,) = op.node(op.name, padded, **attributes)
    return pooled[:, :channels]


@workaround(Quirk.WHOLE_CHANNEL_VECTORS, "Conv")
def convolve_padded_channels(
    op: Lowerer, x: Value, w: Value, bias: Value | None = None, group: int = 1, **attributes: Any
) -> Result:
    """Extra input channels get weights of zero, and extra filters are dropped again after the op."""
    if w.const is None:
        return None
    filter_count, depth, *window = w.const.shape
    per_group = filter_count // group
    if depth == 1 and group > 1:
        # It has no depth multiplier, so each filter gets a group of its own.
        filters = _regrouped(1, filter_count, _padded(filter_count))
        kept = np.arange(filter_count)
        channels = filters // per_group
        kernel = w.const[filters]
        group = len(filters)
    else:
        # Its code for a first layer takes three channels as they are.
        is_first_layer = (depth, group) == (3, 1) and min(window) > 1
        padded_depth = depth if is_first_layer else _padded(depth)
        filters = _regrouped(group, per_group, _padded(per_group))
        kept = _regrouped(group, _padded(per_group), per_group)
        channels = _regrouped(group, depth, padded_depth)
        kernel = np.pad(w.const[filters], [(0, 0), (0, padded_depth - depth), *[(0, 0)] * len(window)])
    if kernel.shape == w.shape and np.array_equal(channels, np.arange(len(channels))):
        return None
    if bias is not None:
        bias = op.Gather(bias, filters)
    convolved = op.Conv(op.Gather(x, channels, axis=1), kernel, bias, group=group, **attributes)
    return op.Gather(convolved, kept, axis=1)


def _padded(channels: int) -> int:
    """The count rounded up to whole vectors."""
    return channels + -channels % _VECTOR


def _regrouped(groups: int, size: int, wanted: int) -> Array:
    """The channels that make each group of `size` one of `wanted`, by repeating or by cutting."""
    return np.ravel(np.arange(groups)[:, None] * size + np.arange(wanted) % size)
