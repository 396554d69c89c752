"""The front end for any model that answers through `predict`, `transform` and their kin."""

from __future__ import annotations

import importlib.metadata
import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnxhub.frontends.chains import Chain
from onnxhub.frontends.estimators.explained_features import explained_features
from onnxhub.frontends.estimators.layout import Layout, column_names, input_columns
from onnxhub.frontends.estimators.outputs import CONTRIBUTIONS, Output, build_outputs, scores_of_labels
from onnxhub.frontends.estimators.reference import EstimatorRunner
from onnxhub.ir import Answers, Builder, Table, Value
from onnxhub.ir.tables import Unread
from onnxhub.plugins.hookspecs import Reference
from onnxhub.plugins.scope import Scope
from onnxhub.runtime.source_python import source_model


def parse_estimator(
    scope: Scope,
    model: object,
    *,
    framework: str = "",
    package: str = "",
    layout: Layout | None = None,
    runnable: object = None,
    lack: Callable[[], str] = str,
    is_guard: Callable[[Exception], bool] | None = None,
) -> Reference:
    """Declares an estimator's inputs and outputs as the public contract has them, and parses it.

    `package` names the distribution whose version goes into the metadata. `runnable` is the object whose methods
    verification calls, if that is not `model` itself. `lack` says why they cannot be called here, if so.
    With `is_guard=is_rejection`, verification requires that the file gives no answer wherever the model raises.
    """
    layout = layout or Layout()
    names = column_names(model, layout)
    if runnable is None:
        runnable = source_model(scope)
    is_elsewhere = scope.saved_file is not None and scope.saved_file.source_modules is not None
    runner = EstimatorRunner(scope, model if runnable is None else runnable, layout)
    scores: dict[str, str] = {}
    uncompared: list[str] = []

    def read_input(op: Builder) -> Table | Value:
        op.context.interface.feature_names = names
        if layout.records:
            op.context.interface.absent_keys = "zero"
        if layout.tensor is not None:
            return op.input(scope.options.inputs[0].name if scope.options.inputs else "X", layout.tensor)
        columns = input_columns(op, model, layout)
        runner.columns = columns
        return Table([Unread(columns, range(len(columns.names)))], names, runner.sparse, columns.flat)

    def write_outputs(op: Builder, result: Answers | Table | Value | dict[str, Value]) -> dict[str, Value]:
        op.context.interface.classes = _classes(model)
        runner.outputs = _outputs(model, result, op.options.outputs)
        scores.update(scores_of_labels(model, runner.outputs))
        # Only now is it known which columns are read, and as what.
        if runner.columns:
            runner.columns.declare_inputs()
        if CONTRIBUTIONS in runner.outputs and (explainer := op.context.explainer):
            op.context.interface.contribution_features = explained_features(model, _column_titles(names, runner))
            runner.explainer = replace(explainer, lack="") if is_elsewhere else explainer
            if runner.explainer.lack and op.options.verify:
                op.notice(f"the contributions cannot be compared: {explainer.lack}")
                uncompared.append(CONTRIBUTIONS)
        return {name: output.value for name, output in runner.outputs.items()}

    if isinstance(model, Chain):
        runner.takes_feeds = model.starts_embedded
        answers = model.parse(scope, None if model.starts_embedded else scope.apply(read_input))
    else:
        answers = scope.parse(model, scope.apply(read_input))
    scope.output("", scope.apply(write_outputs, answers))
    if package:
        scope.metadata["source"] = f"{package} {_release(scope, package)}"

    framework = framework or type(model).__module__.partition(".")[0].strip("_")
    absent = lack() if scope.options.verify and not is_elsewhere else ""
    if names and not absent and runner.frame_library is None:
        absent = "the model was fitted on a frame: pip install pandas"
    if absent:
        return Reference(framework, None, absent, scores=scores, tabular=True)
    return Reference(
        framework,
        runner.run,
        steps=runner.steps,
        scores=scores,
        tabular=True,
        uncompared=uncompared,
        run_sample=runner.run_sample,
        is_guard=is_guard,
    )


def _column_titles(names: Sequence[str] | None, runner: EstimatorRunner) -> Sequence[str]:
    """The input's columns, which scikit-learn calls x0, x1 and so on if they have no names."""
    if names or runner.columns is None:
        return names or ()
    return [f"x{place}" for place in range(len(runner.columns.names))]


def _outputs(
    model: object, result: Answers | Table | Value | dict[str, Value], names: Sequence[str]
) -> dict[str, Output]:
    if isinstance(result, dict):
        return {name: Output(value, "outputs", name) for name, value in result.items()}
    if not isinstance(result, Answers):
        result = Answers(predict=result) if hasattr(model, "predict") else Answers(transform=result)
    return build_outputs(model, result, names)


def _classes(model: object) -> list[object] | None:
    """As plain Python values."""
    classes: list[object] | None = json.loads(json.dumps(getattr(model, "classes_", None), default=_as_json))
    return classes


def _release(scope: Scope, package: str) -> str:
    saved = scope.saved_file.releases.get(package) if scope.saved_file else None
    return saved or importlib.metadata.version(package)


def _as_json(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
