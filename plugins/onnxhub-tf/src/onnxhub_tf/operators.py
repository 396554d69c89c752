"""Adds a graph's nodes to core's topology, each as an operator of the kind `tf.<Op>`, and converts them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Builder, ShapeMismatchError, TensorType, Value, Variable
from onnxhub.plugins import Scope
from onnxhub_tf.formats.values import is_opaque, type_name
from onnxhub_tf.graph.nodes import Block, Node, Tensor, all_nodes
from onnxhub_tf.ops import extensions
from onnxhub_tf.ops.control import Body
from onnxhub_tf.ops.table import convert, is_random, unhandled_attributes
from onnxhub_tf.options import PluginOptions

UNCONVERTED_DOMAIN = "onnxhub.unconverted"
_ADVICE = {
    r"Parse.*Example.*|Decode.*|ReadFile|.*JpegShape": "do that beforehand, and name its results with --inputs",
    r"Encode(Jpeg|Png|Wav).*": "do that after the model, and name its input with --outputs",
    r"SobolSample": "its points never change, so compute them beforehand and make them a constant",
    r"XlaCallModule": "export the model without jax2tf's native serialisation",
    r"(Eager)?PyFunc.*": "write the function with TensorFlow ops",
    r"Merge|Exit": "its TF1 control flow is incomplete, so convert the graph as TensorFlow wrote it",
    r".*": "cut it off with --inputs or --outputs, or pass it through with --custom-ops",
}


def convert_node(op: Builder, node: Node, *inputs: Any) -> list[Any]:
    assert op.operator is not None
    count, failures = len(op.operator.outputs), op.operator.attributes.get("failures")
    try:
        results = convert(op, node, list(inputs))
        if len(results) < count:
            raise UnsupportedError(f"output {count - 1} of {node.op} has no converter")
    except Exception as error:
        if failures is None:
            if fault := _fault_of_the_graph(node, inputs, error):
                raise UnsupportedError(fault) from error
            raise
        failures[node.name] = str(error)
        return pass_through(op, node, *inputs)
    if is_random(node):
        op.notice(f"{node.op} draws other numbers than TensorFlow does")
    for port, result in enumerate(results[:count]):
        recorded = Tensor(node, port).shape
        # A recorded shape is only a claim, which nothing checked when it was made.
        if (
            recorded is not None
            and isinstance(result, Value)
            and result.type.admits(TensorType(result.dtype, recorded))
        ):
            result.refine(recorded)
    return results[:count]


def _fault_of_the_graph(node: Node, inputs: Sequence[Any], error: Exception) -> str:
    """Why a converter has failed, if that is because TensorFlow could not run the node either."""
    if isinstance(error, OnnxHubError):
        return ""
    for index, x in enumerate(inputs):
        wanted = node.definition.input_type(index, node.attrs) if node.definition else None
        if isinstance(x, Value) and wanted is not None and x.dtype.kind != wanted.kind:
            return f"the graph is damaged: input {index} is {x.type}, not {type_name(wanted)}. Save the model again"
    if isinstance(error, ShapeMismatchError):
        return f"its inputs' shapes do not fit: check any that --inputs gives, or save the model again ({error})"
    return ""


def pass_through(op: Builder, node: Node, *inputs: Any) -> list[Value]:
    """Writes the node as it is, in a domain of its own."""
    assert op.operator is not None
    tensors = [x for x in inputs if isinstance(x, Value)]
    count = node.definition.output_count(node.attrs) if node.definition else len(op.operator.outputs)
    types = []
    for port in range(count):
        dtype = node.definition.output_type(port, node.attrs) if node.definition else node.attrs.get("T")
        dtype = dtype if isinstance(dtype, np.dtype) else tensors[0].dtype if tensors else np.dtype(np.float32)
        types.append(TensorType(np.uint8 if is_opaque(dtype) else dtype, Tensor(node, port).shape))
    attributes = {
        name: value for name, value in node.attrs.items() if _is_plain(value) and name not in ("domain", "outputs")
    }
    domain = op.operator.attributes.get("domain", UNCONVERTED_DOMAIN)
    return op.node(node.op, *tensors, domain=domain, outputs=types, **attributes)[: len(op.operator.outputs)]


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return isinstance(value, np.ndarray) or all(isinstance(item, int | float | str) for item in items)


class Parser:
    def __init__(self, graph: Block, settings: PluginOptions) -> None:
        self.settings = settings
        self.failures: dict[str, str] = {}
        """With --continue_on_error: why each node that was passed through could not be converted."""
        self.variables: dict[Tensor, Variable] = {}
        self._counts: dict[Node, int] = defaultdict(int)
        self._streams = itertools.count(1)
        nodes = all_nodes(graph)
        blocks = [graph, *(block for node in nodes for block in node.blocks)]
        for tensors in (*(node.inputs for node in nodes), *(block.results for block in blocks)):
            for node, port in tensors:
                self._counts[node] = max(self._counts[node], port + 1)

    def parse(self, scope: Scope, graph: Block, inputs: Sequence[Variable], changes: Sequence[Node]) -> list[Variable]:
        self.variables = {Tensor(node): variable for node, variable in zip(graph.parameters, inputs, strict=True)}
        for node in changes:
            cause = f"{node.op} changes a variable or table that the outputs read, and an ONNX file keeps no state: "
            cause += "export the model for inference, or make the state an input and an output"
            if self.settings.continue_on_error:
                self.failures[node.name] = cause
            else:
                scope.parse(node, kind=f"tf.{node.op}", name=node.name, outputs=0)
                scope.topology.operators[-1].refusal = cause
        return self._block(scope, graph, self.variables, [])

    def _block(
        self, scope: Scope, block: Block, known: dict[Tensor, Variable], captures: list[Tensor]
    ) -> list[Variable]:
        def variable(tensor: Tensor) -> Variable:
            if tensor not in known:
                known[tensor] = scope.input()
                captures.append(tensor)
            return known[tensor]

        for node in block.nodes:
            inputs, bodies = list(node.inputs), []
            for inner in node.blocks:
                body, start = scope.body(""), len(inputs)
                parameters = {Tensor(parameter): body.input() for parameter in inner.parameters}
                for result in self._block(body, inner, parameters, inputs):
                    body.output("", result)
                bodies.append(Body(body.topology, slice(start, len(inputs))))
            outputs = self._node(scope, node, [variable(tensor) for tensor in inputs], bodies)
            known |= {Tensor(node, port): output for port, output in enumerate(outputs)}
        return [variable(tensor) for tensor in block.results]

    def _node(self, scope: Scope, node: Node, inputs: list[Variable], bodies: list[Body]) -> list[Variable]:
        details: dict[str, Any] = {"name": node.name, "bodies": bodies}
        count, kind = self._counts[node], f"tf.{node.op}"
        if node.op in self.settings.custom_ops:
            kind, details["domain"] = "tf._Custom", self.settings.custom_ops[node.op]
        if node.depth and is_random(node):
            details["stream"] = next(self._streams)
        if self.settings.continue_on_error:
            details["failures"] = self.failures
        outputs = scope.parse(node, *inputs, kind=kind, outputs=count, **details)
        operator = scope.topology.operators[-1] if scope.topology.operators else None
        if operator is None or operator.source is not node:  # another plugin's parser took it
            return outputs
        if len(node.attrs.get("_outputs_read", ())) > 1:
            operator.refusal = f"the file does not say in which order {node.op} gives its outputs: use a SavedModel"
        elif operator.convert is convert_node:
            operator.refusal = _objection(scope, node)
        elif operator.refusal and not operator.cause:
            advice = next(text for pattern, text in _ADVICE.items() if re.fullmatch(pattern, node.op, re.DOTALL))
            operator.refusal = f"{node.op} has no converter: {advice}"
        if operator.refusal and self.settings.continue_on_error:
            self.failures[node.name] = operator.refusal
            operator.refusal, operator.convert, operator.takes, operator.attributes = None, pass_through, "anything", {}
        return outputs


def _objection(scope: Scope, node: Node) -> str | None:
    if node.op == "_Refused":
        return str(node.attrs.get("reason"))
    if attributes := unhandled_attributes(node):
        return f"{node.op} with {', '.join(attributes)} has no converter"
    if (need := extensions.missing_kernel(node)) and extensions.DOMAIN not in scope.options.extra_opset:
        return f"{node.op} needs {need}, which stock onnxruntime lacks: {extensions.HINT}"
    return None
