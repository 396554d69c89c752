"""Reads a TF.js graph model: a GraphDef as JSON, whose constants lie in weight shards."""

import importlib
from pathlib import Path
from typing import Any

from google.protobuf import json_format

from onnxhub import OnnxHubError
from onnxhub.plugins import read_description, read_json, read_weight_shards
from onnxhub_tf.formats import op_defs, protos
from onnxhub_tf.formats.protos import Message
from onnxhub_tf.formats.values import Array, dtype_of
from onnxhub_tf.formats.writing import set_attribute
from onnxhub_tf.graph.library import Library, split_name
from onnxhub_tf.sources import sessions, standalone
from onnxhub_tf.sources.files import table_initialisers
from onnxhub_tf.sources.fused_ops import split_fused_ops
from onnxhub_tf.sources.source import DEFAULT_SIGNATURE, Fetcher, Signature, Source

_INITIALISER = "model_initializer/"
_FLOAT = 1


def read_graph_model(path: Path) -> Source:
    """`path` is the model's JSON file, or its folder."""
    file = path / "model.json" if path.is_dir() else path
    try:
        document = read_json(read_description(file), file.name)
        topology = document["modelTopology"]
        weights = read_weight_shards(file, document.get("weightsManifest") or [])
        graph_def = _graph_def(topology, weights)
        stated = document.get("signature") or (document.get("userDefinedMetadata") or {}).get("signature") or {}
        if initialiser := document.get("modelInitializer"):
            _add_initialiser(graph_def, _graph_def(initialiser, weights))
            _bind_resources(graph_def, stated, document.get("initializerSignature") or {})
        signature = Signature(*(_tensors(stated.get(side) or {}) for side in ("inputs", "outputs")))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, json_format.ParseError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:160]
        raise OnnxHubError(f"{file} is not a whole TF.js graph model ({cause}): copy or save it again") from None
    library = Library(graph_def)
    setup = table_initialisers(library)

    def start() -> Fetcher:
        theirs = importlib.import_module("tensorflow").compat.v1.GraphDef.FromString(graph_def.SerializeToString())
        return sessions.in_session(standalone.graph_message(theirs, setup))

    signatures = {DEFAULT_SIGNATURE: signature} if signature.outputs else {}
    return Source(str(file), library, start, signatures=signatures, setup=setup, folder=file.parent)


def _graph_def(topology: Any, weights: dict[str, Array]) -> Message:
    graph_def = json_format.ParseDict(topology, protos.new("GraphDef"), ignore_unknown_fields=True)
    for node in graph_def.node:
        if node.op == "Const":
            _fill(node, weights[node.name])
        elif node.op == "Dropout" and sum(not name.startswith("^") for name in node.input) == 1:
            node.op = "Identity"  # a layer that is idle at inference, and no op of TensorFlow's
            node.attr.clear()
    split_fused_ops(graph_def.node, in_function=False)
    _add_types(graph_def.node)
    for function in graph_def.library.function:
        for node in function.node_def:
            # The converter names a function's weights after the function.
            name = next((n for n in (f"{function.signature.name}/{node.name}", node.name) if n in weights), None)
            if node.op == "Const" and name:
                _fill(node, weights[name])
        split_fused_ops(function.node_def, in_function=True)
    return graph_def


def _add_types(nodes: Message) -> None:
    """TF.js needs no `T`, so a writer may leave it out. It is then the type of the first operand that has it."""
    types: dict[str, int] = {}
    for node in nodes:
        definition = op_defs.known(node.op)
        if definition is None or not definition.outputs:
            continue
        if definition.kinds.get("T") == "type" and "T" not in node.attr:
            operands = [name for name, port in zip(node.input, definition.inputs, strict=False) if port.type == "T"]
            node.attr["T"].type = types.get(split_name(operands[0])[0], _FLOAT) if operands else _FLOAT
        result = definition.outputs[0].type
        if isinstance(result, int) or result in node.attr:
            types[node.name] = result if isinstance(result, int) else node.attr[result].type


def _fill(node: Message, weight: Array) -> None:
    """TF.js stores all integers as int32, and all floats as float32."""
    node.attr["value"].Clear()
    set_attribute(node.attr["value"], weight.astype(dtype_of(node.attr["dtype"].type), copy=False))


def _add_initialiser(graph_def: Message, initialiser: Message) -> None:
    """The graph that fills the tables. Its nodes may have the main graph's names."""
    for node in (*graph_def.node, *initialiser.node):
        if node.op.startswith("HashTable") and not node.attr["shared_name"].s:
            node.attr["shared_name"].s = node.name.encode()
    for node in initialiser.node:
        node.name = _INITIALISER + node.name
        # Tables are filled once, before any call, so nothing needs to wait for that.
        node.input[:] = [_INITIALISER + name for name in node.input if not name.startswith("^")]
    graph_def.node.extend(initialiser.node)
    known = {function.signature.name for function in graph_def.library.function}
    graph_def.library.function.extend(f for f in initialiser.library.function if f.signature.name not in known)


def _bind_resources(graph_def: Message, signature: Any, initialiser_signature: Any) -> None:
    """An input with a `resourceId` is the table that the initialiser gives under that id."""
    tables = {port["resourceId"]: port["name"] for port in initialiser_signature.get("outputs", {}).values()}
    nodes = {node.name: node for node in graph_def.node}
    for port in signature.get("inputs", {}).values():
        if "resourceId" in port:
            node = nodes[split_name(port["name"])[0]]
            resource_type = node.attr["dtype"].type
            node.attr.clear()
            node.op, node.attr["T"].type = "Identity", resource_type
            node.input[:] = [_INITIALISER + tables[port["resourceId"]]]


def _tensors(ports: Any) -> dict[str, str]:
    return {key: str(port.get("name", key)) for key, port in ports.items() if "resourceId" not in port}
