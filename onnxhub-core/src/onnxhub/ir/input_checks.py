"""Repeats the check for gaps and infinities that an estimator makes of its input, in the manner of `check_array`.

Which estimators make it, and in which type, differs between releases and settings. So the estimator itself is asked.
"""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxhub.ir.tables import Table, is_code
from onnxhub.ir.types import FLOAT32, Array

_CHECKING_FUNCTIONS = {"check_array", "validate_data", "_validate_data"}
_COMPLAINT = re.compile(r"Input (\w+ )?contains (NaN|infinity)")


def repeat_input_check(
    method: Callable[[Any], object], x: Table, as_given: Callable[[Array], object] = np.asarray
) -> None:
    """Makes the graph reject the gaps and infinities in `x` for which an estimator's method raises.

    `as_given` turns a matrix into what the method would get, such as a sparse one.
    """
    if all(map(is_code, x.blocks)):
        return
    rows = np.zeros((2, x.width))
    rows[1] = np.inf
    complaint = _complaint(method, as_given(rows[:, 0] if x.flat else rows))
    if not complaint:
        return
    # The infinity stays, so that the method ends at its check either way.
    rows[0] = np.nan
    rejects_gaps = "contains NaN" in _complaint(method, as_given(rows[:, 0] if x.flat else rows))
    x.require_finite(FLOAT32 if "float32" in complaint else None, allow_nan=not rejects_gaps)


def may_call_check_array(method: object) -> bool:
    """Whether it is a method of scikit-learn's, or one whose own code names scikit-learn's check."""
    function = inspect.unwrap(method.__func__) if inspect.ismethod(method) else None
    if not inspect.isfunction(function):
        return False
    return function.__module__.startswith("sklearn.") or not _CHECKING_FUNCTIONS.isdisjoint(function.__code__.co_names)


def _complaint(method: Callable[[Any], object], rows: object) -> str:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            method(rows)
    except Exception as error:  # made-up rows may be refused for any other reason
        return str(error) if _COMPLAINT.search(str(error)) else ""
    return ""
