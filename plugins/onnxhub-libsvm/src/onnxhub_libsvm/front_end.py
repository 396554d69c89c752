"""A libsvm model as an estimator, whose methods are libsvm's own where that is installed."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from onnxhub.ir import Answers, Builder, Table
from onnxhub.ml import BoosterLibrary, Layout, is_rejection, parse_estimator
from onnxhub.plugins import Reference, Scope, read_description
from onnxhub.verify import source_model
from onnxhub_libsvm.converter import answers
from onnxhub_libsvm.plugin import registry
from onnxhub_libsvm.reader import REGRESSORS, Model, read_model
from onnxhub_libsvm.standalone import Scorer, open_model

LIBSVM = BoosterLibrary("libsvm", "libsvm", trial="")


class Machine:
    """A regressor. The subclasses add the methods that other models have, and so their outputs."""

    def __init__(self, model: Model, make_scorer: Callable[[], Scorer]) -> None:
        self.model = model
        self.scorer = functools.cache(make_scorer)

    def predict(self, rows: Any) -> Any:
        return self.scorer().predict(rows)


class Classifier(Machine):
    @property
    def classes_(self) -> Any:
        return self.model.labels

    def decision_function(self, rows: Any) -> Any:
        return self.scorer().decision_function(rows)


class ProbabilityClassifier(Classifier):
    def predict_proba(self, rows: Any) -> Any:
        return self.scorer().predict_proba(rows)


def read_file(path: Path, make_scorer: Callable[[], Scorer] | None = None) -> Machine:
    """The model in a file. By default libsvm reads that same file, once verification asks."""
    content = read_description(path)
    with LIBSVM.reading(path):
        model = read_model(content)
    make_scorer = make_scorer or functools.partial(open_model, path)
    if model.svm_type in REGRESSORS:
        return Machine(model, make_scorer)
    if model.sigmoids is None and model.density_marks is None:
        return Classifier(model, make_scorer)
    return ProbabilityClassifier(model, make_scorer)


@registry.front_end(Machine, Classifier, ProbabilityClassifier)
def saved(scope: Scope, machine: Machine) -> Reference:
    vectors, layout = machine.model.vectors, Layout(())
    if scope.sample is None and not scope.options.inputs:
        layout = Layout((), vectors.width)
        scope.notices.append(
            f"a libsvm model does not state its width, and this one uses {vectors.width} columns: "
            "if the data has more, give --sample or --inputs"
        )
    if not vectors.first_index:
        scope.notices.append("the model has the index 0, so that is the first column")
    return parse_estimator(
        scope,
        machine,
        framework="libsvm",
        layout=layout,
        runnable=source_model(scope, open_model),
        lack=LIBSVM.why_absent,
        is_guard=is_rejection,
    )


@registry.front_end("libsvm.svm.svm_model")
def in_memory(scope: Scope, model: Any) -> Reference:
    from libsvm import svmutil

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        svmutil.svm_save_model(str(path), model)
        machine = read_file(path, functools.partial(Scorer, model))
    # The saved form has only eight digits of a support vector's entries.
    values = np.array([value for vector in model.get_SV() for value in vector.values()])
    machine.model = replace(machine.model, vectors=replace(machine.model.vectors, values=values))
    return saved(scope, machine)


@registry.converter(Machine, Classifier, ProbabilityClassifier, takes="tables")
def machine(op: Builder, source: Machine, x: Table) -> Answers:
    return answers(op, source.model, x)
