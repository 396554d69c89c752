"""Gradient boosting, plain and by histograms."""

from typing import Any

import numpy as np
from sklearn import dummy, ensemble
from sklearn.base import is_classifier

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, Value, Variable
from onnxhub.ml import Tree, label_at
from onnxhub.plugins import Scope
from onnxhub_sklearn.checks import check_input, with_input_checks
from onnxhub_sklearn.estimators import RELEASE, ask, converts, joins, library_class, parses, passed_on, table_of
from onnxhub_sklearn.maths.rows import as_column, as_vector, both_classes, clip, total
from onnxhub_sklearn.predictors.labels import doubt_near, label_by_score
from onnxhub_sklearn.predictors.linear import inverse_link
from onnxhub_sklearn.predictors.trees import contributions_of, leaves_of, node_numbers, read_tree, sum_of
from onnxhub_sklearn.preprocessing.encoders import ordinal_encoder

_PLAIN = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
_LEAST_PROBABILITY = float(np.finfo(np.float32 if RELEASE < (1, 8) else np.float64).eps)


def _from_raw(model: Any, summed: Value, *, zero_is_positive: bool) -> Answers:
    raw = as_vector(summed)
    if not is_classifier(model):
        return Answers(predict=inverse_link(model._loss, raw))

    def predict() -> Value:
        if raw.rank == 2 or not zero_is_positive:
            return label_by_score(raw, model.classes_)
        doubt_near(raw, 0)
        return label_at(raw.op, raw >= 0, model.classes_)

    def probabilities() -> Value:
        linked = inverse_link(model._loss, raw)
        return both_classes(linked) if raw.rank == 1 else linked

    return Answers(predict=predict, predict_proba=probabilities, decision_function=raw)


@parses(*_PLAIN)
def parse_gradient_boosting(scope: Scope, model: Any, x: Variable) -> Variable:
    start = model.init_
    if isinstance(start, str | dummy.DummyRegressor) or getattr(start, "strategy", None) == "prior":
        return scope.add(model, x)
    narrowed = scope.apply(lambda op, rows: table_of(rows).matrix(np.float32), x)
    return scope.add(model, x, scope.parse(start, narrowed, name="init"))


@joins(*_PLAIN)
def gradient_boosting(op: Builder, model: Any, x: Any, start: Answers | None = None) -> Answers:
    trees = [
        read_tree(member, model.learning_rate * member.tree_.value.ravel(), target)
        for stage in model.estimators_
        for target, member in enumerate(stage)
    ]
    summed = sum_of(op, table_of(x), trees)
    first = (
        ask(model, "_raw_predict_init", np.zeros((1, model.n_features_in_)))[0]
        if start is None
        else _link(model, start)
    )

    def leaves() -> Value:
        numbers = leaves_of(op, table_of(x), model.estimators_.ravel())
        if is_classifier(model):
            return op.Reshape(numbers, [0, *model.estimators_.shape])
        return numbers

    def contributions() -> Value:
        if isinstance(first, Value):
            raise UnsupportedError("its init estimator has a share in the answer, and no contributions: fit it without")
        return contributions_of(op, table_of(x), trees, first)

    from_raw = _from_raw(model, summed + first, zero_is_positive=True)
    answers = passed_on(from_raw, leaves=leaves, contributions=contributions)
    return with_input_checks(library_class(model) or type(model), model, table_of(x), answers)


def _link(model: Any, start: Answers) -> Value:
    """The raw scores that stand for another estimator's answer."""
    if not is_classifier(model):
        return as_column(start.value("predict")).astype(np.float64)
    tiny = getattr(model, "least_probability", _LEAST_PROBABILITY)  # a model of an earlier release has its own
    p = clip(start.value("predict_proba").astype(np.float64), tiny, 1 - tiny)
    if model.n_classes_ > 2:
        return p.op.Log(p) - total(p.op.Log(p)) / int(model.n_classes_)
    return p.op.Log(p[:, 1:] / (1 - p[:, 1:])) / (2 if model.loss == "exponential" else 1)


@converts(ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
def histogram_boosting(op: Builder, model: Any, x: Table) -> Answers:
    features = np.arange(x.width)
    if (steps := model._preprocessor) is not None:
        # The trees see the categories' codes first, then the other columns.
        categorical, other = (x.select(steps._transformer_to_input_indices[name]) for name in ("encoder", "numerical"))
        encoder = steps.named_transformers_["encoder"]
        check_input(type(encoder), encoder, "transform", categorical)
        codes = ordinal_encoder(op, encoder, categorical, categorical=x.names is not None)
        x = Table.concat([codes, other])
        features = np.argsort(~model.is_categorical_, kind="stable")
    x.allow_gaps()
    trees = [_read_predictor(p, target, x.width) for stage in model._predictors for target, p in enumerate(stage)]
    summed = sum_of(op, x, trees, dtype=np.float64)
    answers = _from_raw(model, summed + model._baseline_prediction.ravel(), zero_is_positive=False)
    return passed_on(
        answers,
        leaves=lambda: node_numbers(op, x, trees, np.float64),
        contributions=lambda: contributions_of(op, x, trees, model._baseline_prediction, np.float64, features),
    )


def _read_predictor(predictor: Any, target: int, width: int) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    members = np.unpackbits(predictor.raw_left_cat_bitsets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    splits = np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf)
    found = Tree(
        np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["value"],
        nodes["missing_go_to_left"].astype(bool),
        {int(node): np.flatnonzero(members[nodes["bitset_idx"][node]]) for node in splits},
        target,
        nodes["count"],
    )
    found.check(width)
    return found
