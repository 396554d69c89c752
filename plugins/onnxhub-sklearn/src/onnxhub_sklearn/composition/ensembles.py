"""Voting, stacking, bagging and AdaBoost."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Table, Value, Variable
from onnxhub.ml import label_at
from onnxhub.plugins import Scope
from onnxhub_sklearn.checks import check_input
from onnxhub_sklearn.estimators import joins, parses, passed_on, table_of
from onnxhub_sklearn.maths.rows import argmax, as_column, one_hot, side_by_side, softmax, total
from onnxhub_sklearn.predictors.labels import by_probability, label_by_score, labels_side_by_side, position_of

_VOTING = ensemble.VotingClassifier, ensemble.VotingRegressor
_STACKING = ensemble.StackingClassifier, ensemble.StackingRegressor
_BAGGING = (
    ensemble.BaggingClassifier,
    ensemble.BaggingRegressor,
    "imblearn.ensemble._bagging.BalancedBaggingClassifier",
    "imblearn.ensemble._easy_ensemble.EasyEnsembleClassifier",
)
_ADAPTIVE = (
    ensemble.AdaBoostClassifier,
    ensemble.AdaBoostRegressor,
    "imblearn.ensemble._weight_boosting.RUSBoostClassifier",
)


def mean_of(parts: Sequence[Value], weights: Any = None) -> Value:
    """Summed in order and divided after, so that an exact tie stays one."""
    dtype = np.result_type(*(part.dtype for part in parts), np.float32 if weights is None else np.float64)
    terms = [part.astype(dtype) for part in parts]
    if weights is not None:
        terms = [term * weight for term, weight in zip(terms, weights, strict=False)]
    return terms[0].op.Sum(*terms) / (len(terms) if weights is None else np.sum(weights))


def _named_members(scope: Scope, model: Any, x: Variable) -> list[Variable]:
    names = [name for name, member in model.estimators if not isinstance(member, str)]
    return [scope.parse(member, x, name=name) for name, member in zip(names, model.estimators_, strict=True)]


@parses(*_VOTING)
def parse_voting(scope: Scope, model: Any, x: Variable) -> Variable:
    return scope.add(model, *_named_members(scope, model, x))


@joins(*_VOTING)
def voting(op: Builder, model: Any, *members: Answers) -> Answers:
    def all_(method: str) -> list[Value]:
        return [member.value(method) for member in members]

    weights = model._weights_not_none
    if not is_classifier(model):
        return Answers(
            predict=lambda: mean_of(all_("predict"), weights), transform=lambda: side_by_side(all_("predict"))
        )
    if model.voting == "hard":
        votes = mean_of([one_hot(label.astype(np.int64), len(model.classes_)) for label in all_("predict")], weights)
        return Answers(predict=label_by_score(votes, model.classes_), transform=lambda: side_by_side(all_("predict")))
    flat = (lambda: side_by_side(all_("predict_proba"))) if model.flatten_transform else None
    return by_probability(model.classes_, lambda: mean_of(all_("predict_proba"), weights), transform=flat)


@parses(*_STACKING)
def parse_stacking(scope: Scope, model: Any, x: Variable) -> Variable:
    features = scope.apply(functools.partial(_stacked, model), x, *_named_members(scope, model, x))
    return scope.add(model, features, scope.parse(model.final_estimator_, features, name="final_estimator"))


def _stacked(model: Any, op: Builder, x: Any, *members: Answers) -> Table:
    blocks: list[Value] = []
    for member, method in zip(members, model.stack_method_, strict=True):
        if isinstance(member[method], list):
            blocks += [part[:, 1:] for part in member[method]]
        else:
            # Of two probabilities, one says all.
            blocks.append(
                as_column(member.value(method))[:, int(method == "predict_proba" and len(model.classes_) == 2) :]
            )
    return Table.concat([Table(blocks), table_of(x)]) if model.passthrough else Table(blocks)


@joins(*_STACKING)
def stacking(op: Builder, model: Any, features: Table, final: Answers) -> Answers:
    def predict() -> Value:
        codes = final.value("predict")
        if codes.rank == 1:
            return label_at(op, codes, model.classes_)
        return labels_side_by_side([label_at(op, codes[:, i], classes) for i, classes in enumerate(model.classes_)])

    def probabilities() -> Value:
        found = final["predict_proba"]
        # For several labels, scikit-learn gives the probability of each one's first class.
        return side_by_side([part[:, 0] for part in found]) if isinstance(found, list) else final.value("predict_proba")

    own = {"predict": predict, "predict_proba": probabilities} if is_classifier(model) else {}
    if "std" in final:
        own["std"] = lambda: final.value("std")
    return passed_on(final, transform=features, **own)


def _as_array(columns: Array | None, op: Builder, x: Any) -> Table:
    return (table_of(x) if columns is None else table_of(x).select(columns.tolist())).replace(names=None)


@parses(*_BAGGING, *_ADAPTIVE)
def parse_numbered_members(scope: Scope, model: Any, x: Variable) -> Variable:
    if hasattr(model, "_check_X"):  # AdaBoost takes no gaps, whatever its members do
        scope.apply(lambda op, rows: check_input(type(model), model, "_check_X", table_of(rows)), x)
    features = getattr(model, "estimators_features_", [None] * len(model.estimators_))
    members = [
        scope.parse(member, scope.apply(functools.partial(_as_array, columns), x), name=str(index))
        for index, (member, columns) in enumerate(zip(model.estimators_, features, strict=True))
    ]
    return scope.add(model, *members)


@joins(*_BAGGING)
def bagging(op: Builder, model: Any, *members: Answers) -> Answers:
    def mean(method: str) -> Value:
        return mean_of([member.value(method) for member in members])

    def votes(estimator: Any, member: Answers) -> Value:
        if not hasattr(estimator, "predict_proba"):
            return one_hot(member.value("predict").astype(np.int64), model.n_classes_)
        own = member.value("predict_proba").astype(np.float64)
        # A member's sample may have lacked some classes.
        return (
            own if len(estimator.classes_) == model.n_classes_ else own @ np.eye(model.n_classes_)[estimator.classes_]
        )

    if not is_classifier(model):
        return Answers(predict=mean("predict"))
    return by_probability(
        model.classes_,
        lambda: mean_of(list(map(votes, model.estimators_, members))),
        decision_function=lambda: mean("decision_function"),
    )


@joins(*_ADAPTIVE)
def adaptive_boosting(op: Builder, model: Any, *members: Answers) -> Answers:
    weights = model.estimator_weights_
    if not is_classifier(model):
        return Answers(predict=_weighted_median(side_by_side([member.value("predict") for member in members]), weights))
    count = model.n_classes_
    if count == 1:
        raise UnsupportedError("it was fitted on one class only")
    if getattr(model, "algorithm", None) == "SAMME.R":
        logs = [op.Log(op.Max(member.value("predict_proba"), np.finfo(np.float64).eps)) for member in members]
        terms = [(count - 1) * (log - total(log) / count) for log in logs]
    else:
        hits = [one_hot(position_of(member.value("predict"), model.classes_), count, bool) for member in members]
        terms = [op.Where(hit, weight, -1 / (count - 1) * weight) for hit, weight in zip(hits, weights, strict=False)]
    mean = op.Sum(*terms) / weights.sum()
    scores = mean[:, 1] - mean[:, 0] if count == 2 else mean
    return Answers(
        predict=label_by_score(scores, model.classes_),
        decision_function=scores,
        predict_proba=softmax(side_by_side([-scores, scores]) / 2 if count == 2 else scores / (count - 1)),
    )


def _weighted_median(predictions: Value, weights: Array) -> Value:
    op = predictions.op
    ordered, members = op.node("TopK", predictions, [predictions.dims[1]], axis=1, largest=0)
    below = op.CumSum(op.Gather(weights, members), 1)
    middle = argmax((below >= 0.5 * below[:, -1:]).astype(np.float32))
    return op.GatherElements(ordered, middle[:, None], axis=1)[:, 0]
