"""Behaviour that later releases have dropped, as small subclasses under the names of their parents.

Each class is the reference for its own converter, which takes its parent's answers and changes what differs.
"""

# scikit-learn has no type annotations.
# mypy: disable-error-code="misc, no-any-return, untyped-decorator"

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from scipy import special
from sklearn import calibration, discriminant_analysis, ensemble, linear_model, metrics, multiclass, neighbors, svm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Value
from onnxhub.ml import label_at
from onnxhub_sklearn.converters import ensembles
from onnxhub_sklearn.estimators import completed, passed_on
from onnxhub_sklearn.maths.rows import expit, over_total, side_by_side, softmax
from onnxhub_sklearn.plugin import registry
from onnxhub_sklearn.predictors.labels import doubt_near, label_by_score, response

Changes = Callable[..., dict[str, Any]]


def _converted_like_parent(*classes: type) -> Callable[[Changes], Changes]:
    """`changes(model, answers, *inputs)` returns the methods whose answers differ from the parent's."""

    def register(changes: Changes) -> Changes:
        for cls in classes:
            parent = cls.__bases__[-1]
            for claim in registry.onnxhub_parse(parent):
                registry.parser(cls)(claim.function)
            for claim in registry.onnxhub_calculate_shapes(parent):
                registry.shape_calculator(cls)(claim.function)
            inherited = next(claim for claim in registry.onnxhub_convert(parent) if not claim.fallback)
            registry.converter(cls, takes=inherited.takes)(functools.partial(_convert, inherited.function, changes))
        return changes

    return register


def _convert(inherited: Callable[..., Answers], changes: Changes, op: Builder, model: Any, *inputs: Any) -> Answers:
    answers = inherited(op, model, *inputs)
    changed = changes(model, answers, *inputs)
    if "predict_proba" in changed:
        changed["predict_log_proba"] = None  # `completed` derives it again
    return completed(model, passed_on(answers, **changed))


def _each_against_the_rest(scores: Array) -> Array:
    own: Array = special.expit(scores)
    return own / own.sum(axis=1, keepdims=True)


class _ChosenMultiClass:
    """Up to 1.7, two classes could be multinomial, and more could be each against the rest."""

    decision_function: Callable[[Any], Array]
    multi_class: str

    def predict_proba(self, rows: Any) -> Array:
        scores = self.decision_function(rows)
        if self.multi_class == "ovr":
            return _each_against_the_rest(scores)
        return np.asarray(special.softmax(np.c_[-scores, scores], axis=1))


class LogisticRegression(_ChosenMultiClass, linear_model.LogisticRegression):
    pass


class LogisticRegressionCV(_ChosenMultiClass, linear_model.LogisticRegressionCV):
    pass


@_converted_like_parent(LogisticRegression, LogisticRegressionCV)
def _logistic_regression(model: Any, answers: Answers, x: Any) -> dict[str, Any]:
    def probabilities() -> Value:
        scores = answers.value("decision_function")
        if model.multi_class == "ovr":
            return over_total(expit(scores))
        return softmax(side_by_side([-scores, scores]))

    return {"predict_proba": probabilities}


class SGDClassifier(linear_model.SGDClassifier):
    """Up to 1.8, the probabilities of more than two classes were NaN where each class's own was 0."""

    def _predict_proba_lr(self, rows: Any) -> Array:
        return _each_against_the_rest(self.decision_function(rows))


class LinearDiscriminantAnalysis(discriminant_analysis.LinearDiscriminantAnalysis):
    """In 0.20, the probabilities of more than two classes were each against the rest."""

    def predict_proba(self, rows: Any) -> Array:
        return _each_against_the_rest(self.decision_function(rows))


@_converted_like_parent(LinearDiscriminantAnalysis, SGDClassifier)
def _linear_against_the_rest(model: Any, answers: Answers, x: Any) -> dict[str, Any]:
    return {"predict_proba": lambda: over_total(expit(answers.value("decision_function")))}


