"""Parses a model of any kind, and so a pipeline."""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Mapping

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value, Variable
from onnxhub.plugins import Scope
from onnxhub_coreml import steps
from onnxhub_coreml.classic import classic_action
from onnxhub_coreml.features import NETWORKS, PIPELINES, Axes, axes_of, interface, steps_of
from onnxhub_coreml.messages import Message, listed, member
from onnxhub_coreml.network.parsing import network_actions
from onnxhub_coreml.program.parsing import ProgramParser
from onnxhub_coreml.reader import Blobs


class ModelParser:
    """Adds the operators of a whole model. `axes` says how its features are held between the steps."""

    def __init__(self, blobs: Blobs, axes: Axes) -> None:
        self.blobs = blobs
        self.axes = axes
        self.classes: Array | None = None

    def parse(self, scope: Scope, spec: Message, given: Mapping[str, Variable]) -> dict[str, Variable]:
        """The model's outputs by name. One that the model states and cannot give is left out."""
        features = interface(spec)
        if features.state:
            raise UnsupportedError(f"the model keeps the state {features.state[0].name}: save one without states")
        names = [feature.name for feature in features.input]
        variables = dict(zip(names, steps.fetch(given, names), strict=True))
        if spec.WhichOneof("kind") in PIPELINES:
            for place, step in enumerate(steps_of(spec)):
                inner = dataclasses.replace(scope, path=f"{scope.path}/{place}".lstrip("/"))
                variables |= self.parse(inner, step, variables)
        else:
            self._parse_leaf(scope, spec, variables)
        return {feature.name: variables[feature.name] for feature in features.output if feature.name in variables}

    def _parse_leaf(self, scope: Scope, spec: Message, variables: dict[str, Variable]) -> None:
        features, axes = interface(spec), axes_of(spec)
        if axes is Axes.STEPS_AND_ROWS and self.axes is not axes:
            raise UnsupportedError("a pipeline with a recurrent network of rank-5 arrays is not supported")
        is_one_row = axes is not self.axes
        for feature in features.input:
            if is_one_row and feature.type.HasField("array"):
                variables[feature.name] = scope.apply(_as_row, variables[feature.name])
        for action in self._actions(spec):
            steps.add(scope, action, variables)
        for feature in features.output:
            if is_one_row and feature.type.HasField("array") and feature.name in variables:
                variables[feature.name] = scope.apply(functools.partial(_only_row, feature), variables[feature.name])

    def _actions(self, spec: Message) -> list[steps.Action]:
        kind, content = member(spec)
        if kind == "mlProgram":
            program = ProgramParser(self.blobs)
            actions = program.actions(spec)
            if program.classes is not None:
                self.classes = program.classes
            return actions
        if kind.endswith("Classifier") and "other" in content.DESCRIPTOR.oneofs_by_name:
            self.classes = listed(content)
        return network_actions(spec) if kind in NETWORKS else [classic_action(spec)]

    def note_classes(self, scope: Scope, scores: str) -> None:
        """Puts the classes into the metadata, with the name of the output that has a column for each."""
        if self.classes is not None:
            scope.metadata["classes"] = json.dumps(self.classes.tolist())
            scope.metadata["class_scores"] = scores


def _as_row(op: Builder, x: Value) -> Value:
    return x[None]


def _only_row(feature: Message, op: Builder, x: Value) -> Value:
    return op.Reshape(x, list(feature.type.array.shape)) if feature.type.array.shape else x[0]
