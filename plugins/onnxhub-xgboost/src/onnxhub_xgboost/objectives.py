"""Each objective's link: from the stored intercept to a margin, and from a margin to the prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Value
from onnxhub.ml import logistic

_TINY = np.float32(1e-6)


@dataclass(frozen=True)
class Link:
    to_margin: Callable[[Array], Array] = lambda intercept: intercept
    predict: Callable[[Builder, Value], Value] = lambda op, margin: margin


def _logit(p: Array) -> Array:
    return np.asarray(-np.log(1 / p - 1))


def _sorted(op: Builder, margin: Value) -> Value:
    return margin if margin.dims[1] == 1 else op.TopK(margin, [margin.dims[1]], largest=0)


def _gaps(levels: Array) -> Array:
    gaps = np.maximum(np.diff(levels) - _TINY, _TINY)
    return np.concatenate([levels[:1], gaps + np.log(-np.expm1(-gaps))])


def _stacked(op: Builder, margin: Value) -> Value:
    """The first expectile, then a positive gap to each next one."""
    if margin.dims[1] == 1:
        return margin
    return op.CumSum(op.Concat(margin[:, :1], op.Softplus(margin[:, 1:]) + _TINY, axis=1), 1)


_PLAIN = ("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror")
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
LINKS = {
    **dict.fromkeys((*_PLAIN, "rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), Link()),
    **dict.fromkeys(_LOGARITHMIC, Link(np.log, lambda op, margin: op.Exp(margin))),
    **dict.fromkeys(("reg:logistic", "binary:logistic"), Link(_logit, logistic)),
    "binary:hinge": Link(predict=lambda op, margin: (margin > 0).astype(np.float32)),
    "multi:softprob": Link(predict=lambda op, margin: op.Softmax(margin)),
    "multi:softmax": Link(predict=lambda op, margin: op.ArgMax(margin, axis=1).astype(np.float32)),
    "reg:quantileerror": Link(predict=_sorted),
    "reg:expectileerror": Link(_gaps, _stacked),
}
# What an objective meant before a release.
_FORMER = {"binary:logitraw": ((1, 3), Link(_logit)), "reg:quantileerror": ((3, 4), Link())}


def link_of(objective: str, version: tuple[int, ...]) -> Link:
    if objective not in LINKS:
        raise UnsupportedError(
            f"the objective {objective!r} is unknown, and so is its link: the plugin has {', '.join(sorted(LINKS))}"
        )
    if objective in _FORMER and version < _FORMER[objective][0]:
        return _FORMER[objective][1]
    return LINKS[objective]
