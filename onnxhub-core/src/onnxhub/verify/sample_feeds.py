"""The user's sample, as the converters' graph takes it."""

import onnx_ir as ir

from onnxhub.context import ConversionContext
from onnxhub.data.feeds import GraphInputs
from onnxhub.data.samples import Sample, feeds_of
from onnxhub.ir.types import STRING, type_of
from onnxhub.verify.batches import Feeds
from onnxhub.verify.hint_tracing import gather_hints
from onnxhub.verify.hints import categories_by_column


def sample_feeds(context: ConversionContext, graph: ir.Graph, other: Sample | None = None) -> Feeds:
    """Without the clock."""
    sample, interface = other or context.sample, context.interface
    assert sample is not None
    types = {raw.name or "": type_of(raw) for raw in graph.inputs if raw.name not in interface.clocks}
    inputs = GraphInputs(types, interface)
    if sample.path and any(given.dtype == STRING for given in types.values()):
        inputs = GraphInputs(types, interface, categories_by_column(inputs, gather_hints(graph)))
    return feeds_of(sample, inputs)
