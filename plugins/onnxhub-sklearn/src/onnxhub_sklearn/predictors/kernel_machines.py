"""Support vector machines, kernel ridge regression and Gaussian processes."""

from typing import Any

import numpy as np
import scipy.linalg
from sklearn import gaussian_process, kernel_ridge, svm
from sklearn.gaussian_process import _gpc

from onnxhub.ir import Answers, Builder, Table, Value, Variable
from onnxhub.ml import best_label, coupled_probabilities, pair_probabilities, pair_weights, pairwise_votes
from onnxhub.plugins import Scope
from onnxhub_sklearn.estimators import converts, parses, table_of
from onnxhub_sklearn.maths.kernels import kernel, process_kernel, process_variance
from onnxhub_sklearn.maths.norms import dense
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import (
    as_column,
    as_vector,
    both_classes,
    each_row,
    total,
)
from onnxhub_sklearn.predictors.labels import (
    doubt_near,
    label_by_score,
    outlier_answers,
    pairwise_scores,
)

_NAMED_KERNELS = "not a kernel function of your own"
_PROCESS_KERNELS = "scikit-learn's own kernels; Matern with `nu` of 0.5, 1.5, 2.5 or inf"


def _margins(model: Any, x: Table, weights: Any) -> Value:
    """libsvm's decision values, `[N, pairs]`."""
    if not len(model.support_):
        return each_row(x.matrix(), model._intercept_)
    if model.kernel == "linear":
        return product(x, np.asarray(model.support_vectors_.T @ weights), model._intercept_)
    rows = x.select(model.support_.tolist()) if model.kernel == "precomputed" else x
    similarities = kernel(rows, model.support_vectors_, model.kernel, model._gamma, model.degree, model.coef0)
    return product(similarities, weights, model._intercept_)


@converts(svm.SVR, svm.NuSVR, limit=_NAMED_KERNELS)
def support_vector_regressor(op: Builder, model: Any, x: Table) -> Value:
    return as_vector(_margins(model, x, dense(model._dual_coef_).T))


@converts(svm.OneClassSVM, limit=_NAMED_KERNELS)
def one_class(op: Builder, model: Any, x: Table) -> Answers:
    return outlier_answers(support_vector_regressor(op, model, x) + model.offset_, model.offset_)


@converts(svm.SVC, svm.NuSVC, limit=_NAMED_KERNELS)
def support_vector_classifier(op: Builder, model: Any, x: Table) -> Answers:
    count, duals = len(model.classes_), dense(model._dual_coef_)
    margins = _margins(model, x, pair_weights(duals, model._n_support))
    against_rest = count > 2 and model.decision_function_shape == "ovr"

    def scores() -> Value:
        return (
            pairwise_scores(margins < 0, -margins, count) if against_rest else -margins[:, 0] if count == 2 else margins
        )

    def predict() -> Value:
        doubt_near(margins, 0)
        ranks = scores() if against_rest and model.break_ties else pairwise_votes(margins <= 0, count)
        return best_label(op, ranks, model.classes_)

    def probabilities() -> Value:
        return coupled_probabilities(op, pair_probabilities(op, margins, model._probA, model._probB), count)

    return Answers(predict=predict, decision_function=scores, predict_proba=probabilities)


@converts(kernel_ridge.KernelRidge, limit=_NAMED_KERNELS)
def kernel_ridge_regressor(op: Builder, model: Any, x: Table) -> Value:
    predicted = product(kernel(x, model.X_fit_, model.kernel, model.gamma, model.degree, model.coef0), model.dual_coef_)
    return predicted.astype(np.result_type(x.dtype, model.dual_coef_.dtype))


@converts(gaussian_process.GaussianProcessRegressor, limit=_PROCESS_KERNELS)
def process_regressor(op: Builder, model: Any, x: Table) -> Answers:
    op.hint(x.matrix(), model.X_train_[:50])
    similarities = process_kernel(x, model.X_train_, model.kernel_)
    mean = product(similarities, model.alpha_)
    # With little noise the weights are huge and cancel, which leaves few digits.
    lost = as_column(product(abs(similarities), np.abs(model.alpha_)) > abs(mean) * 1e7)
    op.doubt(total(lost.astype(np.float32), keep=False) > 0)

    def deviation() -> Value:
        explained = similarities @ scipy.linalg.solve_triangular(model.L_, np.eye(len(model.L_)), lower=True).T
        prior = process_variance(x, model.kernel_)
        variance = prior - total(explained * explained)
        # At a training point with little noise, all that is left of the variance is rounding.
        op.doubt((variance < prior * 1e-7)[:, 0])
        scales = np.broadcast_to(model._y_train_std, model.alpha_.shape[1:] or 1)
        return as_vector(op.Sqrt(op.Where(variance < 0, 0.0, variance)) * scales)

    return Answers(predict=as_vector(mean * model._y_train_std + model._y_train_mean), std=deviation)


@parses(gaussian_process.GaussianProcessClassifier, limit=_PROCESS_KERNELS)
def parse_process_classifier(scope: Scope, model: Any, x: Variable) -> Variable:
    scope.apply(lambda op, rows: table_of(rows).require_finite(), x)
    return scope.parse(model.base_estimator_, x)


@converts(_gpc._BinaryGaussianProcessClassifierLaplace)
def process_classifier(op: Builder, model: Any, x: Table) -> Answers:
    op.hint(x.matrix(), model.X_train_[:50])
    similarities = process_kernel(x, model.X_train_, model.kernel_)
    mean = product(similarities, model.y_train_ - model.pi_)

    def probabilities() -> Value:
        explained = similarities @ scipy.linalg.solve_triangular(model.L_, np.diag(model.W_sr_), lower=True).T
        variance = process_variance(x, model.kernel_) - total(explained * explained)
        # The logistic function is a sum of five error functions, each of which has a closed integral.
        slopes, weights = _gpc.LAMBDAS.ravel(), _gpc.COEFS.ravel()
        integrals = op.Erf(mean[:, None] * slopes / op.Sqrt(1 + variance * (2 * slopes**2))) / 2
        return both_classes(product(integrals, weights) + weights.sum() / 2)

    return Answers(predict=lambda: label_by_score(mean, model.classes_), predict_proba=probabilities)
