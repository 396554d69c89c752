"""What each model's `predict` makes of the design matrix."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Value
from onnxhub.maths import expm1
from onnxhub_statsmodels.links import Link, cdf_of, exponential, identity, inverse_of, normal_cdf, sigmoid
from onnxhub_statsmodels.parts import class_of, name_of


@dataclass(frozen=True)
class Head:
    """A model without its formula."""

    weights: Array
    """`[columns, k]`. The linear predictor is the design matrix times these."""
    answers: Mapping[str, Link]
    """By the `which` of `predict`, with its default first. Each takes the linear predictor, `[N, k]`."""
    arguments: tuple[str, ...] = ()
    """Those that `predict` takes beside the data."""
    is_matrix: bool = False
    """Whether `predict` gives a column for each class."""


def _linear(model: Any, params: Array) -> Head:
    return Head(params[:, None], {"mean": identity})


def _mixed(model: Any, params: Array) -> Head:
    """`predict` uses only the fixed effects."""
    return _linear(model, params[: int(model.k_fe)])


def _generalised(model: Any, params: Array) -> Head:
    class_of(model.family)  # refuses a family that computes its means itself
    inverse = inverse_of(vars(model.family)["_link"])
    arguments = ("which", "offset", "exposure") if inverse is exponential else ("which", "offset")
    return Head(params[:, None], {"mean": inverse, "linear": identity}, arguments)


def _binary(cdf: Link, model: Any, params: Array) -> Head:
    return Head(params[:, None], {"mean": cdf, "linear": identity}, ("which", "offset"))


def _multinomial(model: Any, params: Array) -> Head:
    """The first class has no parameters, and the score 0."""

    def scores(x: Value) -> Value:
        return x.op.Pad(x, [0, 1, 0, 0])

    def probabilities(x: Value) -> Value:
        powers = exponential(scores(x))
        return powers / x.op.ReduceSum(powers, [1])

    return Head(params, {"mean": probabilities, "linear": scores}, ("which",), is_matrix=True)


def _ordered(model: Any, params: Array) -> Head:
    """The parameters end with the first threshold, and the logarithms of the steps to the others."""
    weights, steps = np.split(params, [1 - int(model.k_levels)])
    thresholds = np.r_[-np.inf, np.cumsum(np.r_[steps[:1], np.exp(steps[1:])]), np.inf]
    cdf = cdf_of(model.distr)

    def probabilities(x: Value) -> Value:
        up_to = cdf(x.op.constant(thresholds) - x)
        return up_to[:, 1:] - up_to[:, :-1]

    answers = {"prob": probabilities, "cumprob": lambda x: cdf(x.op.constant(thresholds[1:]) - x)}
    return Head(weights[:, None], answers, ("which", "offset"), is_matrix=True)


def _dispersions(model: Any) -> int:
    """How many parameters follow the weights of a count model."""
    return int(name_of(model) != "Poisson" and getattr(model, "loglike_method", "") != "geometric")


def _count(model: Any, params: Array) -> Head:
    weights = params[: len(params) - _dispersions(model)]
    return Head(weights[:, None], {"mean": exponential, "linear": identity}, ("which", "offset", "exposure"))


def _count_with_power(model: Any, params: Array) -> Head:
    """These take no column as `exposure`, and add the training rows' own offsets to any rows."""
    if any(getattr(model, name, None) is not None for name in ("offset", "exposure")):
        raise UnsupportedError(
            f"the predict of {name_of(model)} adds the offset or exposure of the training rows to new ones: "
            "use NegativeBinomial or GLM"
        )
    return replace(_count(model, params), arguments=("which", "offset"))


def _zero_inflated(model: Any, params: Array) -> Head:
    if not model._no_exog_infl:
        raise UnsupportedError("its exog_infl has no converter: only a constant inflation has")
    cdf = normal_cdf if name_of(model.model_infl) == "Probit" else sigmoid
    main, inflation = _count(model.model_main, params[1:]), params[:1]

    def mean(x: Value) -> Value:
        return (1 - cdf(x.op.constant(inflation))) * exponential(x)

    return replace(main, answers={"mean": mean, "mean-main": exponential, "linear": identity})


