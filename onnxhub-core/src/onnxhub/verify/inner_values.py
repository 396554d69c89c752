"""Computes values from inside the graph that the converters wrote."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from onnxhub.ir import Array, Builder, Value
from onnxhub.ir.annotations import DOUBTED
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.types import type_of
from onnxhub.verify.batches import Feeds, Side
from onnxhub.verify.comparison import as_rows

Reader = Callable[[Feeds], list[Array]]


@dataclass(frozen=True)
class InnerValues:
    graph: ir.Graph
    load: Callable[[ir.Graph], Side]
    """Makes an opset 21 graph runnable."""

    def reader(self, values: Sequence[ir.Value], then: Callable[..., list[Value]] | None = None) -> Reader:
        """Computes these values, or what `then(*values)` builds from them. The graph's guards are left out."""
        op = Builder()
        rewriter = Rewriter(op)
        rewriter.body(self.graph)(*(op.input(raw.name, type_of(raw)) for raw in self.graph.inputs))
        op.writer.block.guards.clear()
        results = [rewriter.value(raw) for raw in values]
        if then:
            results = then(*results)
        side = self.load(finish(op, results, [f"inner value {index}" for index in range(len(results))]))
        return lambda feeds: [np.asarray(result) for result in side(feeds).values()]

    def doubted_rows(self) -> Callable[[Feeds], Array] | None:
        """A function that tells which rows a converter has marked with `op.doubt`, if any has."""
        marks = [raw for node in self.graph for raw in node.outputs if DOUBTED.get(raw)]
        if not marks:
            return None
        readers: list[Reader] = []

        def doubted(feeds: Feeds) -> Array:
            if not readers:  # most tests never ask
                readers.append(self.reader(marks))
            return np.asarray(np.any([as_rows(rows).any(axis=1) for rows in readers[0](feeds)], axis=0))

        return doubted
