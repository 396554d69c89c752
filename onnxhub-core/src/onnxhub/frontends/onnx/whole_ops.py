"""Ops that the new file holds as they are, although opset 21 lacks them: newer ones, and those of other domains."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx import standard
from onnxhub.frontends.onnx.graph import Node
from onnxhub.ir import Builder, TensorType, Value, schemas
from onnxhub.ir.schemas import MICROSOFT, ML, WRITTEN
from onnxhub.ir.types import numpy_dtype, refined
from onnxhub.ir.values import Inputs
from onnxhub.opsets.plan import DEFAULT, Plan
from onnxhub.runtime.session import RunError, Session

_QUICKER_WHOLE = (f"{ML}.SVMClassifier", f"{ML}.SVMRegressor")
_TRAINING = "ai.onnx.preview.training"
_MOST_SHAPE_ITEMS = 64


def is_better_whole(op: Builder, node: Node, inputs: Inputs, plan: Plan) -> bool:
    """Whether to keep an op that could also be built from others. Less precision reaches only standard layers."""
    if op.options.quantize or op.options.precision:
        return False
    if node.title in _QUICKER_WHOLE:
        return plan.version(ML) > 0
    if schemas.domain_of(node.op_type) is not None or not all(node.outputs[: standard.output_count(node, None)]):
        return False
    if node.domain == MICROSOFT:  # nothing says which of these ops an older release has
        return not plan.targets and plan.opset >= DEFAULT
    signature = None if node.domain else schemas.signature(node.op_type, "", plan.opset)
    first = next(iter(inputs), None)
    return signature is not None and first is not None and plan.has_kernel(signature, first.dtype)


def why_not_passed(node: Node, plan: Plan) -> str | None:
    """For an op that onnxhub does not know: why the new file cannot hold it, if so."""
    if node.domain in WRITTEN:
        return f"{node.title} is no op of {node.domain or 'opset'} {node.version}"
    if node.domain == _TRAINING:
        return f"{node.title} is for training: export the model for inference"
    if node.bodies or schemas.domain_of(node.op_type) is not None:
        return f"{node.title} is unknown, and has a body or the name of a standard op, so it cannot pass through"
    if plan.ceiling(node.domain) == 0:
        return f"{node.title} is unknown, and {plan.title} has no {node.domain}: use another target"
    is_stock = node.domain == MICROSOFT and plan.is_for_onnxruntime
    if plan.targets and not is_stock and plan.ceiling(node.domain) is None and node.domain not in plan.extra:
        way_out = f"if your runtime has it, add --extra-opset {node.domain}:{node.version}"
        return f"{node.title} is unknown, and {plan.title} may lack it: {way_out}"
    return None


def kept_whole(
    op: Builder, node: Node, inputs: Inputs, attributes: Mapping[str, Any], plan: Plan
) -> list[Value] | None:
    """None if the installed onnxruntime has no kernel for it, or cannot tell the ranks of its outputs."""
    types = _types_in_runtime(node, inputs, attributes, plan) or []
    if types and node.title in _QUICKER_WHOLE and (x := inputs[0]) is not None and len(x.shape or ()) == 2:
        rows = x.dims[0]
        shapes = [(rows,), (rows, None)] if node.op_type == "SVMClassifier" else [(rows, 1)]
        types = [TensorType(given.dtype, shape) for given, shape in zip(types, shapes, strict=False)]
    if not types or any(given.shape is None for given in types):
        return None
    return _written(op, node, inputs, attributes, types)


def passed_through(
    op: Builder, node: Node, inputs: Inputs, attributes: Mapping[str, Any], plan: Plan, stated: Mapping[str, TensorType]
) -> list[Value]:
    """An unknown op, with the types that onnxruntime infers or the file states."""
    if reason := why_not_passed(node, plan):
        raise UnsupportedError(reason)
    types = _types_in_runtime(node, inputs, attributes, plan) or []
    for index, name in enumerate(node.outputs[: standard.output_count(node, None)]):
        if index < len(types) and types[index].shape is None and name in stated:
            types[index] = refined(types[index], stated[name].shape)
        elif index >= len(types) and name in stated:
            types.append(stated[name])
        elif index >= len(types):
            raise UnsupportedError(
                f"{node.title} is unknown, and the file does not state the type of its output {index}: "
                "add it to the graph's value_info, or cut the op off with --inputs or --outputs"
            )
    if node.domain != MICROSOFT:
        op.notice(f"{node.title} is unknown to onnxhub, and passes through as it is")
    return _written(op, node, inputs, attributes, types)


def _written(
    op: Builder, node: Node, inputs: Inputs, attributes: Mapping[str, Any], types: Sequence[TensorType]
) -> list[Value]:
    if node.domain not in WRITTEN and op.context.original.opsets.setdefault(node.domain, node.version) != node.version:
        raise UnsupportedError(f"the file would need two versions of {node.domain}")
    return op.node(node.op_type, *inputs, domain=node.domain, outputs=types, **attributes)


def _types_in_runtime(node: Node, inputs: Inputs, attributes: Mapping[str, Any], plan: Plan) -> list[TensorType] | None:
    """Loads the node alone. None if that fails."""
    outputs = ("any",) * standard.output_count(node, standard.signature_of(node))
    proto = standard.node_proto(node, inputs, attributes, outputs)
    opsets = {node.domain: node.version, "": max(plan.opset, DEFAULT)}
    model = onnx.ModelProto(ir_version=Plan(DEFAULT, {}).ir_version(opsets))
    model.opset_import.extend(onnx.helper.make_opsetid(*item) for item in opsets.items())
    model.graph.name = "node"
    model.graph.node.append(proto)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in proto.output)
    for name, x in zip(proto.input, inputs, strict=True):
        if x is not None and x.const is not None and x.const.size <= _MOST_SHAPE_ITEMS:
            model.graph.initializer.append(onnx.numpy_helper.from_array(x.const, name))
        elif x is not None:
            model.graph.input.add(name=name, type=standard.type_proto(x.type))
    try:
        ports = Session(model, optimize=False).inner.get_outputs()
    except RunError:
        return None
    if not all(port.type.startswith("tensor(") for port in ports):
        return None
    codes = [ir.DataType[port.type.removeprefix("tensor(").removesuffix(")").upper()] for port in ports]
    # It gives no dims for a scalar, and none where the rank is unknown.
    return [TensorType(numpy_dtype(code), port.shape or None) for code, port in zip(codes, ports, strict=True)]
