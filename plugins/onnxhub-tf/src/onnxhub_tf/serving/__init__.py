"""Serving signatures take serialised records and image files, which ONNX's strings cannot hold.

So the file takes what the parser or the decoder would give. For a comparison, that is encoded again for TensorFlow.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from onnxhub import OnnxHubError
from onnxhub_tf.formats.values import Array
from onnxhub_tf.graph.program import Program, Selection, select
from onnxhub_tf.graph.pruning import prune
from onnxhub_tf.serving.examples import take_features
from onnxhub_tf.serving.images import take_pixels
from onnxhub_tf.serving.replacement import Replacement
from onnxhub_tf.sources.source import Source


@dataclass(frozen=True)
class ServedProgram:
    program: Program
    tensors: Mapping[str, str]
    """The tensor behind each input of the source."""
    replacements: list[Replacement] = field(default_factory=list)

    def source_feeds(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """From the file's inputs to the source's tensors."""
        arrays = dict(feeds)
        for replacement in reversed(self.replacements):
            parts = {entry.name: arrays.pop(entry.name) for entry in replacement.inputs}
            arrays[replacement.name] = replacement.encode(parts)
        return {self.tensors[name]: array for name, array in arrays.items()}


def select_served(source: Source, selection: Selection) -> ServedProgram:
    """`--inputs` may also name the features of a record, to fix their shapes."""
    try:
        return _served(select(source, selection))
    except OnnxHubError as error:
        if not selection.inputs:
            raise
        served = _served(select(source, replace(selection, inputs=())))
        if not served.replacements or not set(selection.inputs) <= set(served.program.inputs):
            raise error
        return served


def _served(program: Program) -> ServedProgram:
    tensors = {name: entry.tensor for name, entry in program.inputs.items()}
    replacements = []
    takers: tuple[Callable[[Program, str], Replacement | None], ...] = (take_features, take_pixels)
    for take in takers:
        for name in [name for name, entry in program.inputs.items() if entry.dtype == object]:
            if replacement := take(program, name):
                replacements.append(replacement)
                program = _with_inputs_replaced(program, replacement)
    return ServedProgram(program, tensors, replacements)


def _with_inputs_replaced(program: Program, replacement: Replacement) -> Program:
    inputs = {}
    for name, entry in program.inputs.items():
        for new in replacement.inputs if name == replacement.name else [entry]:
            if new.name in inputs:
                raise OnnxHubError(
                    f"a feature and an input are both named {new.name}: cut the parser off with --inputs"
                )
            inputs[new.name] = new
    program.graph.parameters = [entry.node for entry in inputs.values()]
    prune(program.graph)
    return replace(program, inputs=inputs)
