"""The names of the features that the contributions of a model's trees are about."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxhub.runtime.worker import steps_and_last


def explained_features(model: object, columns: Sequence[str]) -> list[str]:
    """What the last estimator reads, for a model with these input columns.

    If neither it nor the steps before it have names for those, they are `x0`, `x1` and so on.
    """
    steps, last = steps_and_last(model)
    if not steps:
        return list(columns)
    own = getattr(last, "feature_names_in_", None)
    width = _width(last)
    names: Any = np.array(columns, object)
    with contextlib.suppress(AttributeError, TypeError, ValueError), warnings.catch_warnings(action="ignore"):
        for step in steps:
            # A step that was fitted on a frame takes no other names than those it saw.
            names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
        if len(names) == width:
            return list(map(str, names))
    if own is not None:
        return list(map(str, own))
    return [f"x{place}" for place in range(width)]


def _width(estimator: Any) -> int:
    """A CatBoost model that was loaded from a file states a width of 0."""
    return int(getattr(estimator, "n_features_in_", 0) or len(estimator.feature_names_))
