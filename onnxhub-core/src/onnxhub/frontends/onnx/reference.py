"""Runs the original: in onnxruntime with its optimiser off, or in onnx's own evaluator where that cannot load it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxhub.data.clock import read_clock
from onnxhub.errors import UnsupportedError
from onnxhub.frontends.onnx.edges import Edges
from onnxhub.frontends.onnx.files import load_proto
from onnxhub.frontends.onnx.graph import OnnxModel
from onnxhub.frontends.onnx.standard import type_proto
from onnxhub.frontends.onnx.tensors import Tensors
from onnxhub.interface import CLOCKS
from onnxhub.ir import Array
from onnxhub.ir.schemas import EXTENSIONS
from onnxhub.ir.writer import RANDOM_OPS
from onnxhub.runtime.session import RejectedError, RunError, Session

Runner = Callable[[Mapping[str, Any]], Mapping[str, Any]]

_REJECTION = re.compile(r"Unknown Category|Input data with index: \d+ is NaN")


@dataclass
class Original:
    """It is loaded when it is first run."""

    model: OnnxModel
    edges: Edges
    notices: list[str]
    optimize: bool = False

    def run(self, feeds: Mapping[str, Array]) -> Mapping[str, Any]:
        answers = self._runner(self._as_taken(feeds))
        return {name: answers[name] for name in self.edges.graph.outputs}

    def run_unless_nan(self, feeds: Mapping[str, Array]) -> Mapping[str, Any]:
        """NaN on both sides shows nothing, so inputs that lead to little else count as refused. Tamer ones follow."""
        answers = self.run(feeds)
        floats = [x for x in answers.values() if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
        if any(np.isnan(x).sum() > x.size / 2 for x in floats):
            raise RunError("it gives mostly NaN for them")
        return answers

    def inner_values(self, names: Sequence[str], feeds: Mapping[str, Array]) -> Mapping[str, Any]:
        return self._open(self._cut(names))(self._as_taken(feeds))

    def _as_taken(self, feeds: Mapping[str, Array]) -> dict[str, Any]:
        taken: dict[str, Any] = read_clock(name for name in CLOCKS if name in self.edges.inputs) | dict(feeds)
        for name, keys in self.edges.map_keys.items():
            (row,) = taken[name].tolist()
            taken[name] = dict(zip(keys or range(len(row)), row, strict=True))
        return taken

    @functools.cached_property
    def _runner(self) -> Runner:
        stated, edges = self.model.graph.types, self.edges
        names = edges.inputs.keys() & stated.keys()
        if not edges.is_cut and not any(_is_freed(stated[name].shape, edges.inputs[name].shape) for name in names):
            return self._open(self.model.origin)
        return self._open(self._cut(list(dict.fromkeys([*edges.graph.outputs, *edges.guarded]))))

    def _open(self, model: Path | onnx.ModelProto) -> Runner:
        try:
            return Session(model, optimize=self.optimize, extensions=EXTENSIONS in self.model.opsets).run
        except (RunError, ValueError) as error:  # the latter past 2 GB
            refusal = str(error)
        try:
            evaluate = _evaluator(_loaded(model))
        except Exception as error:
            return functools.partial(_refuse, f"{refusal}; and onnx's evaluator says: {error}")
        notice = "onnxruntime cannot load the original, so onnx's own evaluator ran it"
        if notice not in self.notices:
            self.notices.append(notice)
        return evaluate

    def _cut(self, outputs: Sequence[str]) -> onnx.ModelProto:
        """The original's own nodes, from the new file's inputs to these values."""
        proto = onnx.ModelProto()
        proto.CopyFrom(_loaded(self.model.origin))
        graph, inputs = proto.graph, self.edges.inputs
        needed = self.model.graph.between(inputs, outputs)
        kept_names = needed.names - inputs.keys()

        for place in reversed(range(len(graph.node))):
            node = graph.node[place]
            if kept_names.isdisjoint(node.output):
                del graph.node[place]
            else:
                node.output[:] = [f"{name} before the cut" if name in inputs else name for name in node.output]
        for place in reversed(range(len(graph.initializer))):
            if graph.initializer[place].name not in kept_names:
                del graph.initializer[place]

        maps = [onnx.ValueInfoProto(name=x.name, type=x.type) for x in graph.input if x.name in self.edges.map_keys]
        del graph.input[:], graph.output[:], graph.value_info[:]
        graph.input.extend(maps)
        for name in (name for name in inputs if name not in self.edges.map_keys):
            graph.input.add(name=name, type=type_proto(inputs[name]))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        proto.ir_version = max(proto.ir_version, 4)  # from which the weights need not be inputs
        return proto


def _is_freed(stated: Sequence[object] | None, asked: Sequence[object] | None) -> bool:
    """Whether the user has changed a fixed dim, which the runtime would hold the inputs to."""
    return any(isinstance(own, int) and own != new for own, new in zip(stated or (), asked or (), strict=False))


def _loaded(origin: Path | onnx.ModelProto) -> onnx.ModelProto:
    """With the content of its external weights."""
    if not isinstance(origin, Path):
        return origin
    proto, tensors = load_proto(origin), Tensors(origin)
    for tensor in onnx.external_data_helper._get_all_tensors(proto):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.CopyFrom(onnx.numpy_helper.from_array(tensors.dense(tensor), tensor.name))
    return proto


def _evaluator(model: onnx.ModelProto) -> Runner:
    from onnx.reference import ReferenceEvaluator  # slow to import

    evaluator = ReferenceEvaluator(model)

    def run(feeds: Mapping[str, Any]) -> Mapping[str, Any]:
        return dict(zip(evaluator.output_names, evaluator.run(None, dict(feeds)), strict=True))

    return run


def _refuse(reason: str, feeds: object) -> Mapping[str, Any]:
    raise UnsupportedError(f"the original cannot be run here: {reason}")


def is_rejection(error: Exception) -> bool:
    """Whether the original has failed on the values of a row, and not on its shapes."""
    return isinstance(error, RejectedError) or _REJECTION.search(str(error)) is not None


def random_outputs(model: OnnxModel, edges: Edges) -> list[str]:
    """Those that depend on a random draw."""
    random: set[str] = set()
    for node in edges.graph.nodes:
        draws = any(_draws(inner.title, inner.inputs, edges) for inner in model.within(node))
        if draws or (node.title not in ("Shape", "Size") and not random.isdisjoint(node.reads)):
            random.update(filter(None, node.outputs))
    return [name for name in edges.graph.outputs if name in random]


def _draws(title: str, inputs: Sequence[str], edges: Edges) -> bool:
    if title != "Dropout":
        return title in RANDOM_OPS
    is_training = inputs[2] if len(inputs) > 2 else ""
    return bool(is_training) and bool(np.any(edges.graph.constants.get(is_training, True)))
