"""Runs a TFLite file in the LiteRT interpreter, for verification."""

import functools
import importlib
import importlib.util
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.plugins import Reference, Scope, install_hint, quiet_stderr
from onnxhub_tf.formats.values import Array
from onnxhub_tf.graph.library import split_name
from onnxhub_tf.graph.nodes import Node, Tensor, all_nodes
from onnxhub_tf.graph.program import Program
from onnxhub_tf.lite.model import Model
from onnxhub_tf.lite.rounding import Rounding
from onnxhub_tf.lite.tensors import LiteTensor
from onnxhub_tf.lite.translation import DETECTION, custom_options
from onnxhub_tf.sources import sessions

# After these, one step of rounding can change an answer altogether.
_CHOICES = ("ArgMax", "ArgMin", "TopKV2", "_DetectionPostProcess", "NonMaxSuppressionV4", "NonMaxSuppressionV5")


@dataclass(frozen=True)
class Interpreter:
    model: Model
    tensors: Mapping[str, tuple[int, int]]
    """The subgraph and the index of the tensor that each node stands for."""
    dequantize: bool

    def reference(self, scope: Scope, program: Program, uncompared: Sequence[str]) -> Reference:
        if absent := self._why_absent(program):
            return Reference("LiteRT", None, absent)
        inputs = {name: self._place(entry.tensor)[1] for name, entry in program.inputs.items()}
        subgraph = self._place(next(iter(program.outputs.values())))[0]
        outputs = {name: self._place(tensor)[1] for name, tensor in program.outputs.items()}
        run = functools.partial(self._run, subgraph, inputs, outputs)
        if not self._has_integer_kernels():
            return Reference("LiteRT", run, uncompared=uncompared)

        chosen = _after_choices(program)
        if len(chosen) == len(outputs):
            inner = [_stored_tensor_behind(tensor) for tensor in _choices_operands(program)]
            advice = f": to compare them, convert with --outputs '{inner[0]}'" if inner else ""
            return Reference("LiteRT", None, f"its outputs rank quantised values, which rounding reorders{advice}")
        if chosen:
            scope.notices.append(f"rounding reorders the quantised values behind {', '.join(chosen)}")
        steps = {name: self._step(subgraph, index) for name, index in outputs.items()}
        tensors = self.model.subgraphs[subgraph].tensors
        numeric = [name for name, index in inputs.items() if _holds_amounts(tensors[index])]
        rounding = Rounding(run, steps, numeric)
        scope.notices.append(rounding.notice)
        return Reference("LiteRT", rounding.run, uncompared=[*uncompared, *chosen], tolerance=rounding.tolerance)

    def _place(self, tensor: str) -> tuple[int, int]:
        return self.tensors[split_name(tensor)[0]]

    def _why_absent(self, program: Program) -> str:
        if not (importlib.util.find_spec("ai_edge_litert") or importlib.util.find_spec("tensorflow")):
            return f"LiteRT is not installed: {install_hint('tf[litert]')}"
        fed = [entry.tensor for entry in program.inputs.values()]
        for tensor in (*fed, *program.outputs.values()):
            if split_name(tensor)[0] not in self.tensors:
                return f"{tensor} is no tensor of the TFLite file"
        for tensor in fed:
            subgraph, index = self._place(tensor)
            if index not in self.model.subgraphs[subgraph].inputs:
                return f"the interpreter cannot be fed at {tensor}"
        return ""

    def _has_integer_kernels(self) -> bool:
        """Weights that are only stored as integers, and dequantised before use, round nothing."""
        return any(
            index >= 0 and subgraph.tensors[index].quantisation is not None
            for subgraph in self.model.subgraphs
            for operator in subgraph.operators
            if operator.name not in ("DEQUANTIZE", "DENSIFY")
            for index in (*operator.inputs, *operator.outputs)
        )

    def _step(self, subgraph: int, index: int) -> float:
        """One step of an output, in the units that the file gives it in. 0 if it has none."""
        graph = self.model.subgraphs[subgraph]
        makers = [op for op in graph.operators if op.name == "DEQUANTIZE" and index in op.outputs]
        tensor = graph.tensors[makers[0].inputs[0] if makers else index]
        if tensor.quantisation is None:
            return 0.0
        # At 16 bits, the interpreter reads its curves from tables, which are off by a few units.
        units = 16.0 ** (tensor.dtype.itemsize - 1)
        if makers or self.dequantize:
            return units * float(tensor.quantisation.scale.max())
        return units

    def _open(self, *, keep_all: bool) -> Any:
        """Without delegates, since they trade exactness for speed."""
        if importlib.util.find_spec("ai_edge_litert"):
            module = importlib.import_module("ai_edge_litert.interpreter")
        else:
            sessions.import_tensorflow()
            module = importlib.import_module("tensorflow.lite.python.interpreter")
        try:
            with quiet_stderr(), warnings.catch_warnings(action="ignore"):
                return module.Interpreter(
                    model_content=self.model.file.content,
                    experimental_op_resolver_type=module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                    experimental_preserve_all_tensors=keep_all,
                )
        except (ValueError, RuntimeError) as error:
            raise UnsupportedError(f"the interpreter cannot load the model: {error}") from error

    def _run(
        self, subgraph: int, inputs: Mapping[str, int], outputs: Mapping[str, int], feeds: Mapping[str, Array]
    ) -> dict[str, Array]:
        """Each run has a new interpreter, so that no state is left from the one before."""
        graph = self.model.subgraphs[subgraph]
        if flex := [operator.name for operator in graph.operators if operator.name.startswith("Flex")]:
            raise UnsupportedError(f"the interpreter has no kernel for {flex[0]}")
        interpreter = self._open(keep_all=not set(outputs.values()) <= set(graph.outputs))
        arrays = {index: self._stored(graph.tensors[index], feeds[name]) for name, index in inputs.items()}
        with quiet_stderr():
            if subgraph:
                self._invoke_signature(interpreter, subgraph, arrays)
            else:
                _invoke(interpreter, arrays)
        results = {index: sessions.to_numpy(_read(interpreter, index, subgraph)) for index in outputs.values()}
        self._clear_unused_detections(interpreter, subgraph, results)
        return {name: self._given(graph.tensors[index], results[index]) for name, index in outputs.items()}

    def _invoke_signature(self, interpreter: Any, subgraph: int, arrays: Mapping[int, Array]) -> None:
        key, entry = next(item for item in self.model.signatures.items() if item[1].subgraph == subgraph)
        interpreter.get_signature_runner(key)(**{name: arrays[index] for name, index in entry.inputs.items()})

    def _clear_unused_detections(self, interpreter: Any, subgraph: int, results: dict[int, Array]) -> None:
        """The interpreter leaves the rows past the count unwritten, and those of a box past its last class."""
        for operator in self.model.subgraphs[subgraph].operators:
            if operator.name != DETECTION:
                continue
            options = custom_options(operator)
            rows = int(_read(interpreter, operator.outputs[3], subgraph)[0])
            per_box = 1 if options.get("use_regular_nms") else options.get("max_classes_per_detection", 1)
            for index in results.keys() & operator.outputs[:3]:
                places = np.arange(results[index].shape[1])
                results[index][:, (places >= rows * per_box) | (places % per_box >= options["num_classes"])] = 0

    def _stored(self, tensor: LiteTensor, array: Array) -> Array:
        if self.dequantize and tensor.quantisation:
            return tensor.quantisation.stored(array)
        if array.dtype.kind == "O":
            return np.char.encode(array.astype(str))
        return array

    def _given(self, tensor: LiteTensor, array: Array) -> Array:
        if self.dequantize and tensor.quantisation:
            return tensor.quantisation.real(array)
        return array


def _holds_amounts(tensor: LiteTensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.quantisation is not None


def _invoke(interpreter: Any, arrays: Mapping[int, Array]) -> None:
    for index, array in arrays.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in arrays.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()


def _read(interpreter: Any, index: int, subgraph: int) -> Array:
    return np.asarray(interpreter.get_tensor(index, subgraph))


def _choices_operands(program: Program) -> list[Tensor]:
    """The values that are ranked."""
    nodes = [node for node in all_nodes(program.graph) if node.op in _CHOICES]
    return [node.inputs[0 if node.op.startswith(("Arg", "Top")) else 1] for node in nodes]


def _stored_tensor_behind(tensor: Tensor) -> str:
    """A node is named after the TFLite tensor that its operator makes."""
    if tensor.op in ("_DequantizeLinear", "_Saturate"):
        tensor = tensor.node.inputs[0]
    return tensor.node.name.rpartition("/")[0] or tensor.node.name


def _after_choices(program: Program) -> list[str]:
    following: set[Node] = set()
    for node in program.graph.nodes:
        if node.op in _CHOICES or any(tensor.node in following for tensor in node.inputs):
            following.add(node)
    results = zip(program.outputs, program.graph.results, strict=True)
    return [name for name, tensor in results if tensor.node in following]
