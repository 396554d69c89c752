"""Several fitted models in order, with names for the last one's classes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.frontends.embedded import Embedded
from onnxhub.ir import ESTIMATOR_METHODS, Answers, Array, Builder, Value, Variable
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope
from onnxhub.process import stdout_muted

_METHODS = {*ESTIMATOR_METHODS, "outputs"} - {"inverse_transform"}
"""A chain runs forwards only."""
_OF_THE_FIRST = ("feature_names_in_", "n_features_in_")


@dataclass(eq=False)
class Chain:
    """It has the methods of its last model, and the columns of its first."""

    models: Sequence[Any]
    titles: Sequence[str]
    labels: Array | None = None
    """The name of each class, by its number."""

    def __post_init__(self) -> None:
        for model, title in zip(self.models[:-1], self.titles, strict=False):
            if not hasattr(model, "transform"):
                raise OnnxHubError(f"{title} has no transform, so no model can follow it: give the models in order")
        if not any(hasattr(self.models[-1], method) for method in _METHODS):
            raise OnnxHubError(f"{self.titles[-1]} cannot end a chain: load it in a function, and convert that")
        if self.labels is not None:
            self._check_labels(self.labels)

    def _check_labels(self, labels: Array) -> None:
        if not hasattr(self.models[-1], "predict"):
            raise OnnxHubError(f"--labels names classes, and {self.titles[-1]} predicts none")
        classes = self._own_classes
        if classes is not None and not set(classes.tolist()) <= set(range(len(labels))):
            shown = ", ".join(map(str, classes[:8]))
            raise OnnxHubError(
                f"--labels names the classes 0 to {len(labels) - 1}, and those of {self.titles[-1]} are {shown}"
            )

    @property
    def _own_classes(self) -> Array | None:
        classes = getattr(self.models[-1], "classes_", None)
        return None if classes is None else np.asarray(classes)

    @property
    def _labels_scores(self) -> bool:
        """Whether the last model, like a network, predicts a score for each class and no label."""
        return self.labels is not None and self._own_classes is None

    @property
    def steps(self) -> list[tuple[str, Any]]:
        """As a pipeline lists its own."""
        return list(zip(self.titles, self.models, strict=True))

    @property
    def takes_texts(self) -> bool:
        return hasattr(self.models[0], "build_analyzer")

    @property
    def classes_(self) -> Any:
        if self.labels is None:
            return getattr(self.models[-1], "classes_", None)
        return self.labels if self._own_classes is None else self.labels[self._own_classes.astype(np.int64)]

    def __getattr__(self, name: str) -> Any:
        if name in _OF_THE_FIRST:
            return getattr(self.models[0], name)
        if name == "predict_proba" and self._labels_scores:
            return functools.partial(self._run, "predict")
        if name not in _METHODS or not hasattr(self.models[-1], name):
            raise AttributeError(name)
        return self._named if name == "predict" and self.labels is not None else functools.partial(self._run, name)

    def _run(self, method: str, rows: object) -> Any:
        with stdout_muted():  # a network shows a progress bar
            for model in self.models[:-1]:
                rows = model.transform(rows)
            return getattr(self.models[-1], method)(rows)

    def _named(self, rows: object) -> Array:
        assert self.labels is not None
        predicted = np.asarray(self._run("predict", rows))
        if not self._labels_scores:
            return self.labels[predicted.ravel().astype(np.int64)]
        scores = predicted.reshape(len(predicted), -1)
        return self.labels[scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0.5).astype(np.int64)]

    @property
    def starts_embedded(self) -> bool:
        """Whether the first model declares the inputs."""
        return isinstance(self.models[0], Embedded)

    def parse(self, scope: Scope, x: Variable | None) -> Variable:
        """If an embedded model ends the chain and no labels follow, the result comes to a dict of its outputs."""
        for place, (model, title) in enumerate(zip(self.models, self.titles, strict=True)):
            is_last = place == len(self.models) - 1
            if not isinstance(model, Embedded):
                assert x is not None
                attributes: dict[str, Any] = {} if is_last else {"transforms": True}
                x = scope.parse(model, x, name=title, **attributes)
                continue
            x = model.parse_first(scope) if x is None else model.parse(scope, x)
            if not is_last or self.labels is not None:
                x = scope.apply(model.only_output, x)
        assert x is not None
        return x if self.labels is None else scope.apply(self._with_labels, x)

    def completed(self, reference: Reference) -> Reference:
        """With what the embedded models' own references say."""
        for model in self.models:
            if isinstance(model, Embedded) and model.reference.run is None:
                return replace(reference, run=None, run_sample=None, absent=model.reference.absent)
        first, last = self.models[0], self.models[-1]
        if isinstance(first, Embedded):
            reference = replace(reference, tabular=first.reference.tabular, is_guard=first.reference.is_guard)
        if isinstance(last, Embedded) and self.labels is None:
            own = last.reference
            reference = replace(reference, scores=own.scores, uncompared=own.uncompared, tolerance=own.tolerance)
        return reference

    def _with_labels(self, op: Builder, answers: Answers) -> Answers:
        methods = {name: functools.partial(answers.__getitem__, name) for name in answers.methods}
        predicted = answers.value("predict")
        if not self._labels_scores:
            numbers = op.Reshape(predicted.astype(np.int64), [-1])
            return Answers(**methods | {"predict": op.Gather(self.labels, numbers)})
        return Answers(predict=op.Gather(self.labels, self._best(op, predicted)), predict_proba=predicted)

    def _best(self, op: Builder, scores: Value) -> Value:
        assert self.labels is not None
        width = 1 if scores.rank == 1 else scores.dims[1]
        if width == 1 and len(self.labels) == 2:
            return op.Reshape((scores > 0.5).astype(np.int64), [-1])
        if width != len(self.labels):
            raise UnsupportedError(f"--labels has {len(self.labels)} names, and the model gives {width} scores")
        return op.ArgMax(scores, axis=1, keepdims=0)
