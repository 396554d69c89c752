"""Gives outputs as int64 where a runtime has no strings, or must mark a rejected row with a value of its own."""

import numpy as np
import onnx_ir as ir

from onnxhub.ir import STRING, Array, Builder, Value
from onnxhub.ir.annotations import GUARD
from onnxhub.ir.graphs import all_nodes, made_by
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.types import BOOL, INT64, DType, type_of

_BYTE_MARK = 255


def index_classes(graph: ir.Graph) -> tuple[ir.Graph, dict[str, list[str]]]:
    """A copy in which each output that picks from a list of strings is the index, and those lists by output."""
    op = Builder()
    inputs = [op.input(raw.name, type_of(raw)) for raw in graph.inputs]
    results = Rewriter(op).body(graph)(*inputs)
    output_names = [str(raw.name) for raw in graph.outputs]
    class_names = {}
    for place, name in enumerate(output_names):
        if results[place].dtype == STRING and (picked := _pick_from_list(results[place])):
            class_names[name] = picked[0].tolist()
            results[place] = picked[1].astype(INT64)
    return finish(op, results, output_names), class_names


def widen_full_types(graph: ir.Graph) -> tuple[ir.Graph, dict[str, DType]]:
    """A copy that gives int64 for booleans and for bytes from a list with 255, and those outputs' former types.

    A graph with no guards needs no mark, and stays as it is.
    """
    if not any(map(GUARD.get, all_nodes(graph))):
        return graph, {}
    op = Builder()
    results = Rewriter(op).body(graph)(*(op.input(raw.name, type_of(raw)) for raw in graph.inputs))
    output_names = [str(raw.name) for raw in graph.outputs]
    dtypes = {}
    for place, (name, x) in enumerate(zip(output_names, results, strict=True)):
        if x.dtype == BOOL:
            dtypes[name], results[place] = x.dtype, x.astype(INT64)
        elif x.dtype == np.uint8 and (picked := _pick_from_list(x)) and _BYTE_MARK in picked[0]:
            dtypes[name], results[place] = x.dtype, op.Gather(picked[0].astype(INT64), picked[1])
    return finish(op, results, output_names), dtypes


def _pick_from_list(x: Value) -> tuple[Array, Value] | None:
    """The constant vector and the indices, if `x` is a Gather of those."""
    if (gather := made_by(x.raw, "Gather")) is None:
        return None
    table, indices = (x.op.writer.wrap(raw) for raw in gather.inputs if raw is not None)
    return (table.const, indices) if table.const is not None and table.rank == 1 else None
