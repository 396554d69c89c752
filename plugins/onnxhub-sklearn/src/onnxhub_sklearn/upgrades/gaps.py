"""Estimators that have learnt to take NaN. One from before then keeps rejecting it.

Each gets its release's check as an attribute, which hides the method of the installed class.
"""

from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import check_array

from onnxhub.plugins import Record
from onnxhub_sklearn.upgrades.rules import rule


def _finite_rows(rows: Any, check_input: bool = True) -> Any:
    return check_array(rows, accept_sparse="csr", dtype=np.float32)


def _present_columns(rows: Any, **_: object) -> Any:
    return OneHotEncoder()._check_X(rows)


@rule("BaseDecisionTree", before="1.3", having="tree_")
@rule("ExtraTreeClassifier ExtraTreeRegressor", before="1.6", having="tree_")
def trees_take_gaps(tree: Record) -> None:
    tree.state["_validate_X_predict"] = _finite_rows
    tree.state["_support_missing_values"] = lambda rows: False


@rule("BaseForest", before="1.4", having="estimators_")
def forests_take_gaps(forest: Record) -> None:
    trees_take_gaps(forest.state["estimators_"][0])


@rule("OneHotEncoder OrdinalEncoder", before="0.24", having="categories_")
def encoders_take_gaps(encoder: Record) -> None:
    encoder.state["_check_X"] = _present_columns
