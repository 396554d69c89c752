"""From probabilities to a label, as every classifier of H2O does it."""

from __future__ import annotations

import numpy as np

from onnxhub.ir import Answers, Builder, Value
from onnxhub.ml import best_label, both_classes, label_at, logistic
from onnxhub_h2o.mojo import Mojo


def classified(op: Builder, mojo: Mojo, probabilities: Value) -> Answers:
    """Two classes go by the stored threshold. Among more, H2O breaks a tie by a hash of the row, and we do not."""
    rounding = 1e-6 if probabilities.dtype == np.float32 else 1e-12
    probabilities = probabilities.astype(np.float64)
    classes = np.array(mojo.classes, object)
    if len(classes) == 2 and mojo.category == "Binomial":
        lead = probabilities[:, 1] - mojo.number("default_threshold")
        op.doubt(abs(lead) <= rounding)
        label = label_at(op, lead >= 0, classes)
    else:
        label = best_label(op, probabilities, classes)
    return Answers(
        label=label, probabilities=probabilities, calibrated_probabilities=_calibrated(op, mojo, probabilities)
    )


def _calibrated(op: Builder, mojo: Mojo, probabilities: Value) -> Value | None:
    method = mojo.get("calib_method")
    if method is None or mojo.folder or mojo.category != "Binomial":
        return None
    if method != "platt":
        op.notice(f"its {method} calibration is not converted: the probabilities are H2O's plain ones")
        return None
    slope, intercept = mojo.numbers("calib_glm_beta", 2)
    return both_classes(op, logistic(op, probabilities[:, :1] * slope + intercept))


def balanced(op: Builder, mojo: Mojo, probabilities: Value) -> Value:
    """Undoes the resampling of `balance_classes`."""
    if not mojo.flag("balance_classes"):
        return probabilities
    before, after = (mojo.numbers(key, len(mojo.classes)) for key in ("prior_class_distrib", "model_class_distrib"))
    with np.errstate(all="ignore"):
        factors = np.where((before != 0) & (after != 0), before / after, 1)
    return shares(op, probabilities * factors)


def shares(op: Builder, x: Value) -> Value:
    """Each row over its sum, if that is positive."""
    total = op.ReduceSum(x, [1])
    return x / op.Where(total > 0, total, 1)


def regressed(op: Builder, prediction: Value) -> Answers:
    """From `[N, 1]`."""
    return Answers(prediction=op.Squeeze(prediction, [1]))
