"""The rows that the lossy stages learn from: the ranges of values, and what each layer's precision costs."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnxhub.data.clock import read_clock
from onnxhub.errors import OnnxHubError
from onnxhub.ir import Array, Value
from onnxhub.ir.types import FLOAT32, type_of
from onnxhub.passes.precision.layers import Ranges
from onnxhub.program.program import Program, exported, lowered_for_this_runtime
from onnxhub.runtime.session import RunError, Session
from onnxhub.verify.batches import Feeds, count_rows, rows_at_once
from onnxhub.verify.hint_tracing import gather_hints
from onnxhub.verify.inner_values import InnerValues
from onnxhub.verify.probes import SIZES, Probes
from onnxhub.verify.sample_feeds import sample_feeds

_CALIBRATION_ROWS = 512
_HELD_OUT_ROWS = 10_000


class Rows:
    """Every other row of the sample calibrates. The rest is held out, to measure the loss.

    Without a sample, rows are generated. Feeds here are as the program's graph takes them.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        source = program.source
        interface = program.context.interface
        self.probes = Probes(source.inputs, gather_hints(source.graph), source.reference.tabular, interface)
        self.has_sample = program.context.sample is not None

    @functools.cached_property
    def _all(self) -> Feeds:
        context = self.program.context
        if context.sample is None:
            return self.probes.typical(SIZES[1][0], "any")
        return sample_feeds(context, self.program.source.graph)

    def calibrating(self, most: int = _CALIBRATION_ROWS) -> list[Feeds]:
        """Spread over the whole sample, which may be sorted."""
        even = np.arange(0, count_rows(self._all), 2)
        return self._batches(even[:: -(-len(even) // most)])

    def held_out(self) -> list[Feeds]:
        odd = np.arange(1, count_rows(self._all), 2)
        if not odd.size or not self.probes.batched:
            raise OnnxHubError("the loss is measured on rows that did not calibrate: give a sample of several rows")
        return self._batches(odd[:: -(-len(odd) // _HELD_OUT_ROWS)])

    def _batches(self, picks: Array) -> list[Feeds]:
        batched = self.probes.batched
        if len({len(self._all[name]) for name in batched}) != 1:
            return [self._all]
        size = rows_at_once(self.program.graph)
        parts = [picks[start : start + size] for start in range(0, len(picks), size)]
        return [self._all | {name: self._all[name][part] for name in batched} for part in parts]

    def answers(self, graph: ir.Graph, batches: Sequence[Feeds]) -> dict[str, Array]:
        """By the source's names, for all batches together, and less the random outputs."""
        session = self._open(graph)
        results = [session.run(self._for(graph, feeds)) for feeds in batches]
        edges = [edge for edge in self.program.outputs if edge.source not in self.program.source.reference.uncompared]
        return {edge.source: joined([edge.from_file(result[edge.name]) for result in results]) for edge in edges}

    def ranges(self, values: Sequence[ir.Value]) -> Ranges:
        """Of values of the program's graph, on the calibrating rows."""
        if not values:
            return {}
        graph = self.program.graph
        read = InnerValues(graph, lambda probe: self._open(probe).run).reader(values, _extremes)
        try:
            seen = np.array([read(self._for(graph, feeds))[0] for feeds in self.calibrating()])
        except RunError as error:
            raise OnnxHubError(f"the model's ranges cannot be measured ({error}): give rows that it takes") from error
        lows = seen[:, : len(values)].min(axis=0).tolist()
        highs = seen[:, len(values) :].max(axis=0).tolist()
        return dict(zip(values, zip(lows, highs, strict=True), strict=True))

    def _open(self, graph: ir.Graph) -> Session:
        return Session(exported(lowered_for_this_runtime(graph, self.program.options)))

    def _for(self, graph: ir.Graph, feeds: Feeds) -> Feeds:
        feeds = feeds | read_clock(self.program.context.interface.clocks)
        pairs = zip(self.program.inputs, graph.inputs, strict=True)
        with np.errstate(over="ignore"):
            return {edge.name: edge.to_file(feeds[edge.source]).astype(type_of(raw).dtype) for edge, raw in pairs}


def joined(parts: Sequence[Array]) -> Array:
    """The results of several batches. Those whose shapes do not fit together are flattened."""
    if len({np.shape(part)[1:] for part in parts}) > 1:
        return np.concatenate([np.ravel(part) for part in parts])
    return np.concatenate([np.atleast_1d(part) for part in parts])


def _extremes(*values: Value) -> list[Value]:
    op = values[0].op
    extremes = [reduce(x.astype(FLOAT32), keepdims=0) for reduce in (op.ReduceMin, op.ReduceMax) for x in values]
    return [op.Concat(*(extreme[None] for extreme in extremes), axis=0)]
