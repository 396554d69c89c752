"""Changes at the graph's edge that the user asked for: other names, and channels first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UsageError
from onnxhub.ir import Array, Builder, TensorType
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.types import DType, type_of
from onnxhub.options import Options


@dataclass(frozen=True)
class Edge:
    """One input or output: its name before and after, and the permutation from the source's layout to the file's."""

    source: str
    name: str
    perm: tuple[int, ...] | None
    class_names: Sequence[str] | None = None
    """Set if the file gives indices into these, where the source gives the names."""
    dtype: DType | None = None
    """The source's, if the file gives a wider one."""

    def to_file(self, array: Array) -> Array:
        return array.transpose(self.perm) if self.perm else array

    def from_file(self, array: Array) -> Array:
        if self.class_names is not None:
            array = np.array(self.class_names, object)[array]
        if self.dtype is not None:
            array = array.astype(self.dtype)
        return array.transpose(np.argsort(self.perm)) if self.perm else array


def _edges(side: str, values: Mapping[str, ir.Value], names: Sequence[str], first: Sequence[str]) -> list[Edge]:
    if names and len(names) != len(values):
        raise UsageError(f"--rename-{side} has {len(names)} names for {len(values)} {side}: {', '.join(values)}")
    edges = []
    unused = set(first)
    for index, (source, raw) in enumerate(values.items()):
        name, perm = names[index] if names else raw.name or "", None
        if asked := {source, name} & set(first):
            unused -= asked
            if raw.shape is None or len(raw.shape) < 3:
                raise UsageError(f"--{side}-as-nchw needs an image, and {source} is {type_of(raw)}")
            perm = (0, len(raw.shape) - 1, *range(1, len(raw.shape) - 1))
        edges.append(Edge(source, name, perm))
    if unused:
        raise UsageError(f"--{side}-as-nchw names {min(unused)!r}, and the {side} are {', '.join(values)}")
    return edges


def plan_edges(graph: ir.Graph, outputs: Sequence[str], options: Options) -> tuple[list[Edge], list[Edge]]:
    ins = _edges("inputs", {raw.name or "": raw for raw in graph.inputs}, options.rename_inputs, options.inputs_as_nchw)
    outs = _edges(
        "outputs", dict(zip(outputs, graph.outputs, strict=True)), options.rename_outputs, options.outputs_as_nchw
    )
    names = [edge.name for edge in (*ins, *outs)]
    if len(set(names)) < len(names):
        raise UsageError(f"two inputs or outputs would be named {next(n for n in names if names.count(n) > 1)!r}")
    return ins, outs


def copy_with_edges(graph: ir.Graph, inputs: Sequence[Edge], outputs: Sequence[Edge], options: Options) -> ir.Graph:
    op = Builder(options)
    values = []
    for edge, raw in zip(inputs, graph.inputs, strict=True):
        given = type_of(raw)
        x = op.input(
            edge.name, TensorType(given.dtype, [(given.shape or ())[i] for i in edge.perm]) if edge.perm else given
        )
        values.append(op.Transpose(x, perm=np.argsort(edge.perm)) if edge.perm else x)
    results = Rewriter(op).body(graph)(*values)
    turned = [op.Transpose(x, perm=edge.perm) if edge.perm else x for edge, x in zip(outputs, results, strict=True)]
    return finish(op, turned, [edge.name for edge in outputs])
