"""The inverse links of generalised linear models, and the distributions of discrete ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import Value
from onnxhub.maths import erfc
from onnxhub.ml import logistic
from onnxhub_statsmodels.parts import name_of

Link = Callable[[Value], Value]
"""From the linear predictor to what the model predicts."""


def exponential(x: Value) -> Value:
    return x.op.Exp(x)


def identity(x: Value) -> Value:
    return x


def sigmoid(x: Value) -> Value:
    return logistic(x.op, x)


def normal_cdf(x: Value) -> Value:
    return erfc(x.op, x * -math.sqrt(0.5)) / 2


DISTRIBUTIONS: dict[str, Link] = {
    "norm": normal_cdf,
    "logistic": sigmoid,
    "cauchy": lambda x: x.op.Atan(x) / math.pi + 0.5,
    "gumbel_l": lambda x: 1 - exponential(-exponential(x)),
    "gumbel_r": lambda x: exponential(-exponential(-x)),
}
"""By their names in scipy.stats."""
_FIXED: dict[str, Link] = {
    "logit": sigmoid,
    "log": exponential,
    "logc": lambda x: 1 - exponential(x),
    "cloglog": DISTRIBUTIONS["gumbel_l"],
    "loglog": DISTRIBUTIONS["gumbel_r"],
}
_POWERS = ("power", "identity", "sqrt", "inversepower", "inversesquared")


def cdf_of(distribution: object) -> Link:
    name = name_of(distribution).removesuffix("_gen")
    if name not in DISTRIBUTIONS:
        raise UnsupportedError(f"the distribution {name} has no converter, only {', '.join(DISTRIBUTIONS)}")
    return DISTRIBUTIONS[name]


def inverse_of(link: Any) -> Link:
    """Earlier releases spell the classes in lower case, as in `inverse_power`."""
    name = name_of(link).lower().replace("_", "")
    if name in _FIXED:
        return _FIXED[name]
    if name in ("cdflink", "probit", "cauchy"):
        return cdf_of(link.dbn)
    if name in _POWERS:
        exponent = 1 / float(link.power)
        return identity if exponent == 1 else lambda x: x**exponent
    if name in ("negativebinomial", "nbinom"):
        alpha = float(link.alpha)
        return lambda x: -1 / (alpha * (1 - exponential(-x)))
    raise UnsupportedError(f"the link {name_of(link)} has no converter")
