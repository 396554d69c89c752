"""What traced code may call of scikit-learn beside an estimator's answers: likeness to fitted rows, and neighbours."""

import functools
from typing import Any

import numpy as np
from sklearn import preprocessing

from onnxhub import UnsupportedError
from onnxhub.ir import Sparse, Table, Value
from onnxhub.ml import sparse_product
from onnxhub.trace import is_data, on_table
from onnxhub_sklearn.maths.distances import distances, nearest
from onnxhub_sklearn.maths.kernels import kernel
from onnxhub_sklearn.maths.norms import normalize
from onnxhub_sklearn.plugin import registry

_PAIRWISE = "sklearn.metrics.pairwise"


def _against(measure: str, x: Any, y: Any) -> Any:
    if y is None or (is_data(x) and is_data(y)):
        return _among_own(measure, _dense(x), _dense(x if y is None else y))
    if is_data(y):
        return _against(measure, y, x).T
    return on_table(functools.partial(_measured, measure, y), x)


def _dense(rows: Any) -> Any:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, float)


def _among_own(measure: str, x: Any, y: Any) -> Any:
    """Between the rows that the code has made for one request."""
    if measure == "euclidean":
        return np.sqrt(((x[:, None] - y[None]) ** 2).sum(axis=2))
    if measure == "cosine":
        x, y = _of_length_one(x), _of_length_one(y)
    return (x[:, None] * y[None]).sum(axis=2)


def _of_length_one(rows: Any) -> Any:
    lengths = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
    return rows / np.where(lengths == 0, 1, lengths)


def _measured(measure: str, given: Any, x: Table) -> Value:
    points = given.tocsr() if hasattr(given, "tocsr") else np.asarray(given)
    points = points if points.dtype.kind == "f" else points.astype(np.float64)
    _check(x, points)
    if measure == "euclidean":
        found = distances(x, points, measure)
    elif hasattr(points, "tocsr") and len(x.blocks) == 1 and isinstance(x.blocks[0], Sparse):
        if measure == "cosine":
            x, points = normalize(x, "l2"), preprocessing.normalize(points)
        found = sparse_product(x.blocks[0], points)  # type: ignore[arg-type]
    else:
        found = kernel(x, points, measure)
    return found.astype(np.float32 if x.dtype == points.dtype == np.float32 else np.float64)


def _check(x: Table, points: Any) -> None:
    if points.ndim != 2 or points.shape[1] != x.width:
        raise UnsupportedError(f"it compares rows of {x.width} columns with a table of the shape {points.shape}")
    if not x.sparse:
        x.op.require_finite(x.matrix())


@registry.rule(f"{_PAIRWISE}.cosine_similarity")
def cosine_similarity(X: Any, Y: Any = None) -> Any:
    return _against("cosine", X, Y)


@registry.rule(f"{_PAIRWISE}.cosine_distances")
def cosine_distances(X: Any, Y: Any) -> Any:
    return np.clip(1 - _against("cosine", X, Y), 0, 2)


@registry.rule(f"{_PAIRWISE}.linear_kernel")
def linear_kernel(X: Any, Y: Any = None) -> Any:
    return _against("linear", X, Y)


@registry.rule(f"{_PAIRWISE}.euclidean_distances")
def euclidean_distances(X: Any, Y: Any = None) -> Any:
    return _against("euclidean", X, Y)


@registry.rule("sklearn.neighbors._base.KNeighborsMixin.kneighbors")
def kneighbors(self: Any, X: Any, n_neighbors: Any = None, return_distance: bool = True) -> Any:
    count = self.n_neighbors if n_neighbors is None else n_neighbors
    if is_data(count):
        raise UnsupportedError("the number of neighbours depends on the data: ask for the most, and slice the result")
    near, places = on_table(functools.partial(_neighbours, self, count), X)
    return (near, places) if return_distance else places


def _neighbours(model: Any, count: int, x: Table) -> list[Value]:
    names = getattr(model, "feature_names_in_", None)
    if names is not None and x.names is not None and list(x.names) != list(names):
        raise UnsupportedError(f"the model was fitted on the columns {', '.join(names)}, and is given others")
    _check(x, model._fit_X)
    near, places = nearest(x, model, count)
    if count > 1:
        # The order among equally near points is as open as the choice of the last.
        steps = near[:, 1:] - near[:, :-1]
        x.op.doubt(steps <= near[:, 1:] * (1e-5 if x.dtype == np.float32 else 1e-9) + 1e-13)
    return [near.astype(np.float64), places]
