"""Reads an ONNX model that anyone may have written, and refuses one that is damaged or past a limit."""

from __future__ import annotations

import graphlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.frontends.onnx.files import load_proto
from onnxhub.frontends.onnx.graph import Function, Graph, Node, OnnxModel, Parameter
from onnxhub.frontends.onnx.tensors import Tensors
from onnxhub.ir import STRING, Array, Dim, TensorType
from onnxhub.ir.schemas import MICROSOFT, ML, WRITTEN
from onnxhub.ir.types import FLOAT32, INT64, numpy_dtype
from onnxhub.opsets.plan import LOWEST

_Kind = onnx.AttributeProto
_LIST_DTYPES = {_Kind.INTS: INT64, _Kind.FLOATS: FLOAT32, _Kind.STRINGS: STRING}
_CONSTANT_DTYPES = {"float": FLOAT32, "int": INT64, "string": STRING}
_NAMES_OF_NO_SIZE = ("", "?", "None", "-1")
_LOOP_BUILDS = 3
"""A loop's body is built again when its state changes shape."""


def read_model(origin: Path | onnx.ModelProto) -> OnnxModel:
    file = origin if isinstance(origin, Path) else None
    title = str(file or "the model")
    try:
        proto = load_proto(origin) if isinstance(origin, Path) else origin
        model = _model(proto, origin, Tensors(file))
    except OSError as error:
        raise OnnxHubError(f"cannot read {error.filename or title}: {error.strerror or error}") from error
    except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
        raise OnnxHubError(f"{title} is no valid ONNX model, so export it again: {error}") from error
    _check_opsets(model, title)
    if _Work(model, title).of(model.graph, 0) > limits.GRAPH_NODES:
        raise OnnxHubError(f"{title} comes to over {limits.GRAPH_NODES:,} nodes, the limit for a graph")
    return model


def read_function(proto: onnx.FunctionProto, opsets: Mapping[str, int], tensors: Tensors) -> Function:
    """`opsets` holds for the domains that the function does not import itself."""
    reader = _Reader({**opsets, **_opsets(proto.opset_import)}, tensors)
    inputs, outputs = _names(proto.input), _names(proto.output)
    body = reader.body(inputs, outputs, proto.node, {}, {})
    if body.outer_names:
        raise ValueError(f"the function {proto.name} reads {body.outer_names[0]!r}, which it does not define")
    defaults = {item.name: reader.attribute(item, "") for item in proto.attribute_proto}
    return Function(body.between(inputs, outputs), defaults)


def _model(proto: onnx.ModelProto, origin: Path | onnx.ModelProto, tensors: Tensors) -> OnnxModel:
    opsets = _opsets(proto.opset_import)
    if any(node.domain == MICROSOFT for node in proto.graph.node):
        opsets.setdefault(MICROSOFT, 1)  # its own tools may leave that out
    graph = _Reader(opsets, tensors, is_ours=proto.producer_name == "onnxhub").graph(proto.graph)
    if not graph.outputs:
        raise ValueError("it has no outputs")
    if graph.outer_names:
        raise ValueError(f"it reads {graph.outer_names[0]!r}, which it does not define")
    functions = {
        (_domain(item.domain), item.name, item.overload): read_function(item, opsets, tensors)
        for item in proto.functions
    }
    header = onnx.ModelProto(
        ir_version=proto.ir_version,
        producer_name=_text(proto.producer_name),
        domain=_text(proto.domain),
        model_version=proto.model_version,
        doc_string=_text(proto.doc_string),
    )
    for item in proto.metadata_props:
        header.metadata_props.add(key=_text(item.key), value=_text(item.value))
    # Before IR version 4, every weight had to be listed among the inputs.
    overridable = [item.name for item in proto.graph.input if item.name in graph.constants and proto.ir_version > 3]
    return OnnxModel(graph, opsets, functions, header, origin, list(tensors.data_files), overridable)


