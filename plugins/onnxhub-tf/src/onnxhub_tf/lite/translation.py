"""From a TFLite model to a GraphDef. Signatures make the main graph, and the subgraphs that they call are functions."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from onnxhub import UnsupportedError
from onnxhub_tf.formats import protos
from onnxhub_tf.formats.protos import Message
from onnxhub_tf.formats.writing import Dims, FunctionName, NodeWriter, Port
from onnxhub_tf.lite import recurrent  # noqa: F401
from onnxhub_tf.lite.builtins import translation_of
from onnxhub_tf.lite.model import Model, Operator
from onnxhub_tf.lite.site import FLOAT32, Site, Tensors
from onnxhub_tf.lite.tensors import LiteTensor, type_of

DETECTION = "TFLite_Detection_PostProcess"
_DETECTION_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_ONE_STEP = ("LSTM", "RNN", "SVDF")


def custom_options(operator: Operator) -> dict[str, Any]:
    try:
        return dict(flexbuffers.Loads(bytes(operator.custom_options)))
    except Exception:  # the library raises whatever a bad offset leads to
        raise UnsupportedError("its options are damaged: save the model again") from None


class Translation:
    def __init__(self, model: Model, *, dequantize: bool) -> None:
        self.model = model
        self.dequantize = dequantize
        self.graph_def = protos.new("GraphDef")
        self.setup: list[str] = []
        """The calls that fill variables and tables."""
        self._main = NodeWriter(self.graph_def.node)
        self._called: list[int] = []
        self._written_functions = 0

    def entry_point(self, index: int) -> list[str]:
        """Writes a subgraph into the main graph. Gives the node of each of its tensors."""
        subgraph = self.model.subgraphs[index]
        tensors = Tensors(subgraph, self._main, dequantize=self.dequantize)
        for place in dict.fromkeys(subgraph.inputs):
            attributes = {"dtype": tensors.dtype(place), "shape": Dims(subgraph.tensors[place].shape)}
            tensors.ports[place] = self._main.add("Placeholder", tensors.names[place], [], **attributes)
        effects = self._operators(index, tensors)
        results = {tensors.held(place).name for place in subgraph.outputs}
        for node in self.graph_def.node if effects else ():
            if node.name in results and node.op == "Identity":
                node.input.extend(f"^{name}" for name in effects)
        while self._written_functions < len(self._called):
            self._write_function(self._called[self._written_functions])
            self._written_functions += 1
        return tensors.names

    def _write_function(self, index: int) -> None:
        subgraph = self.model.subgraphs[index]
        function = self.graph_def.library.function.add()
        function.signature.name = self._function(index).name
        tensors = Tensors(subgraph, NodeWriter(function.node_def), dequantize=self.dequantize)
        for place in subgraph.inputs:
            function.signature.input_arg.add(name=tensors.names[place])
            tensors.ports[place] = Port(tensors.names[place], tensors.dtype(place))
        for name in self._operators(index, tensors):
            function.control_ret[name] = name
        for port, place in enumerate(subgraph.outputs):
            function.signature.output_arg.add(name=f"result_{port}")
            function.ret[f"result_{port}"] = tensors.held(place).name

    def _function(self, index: int) -> FunctionName:
        if not 0 <= index < len(self.model.subgraphs):
            raise self.model.file.damaged(f"it calls subgraph {index}, and has {len(self.model.subgraphs)}")
        if index not in self._called:
            self._called.append(index)
        return FunctionName(f"subgraph_{index}")

    def _operators(self, index: int, tensors: Tensors) -> list[str]:
        """Gives the nodes that run for their effect alone."""
        effects = []
        for operator in self.model.subgraphs[index].operators:
            site = Site(tensors, operator)
            try:
                if effect := self._operator(site):
                    effects.append(effect.name)
            except UnsupportedError as error:
                effects += _refuse(site, str(error))
            except (ValueError, IndexError, KeyError):
                raise self.model.file.damaged(f"the operands of a {operator.name} do not fit it") from None
        return effects

    def _operator(self, site: Site) -> Port | None:
        name = site.operator.name
        if site.operator.is_custom:
            _custom(site)
        elif name in ("DENSIFY", "DEQUANTIZE") and site.operand(0).data is not None:
            _take_constant(site)
        elif translation := translation_of(name):
            results = translation(site)
            site.give(results if isinstance(results, list) else [results])
        elif name in ("IF", "WHILE"):
            self._control_flow(site)
        elif name == "CALL_ONCE":
            initialiser = self._function(site.option("init_subgraph_index", "i"))
            self.setup.append(self._main.add(initialiser.name, self._main.free_name(name), []).name)
        else:
            return _resource_op(site)
        return None

    def _control_flow(self, site: Site) -> None:
        def called(role: str) -> FunctionName:
            return self._function(site.option(f"{role}_subgraph_index", "i"))

        if site.operator.name == "WHILE":
            node = site.add("While", *site.all_held(), cond=called("cond"), body=called("body"))
        else:
            choice = site.add("Reshape", site.held(0), site.constant([]))
            types = [site.tensors.dtype(index) for index in site.operator.outputs]
            branches = {"then_branch": called("then"), "else_branch": called("else")}
            node = site.add("If", choice, *site.all_held()[1:], **branches, Tout=types)
        site.give_held(site.outputs_of(node))


def _refuse(site: Site, reason: str) -> list[str]:
    """A refusal is a node, so that it counts only if the chosen outputs need it. Gives it if it has no outputs."""
    ports = site.tensors.ports
    inputs = [ports[index] for index in site.operator.inputs if index in ports]
    node = site.add("_Refused", *inputs, reason=reason)
    site.give_held(site.outputs_of(node))
    return [] if site.operator.outputs else [node.name]


def _take_constant(site: Site) -> None:
    """The result stands for the constant itself, so that its readers can lay it out as they need."""
    tensor = site.operand(0)
    if site.operator.name == "DEQUANTIZE" and tensor.quantisation is None:
        tensor = LiteTensor(tensor.name, FLOAT32, tensor.shape, tensor.weights().astype(np.float32))
    site.tensors.stored[site.operator.outputs[0]] = tensor


def _resource_op(site: Site) -> Port | None:
    """Variables and hash tables. Gives the node of an op that has only an effect."""
    name, options = site.operator.name, site.operator.options
    if name == "ASSIGN_VARIABLE":
        return site.add("AssignVariableOp", *site.all_held())
    if name == "HASHTABLE_IMPORT":
        return site.add("LookupTableImportV2", *site.all_held())
    if name == "VAR_HANDLE":
        names = {"container": options.text("container"), "shared_name": options.text("shared_name")}
        result = site.add("VarHandleOp", dtype=FLOAT32, shape=Dims(None), **names)
    elif name == "READ_VARIABLE":
        result = site.add("ReadVariableOp", site.held(0), dtype=site.tensors.dtype(site.operator.outputs[0]))
    elif name == "HASHTABLE":
        types = {field: type_of(site.option(field, "b")) for field in ("key_dtype", "value_dtype")}
        result = site.add("HashTableV2", shared_name=f"table_{site.option('table_id', 'i')}", **types)
    elif name == "HASHTABLE_FIND":
        result = site.add("LookupTableFindV2", *site.all_held())
    elif name == "HASHTABLE_SIZE":
        result = site.add("Reshape", site.add("LookupTableSizeV2", site.held(0)), site.constant([1]))
    elif name in _ONE_STEP:
        raise UnsupportedError(
            f"{name} carries its state from one call to the next, and an ONNX file keeps none: "
            "export the model over whole sequences, or make the state an input and an output"
        )
    else:
        raise UnsupportedError(f"{name} has no converter: cut it off with --inputs or --outputs")
    site.give_held([result])
    return None


def _custom(site: Site) -> None:
    name = site.operator.name
    if name == DETECTION:
        site.give(site.outputs_of(_detection(site)))
    elif name.startswith("Flex"):
        node = site.tensors.writer.nodes.add()
        node.CopyFrom(_flex_node(site))
        site.give_held(site.outputs_of(Port(node.name, FLOAT32)))
    else:
        raise UnsupportedError(f"the custom op {name} has no converter: cut it off with --inputs or --outputs")


def _flex_node(site: Site) -> Message:
    """The options are the op's name and TensorFlow's own NodeDef."""
    try:
        content = flexbuffers.GetRoot(bytes(site.operator.custom_options)).AsVector[1].AsStringBytes
    except Exception:
        raise UnsupportedError("its options are damaged: save the model again") from None
    node = protos.parse("NodeDef", bytes(content), site.operator.name)
    node.op = site.operator.name.removeprefix("Flex")
    node.name = site.name(node.op)
    node.input[:] = [port.name for port in site.all_held()]
    return node


def _detection(site: Site) -> Port:
    options = custom_options(site.operator)
    try:
        attributes = {
            "scales": [float(options[name]) for name in _DETECTION_SCALES],
            "classes": int(options["num_classes"]),
            "most": int(options["max_detections"]),
            "classes_per_box": int(options.get("max_classes_per_detection", 1)),
            "boxes_per_class": int(options.get("detections_per_class", 100)),
            "by_class": bool(options.get("use_regular_nms", False)),
            "least_score": float(options["nms_score_threshold"]),
            "overlap": float(options["nms_iou_threshold"]),
        }
    except (KeyError, TypeError, ValueError) as error:
        raise UnsupportedError(f"its options are incomplete ({error}): save the model again") from None
    return site.add("_DetectionPostProcess", *site.all_real(), **attributes)
