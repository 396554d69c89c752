"""Turns a finished graph into ONNX's protobuf, with short stable names."""

from __future__ import annotations

import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import onnx
import onnx_ir as ir

from onnxhub.ir import wire
from onnxhub.ir.annotations import PATH
from onnxhub.ir.graphs import all_nodes, bodies
from onnxhub.ir.schemas import WRITTEN

PROTOBUF_BYTES = 2**31 - (64 << 20)
"""Weights past this go to a file of their own, since a protobuf ends at 2 GB."""
_BULKY_BYTES = 1024


@dataclass(eq=False)
class Export:
    """A graph that is ready to be written, with what the file says of it."""

    graph: ir.Graph
    opsets: Mapping[str, int]
    ir_version: int
    metadata: dict[str, str] = field(default_factory=dict)
    producer_version: str = ""
    header: onnx.ModelProto | None = None
    """An ONNX source's, whose description and version are kept."""

    def __post_init__(self) -> None:
        nodes = list(all_nodes(self.graph))
        self.constants = _constants_of(nodes)
        self._of_bodies: dict[ir.Graph, list[ir.Value]] = {}
        self._name_values(nodes)
        for index, node in enumerate(nodes):
            node.name = "/".join(filter(None, [PATH.get(node), f"{node.op_type}_{index}"]))

    def _name_values(self, nodes: Sequence[ir.Node]) -> None:
        """Names all but the graph's inputs and outputs v0, v1 and so on."""
        values = list(self.constants)
        for node in nodes:
            for body in bodies(node):
                values.extend(body.inputs)
            values.extend(node.outputs)
        ports = {*self.graph.inputs, *self.graph.outputs}
        taken = {value.name for value in ports}
        names = (name for name in map("v{}".format, itertools.count()) if name not in taken)
        for value in values:
            if value not in ports:
                value.name = next(names)

    def move_constants_into_bodies(self) -> None:
        """Has each body hold the constants that it reads, unless they may need a file of their own.

        On every call, onnxruntime hands an If all that both its branches take from outside.
        """
        if self.weight_bytes > PROTOBUF_BYTES // 2:
            return
        readers = Counter(value for graph in (self.graph, *self.graph.subgraphs()) for value in _constants_of(graph))
        outer = {*_constants_of(self.graph), *(value for value in self._bulky() if readers[value] > 1)}
        self.constants = [value for value in self.constants if value in outer]
        pending = [(self.graph, outer)]
        for graph, in_scope in pending:
            for body in (body for node in graph for body in bodies(node)):
                self._of_bodies[body] = [value for value in _constants_of(body) if value not in in_scope]
                pending.append((body, in_scope | set(self._of_bodies[body])))

    def _add_constants(self, node: ir.Node, proto: onnx.NodeProto) -> None:
        for item in proto.attribute:
            if item.type != onnx.AttributeProto.GRAPH:
                continue
            body = node.attributes[item.name].as_graph()
            for value in self._of_bodies.get(body, ()):
                assert value.const_value is not None
                ir.serde.serialize_tensor_into(tensor := item.g.initializer.add(), value.const_value)
                tensor.name = value.name or ""
            for inner, inner_proto in zip(body, item.g.node, strict=True):
                if bodies(inner):
                    self._add_constants(inner, inner_proto)

    @property
    def weight_bytes(self) -> int:
        return sum(value.const_value.nbytes for value in self.constants if value.const_value is not None)

    def proto(self) -> onnx.ModelProto:
        """The model as one message."""
        return self._model(self.graph.inputs, list(self.graph), self.constants)

    def proto_beside(self, data: Path) -> onnx.ModelProto:
        """Writes the bulky weights to `data`, and gives the model that belongs in the same folder."""
        bulky = self._bulky()
        tensors = [value.const_value for value in bulky if value.const_value is not None]
        outside = ir.external_data.convert_tensors_to_external(tensors, data.parent, data.name)
        return self._proto_with(dict(zip(bulky, outside, strict=True)))

    def write(self, file: BinaryIO, finished: Callable[[onnx.ModelProto], onnx.ModelProto]) -> None:
        """Writes the bytes of `finished(self.proto())`, with no copy of the bulky weights."""
        bulky = {value: _without_content(value) for value in self._bulky()}
        outline = finished(self._proto_with(bulky)).SerializeToString()
        contents = (value.const_value if value in bulky else None for value in self.constants)
        for piece in _pieces(outline, 0, len(outline), (wire.GRAPH, wire.INITIALIZER), contents):
            file.write(piece if isinstance(piece, bytes) else _bytes_of(piece))

    def _proto_with(self, stand_ins: Mapping[ir.Value, ir.TensorProtocol]) -> onnx.ModelProto:
        originals = {value: value.const_value for value in stand_ins}
        try:
            for value, tensor in stand_ins.items():
                value.const_value = tensor
            return self.proto()
        finally:
            for value, original in originals.items():
                value.const_value = original

    def weightless(self) -> onnx.ModelProto:
        """The model with inputs in place of its weights and trees. It loads in no time, whatever the size."""
        bulky = dict.fromkeys(self._bulky())
        inputs = [*self.graph.inputs, *bulky]
        nodes = []
        for node in self.graph:
            if node.op_type.startswith("TreeEnsemble") and not node.outputs[0].is_graph_output():
                inputs.extend(node.outputs)
            else:
                nodes.append(node)
        return self._model(inputs, nodes, [value for value in self.constants if value not in bulky])

    def _bulky(self) -> list[ir.Value]:
        numeric = (value for value in self.constants if value.dtype != ir.DataType.STRING)
        return [value for value in numeric if value.const_value is not None and value.const_value.nbytes > _BULKY_BYTES]

    def _model(
        self, inputs: Sequence[ir.Value], nodes: Sequence[ir.Node], constants: Sequence[ir.Value]
    ) -> onnx.ModelProto:
        model = onnx.ModelProto(
            ir_version=self.ir_version, producer_name="onnxhub", producer_version=self.producer_version
        )
        for name in ("doc_string", "domain", "model_version"):
            if value := getattr(self.header, name, None):
                setattr(model, name, value)
        model.opset_import.extend(onnx.helper.make_opsetid(*item) for item in sorted(self.opsets.items()))
        listed = [*inputs, *constants] if self.ir_version < 4 else inputs
        edges = ir.GraphView(listed, self.graph.outputs, nodes=(), initializers=constants, name="main")
        ir.serde.serialize_graph_into(model.graph, edges)  # type: ignore[arg-type]
        del model.graph.value_info[:]
        for node in nodes:
            ir.serde.serialize_node_into(proto := model.graph.node.add(), node)
            if bodies(node):
                _drop_inferable_types(proto)
                self._add_constants(node, proto)
            # Tools infer the types of standard ops themselves, except in the first opset.
            if node.domain not in WRITTEN or self.opsets[""] == 1:
                model.graph.value_info.extend(
                    ir.serde.serialize_value(x) for x in node.outputs if not x.is_graph_output()
                )
        onnx.helper.set_model_props(model, dict(sorted(self.metadata.items())))
        return model