def _nonzero(model: Any, params: Array) -> Link:
    """From the mean of a count model to the probability that the count is not 0."""
    if name_of(model) == "Poisson":
        return lambda mean: -expm1(mean.op, -mean)
    if name_of(model) != "NegativeBinomialP":
        raise UnsupportedError(f"a truncated {name_of(model)} has no converter")
    alpha, power = float(params[-1]), float(model.parameterization)
    exponent = -1 / alpha
    return lambda mean: 1 - (1 + alpha * mean ** (power - 1)) ** exponent


def _truncated(model: Any, params: Array) -> Head:
    if model.truncation != 0:
        raise UnsupportedError(f"its truncation is {model.truncation}, and only 0 has a converter")
    main, nonzero = _count(model.model_main, params), _nonzero(model.model_main, params)

    def mean(x: Value) -> Value:
        return exponential(x) / nonzero(exponential(x))

    return replace(main, answers={"mean": mean, "mean-main": exponential, "linear": identity})


def _hurdle(model: Any, params: Array) -> Head:
    """One count model says whether the count is 0, and a truncated one what it is otherwise."""
    first, second = model.model1.model_main, model.model2.model_main
    width = (len(params) - _dispersions(first) - _dispersions(second)) // 2
    for_zero, for_count = np.split(params, [width + _dispersions(first)])
    crosses, nonzero = _nonzero(first, for_zero), _nonzero(second, for_count)

    def mean(x: Value) -> Value:
        means = exponential(x)
        return crosses(means[:, :1]) * means[:, 1:] / nonzero(means[:, 1:])

    return Head(np.column_stack([for_zero[:width], for_count[:width]]), {"mean": mean}, ("which",))


_Reader = Callable[[Any, Array], Head]
_BY_MODULE: dict[str, dict[str, _Reader]] = {
    "regression.linear_model": dict.fromkeys(("OLS", "WLS", "GLS", "GLSAR"), _linear),
    "regression.quantile_regression": {"QuantReg": _linear},
    "regression.mixed_linear_model": {"MixedLM": _mixed},
    "robust.robust_linear_model": {"RLM": _linear},
    "genmod.generalized_linear_model": {"GLM": _generalised},
    "genmod.generalized_estimating_equations": {"GEE": _generalised},
    "discrete.discrete_model": {
        "Logit": functools.partial(_binary, sigmoid),
        "Probit": functools.partial(_binary, normal_cdf),
        "MNLogit": _multinomial,
        "Poisson": _count,
        "NegativeBinomial": _count,
        "NegativeBinomialP": _count_with_power,
        "GeneralizedPoisson": _count_with_power,
    },
    "discrete.count_model": dict.fromkeys(
        ("ZeroInflatedPoisson", "ZeroInflatedGeneralizedPoisson", "ZeroInflatedNegativeBinomialP"), _zero_inflated
    ),
    "discrete.truncated_model": {
        "TruncatedLFPoisson": _truncated,
        "TruncatedLFNegativeBinomialP": _truncated,
        "HurdleCountModel": _hurdle,
    },
    "miscmodels.ordinal_model": {"OrderedModel": _ordered},
}
MODELS = {f"statsmodels.{module}.{name}": read for module, row in _BY_MODULE.items() for name, read in row.items()}


def no_converter(name: str) -> UnsupportedError:
    known = ", ".join(dotted.rpartition(".")[2] for dotted in MODELS)
    return UnsupportedError(f"statsmodels' {name} has no converter. These have one: {known}")


def read_head(model: Any, params: Any) -> Head:
    if class_of(model) not in MODELS:
        raise no_converter(name_of(model))
    head = MODELS[class_of(model)](model, np.asarray(params, np.float64))
    if head.weights.ndim != 2 or not head.weights.size:
        raise UnsupportedError(f"its params have the shape {np.shape(params)}: fit one response to one or more columns")
    return head
