"""The checks that estimators make of their input, repeated in the graph."""

import functools
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.preprocessing import FunctionTransformer, LabelBinarizer, LabelEncoder, MultiLabelBinarizer

from onnxhub.ir import Answers, Sparse, Table
from onnxhub.ml import is_missing, repeat_input_check

_NOT_ASKED = (DictVectorizer, FeatureHasher, FunctionTransformer, LabelBinarizer, LabelEncoder, MultiLabelBinarizer)
"""These take no matrix, or would run the user's code on it."""
_CHECK_SOME_COLUMNS = (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
_METHOD_OF = {"std": "predict", "leaves": "apply", "contributions": "predict"}


def with_input_checks(kind: type, model: Any, x: Table, answers: Answers) -> Answers:
    """The answers, each of which first rejects the gaps and infinities that the method of `kind` does."""
    if isinstance(model, _NOT_ASKED + _CHECK_SOME_COLUMNS) or hasattr(model, "build_analyzer"):
        return answers

    def checked(name: str) -> Any:
        result = answers[name]
        if hasattr(kind, method := _METHOD_OF.get(name, name)):
            check_input(kind, model, method, x)
        return result

    return Answers(**{name: functools.partial(checked, name) for name in answers.methods})


def check_input(kind: type, model: Any, method: str, x: Table) -> None:
    """`kind` is scikit-learn's class, so that no code of a user's subclass runs."""
    if hasattr(model, "categories_") and method == "transform":
        # An encoder checks column by column, and none that it knows as objects.
        numeric = [place for place, known in enumerate(model.categories_) if known.dtype != object]
        takes_gaps = "_check_X" not in vars(model)  # an earlier release's encoder has a check of its own
        x.select(numeric).require_finite(allow_nan=takes_gaps)
        if not takes_gaps:
            for place in sorted(set(range(x.width)) - set(numeric)):
                x.op.require(~is_missing(x.op, x.column(place)), "a category is missing")
        return

    def call(rows: Any) -> object:
        return getattr(kind, method)(model, rows)

    repeat_input_check(call, x, sparse.csr_matrix if x.sparse else np.asarray)


def require_not_negative(x: Table, message: str = "a value is negative") -> None:
    for part in x.parts():
        values = part.values if isinstance(part, Sparse) else part
        if values is not None:
            x.op.require(~(values < 0), message, domain=True)