def _check_opsets(model: OnnxModel, title: str) -> None:
    highest = {"": onnx.defs.onnx_opset_version(), ML: WRITTEN[ML]}
    for domain, newest in highest.items():
        if (version := model.opsets.get(domain, 0)) > newest:
            raise OnnxHubError(
                f"{title} has {domain or 'opset'} {version}, and the installed onnx knows up to {newest}: upgrade that"
            )
    # Writers of classic models state opset 1 where they use no standard op, or only those that never changed.
    for node in model.graph.nodes:
        if not node.domain and node.version < LOWEST and not _is_unchanged_until_lowest(node):
            raise OnnxHubError(
                f"{title} has opset {node.version}, and onnxhub reads {LOWEST} and later: export it again"
            )


def _is_unchanged_until_lowest(node: Node) -> bool:
    has_op = onnx.defs.has(node.op_type, LOWEST)
    return has_op and onnx.defs.get_schema(node.op_type, LOWEST).since_version <= node.version


class _Work:
    """Counts the nodes that a graph comes to, before any is built."""

    def __init__(self, model: OnnxModel, title: str) -> None:
        self.model = model
        self.title = title
        self._counts: dict[tuple[Graph, int], int] = {}

    def of(self, graph: Graph, depth: int) -> int:
        limits.check_nesting(self.title, depth)  # a function that calls itself ends here
        if (graph, depth) not in self._counts:
            self._counts[graph, depth] = sum(self._of_node(node, depth + 1) for node in graph.nodes)
        return self._counts[graph, depth]

    def _of_node(self, node: Node, depth: int) -> int:
        function = self.model.function_of(node)
        inner = sum(self.of(body, depth) for body in ([function.body] if function else node.bodies))
        return 1 + inner * (_LOOP_BUILDS if node.op_type == "Loop" else 1)


@dataclass(frozen=True)
class _Reader:
    opsets: Mapping[str, int]
    tensors: Tensors
    is_ours: bool = False

    def graph(self, proto: onnx.GraphProto) -> Graph:
        constants = {_text(item.name): self.tensors.dense(item) for item in proto.initializer}
        constants |= {_text(item.values.name): self.tensors.sparse(item) for item in proto.sparse_initializer}
        stated = (*proto.value_info, *proto.output, *proto.input)
        types = {item.name: given for item in stated if (given := stated_type(item.type))}
        inputs = [name for name in _names([item.name for item in proto.input]) if name not in constants]
        graph = self.body(inputs, _names([item.name for item in proto.output]), proto.node, constants, types)
        maps = {item.name: stated_type(item.type.map_type.value_type) for item in proto.input}
        return replace(graph, map_values={name: given.dtype for name, given in maps.items() if given})

    def body(
        self,
        inputs: Sequence[str],
        outputs: Sequence[str],
        protos: Sequence[onnx.NodeProto],
        constants: dict[str, Array],
        types: Mapping[str, TensorType],
    ) -> Graph:
        if len(protos) > limits.GRAPH_NODES:
            raise OnnxHubError(f"the model has over {limits.GRAPH_NODES:,} nodes, the limit for a graph")
        nodes = list(map(self._node, protos))
        defined = Counter([*inputs, *constants, *(name for node in nodes for name in node.outputs if name)])
        if twice := [name for name, count in defined.items() if count > 1]:
            raise ValueError(f"it defines {twice[0]!r} twice")
        if "" in defined or "" in outputs:
            raise ValueError("an input, output or weight has no name")
        others = []
        for node in nodes:
            if (array := _content(node)) is None:
                others.append(node)
            else:
                constants[node.outputs[0]] = array
        return Graph(inputs, outputs, _in_order(others), constants, types)

    def _node(self, proto: onnx.NodeProto) -> Node:
        domain, op_type = _domain(proto.domain), _text(proto.op_type)
        if domain not in self.opsets:
            raise ValueError(f"it uses {op_type} of {domain or 'ai.onnx'}, and states no version of that")
        inputs, outputs = _names(proto.input), _names(proto.output)
        name = _text(proto.name)
        if self.is_ours:  # the op and a number are added again when the new file is written
            name = re.sub(r"(^|/)\w+_\d+$", "", name)
        path = name or next(filter(None, outputs), op_type)
        attributes = {_text(item.name): self.attribute(item, domain) for item in proto.attribute}
        return Node(path, domain, op_type, self.opsets[domain], inputs, outputs, attributes, proto.overload)

    def attribute(self, proto: onnx.AttributeProto, domain: str) -> Any:
        if proto.ref_attr_name:
            return Parameter(proto.ref_attr_name)
        value = onnx.helper.get_attribute_value(proto)
        match proto.type:
            case _Kind.INT | _Kind.FLOAT:
                return value
            case _Kind.STRING:
                return _decoded(value, domain)
            case _Kind.TENSOR:
                return self.tensors.dense(value)
            case _Kind.SPARSE_TENSOR:
                return self.tensors.sparse(value)
            case _Kind.GRAPH:
                body = self.graph(value)
                return body.between(body.inputs, body.outputs)
            case _Kind.STRINGS:
                value = [_decoded(item, domain) for item in value]
        if proto.type not in _LIST_DTYPES:
            return _Kind.AttributeType.Name(proto.type)  # no op that converts has one of another kind
        # The lists of a classic model are its weights.
        return np.array(value, _LIST_DTYPES[proto.type]) if domain == ML else tuple(value)


