"""Classes and functions that have moved, and those that are not restored at all."""

import functools

import numpy as np
from scipy.interpolate import BSpline
from sklearn import linear_model

from onnxhub.plugins import Record
from onnxhub_sklearn.admitted import HELPERS, LIBRARIES
from onnxhub_sklearn.plugin import registry

_COMPILED_LOSSES = (
    "CyAbsoluteError CyExponentialLoss CyHalfBinomialLoss CyHalfGammaLoss CyHalfMultinomialLoss CyHalfPoissonLoss "
    "CyHalfSquaredError CyHalfTweedieLoss CyHalfTweedieLossIdentity CyHuberLoss CyPinballLoss"
)
_SGD_LOSSES = "EpsilonInsensitive Hinge Huber Log ModifiedHuber SquaredEpsilonInsensitive SquaredHinge SquaredLoss"
_BOOSTING_LOSSES = (
    "BinomialDeviance ExponentialLoss HuberLossFunction LeastAbsoluteError LeastSquaresError MultinomialDeviance "
    "QuantileLossFunction"
)
_BOOSTING_STARTS = (
    "LogOddsEstimator MeanEstimator PriorProbabilityEstimator QuantileEstimator ScaledLogOddsEstimator ZeroEstimator"
)
_NOT_RESTORED = {
    # Some builds name their compiled losses without the package.
    "_loss": _COMPILED_LOSSES,
    "sklearn._loss._loss": _COMPILED_LOSSES,
    "sklearn._loss.glm_distribution": (
        "DistributionBoundary GammaDistribution InverseGaussianDistribution NormalDistribution PoissonDistribution "
        "TweedieDistribution"
    ),
    "sklearn.ensemble._gb_losses": _BOOSTING_LOSSES,
    "sklearn.ensemble._hist_gradient_boosting.loss": (
        "BinaryCrossEntropy CategoricalCrossEntropy LeastAbsoluteDeviation LeastSquares Poisson"
    ),
    "sklearn.ensemble.gradient_boosting": f"{_BOOSTING_LOSSES} {_BOOSTING_STARTS}",
    "sklearn.linear_model._glm.link": "IdentityLink LogLink",
    "sklearn.linear_model._sgd_fast": _SGD_LOSSES,
    "sklearn.linear_model.sgd_fast": _SGD_LOSSES,
}
"""The installed release answers without these. Where they had a say, a rule reads the record that stood there."""

_SCORERS = ("sklearn.metrics._scorer", "sklearn.metrics.scorer")
_DISTANCES = ("sklearn.neighbors.dist_metrics", "sklearn.neighbors._dist_metrics", "sklearn.metrics._dist_metrics")


def upgrade_name(record: Record) -> None:
    """Points a record at the installed release's name for its class or function, or replaces it."""
    if record.module.startswith("scipy."):
        _upgrade_spline(record)
    elif record.name.removeprefix("__pyx_unpickle_") in _NOT_RESTORED.get(record.module, "").split():
        record.replace(None)
    elif record.module in _SCORERS and record.name != "_CurveScorer":
        # A scorer calls the method that its state names, on any estimator.
        record.leave_out()
    elif record.name == "_RemainderColsList" and record.kind == "instance":
        record.replace(record.state["data"])
    elif record.name == "DeprecationDict":
        record.replace(record.entries)
    elif record.name == "_refit_callable":
        record.replace(True)
    elif record.dotted == "sklearn.preprocessing.imputation.Imputer":
        record.rename("sklearn.impute._base.SimpleImputer")
    elif record.name.startswith("PassiveAggressive") and not hasattr(linear_model, record.name):
        record.rename(f"sklearn.linear_model._stochastic_gradient.{record.name.replace('PassiveAggressive', 'SGD')}")
    elif record.module in _DISTANCES:
        record.module = _DISTANCES[-1]
        if record.name.endswith("Distance"):
            record.name += "64"
    elif record.module.startswith(LIBRARIES) and record.name != "newObj":
        record.module = _homes().get((_subpackage(record.module), record.name), record.module)
    if record.name == "newObj" and record.kind == "call":
        _as_instance(record)


def _upgrade_spline(record: Record) -> None:
    """Releases of SciPy keep different things in a spline beside its knots and coefficients."""
    if record.name != "BSpline":
        return
    state = record.state
    if isinstance(state, tuple) and isinstance(inner := state[0], Record):
        inner.replace(None)
        state = inner.state
    if not isinstance(state, dict):
        return
    state = {name.lstrip("_"): value for name, value in state.items()}
    knots, coefficients, degree, extrapolate = (state[name] for name in ("t", "c", "k", "extrapolate"))
    # The constructor checks the sizes, but refuses the equal knots of a constant column.
    is_constant = (knots == knots[0]).all()
    checked = BSpline(np.arange(len(knots)) if is_constant else knots, coefficients, degree, extrapolate)
    record.replace(BSpline.construct_fast(np.array(knots, float), checked.c, checked.k, checked.extrapolate))


def _as_instance(record: Record) -> None:
    """`newObj(cls)` is how the compiled search trees and distances spell `cls.__new__(cls)`."""
    (cls,) = record.args
    record.rename(cls.dotted)
    record.kind = "instance"
    record.args = ()


def _subpackage(module: str) -> str:
    return ".".join(module.split(".")[:2])


@functools.cache
def _homes() -> dict[tuple[str, str], str]:
    """Each admitted name's module, by subpackage and name. Release 0.22 made nearly every module private."""
    names = [(kind.__module__, kind.__name__) for kind in registry.kinds() if isinstance(kind, type)]
    names += [(module, name) for module, listed in HELPERS.items() for name in listed.split()]
    return {(_subpackage(module), name): module for module, name in names if module.startswith(LIBRARIES)}
