"""Turns the probabilities into one map per row. onnx-ir has no map type, so this edits the protobuf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import onnx
from onnx import TensorProto, helper

from onnxhub.errors import OnnxHubError
from onnxhub.interface import Interface
from onnxhub.ir.schemas import ML
from onnxhub.ir.serialising import Export
from onnxhub.passes.edges import Edge

if TYPE_CHECKING:
    from onnxhub.opsets.plan import Plan


@dataclass(frozen=True)
class ZipMap:
    output: str
    classes: Sequence[str] | Sequence[int]
    opsets: dict[str, int]
    opset1: bool

    def added_to(self, model: onnx.ModelProto) -> onnx.ModelProto:
        graph, dense, narrow = model.graph, f"{self.output} as tensor", f"{self.output} as float32"
        for node in graph.node:
            for names in (node.input, node.output):
                names[:] = [dense if name == self.output else name for name in names]
        texts = isinstance(self.classes[0], str)
        labels = {"classlabels_strings" if texts else "classlabels_int64s": self.classes}
        graph.node.append(helper.make_node("Cast", [dense], [narrow], to="FLOAT" if self.opset1 else TensorProto.FLOAT))
        graph.node.append(helper.make_node("ZipMap", [narrow], [self.output], None, None, ML, None, **labels))
        row = helper.make_map_type_proto(
            TensorProto.STRING if texts else TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, None)
        )
        next(item for item in graph.output if item.name == self.output).type.CopyFrom(
            helper.make_sequence_type_proto(row)
        )
        if all(item.domain != ML for item in model.opset_import):
            model.opset_import.append(helper.make_opsetid(ML, self.opsets[ML]))
        return model


def plan_zipmap(export: Export, outputs: Sequence[Edge], plan: Plan) -> ZipMap:
    output = next((edge.name for edge in outputs if edge.source in ("probabilities", "probability")), None)
    classes = Interface.read(export.metadata).classes
    if output is None or not classes or isinstance(classes[0], list):
        raise OnnxHubError("--zipmap needs a classifier of one target that gives probabilities: drop it")
    if not plan.version(ML):
        raise OnnxHubError(f"--zipmap needs {ML}, which {plan.title} lacks: drop one of them")
    whole = all(not isinstance(label, str) and label == int(label) for label in classes)
    return ZipMap(
        output, list(map(int, classes)) if whole else list(map(str, classes)), {ML: plan.version(ML)}, plan.opset < 7
    )
