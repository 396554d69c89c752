"""What onnx's schemas say of a node at its own version: whether it is valid, and how it is built from other ops."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.graph import Function, Graph, Node
from onnxhub.frontends.onnx.reader import read_function
from onnxhub.frontends.onnx.tensors import Tensors
from onnxhub.ir import TensorType, schemas
from onnxhub.ir.schemas import WRITTEN, Signature
from onnxhub.ir.types import DType, dtype_name, onnx_dtype
from onnxhub.ir.values import Inputs

_Kind = ir.AttributeType
_Option = onnx.defs.OpSchema.FormalParameterOption
_PYTHON_TYPES = {_Kind.INT: int, _Kind.FLOAT: float, _Kind.STRING: str, _Kind.TENSOR: np.ndarray}
_NUMPY_KINDS = {_Kind.INTS: "i", _Kind.FLOATS: "f", _Kind.STRINGS: "UO"}


def signature_of(node: Node) -> Signature | None:
    """The op at the node's version, if it is a standard one."""
    return schemas.signature(node.op_type, node.domain, node.version) if node.domain in WRITTEN else None


def check_node(node: Node, signature: Signature, inputs: Inputs, attributes: Mapping[str, Any]) -> None:
    """Raises `ValueError` unless the node has what its schema wants, and nothing else."""
    schema = signature.schema
    if not schema.min_input <= len(inputs) <= schema.max_input or len(node.outputs) > schema.max_output:
        raise ValueError(f"it has {len(inputs)} inputs and {len(node.outputs)} outputs")
    for index, x in enumerate(inputs):
        formal = schema.inputs[min(index, len(schema.inputs) - 1)]
        if x is None and formal.option != _Option.Optional:
            raise ValueError(f"its input {formal.name} is missing")
        if x is not None and not x.type.sequence and not _takes(signature, index, x.dtype):
            raise ValueError(f"its input {formal.name} cannot be {dtype_name(x.dtype)}")
    for name, formal_attribute in schema.attributes.items():
        if formal_attribute.required and name not in attributes:
            raise ValueError(f"its attribute {name} is missing")
    for name, value in attributes.items():
        if name not in signature.attributes:
            raise ValueError(f"it has no attribute {name} at version {node.version}")
        if not _is_of_kind(value, signature.attributes[name]):
            raise ValueError(f"its attribute {name} is not of the kind {signature.attributes[name].name}")


def _takes(signature: Signature, index: int, dtype: DType) -> bool:
    allowed = signature.allowed[signature.input(index)]
    return dtype in allowed or not allowed  # a tensor stands for a map or an optional value


def _is_of_kind(value: object, kind: ir.AttributeType) -> bool:
    if kind in _NUMPY_KINDS:
        return np.ndim(value) == 1 and (not np.size(value) or np.asarray(value).dtype.kind in _NUMPY_KINDS[kind])  # type: ignore[arg-type]
    if kind == _Kind.GRAPH:
        return isinstance(getattr(value, "graph", None), Graph)
    return isinstance(value, _PYTHON_TYPES.get(kind, object))


def output_count(node: Node, signature: Signature | None) -> int:
    """Less the optional outputs at the end that nothing reads."""
    count = len(node.outputs)
    if node.attributes.get("training_mode"):
        return count
    while count > 1 and not node.outputs[count - 1]:
        formals = signature.schema.outputs if signature else None
        if formals and formals[min(count, len(formals)) - 1].option != _Option.Optional:
            break
        count -= 1
    return count


def as_written(node: Node, signature: Signature, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes for the same op at opset 21. Refuses a later attribute, unless it is at its default."""
    written = schemas.written_signature(node.op_type, node.domain)
    if written is None:
        raise UnsupportedError(f"{node.title} cannot be written for an opset below {signature.schema.since_version}")
    for name, value in attributes.items():
        if name not in written.attributes and value != signature.defaults.get(name):
            raise UnsupportedError(
                f"{node.title} with {name}={value!r} is not available: it needs opset {node.version}"
            )
    return {name: value for name, value in attributes.items() if name in written.attributes}


def has_function_body(signature: Signature) -> bool:
    schema: Any = signature.schema
    return bool(schema.has_function or schema.has_context_dependent_function)


def function_body(node: Node, signature: Signature, inputs: Inputs, attributes: Mapping[str, Any]) -> Function:
    """The op as onnx itself defines it by other ops."""
    schema: Any = signature.schema
    if schema.has_context_dependent_function:
        version = min(schema.context_dependent_function_opset_versions)
        types = [type_proto(x.type) if x is not None else onnx.TypeProto() for x in inputs]
        content = schema.get_context_dependent_function_with_opset_version(
            version,
            node_proto(node, inputs, attributes, node.outputs).SerializeToString(),
            [given.SerializeToString() for given in types],
        )
    else:
        version = min(schema.function_opset_versions)
        content = schema.get_function_with_opset_version(version)
    proto = onnx.FunctionProto.FromString(content)
    if not proto.node:
        raise UnsupportedError(f"onnx does not define {node.title} by other ops for these inputs")
    # The body lists every output that the op may have, and builds only those that were asked for.
    read = [name for name, own in zip(proto.output, node.outputs, strict=False) if own]
    proto.output[:] = read
    return Function(read_function(proto, {"": version}, Tensors(None)).body, signature.defaults)


def type_proto(given: TensorType) -> onnx.TypeProto:
    tensor = onnx.helper.make_tensor_type_proto(onnx_dtype(given.dtype), given.shape)
    return onnx.helper.make_sequence_type_proto(tensor) if given.sequence else tensor


def node_proto(node: Node, inputs: Inputs, attributes: Mapping[str, Any], outputs: tuple[str, ...]) -> onnx.NodeProto:
    """The node alone, whose inputs are named i0, i1 and so on, and whose outputs o0, o1."""
    proto = onnx.NodeProto(op_type=node.op_type, domain=node.domain)
    proto.input.extend("" if x is None else f"i{index}" for index, x in enumerate(inputs))
    proto.output.extend(f"o{index}" if name else "" for index, name in enumerate(outputs))
    signature = signature_of(node)
    written = schemas.make_attributes(signature, schemas.coerce_attributes(signature, attributes))
    proto.attribute.extend(map(ir.serde.serialize_attribute, written))
    return proto