class AdaBoostClassifier(ensemble.AdaBoostClassifier):
    """SAMME.R, up to 1.5, and SAMME up to 1.3.0, where a member's vote did not count against the other classes."""

    averages_probabilities = False
    """Up to 0.21, the probabilities came from those of the members."""

    def decision_function(self, rows: Any) -> Array:
        rows = self._check_X(rows)
        if self.algorithm == "SAMME":
            votes = [member.predict(rows)[:, None] == self.classes_ for member in self.estimators_]
            terms = [vote * weight for vote, weight in zip(votes, self.estimator_weights_, strict=False)]
        else:
            tiny = np.finfo(np.float64).eps
            logs = [np.log(np.maximum(member.predict_proba(rows), tiny)) for member in self.estimators_]
            terms = [(self.n_classes_ - 1) * (log - log.mean(axis=1, keepdims=True)) for log in logs]
        scores: Array = sum(terms) / self.estimator_weights_.sum()
        if self.n_classes_ == 2:
            return np.asarray(scores[:, 1] - scores[:, 0])
        return scores

    def predict_proba(self, rows: Any) -> Array:
        if not self.averages_probabilities:
            return np.asarray(super().predict_proba(rows))
        own = [member.predict_proba(self._check_X(rows)) for member in self.estimators_]
        mean = np.average(own, axis=0, weights=self.estimator_weights_[: len(own)])
        return np.asarray(special.softmax(mean / (self.n_classes_ - 1), axis=1))


@_converted_like_parent(AdaBoostClassifier)
def _adaptive_boosting(model: Any, answers: Answers, *members: Answers) -> dict[str, Any]:
    if model.algorithm == "SAMME.R":
        return {}
    count = model.n_classes_

    def scores() -> Value:
        symmetric = answers.value("decision_function")
        if count == 2:
            return symmetric / 2
        return (symmetric * (count - 1) + 1) / count

    def probabilities() -> Value:
        if model.averages_probabilities:
            own = [member.value("predict_proba") for member in members]
            return softmax(ensembles.mean_of(own, model.estimator_weights_[: len(own)]) / (count - 1))
        if count == 2:
            return softmax(side_by_side([-scores(), scores()]) / 2)
        return softmax(scores() / (count - 1))

    return {"decision_function": scores, "predict_proba": probabilities}


class GradientBoostingClassifier(ensemble.GradientBoostingClassifier):
    """Up to 1.7, the probabilities that it starts from were kept within float32's epsilon of 0 and 1."""

    least_probability = float(np.finfo(np.float32).eps)

    def _raw_predict_init(self, rows: Any) -> Array:
        probabilities = self.init_.predict_proba(self.estimators_[0, 0]._validate_X_predict(rows, check_input=True))
        if not self._loss.is_multiclass:
            probabilities = probabilities[:, 1:]
        clipped = np.clip(probabilities, self.least_probability, 1 - self.least_probability, dtype=np.float64)
        return np.asarray(self._loss.link.link(clipped))


@_converted_like_parent(GradientBoostingClassifier)
def _gradient_boosting(model: Any, answers: Answers, *inputs: Any) -> dict[str, Any]:
    return {}


class _CalibratedClassifier(calibration._CalibratedClassifier):
    """Up to 1.9 it preferred `decision_function`, and took probabilities as they were."""

    takes_logits = False

    def predict_proba(self, rows: Any) -> Array:
        scores = _RawScores(self.estimator, self.method)
        fold = calibration._CalibratedClassifier(
            scores, self.calibrators, classes=np.asarray(self.classes), method=self.method
        )
        return np.asarray(fold.predict_proba(rows))


