"""Models of each class's density: naive Bayes, quadratic discriminants and mixtures."""

from typing import Any

import numpy as np
from sklearn import covariance, discriminant_analysis, mixture, naive_bayes

from onnxhub.ir import Answers, Array, Builder, Table, Value
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.distances import pair_by_pair
from onnxhub_sklearn.maths.intervals import per_interval
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import log_sum_exp, side_by_side, total, widened
from onnxhub_sklearn.predictors.labels import by_likelihood, outlier_answers
from onnxhub_sklearn.preprocessing.scalers import binarize


def _naive(model: Any, joint: Value) -> Answers:
    return by_likelihood(model.classes_, joint, predict_joint_log_proba=joint)


@converts(naive_bayes.MultinomialNB)
def multinomial(op: Builder, model: Any, x: Table) -> Answers:
    return _naive(model, product(x, model.feature_log_prob_.T, model.class_log_prior_))


@converts(naive_bayes.ComplementNB)
def complement(op: Builder, model: Any, x: Table) -> Answers:
    joint = product(x, model.feature_log_prob_.T, model.class_log_prior_ * (len(model.classes_) == 1))
    if not np.isposinf(model.feature_log_prob_).any():
        return _naive(model, joint)
    # With alpha=0 a class may be infinitely likely. Unless a score is NaN, scikit-learn then gives the others 0.
    bound = total(op.Max(joint, 0))
    logarithms = joint - op.Where(bound < np.inf, log_sum_exp(joint), bound)
    return Answers(
        predict=_naive(model, joint)["predict"],
        predict_proba=lambda: op.Exp(logarithms),
        predict_log_proba=logarithms,
        predict_joint_log_proba=joint,
    )


@converts(naive_bayes.BernoulliNB)
def bernoulli(op: Builder, model: Any, x: Table) -> Answers:
    absent = np.log(1 - np.exp(model.feature_log_prob_))
    present = x if model.binarize is None else binarize(x, model.binarize)
    return _naive(
        model, product(present, (model.feature_log_prob_ - absent).T, model.class_log_prior_ + absent.sum(axis=1))
    )


@converts(naive_bayes.CategoricalNB)
def categorical(op: Builder, model: Any, table: Table) -> Answers:
    x, counts = table.tensor(), np.array([part.shape[1] for part in model.feature_log_prob_])
    op.hint(x, np.arange(counts.max())[:, None] % counts)
    codes = x.astype(np.int64)
    op.require((codes >= 0) & (codes < counts), "a category is unknown")
    picked = per_interval(op.Min(op.Max(codes, 0), counts - 1), [part.T for part in model.feature_log_prob_])
    return _naive(model, total(picked, 1, keep=False) + model.class_log_prior_)


def _squares(x: Value, middles: Array, factors: Any) -> Value:
    """`[N, k]`: the squared length of `(x - middles[i]) @ factors[i]`, where a vector stands for a diagonal."""
    if np.ndim(factors[0]) < 2:
        weights = np.broadcast_to(np.reshape(factors, (len(middles), -1)), middles.shape) ** 2
        return pair_by_pair(x, middles, lambda a, b: total((a - b) * (a - b) * weights, keep=False))
    whitened = [(x - middle) @ factor for middle, factor in zip(middles, factors, strict=True)]
    return side_by_side([total(part * part) for part in whitened])


@converts(naive_bayes.GaussianNB)
def gaussian(op: Builder, model: Any, table: Table) -> Answers:
    x = widened(table.matrix(), model.theta_)
    op.hint(x, model.theta_)
    with np.errstate(divide="ignore"):
        constant = np.log(model.class_prior_) - 0.5 * np.log(2 * np.pi * model.var_).sum(axis=1)
    joint = constant - 0.5 * _squares(x, model.theta_, model.var_**-0.5)
    # A row is finite, so only a weight of 0 or infinity can make a NaN.
    has_plain_weights = ((model.var_ > 1e-30) & (model.var_ < 1e30)).all()
    return by_likelihood(model.classes_, joint, may_be_nan=not has_plain_weights, predict_joint_log_proba=joint)


def by_discriminant(classes: Any, joint: Value) -> Answers:
    return by_likelihood(classes, joint, decision_function=joint[:, 1] - joint[:, 0] if len(classes) == 2 else joint)


@converts(discriminant_analysis.QuadraticDiscriminantAnalysis)
def quadratic_discriminant(op: Builder, model: Any, table: Table) -> Answers:
    x = widened(table.matrix(), model.means_)
    op.hint(x, model.means_)
    factors = [rotation * scaling**-0.5 for rotation, scaling in zip(model.rotations_, model.scalings_, strict=True)]
    volumes = np.array([np.log(scaling).sum() for scaling in model.scalings_])
    return by_discriminant(
        model.classes_, -0.5 * (_squares(x, model.means_, factors) + volumes) + np.log(model.priors_)
    )


@converts(mixture.GaussianMixture, mixture.BayesianGaussianMixture)
def gaussian_mixture(op: Builder, model: Any, table: Table) -> Answers:
    x, count = widened(table.matrix(), model.means_), len(model.means_)
    op.hint(x, model.means_)
    factors = [model.precisions_cholesky_] * count if model.covariance_type == "tied" else model.precisions_cholesky_
    # At a component's own mean, only its constant terms are left.
    peaks = np.diag(model._estimate_weighted_log_prob(model.means_))
    joint = peaks - 0.5 * _squares(x, model.means_, factors)
    return by_likelihood(np.arange(count), joint, score_samples=lambda: log_sum_exp(joint)[:, 0])


@converts(covariance.EllipticEnvelope)
def elliptic_envelope(op: Builder, model: Any, x: Table) -> Answers:
    op.hint(x.matrix(), model.location_[None])
    centred = x.matrix(np.float64) - model.location_
    return outlier_answers(-total(centred @ model.get_precision() * centred, keep=False), model.offset_)
