"""Wrappers that answer for many classes or many targets with one estimator for each."""

import functools
from typing import Any

import numpy as np
from sklearn import multiclass, multioutput
from sklearn.base import is_classifier

from onnxhub.ir import Answers, Array, Builder, Table, Value, Variable
from onnxhub.ml import label_at
from onnxhub.plugins import Scope
from onnxhub_sklearn.estimators import RELEASE, joins, parses, table_of
from onnxhub_sklearn.maths.distances import distances
from onnxhub_sklearn.maths.rows import as_column, as_vector, both_classes, nonzero, over_total, side_by_side, total
from onnxhub_sklearn.predictors.labels import (
    doubt_near,
    label_by_score,
    labels_side_by_side,
    pairwise_scores,
    response,
)

_PER_TARGET = multioutput.MultiOutputClassifier, multioutput.MultiOutputRegressor
_CHAINS = multioutput.ClassifierChain, multioutput.RegressorChain


@parses(multiclass.OneVsRestClassifier, multiclass.OneVsOneClassifier, multiclass.OutputCodeClassifier, *_PER_TARGET)
def parse_members(scope: Scope, model: Any, x: Variable) -> Variable:
    columns = getattr(model, "pairwise_indices_", None)
    members = []
    for index, member in enumerate(model.estimators_):
        given = x if columns is None else scope.apply(functools.partial(_columns, columns[index]), x)
        members.append(scope.parse(member, given, name=str(index)))
    return scope.add(model, *members)


def _columns(places: Array, op: Builder, x: Any) -> Table:
    return table_of(x).select(places.tolist())


def _confidences(model: Any, members: tuple[Answers, ...]) -> Value:
    """`[N, members]`: how much each one favours its second class."""
    methods = ["decision_function", "predict_proba", "predict"]
    return side_by_side(
        [response(*pair, methods)[1] for pair in zip(model.estimators_, members, strict=True)], np.float64
    )


def _threshold(model: Any) -> float:
    first = model.estimators_[0]
    return 0.0 if hasattr(first, "decision_function") and is_classifier(first) else 0.5


@joins(multiclass.OneVsRestClassifier)
def one_against_rest(op: Builder, model: Any, *members: Answers) -> Answers:
    def predict() -> Value:
        scores = _confidences(model, members)
        if model.label_binarizer_.y_type_ == "multiclass":
            # Older releases give an exact tie to the last class.
            step = 1 if RELEASE >= (1, 8) else -1
            # The classes are tried from the other end, and none is taken from the first NaN on. Then the first stays.
            gaps = op.CumSum(op.IsNaN(scores).astype(np.int32), 1, reverse=int(step > 0)) > 0
            is_first = np.arange(len(members)) == 0
            scores = op.Where(gaps, np.where(is_first, np.finfo(np.float64).min, -np.inf), scores)
            return label_by_score(scores[:, ::step], model.classes_[::step])
        doubt_near(scores, _threshold(model))
        above = scores > _threshold(model)
        return above.astype(np.int64) if model.multilabel_ else label_at(op, above[:, 0], model.classes_[[0, -1]])

    def probabilities() -> Value:
        own = side_by_side([member.value("predict_proba")[:, 1:2] for member in members])
        own = both_classes(own) if len(members) == 1 else own
        if model.multilabel_:
            return own
        return own / nonzero(total(own)) if RELEASE >= (1, 7) else over_total(own)

    return Answers(
        predict=predict,
        predict_proba=probabilities,
        decision_function=lambda: as_vector(side_by_side([member.value("decision_function") for member in members])),
    )


@joins(multiclass.OneVsOneClassifier)
def one_against_one(op: Builder, model: Any, *members: Answers) -> Answers:
    count = len(model.classes_)
    second_wins = side_by_side([member.value("predict") for member in members], np.float64)
    scores = pairwise_scores(second_wins, _confidences(model, members), count)
    if count > 2:
        return Answers(predict=label_by_score(scores, model.classes_), decision_function=scores)
    return Answers(
        predict=label_at(op, scores[:, 1] > _threshold(model), model.classes_), decision_function=scores[:, 1]
    )


@joins(multiclass.OutputCodeClassifier)
def output_codes(op: Builder, model: Any, *members: Answers) -> Value:
    far = distances(Table.of(_confidences(model, members)), model.code_book_, "sqeuclidean")
    op.doubt(total((far <= op.ReduceMin(far, [1]) * (1 + 1e-10)).astype(np.float32), keep=False) > 1)
    return label_by_score(-far, model.classes_)


@joins(*_PER_TARGET)
def per_target(op: Builder, model: Any, *members: Answers) -> Answers:
    return Answers(
        predict=lambda: labels_side_by_side([member.value("predict") for member in members]),
        predict_proba=lambda: [member.value("predict_proba") for member in members],
    )


@parses(*_CHAINS)
def parse_chain(scope: Scope, model: Any, x: Variable) -> Variable:
    members: list[Variable] = []
    rows = scope.apply(lambda op, given: _widened(table_of(given)), x)
    for index, estimator in enumerate(model.estimators_):
        members.append(scope.parse(estimator, rows, name=str(index)))
        if index + 1 < len(model.estimators_):
            rows = scope.apply(functools.partial(_with_answer, model, estimator), rows, members[-1])
    return scope.add(model, *members)


def _widened(x: Table) -> Table:
    """A chain takes no gaps. Even its first link gets its input joined to an empty float64 array."""
    x.require_finite()
    return Table(x.parts(np.float64), sparse=x.sparse)


def _with_answer(model: Any, estimator: Any, op: Builder, rows: Table, member: Answers) -> Table:
    _, answer = response(estimator, member, [getattr(model, "chain_method_", "predict")])
    return Table.concat([rows, Table([as_column(answer).astype(np.float64)])])


@joins(*_CHAINS)
def chain(op: Builder, model: Any, *members: Answers) -> Answers:
    def gathered(method: str) -> Value:
        return side_by_side(
            [response(model.estimators_[i], members[i], [method])[1] for i in np.argsort(model.order_)], np.float64
        )

    return Answers(
        **{method: functools.partial(gathered, method) for method in ("predict", "predict_proba", "decision_function")}
    )