class _RawScores(ClassifierMixin, BaseEstimator):
    """Hands a classifier's answers on as its scores, which a calibration leaves as they are."""

    def __init__(self, estimator: Any, method: str) -> None:
        self.estimator = estimator
        self.method = method
        self.classes_ = estimator.classes_

    def decision_function(self, rows: Any) -> Array:
        if hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(rows))
        probabilities: Array = self.estimator.predict_proba(rows)
        if len(self.classes_) > 2:
            return probabilities
        if self.method != "temperature":
            return probabilities[:, 1]
        return np.asarray(np.diff(np.log(probabilities + 1e-12))[:, 0] / 2)


class IsolationForest(ensemble.IsolationForest):
    """Up to 0.21, `behaviour="old"` held the scores to a threshold of its own."""

    def predict(self, rows: Any) -> Array:
        return np.where(self.decision_function(rows) < self._threshold_, -1, 1)


@_converted_like_parent(IsolationForest)
def _isolation_forest(model: Any, answers: Answers, x: Any) -> dict[str, Any]:
    def predict() -> Value:
        scores = answers.value("decision_function")
        doubt_near(scores, model._threshold_)
        return label_at(scores.op, scores >= model._threshold_, [-1, 1])

    return {"predict": predict}


class OneVsRestClassifier(multiclass.OneVsRestClassifier):
    """Up to 1.7, a tie went to the last class."""

    divides_by_zero = False
    """Up to 1.6, the probabilities were NaN where each class's own was 0."""

    @available_if(lambda model: hasattr(model.estimators_[0], "predict_proba"))
    def predict_proba(self, rows: Any) -> Array:
        probabilities: Array = super().predict_proba(rows)
        if self.divides_by_zero:
            probabilities[~probabilities.any(axis=1)] = np.nan
        return probabilities

    def predict(self, rows: Any) -> Array:
        scores = np.column_stack([multiclass._predict_binary(member, rows) for member in self.estimators_])
        return np.asarray(self.classes_[::-1][scores[:, ::-1].argmax(axis=1)])


@_converted_like_parent(OneVsRestClassifier)
def _one_against_rest(model: Any, answers: Answers, *members: Answers) -> dict[str, Any]:
    def predict() -> Value:
        methods = ["decision_function", "predict_proba", "predict"]
        own = [response(*pair, methods)[1] for pair in zip(model.estimators_, members, strict=True)]
        return label_by_score(side_by_side(own[::-1], np.float64), model.classes_[::-1])

    def probabilities() -> Value:
        return over_total(side_by_side([member.value("predict_proba")[:, 1:2] for member in members]))

    return {"predict": predict, "predict_proba": probabilities} if model.divides_by_zero else {"predict": predict}


class NearestCentroid(neighbors.NearestCentroid):
    """Up to 1.5 it gave labels only, and did not store what scores need."""

    def predict(self, rows: Any) -> Array:
        return np.asarray(self.classes_[metrics.pairwise_distances_argmin(rows, self.centroids_, metric=self.metric)])

    @property
    def decision_function(self) -> NoReturn:
        raise AttributeError("the release that saved this NearestCentroid gave labels only")

    predict_proba = predict_log_proba = decision_function


@_converted_like_parent(NearestCentroid)
def _nearest_centroid(model: Any, answers: Answers, x: Any) -> dict[str, Any]:
    return {}


class SVC(svm.SVC):
    """In 0.20, the scores of more than two classes were scaled by the largest in the batch."""


class NuSVC(svm.NuSVC):
    """In 0.20, the scores of more than two classes were scaled by the largest in the batch."""


class OneVsOneClassifier(multiclass.OneVsOneClassifier):
    """In 0.20, the scores were scaled by the largest in the batch."""


@_converted_like_parent(SVC, NuSVC, OneVsOneClassifier)
def _scaled_by_batch(model: Any, answers: Answers, *inputs: Any) -> dict[str, Any]:
    def refuse() -> NoReturn:
        raise UnsupportedError(
            "scikit-learn 0.20 scaled a row's decision_function by the rest of its batch: "
            "convert the labels alone with --outputs predict"
        )

    return {"decision_function": refuse}
