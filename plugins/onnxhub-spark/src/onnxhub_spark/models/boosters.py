"""The stages of xgboost.spark. The XGBoost plugin converts the booster, and this file makes Spark's columns of it."""

from __future__ import annotations

import functools
import re

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, Value, Variable
from onnxhub.ml import both_classes, logistic
from onnxhub.plugins import Scope, install_hint
from onnxhub_spark.columns import Field, indices, scalar, vector
from onnxhub_spark.plugin import registry
from onnxhub_spark.stages import Stage
from onnxhub_spark.standalone import XGBOOST_STAGES
from onnxhub_spark.wiring import WIRINGS, Read, Results, Step

_BOOSTER = "xgboost_booster"
"""The kind that onnxhub-xgboost converts."""
_WIDTH = re.compile(rb'"num_feature"\s*:\s*"(\d{1,9})"')
_ROUNDING = 1e-5


def _is_classifier(stage: Stage) -> bool:
    return stage.kind.endswith("ClassifierModel")


def _wiring(stage: Stage) -> list[Step]:
    # Spark cuts a large booster into lines.
    content = b"".join(stage.text("model").splitlines())
    with stage.reading("model"):
        width = int(_WIDTH.findall(content)[-1])
    reads = [Read(name, "number") for name in stage.get("features_cols") or ()]
    reads = reads or [Read(stage["featuresCol"], "vector", width)]
    if stage.get("base_margin_col"):
        reads.append(Read(stage["base_margin_col"], "number"))

    names = {"prediction": stage.get("predictionCol")}
    if _is_classifier(stage):
        names |= {"probability": stage.get("probabilityCol"), "rawPrediction": stage.get("rawPredictionCol")}
    roles = [role for role, name in names.items() if name]
    writes = [(names[role], 1 if role == "prediction" else None) for role in roles]
    return [Step(stage, reads, writes, detail=content, roles=roles)]


WIRINGS.update(dict.fromkeys(XGBOOST_STAGES, _wiring))


@registry.parser(*(f"spark.{kind}" for kind in XGBOOST_STAGES))
def parse_stage(scope: Scope, step: Step, *columns: Variable) -> list[Variable]:
    stage = step.stage
    if not scope.supports(_BOOSTER):
        raise UnsupportedError(f"it needs the plugin onnxhub-xgboost, 0.1.3 or later: {install_hint('xgboost')}")
    with stage.reading("metadata"):
        missing = {**stage.params, **(stage.get("arbitrary_params_dict") or {})}.get("missing")
    if stage.get("enable_sparse_data_optim") and missing != 0:
        raise UnsupportedError("with enable_sparse_data_optim, its missing must be 0")
    if stage.get("pred_contrib_col") and not scope.options.outputs:
        raise UnsupportedError("its pred_contrib_col has no converter: name the other columns with --outputs")
    if stage.get("ntree_limit"):
        raise UnsupportedError("its ntree_limit has no converter: use iteration_range")

    groups = [columns[:-1], columns[-1:]] if stage.get("base_margin_col") else [columns]
    inputs = [scope.apply(_as_array, *group) for group in groups]
    settings = {"missing": missing, "iteration_range": stage.get("iteration_range")}
    answers = scope.parse(step.detail, *inputs, kind=_BOOSTER, **settings)
    return scope.apply(functools.partial(_columns, step), answers, outputs=len(step.writes))


def _as_array(op: Builder, *columns: Field) -> Table:
    """A sparse vector's zeros are missing only where `missing` is 0, since the stage makes it dense."""
    return Table.concat([column.table() for column in columns]).replace(sparse=False)


def _columns(step: Step, op: Builder, answers: Answers) -> list[Field]:
    results = _classified(op, answers.value("margin")) if _is_classifier(step.stage) else _regressed(answers)
    return [results[role]() for role in step.roles]


def _regressed(answers: Answers) -> Results:
    prediction = answers.value("predict")
    if prediction.rank > 1:
        raise UnsupportedError("its booster gives several numbers for each row, on which xgboost.spark fails")
    return {"prediction": lambda: scalar(prediction.astype(np.float64)[:, None])}


def _classified(op: Builder, margins: Value) -> Results:
    """The stage takes the sigmoid or the softmax of the margins, whatever the objective is."""
    if margins.dims[1] == 1:
        raw, probability = op.Concat(-margins, margins, axis=1), both_classes(op, logistic(op, margins))
    else:
        raw, probability = margins, op.Softmax(margins)

    def prediction() -> Field:
        best = op.TopK(raw, [2])
        op.doubt(best[:, 0] - best[:, 1] < _ROUNDING)
        return indices(op.ArgMax(probability, axis=1, keepdims=0), Table([raw]).width)

    return {
        "prediction": prediction,
        "probability": lambda: vector(probability.astype(np.float64)),
        "rawPrediction": lambda: vector(raw.astype(np.float64)),
    }