def _constants_of(nodes: Iterable[ir.Node]) -> list[ir.Value]:
    """Those that these nodes read themselves, and not through a body."""
    read = (value for node in nodes for value in node.inputs if value is not None)
    return list(dict.fromkeys(value for value in read if value.const_value is not None))


def _without_content(value: ir.Value) -> ir.TensorProtocol:
    tensor = value.const_value
    assert tensor is not None
    return ir.TensorProtoTensor(onnx.TensorProto(dims=tensor.shape.numpy(), data_type=tensor.dtype))


def _pieces(
    outline: bytes, start: int, end: int, tags: Sequence[int], contents: Iterator[ir.TensorProtocol | None]
) -> list[bytes | ir.TensorProtocol]:
    """A message, in which each tensor that the tags lead to gets the next of the contents, as its last field."""
    if not tags:
        if (content := next(contents)) is None:
            return [outline[start:end]]
        return [outline[start:end], wire.heading(wire.RAW_DATA, content.nbytes), content]
    pieces: list[bytes | ir.TensorProtocol] = []
    for part in wire.fields(outline, start, end):
        if part.tag == tags[0]:
            inner = _pieces(outline, part.payload, part.end, tags[1:], contents)
            length = sum(len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in inner)
            pieces += [wire.heading(part.tag, length), *inner]
        else:
            pieces.append(outline[part.start : part.end])
    return pieces


def _bytes_of(tensor: ir.TensorProtocol) -> bytes | memoryview:
    array = tensor.numpy()
    is_stored_so = array.flags.c_contiguous and array.dtype.isbuiltin == 1 and sys.byteorder == "little"
    return array.data if is_stored_so else tensor.tobytes()


def _drop_inferable_types(node: onnx.NodeProto) -> None:
    """From a node's bodies, as from the main graph."""
    for body in (item.g for item in node.attribute if item.type == onnx.AttributeProto.GRAPH):
        foreign = {name for inner in body.node if inner.domain not in WRITTEN for name in inner.output}
        kept = [info for info in body.value_info if info.name in foreign]
        del body.value_info[:]
        body.value_info.extend(kept)
        for inner in body.node:
            _drop_inferable_types(inner)
