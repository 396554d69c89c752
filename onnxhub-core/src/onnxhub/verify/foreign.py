"""Fits an ONNX file that anyone may have written to the inputs and outputs of the source."""

from __future__ import annotations

import re

import numpy as np

from onnxhub.data.samples import Sample
from onnxhub.errors import OnnxHubError
from onnxhub.ir import STRING, Array
from onnxhub.ir.types import DType, type_of
from onnxhub.program.source import SourceGraph
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.verify.batches import Feeds, count_rows
from onnxhub.verify.comparison import coarsest, working_precision


class ForeignFile:
    def __init__(self, file: OpenFile, source: SourceGraph) -> None:
        self.file = file
        self.source = source
        self.outputs = self._paired_outputs()
        """For each output of the source that the file has: its name there."""
        self._features = source.context.interface.feature_names or []
        self._class_names = file.interface.class_names
        self._our_outputs = dict(zip(source.outputs, source.graph.outputs, strict=True))
        spellings = source.context.interface.spellings
        for name, spelling in spellings.items():
            if file.interface.spelling(name) != spelling:
                spellings[name] = spelling.unreserved()

    def precisions(self) -> dict[str, DType]:
        """The file is taken to compute as our graph does, and in nothing wider than its inputs."""
        of_inputs = coarsest(*(given.dtype for given in self.file.inputs.values()))
        return {name: coarsest(working_precision(self._our_outputs[name]), of_inputs) for name in self.outputs}

    def run(self, feeds: Feeds) -> dict[str, Array]:
        results = self.file.run(self._feeds(feeds))
        for name, class_names in self._class_names.items():
            results[name] = np.array(class_names, object)[results[name]]
        return {name: self._shaped(name, np.asarray(results[theirs])) for name, theirs in self.outputs.items()}

    def _paired_outputs(self) -> dict[str, str]:
        """By name where the names agree, and else in order."""
        ours = [name for name in self.source.outputs if name not in self.source.reference.uncompared]
        theirs = self.file.session.outputs
        pairs = {name: name for name in ours if name in theirs}
        our_others = [name for name in ours if name not in pairs]
        their_others = [name for name in theirs if name not in pairs]
        pairs.update(zip(our_others, their_others, strict=False))
        if not pairs:
            raise OnnxHubError(f"{self.source.title} has no output that can be compared")
        return pairs

    def _shaped(self, name: str, result: Array) -> Array:
        """Converters disagree on whether one value for each row is `[N]` or `[N, 1]`."""
        our_shape = type_of(self._our_outputs[name]).shape
        if our_shape is None or {result.ndim, len(our_shape)} != {1, 2} or result.size != len(result):
            return result
        return result.reshape(len(result), *[1] * (len(our_shape) - 1))

    def _feeds(self, feeds: Feeds) -> Feeds:
        inputs = self.file.inputs
        arrays = {self._name_in_file(name): array for name, array in self._by_column(feeds).items()}
        for name in self._features:
            if name in inputs and name not in arrays:  # a column that our graph has no use for
                arrays[name] = np.full(count_rows(feeds), "" if inputs[name].dtype == STRING else 0)
        matched = arrays if inputs.keys() <= arrays.keys() else tuple(arrays.values())
        try:
            return Sample(matched).feeds(inputs, {})
        except OnnxHubError as error:
            ours = ", ".join(f"{name} {given}" for name, given in self.source.inputs.items())
            theirs = ", ".join(f"{name} {given}" for name, given in inputs.items())
            raise OnnxHubError(
                f"the file takes {theirs}, and {self.source.title} takes {ours}: match them with --inputs or --sample"
            ) from error

    def _by_column(self, feeds: Feeds) -> Feeds:
        """The file may take one by one the columns that our graph takes as a matrix."""
        (name, matrix), *others = feeds.items()
        if others or not self._features or name in self._features or len(self.file.inputs) == 1:
            return feeds
        return dict(zip(self._features, matrix.T, strict=False))

    def _name_in_file(self, name: str) -> str:
        """Other converters rewrite names into identifiers."""
        identifier = re.sub(r"\W", "_", name)
        if name not in self.file.inputs and identifier in self.file.inputs:
            return identifier
        return name
