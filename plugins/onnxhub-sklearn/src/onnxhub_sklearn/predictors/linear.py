"""Linear models and multi-layer perceptrons."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from sklearn import discriminant_analysis, linear_model, neural_network, svm

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, Value
from onnxhub_sklearn.estimators import RELEASE, ask, converts
from onnxhub_sklearn.maths.norms import dense
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import (
    as_vector,
    both_classes,
    clip,
    each_row,
    expit,
    over_total,
    shares,
    softmax,
    total,
)
from onnxhub_sklearn.predictors.labels import doubt_near, label_by_score, one_against_rest, outlier_answers

_REGRESSORS = (
    "ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV LassoLars "
    "LassoLarsCV LassoLarsIC LinearRegression MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso "
    "MultiTaskLassoCV OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV PassiveAggressiveRegressor "
    "QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor"
)


def _scores(model: Any, x: Table) -> Value:
    return product(x, dense(model.coef_).T, model.intercept_)


@converts(*(getattr(linear_model, name, None) for name in _REGRESSORS.split()), svm.LinearSVR)
def linear_regressor(op: Builder, model: Any, x: Table) -> Value:
    # sparsify() turns a vector of weights into a matrix of one row.
    return as_vector(_scores(model, x)) if hasattr(model.coef_, "toarray") else _scores(model, x)


@converts(linear_model.ARDRegression, linear_model.BayesianRidge)
def bayesian_regressor(op: Builder, model: Any, x: Table) -> Answers:
    def deviation() -> Value:
        if np.any(getattr(model, "X_scale_", 1) != 1):
            raise UnsupportedError("it was fitted with normalize=True, and its std then has no converter")
        centred = x.matrix(np.float64) - model.X_offset_
        if isinstance(model, linear_model.ARDRegression):
            centred = op.Gather(centred, np.flatnonzero(model.lambda_ < model.threshold_lambda), axis=1)
        noise = 1.0 / model.alpha_
        if not model.sigma_.size:
            return each_row(x.column(0), np.sqrt(noise))
        return op.Sqrt(total((centred @ model.sigma_) * centred, keep=False) + noise)

    return Answers(predict=lambda: _scores(model, x), std=deviation)


@converts(linear_model.GammaRegressor, linear_model.PoissonRegressor, linear_model.TweedieRegressor)
def generalised_linear_regressor(op: Builder, model: Any, x: Table) -> Value:
    return inverse_link(model._base_loss, _scores(model, x))


def inverse_link(loss: Any, raw: Value) -> Value:
    links: dict[str, Callable[[Value], Value]] = {
        "IdentityLink": lambda x: x,
        "LogLink": raw.op.Exp,
        "LogitLink": expit,
        "HalfLogitLink": lambda x: expit(x * 2),
        "MultinomialLogit": softmax,
    }
    return links[type(loss.link).__name__](raw)


def _classifier(model: Any, x: Table, probabilities: Callable[[Value], Value] | None = None, **more: Any) -> Answers:
    def scores() -> Value:
        return as_vector(_scores(model, x))

    return Answers(
        predict=lambda: label_by_score(scores(), model.classes_),
        decision_function=scores,
        predict_proba=None if probabilities is None else lambda: probabilities(scores()),
        **more,
    )


def _logistic(scores: Value) -> Value:
    return both_classes(expit(scores)) if scores.rank == 1 else softmax(scores)


@converts(linear_model.Perceptron, getattr(linear_model, "PassiveAggressiveClassifier", None), svm.LinearSVC)
def linear_classifier(op: Builder, model: Any, x: Table) -> Answers:
    return _classifier(model, x)


@converts(linear_model.RidgeClassifier, linear_model.RidgeClassifierCV)
def ridge_classifier(op: Builder, model: Any, x: Table) -> Answers:
    if not model._label_binarizer.y_type_.startswith("multilabel"):
        return _classifier(model, x)
    scores = _scores(model, x)
    doubt_near(scores, 0)
    return Answers(predict=(scores > 0).astype(np.int64), decision_function=scores)


@converts(linear_model.LogisticRegression, linear_model.LogisticRegressionCV)
def logistic_regression(op: Builder, model: Any, x: Table) -> Answers:
    def probabilities(scores: Value) -> Value:
        if not _is_multinomial(model):
            return one_against_rest(expit(scores), over_total)
        return _logistic(scores * 2 if scores.rank == 1 else scores)

    return _classifier(model, x, probabilities)


def _is_multinomial(model: Any) -> bool:
    """Older releases choose by `multi_class` and `solver`, each in its own way, so the model is asked."""
    if not hasattr(model, "multi_class"):
        return len(model.classes_) > 2
    row = dense(model.coef_)[:1]
    row = row / (np.square(row).sum() or 1)
    scores, answer = ask(model, "decision_function", row).ravel(), ask(model, "predict_proba", row)[0]
    scores = np.r_[-scores, scores] if len(scores) == 1 else scores
    apart = scipy.special.expit(scores)
    return bool(np.abs(scipy.special.softmax(scores) - answer).max() < np.abs(apart / apart.sum() - answer).max())


@converts(linear_model.SGDClassifier)
def sgd_classifier(op: Builder, model: Any, x: Table) -> Answers:
    link = expit if model.loss == "log_loss" else lambda scores: (clip(scores, -1, 1) + 1) / 2
    share = over_total if model.loss == "log_loss" and RELEASE < (1, 9) else shares
    return _classifier(model, x, lambda scores: one_against_rest(link(scores), share))


@converts(linear_model.SGDOneClassSVM)
def sgd_one_class(op: Builder, model: Any, x: Table) -> Answers:
    return outlier_answers(as_vector(product(x, dense(model.coef_).T)), model.offset_)


@converts(discriminant_analysis.LinearDiscriminantAnalysis)
def linear_discriminant(op: Builder, model: Any, x: Table) -> Answers:
    def transform() -> Value:
        return product(
            x.matrix() - model.xbar_ if model.solver == "svd" else x, model.scalings_[:, : model._max_components]
        )

    return _classifier(model, x, _logistic, transform=None if model.solver == "lsqr" else transform)


@converts(neural_network.MLPClassifier, neural_network.MLPRegressor)
def perceptron_network(op: Builder, model: Any, x: Table) -> Answers:
    activations: dict[str, Callable[[Value], Value]] = {
        "identity": lambda x: x,
        "logistic": expit,
        "tanh": op.Tanh,
        "relu": op.Relu,
        "softmax": softmax,
        "exp": op.Exp,
    }
    layer = product(x, model.coefs_[0], model.intercepts_[0])
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        layer = product(activations[model.activation](layer), weights, bias)
    result = as_vector(activations[model.out_activation_](layer))
    if isinstance(model, neural_network.MLPRegressor):
        return Answers(predict=result)
    if model.out_activation_ == "softmax":
        return Answers(predict=label_by_score(result, model.classes_), predict_proba=result)
    if result.rank == 2:
        doubt_near(result, 0.5)
        return Answers(predict=(result > 0.5).astype(np.int64), predict_proba=result)
    label = label_by_score(as_vector(layer), model.classes_[[0, -1]])
    return Answers(predict=label, predict_proba=both_classes(result))
