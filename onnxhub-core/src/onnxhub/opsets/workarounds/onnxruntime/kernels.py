"""onnxruntime's faults in single kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import STRING, Value
from onnxhub.ir.graphs import all_nodes, made_by
from onnxhub.nn.contraction import spelled_out
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.rules.arithmetic import einsum
from onnxhub.opsets.rules.logic import extreme_by_where
from onnxhub.opsets.rules.scattering import scatter_nd_by_elements
from onnxhub.opsets.rules.shapes import reshape
from onnxhub.opsets.rules.signals import dft_by_matmul, signal_axis
from onnxhub.opsets.table import ALWAYS, Result, lowering, workaround
from onnxhub.targets.quirks import Quirk


def may_drop_nan(node: ir.Node) -> bool:
    return node.op_type in ("Max", "Min") and _nan_may_come_second([raw for raw in node.inputs if raw is not None])


def may_drop_float16_nan(node: ir.Node) -> bool:
    return may_drop_nan(node) and node.outputs[0].dtype == ir.DataType.FLOAT16


def _nan_may_come_second(operands: Sequence[ir.Value]) -> bool:
    """The old kernels keep a NaN of the first operand, and any NaN that meets a scalar."""
    first, *others = operands
    if first.dtype is None or not first.dtype.is_floating_point():
        return False
    computed = [raw for raw in others if raw.const_value is None]
    if len(others) == 1 and first.const_value is not None and first.const_value.size == 1:
        return False
    return bool(computed)


@workaround(Quirk.MIN_MAX_DROP_NAN, "Max", "Min", last=True)
def extreme_with_nan(op: Lowerer, *xs: Value) -> Result:
    if not _nan_may_come_second([x.raw for x in xs]):
        return None
    result, *others = xs
    for other in others:
        result = extreme_by_where(op, op.name, result, other)
    return result


@workaround(Quirk.FLOAT16_MIN_MAX_DROP_NAN, "Max", "Min", last=True)
def float16_extreme_with_nan(op: Lowerer, *xs: Value) -> Result:
    if xs[0].dtype != np.float16:
        return None
    return extreme_with_nan(op, *xs)


def is_float64_dft(node: ir.Node) -> bool:
    return node.op_type == "DFT" and node.outputs[0].dtype == ir.DataType.DOUBLE


@workaround(Quirk.ROUGH_FLOAT64_DFT, "DFT")
def float64_dft(
    op: Lowerer, x: Value, length: Value | None = None, axis: Value | None = None, inverse: int = 0, onesided: int = 0
) -> Result:
    if x.dtype != np.float64:
        return None
    return dft_by_matmul(op, x, length, signal_axis(op, x, axis), inverse, onesided)


def write_strings_as_constants(graph: ir.Graph) -> None:
    """Some releases, 1.16 and 1.24 among them, fail to fold the Identity that makes an output of constant strings."""
    for node in all_nodes(graph):
        if node.op_type != "Identity" or (source := node.inputs[0]) is None:
            continue
        if source.dtype == ir.DataType.STRING and source.const_value is not None:
            node.op_type = "Constant"
            node.attributes["value"] = ir.AttrTensor("value", source.const_value)
            node.resize_inputs(0)


def may_infer_a_size_with_allowzero(node: ir.Node) -> bool:
    if node.op_type != "Reshape" or not node.attributes.get_int("allowzero"):
        return False
    shape = node.inputs[1]
    if shape is None or made_by(shape, "Shape"):
        return False
    return shape.const_value is None or -1 in shape.const_value.numpy()


@workaround(Quirk.ALLOWZERO_INFERS_NO_SIZE, "Reshape")
def reshape_without_allowzero(op: Lowerer, x: Value, shape: Value, allowzero: int = 0) -> Result:
    if not allowzero or made_by(shape.raw, "Shape"):
        return None
    return reshape(op, x, shape, allowzero)


def gives_constant_strings(node: ir.Node) -> bool:
    if node.op_type != "Constant":
        return False
    return node.outputs[0].dtype == ir.DataType.STRING and node.outputs[0].is_graph_output()


def stacks_strings(node: ir.Node) -> bool:
    if node.op_type != "Loop":
        return False
    stacked = node.outputs[len(node.inputs[2:]) :]
    return any(raw.dtype == ir.DataType.STRING for raw in stacked)


@workaround(Quirk.LOOP_STACKS_NO_STRINGS, "Loop")
def refuse_stacked_strings(op: Lowerer, *inputs: Value | None, body: ir.Graph) -> Result:
    stacked = op.results[len(inputs[2:]) :]
    if any(result.dtype == STRING for result in stacked):
        raise UnsupportedError("a Loop that stacks strings is not available")
    return None


@lowering("Einsum", below=ALWAYS)
def einsum_of_one_operand(op: Lowerer, *xs: Value, equation: str) -> Result:
    """Older kernels fail where they must both sum and transpose one operand."""
    if len(xs) > 1:
        return None
    (term,), wanted = spelled_out(equation, xs)
    has_diagonal = len(set(term)) < len(term)
    if has_diagonal or len(wanted) == len(term):
        return None
    return einsum(op, *xs, equation=equation)


@lowering("AveragePool", below=ALWAYS)
def average_over_uneven_padding(op: Lowerer, x: Value, count_include_pad: int = 0, **attributes: Any) -> Result:
    """From 1.21 to 1.24, it miscounts padding that is not the same on all sides."""
    before, after = np.reshape(attributes.pop("pads", []), (2, -1))
    if not count_include_pad or len({*before, *after}) <= 1:
        return None
    return op.AveragePool(op.Pad(x, [0, 0, *before, 0, 0, *after]), **attributes)


@lowering("ScatterND", below=ALWAYS)
def scatter_without_a_race(op: Lowerer, x: Value, indices: Value, updates: Value, reduction: str = "none") -> Result:
    """Threads that reduce into one place lose each other's updates. ScatterElements runs on one."""
    if reduction == "none":
        return None
    return scatter_nd_by_elements(op, x, indices, updates, reduction)


@lowering("Gather", below=ALWAYS)
def gather_strings(op: Lowerer, x: Value, indices: Value, axis: int = 0) -> Result:
    """Gather copies only the first string of each block, so strings are moved by their positions."""
    if x.dtype != STRING:
        return None
    if x.shape is not None and all(dim == 1 for dim in x.shape[axis % x.rank + 1 :]):
        return None
    return op.Gather(op.Reshape(x, [-1]), op.Gather(_positions(op, x), indices, axis=axis))


@lowering("Expand", below=ALWAYS)
def expand_strings(op: Lowerer, x: Value, shape: Value) -> Result:
    """Expand has Gather's fault."""
    if x.dtype != STRING or x.shape == ():
        return None
    return op.Gather(op.Reshape(x, [-1]), op.Expand(_positions(op, x), shape))


def _positions(op: Lowerer, x: Value) -> Value:
    """The place of each item in the flattened tensor."""
    return op.Reshape(op.Range(0, op.Size(x), 1), op.Shape(x), allowzero=1).refine(x.shape)


@lowering("Clip", below=ALWAYS)
def clip_short_integers(op: Lowerer, x: Value, *bounds: Value | None) -> Result:
    """The runtime has no kernel, and spells these out with a Where that has none either."""
    if x.dtype not in (np.int16, np.uint16):
        return None
    operands = [None if operand is None else operand.astype(np.int32) for operand in (x, *bounds)]
    return op.Clip(*operands).astype(x.dtype)
