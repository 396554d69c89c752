"""From GraphDef and FunctionDef messages to blocks of nodes. Only what the results need is read."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from onnxhub_tf.formats import op_defs
from onnxhub_tf.formats.op_defs import OpDef
from onnxhub_tf.formats.protos import Message
from onnxhub_tf.formats.values import Opaque, attribute_of
from onnxhub_tf.graph.frames import rebuild_frames
from onnxhub_tf.graph.nodes import Block, Node, Tensor, damaged, schedule

# Ops that mean the same at inference as the op that they map to.
SYNONYMS = {
    **dict.fromkeys(
        ["RefIdentity", "StopGradient", "PreventGradient", "Snapshot", "DeepCopy", "ReadVariableOp"], "Identity"
    ),
    **dict.fromkeys(["GuaranteeConst", "DebugGradientIdentity"], "Identity"),
    **{f"Ref{op}": op for op in ("Switch", "Merge", "Enter", "Exit", "NextIteration")},
    **{f"Stateless{op}": op for op in ("If", "Case", "While")},
    "StatefulPartitionedCall": "PartitionedCall",
    "HostConst": "Const",
    "PlaceholderV2": "Placeholder",
}
MOST_PORTS = 2**20
# TensorFlow infers wrong shapes for these when a dim is free.
_MISSHAPEN = ("MatrixDiagV2", "MatrixDiagV3")
_PYTHON_TYPES: dict[str, Any] = {
    "string": str,
    "func": str,
    "int": int,
    "float": float,
    "bool": bool,
    "type": np.dtype,
    "shape": (tuple, type(None)),
    "tensor": (np.ndarray, Opaque),
}


def split_name(name: str) -> tuple[str, int]:
    """A tensor's name as its node's name and its port."""
    node, colon, port = name.rpartition(":")
    return (node, int(port)) if colon and port.isdecimal() and len(port) < 8 else (name, 0)


class Library:
    """A GraphDef's nodes and functions, and the definitions of their ops."""

    def __init__(self, graph_def: Message, listed_ops: Iterable[Message] = ()) -> None:
        self.node_defs = {node.name: node for node in graph_def.node}
        self.functions = {function.signature.name: function for function in graph_def.library.function}
        self._listed = {op.name: op for op in listed_ops} | {n: f.signature for n, f in self.functions.items()}
        self._definitions: dict[str, OpDef | None] = {}
        self._bodies: dict[str, Block] = {}

    @property
    def ops_met(self) -> list[str]:
        return list(self._definitions)

    def definition(self, op: str) -> OpDef | None:
        if op not in self._definitions:
            found = op_defs.known(op)
            if found is None and op in self._listed:
                found = op_defs.from_row(op_defs.row_of(self._listed[op]))
            self._definitions[op] = found
        return self._definitions[op]

    def graph(self, results: Sequence[str], effects: Sequence[str] = ()) -> Block:
        """The part of the main graph that gives these tensors and runs these nodes."""
        return _BlockReader(self, self.node_defs, []).block(results, effects)

    def function(self, name: str, caller: Node) -> Block:
        if name not in self._bodies:
            if name not in self.functions:
                raise damaged(caller, f"calls the function {name}, which the file lacks")
            function = self.functions[name]
            parameters = [Node("Parameter", arg.name) for arg in function.signature.input_arg]
            wiring = _BlockReader(self, {node.name: node for node in function.node_def}, parameters)
            results = [function.ret.get(arg.name, arg.name) for arg in function.signature.output_arg]
            self._bodies[name] = wiring.block(results, sorted(function.control_ret.values()))
        return self._bodies[name]


class _BlockReader:
    def __init__(self, library: Library, node_defs: dict[str, Message], parameters: list[Node]) -> None:
        self.library = library
        self.node_defs = node_defs
        self.parameters = parameters
        self.nodes = {parameter.name: parameter for parameter in parameters}
        self.unwired: list[Node] = []

    def block(self, results: Sequence[str], effects: Sequence[str]) -> Block:
        block = Block(self.parameters, [self.tensor(name) for name in results])
        block.effects = [self.node(split_name(name)[0]) for name in effects]
        while self.unwired:
            node = self.unwired.pop()
            names = list(self.node_defs[node.name].input)
            node.inputs = [self.tensor(name) for name in names if not name.startswith("^")]
            node.control = tuple(self.node(name[1:]) for name in names if name.startswith("^"))
            if node.definition and len(node.inputs) != sum(arg.size(node.attrs) for arg in node.definition.inputs):
                raise damaged(node, f"has {len(node.inputs)} inputs, which is wrong for {node.op}")
        rebuild_frames(block, list(self.nodes.values()))
        schedule(block)
        return block

    def tensor(self, name: str) -> Tensor:
        """Names are `node` or `node:port` in a graph, and `node:output:item` in a function."""
        stem, port = split_name(name)
        stem, _, output = stem.partition(":")
        node = self.node(stem)
        if node.definition:
            start = node.definition.port(output, node.attrs) if output else 0
            port += MOST_PORTS if start is None else start
        elif output:
            # Without a definition, the order of an op's named outputs is not known.
            seen = node.attrs.setdefault("_outputs_read", [])
            seen += [] if output in seen else [output]
        if port >= (node.definition.output_count(node.attrs) if node.definition else MOST_PORTS):
            raise damaged(node, f"has no output {name}")
        return Tensor(node, port)

    def node(self, name: str) -> Node:
        if name in self.nodes:
            return self.nodes[name]
        if name not in self.node_defs:
            raise damaged(name, "is read but does not exist")
        node_def = self.node_defs[name]
        op, stored = node_def.op, node_def.attr
        if not (isinstance(op, str) and op):
            raise damaged(name, "has no op")
        definition = self.library.definition(op)
        attrs = {key: attribute_of(stored[key]) for key in stored if not key.startswith("_")}
        node = self.nodes[name] = Node(SYNONYMS.get(op, op), name, attrs=attrs, definition=definition)
        if definition:
            node.attrs = definition.defaults | attrs
            _check_attributes(node, definition)
        if op == "DeviceIndex":
            # Keras chooses between its plain and its cuDNN loop so.
            index = [*node.attrs["device_names"], "CPU"].index("CPU")
            node.op, node.attrs, node.definition = "Const", {"value": np.array(index, np.int32)}, None
        if (
            "_output_shapes" in stored
            and op not in _MISSHAPEN
            and isinstance(shapes := attribute_of(stored["_output_shapes"]), list)
        ):
            node.shapes = [shape if isinstance(shape, tuple) else None for shape in shapes]
        self.unwired.append(node)
        return node


def _check_attributes(node: Node, definition: OpDef) -> None:
    for name, kind in definition.kinds.items():
        if name not in node.attrs:
            raise damaged(node, f"lacks the attribute {name}")
        value = node.attrs[name]
        if kind.startswith("list("):
            expected = _PYTHON_TYPES.get(kind[5:-1], ())
            fits = isinstance(value, list) and all(isinstance(item, expected) for item in value)
        else:
            fits = isinstance(value, _PYTHON_TYPES.get(kind, ()))
        if not fits:
            raise damaged(node, f"has an attribute {name} that is no {kind}")
    for argument in (*definition.inputs, *definition.outputs):
        counted = not argument.length or definition.kinds.get(argument.length) in ("int", "list(type)")
        typed = isinstance(argument.type, int) or definition.kinds.get(argument.type) in ("type", "list(type)")
        if not (counted and typed and 0 <= argument.size(node.attrs) < MOST_PORTS):
            raise damaged(node, f"has no valid type or length for its {argument.name}")
