"""Reads a TFLite file as a source."""

from pathlib import Path

from onnxhub_tf.graph.library import Library
from onnxhub_tf.lite.interpreter import Interpreter
from onnxhub_tf.lite.labels import packed_labels
from onnxhub_tf.lite.model import EntryPoint, Subgraph, read_model
from onnxhub_tf.lite.translation import Translation
from onnxhub_tf.sources.source import DEFAULT_SIGNATURE, Signature, Source


def read_tflite(path: Path, *, dequantize: bool = False, graph_names: bool = False) -> Source:
    """With `graph_names`, inputs and outputs are named after their tensors even where a signature names them."""
    model = read_model(path)
    entry_points = model.signatures or {DEFAULT_SIGNATURE: EntryPoint(0, {}, {})}
    translation = Translation(model, dequantize=dequantize)
    nodes = {index: translation.entry_point(index) for index in sorted({e.subgraph for e in entry_points.values()})}

    signatures = {}
    for key, entry in entry_points.items():
        subgraph, names = model.subgraphs[entry.subgraph], nodes[entry.subgraph]
        inputs, outputs = entry.inputs, entry.outputs
        if graph_names or not outputs:
            inputs = _by_tensor_name(subgraph, subgraph.inputs, names)
            outputs = _by_tensor_name(subgraph, subgraph.outputs, names)
        signatures[key] = Signature(
            {name: f"{names[index]}:0" for name, index in inputs.items()},
            {name: f"{names[index]}:0" for name, index in outputs.items()},
        )
    tensors = {name: (subgraph, index) for subgraph, names in nodes.items() for index, name in enumerate(names)}
    return Source(
        str(path),
        Library(translation.graph_def),
        None,
        signatures=signatures,
        setup=tuple(translation.setup),
        folder=path.parent,
        labels={nodes[0][index]: labels for index, labels in packed_labels(model).items() if 0 in nodes},
        reference=Interpreter(model, tensors, dequantize).reference,
    )


def _by_tensor_name(subgraph: Subgraph, indices: list[int], nodes: list[str]) -> dict[str, int]:
    """A tensor whose name is missing or taken goes by its node's."""
    named: dict[str, int] = {}
    for index in dict.fromkeys(indices):
        name = subgraph.tensors[index].name
        named[nodes[index] if not name or name in named else name] = index
    return named
