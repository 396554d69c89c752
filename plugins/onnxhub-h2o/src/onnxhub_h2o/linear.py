"""Generalised linear models."""

from __future__ import annotations

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Array, Builder, Sparse, Table, Value
from onnxhub.ml import both_classes, fill_missing, linear, logistic
from onnxhub_h2o.labels import classified, regressed
from onnxhub_h2o.mojo import Mojo
from onnxhub_h2o.plugin import registry
from onnxhub_h2o.rows import features_of, level_offsets, with_offset

_BINOMIAL = ("binomial", "fractionalbinomial", "quasibinomial")


@registry.converter("h2o.glm", takes="tables")
def generalised_linear(op: Builder, mojo: Mojo, x: Table) -> Answers:
    family, count = mojo.text("family"), len(mojo.classes)
    is_of_classes = family in ("multinomial", "ordinal")
    if (is_of_classes and not count) or (not is_of_classes and count != 2 * (family in _BINOMIAL)):
        raise UnsupportedError(f"its family {family} has no converter for a {mojo.category} model")
    design = _design(op, mojo, features_of(mojo, x))
    outputs = count if is_of_classes else 1
    beta = mojo.numbers("beta", outputs * (design.width + 1)).reshape(outputs, -1).T
    margins = with_offset(mojo, x, linear(op, design, beta[:-1], beta[-1], dtype=np.float64))

    if family == "multinomial":
        # H2O shifts the margins only downwards, which shows where they are infinite.
        powers = op.Exp(margins - op.Max(op.ReduceMax(margins, [1]), 0))
        return classified(op, mojo, powers / op.ReduceSum(powers, [1]))
    if family == "ordinal":
        up_to = logistic(op, margins[:, :-1])
        return classified(op, mojo, op.Concat(up_to[:, :1], up_to[:, 1:] - up_to[:, :-1], 1 - up_to[:, -1:], axis=1))
    mean = _linked(op, mojo, margins)
    return classified(op, mojo, both_classes(op, mean)) if count else regressed(op, mean)


def _design(op: Builder, mojo: Mojo, x: Table) -> Table:
    """The one-hot columns, and then the numbers."""
    widths = np.diff(level_offsets(mojo)).tolist()
    imputes, count = mojo.flag("mean_imputation"), len(widths)
    modes = _modes(mojo, count) if imputes else None
    blocks: list[Value | Sparse] = []
    for place, width in enumerate(widths):
        codes = x.column(place)
        if modes is None:
            op.require(~op.IsNaN(codes), f"{mojo.features[place]} is missing or unknown", domain=True)
        index = fill_missing(op, codes, 0.0 if modes is None else modes[place]).astype(np.int64)
        if not mojo.flag("use_all_factor_levels"):
            index = index - 1
        if width:
            blocks.append(Sparse(op.Where((index >= 0) & (index < width), index, width), None, width))
    if count < x.width:
        numbers = x.subset(mojo.features[count:]).matrix(np.float64)
        blocks.append(fill_missing(op, numbers, mojo.numbers("num_means", x.width - count)) if imputes else numbers)
    if not blocks:
        raise mojo.damaged("it has no coefficients")
    return Table(blocks)


def _modes(mojo: Mojo, count: int) -> Array:
    modes = mojo.numbers("cat_modes", count) if count else np.zeros(0)
    if not ((modes >= 0) & (modes < 2**31)).all():
        raise mojo.damaged("its cat_modes are out of range")
    return modes


def _linked(op: Builder, mojo: Mojo, margins: Value) -> Value:
    match link := mojo.text("link"):
        case "identity":
            return margins
        case "logit":
            return logistic(op, margins)
        case "log":
            return op.Exp(margins)
        case "inverse":
            return 1 / op.Where(abs(margins) < 1e-5, op.Where(margins < 0, -1e-5, op.constant(1e-5)), margins)
        case "tweedie":
            if mojo.get("tweedie_link_power") and (power := mojo.number("tweedie_link_power")):
                return margins ** (1 / power)
            mean = op.Exp(margins)
            return op.Where(mean < 2e-16, 2e-16, mean)
    raise UnsupportedError(f"its link {link} has no converter")