def _decoded(content: bytes, domain: str) -> str | bytes:
    """An op of another domain may keep a whole file in an attribute."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        if domain in WRITTEN:
            raise
        return content


def _content(node: Node) -> Array | None:
    """The value of a Constant, unless a function's caller gives it."""
    if node.title != "Constant" or len(node.outputs) != 1 or len(node.attributes) != 1:
        return None
    ((name, value),) = node.attributes.items()
    return None if isinstance(value, Parameter) else constant_array(name, value)


def constant_array(attribute: str, value: object) -> Array:
    """From the one attribute of a Constant."""
    if isinstance(value, np.ndarray):
        return value
    return np.array(value, _CONSTANT_DTYPES[attribute.removeprefix("value_").removesuffix("s")])


def _in_order(nodes: Sequence[Node]) -> list[Node]:
    """The standard wants each node after those that it reads, and runtimes do without."""
    places = {name: place for place, node in enumerate(nodes) for name in node.outputs}
    earlier = {place: [places[name] for name in node.reads if name in places] for place, node in enumerate(nodes)}
    if all(other < place for place, others in earlier.items() for other in others):
        return list(nodes)
    try:
        return [nodes[place] for place in graphlib.TopologicalSorter(earlier).static_order()]
    except graphlib.CycleError as error:
        raise ValueError(f"{nodes[error.args[1][0]].path} depends on itself") from None


def stated_type(proto: onnx.TypeProto) -> TensorType | None:
    """None for a map, an optional value, or a type that is left open."""
    is_sequence = proto.HasField("sequence_type")
    tensor = (proto.sequence_type.elem_type if is_sequence else proto).tensor_type
    if not tensor.elem_type:
        return None
    shape = list(_dims(tensor.shape)) if tensor.HasField("shape") else None
    return TensorType(numpy_dtype(tensor.elem_type), shape, sequence=is_sequence)


def _dims(shape: onnx.TensorShapeProto) -> Iterator[Dim]:
    for dim in shape.dim:
        if dim.HasField("dim_value"):
            yield dim.dim_value if dim.dim_value >= 0 else None
        else:
            yield None if dim.dim_param in _NAMES_OF_NO_SIZE else _text(dim.dim_param)


def _opsets(imports: Sequence[onnx.OperatorSetIdProto]) -> dict[str, int]:
    opsets = {_domain(item.domain): item.version for item in imports}
    if not all(0 < version < 2**31 for version in opsets.values()):
        raise ValueError("the version of a domain is out of range")
    return opsets


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else _text(name)


def _names(given: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(_text, given))


def _text(given: str | bytes) -> str:
    """protobuf gives bytes for a text that is not UTF-8."""
    return given.decode() if isinstance(given, bytes) else given
