"""Distances from each row to fitted points, and the nearest of those points."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Array, Step, Table, Value
from onnxhub.ml import scaled_squares
from onnxhub_sklearn.checks import require_not_negative
from onnxhub_sklearn.maths.norms import dense, normalize
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import clip, largest, nonzero, total

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev", "p": "minkowski"}
_Between = Callable[..., Value]


def _sum(x: Value) -> Value:
    return total(x, keep=False)


def _mean(x: Value) -> Value:
    return x.op.ReduceMean(x, [x.rank - 1], keepdims=0)


def _minkowski(a: Value, b: Value, p: float = 2, w: Any = None) -> Value:
    return _sum(abs(a - b) ** p * (1 if w is None else np.asarray(w))) ** (1 / p)


def _mahalanobis(a: Value, b: Value, VI: Any = None, V: Any = None) -> Value:
    return a.op.Sqrt(_sum((a - b) @ (np.linalg.inv(V) if VI is None else np.asarray(VI)) * (a - b)))


def _correlation(a: Value, b: Value) -> Value:
    a, b = a - _mean(a)[..., None], b - _mean(b)[..., None]
    return 1 - _sum(a * b) / a.op.Sqrt(_sum(a * a) * _sum(b * b))


def _haversine(a: Value, b: Value) -> Value:
    op = a.op
    sines = op.Sin((a - b) / 2)
    chord = sines[..., 0] ** 2 + op.Cos(a[..., 0]) * op.Cos(b[..., 0]) * sines[..., 1] ** 2
    return 2 * op.Asin(op.Sqrt(chord))


def _on_sets(formula: Callable[[Value, Value], Value]) -> _Between:
    """A formula in the counts of columns that are set in both rows, and in only one."""

    def between(a: Value, b: Value) -> Value:
        a, b = (x.astype(bool).astype(x.dtype) for x in (a, b))
        return formula(_sum(a * b), _sum(abs(a - b)))

    return between


METRICS: dict[str, _Between] = {
    "euclidean": lambda a, b: a.op.Sqrt(_sum((a - b) * (a - b))),
    "sqeuclidean": lambda a, b: _sum((a - b) * (a - b)),
    "seuclidean": lambda a, b, V: a.op.Sqrt(_sum((a - b) * (a - b) / np.asarray(V))),
    "manhattan": lambda a, b: _sum(abs(a - b)),
    "chebyshev": lambda a, b: largest(abs(a - b), keep=False),
    "minkowski": _minkowski,
    "mahalanobis": _mahalanobis,
    "canberra": lambda a, b: _sum(abs(a - b) / nonzero(abs(a) + abs(b))),
    "braycurtis": lambda a, b: _sum(abs(a - b)) / nonzero(_sum(abs(a) + abs(b))),
    "correlation": _correlation,
    "haversine": _haversine,
    "hamming": lambda a, b: _mean((~a.op.Equal(a, b)).astype(a.dtype)),
    "jaccard": _on_sets(lambda both, one: one / nonzero(both + one)),
    "dice": _on_sets(lambda both, one: one / (2 * both + one)),
}


def pair_by_pair(x: Value, points: Array, between: _Between) -> Value:
    """`[N, points]`, a row at a time unless the points are few, so that no large `[N, points, columns]` is held."""
    fitted = x.op.constant(points, x.dtype)
    if points.size <= 1024:
        return between(x[:, None], fitted)
    return x.op.scan(lambda row: Step(scanned=[between(row[None], fitted)]), [], [x])[0]


def squared_distances(x: Table, points: Any, dtype: Any = np.float64) -> Value:
    """By one matrix product, as scikit-learn has them."""
    squares = scaled_squares(x.op, x, dense(points), 1, dtype)
    return squares.op.Max(squares, 0)


def cosines(x: Table, points: Any) -> Value:
    points = dense(points)
    lengths = np.linalg.norm(points, axis=1)
    return product(normalize(x, "l2"), points.T / np.where(lengths, lengths, 1))


def _named(metric: Any, parameters: Mapping[str, Any] | None) -> tuple[str, dict[str, Any]]:
    name = _ALIASES.get(metric, metric)
    if name not in (*METRICS, "cosine", "precomputed"):
        raise UnsupportedError(f"metric={metric!r} has no converter: use one of cosine, {', '.join(METRICS)}")
    given = {key: value for key, value in (parameters or {}).items() if value is not None}
    if name != "minkowski":
        given.pop("p", None)
    return name, given


def distances(x: Table, points: Any, metric: Any, parameters: Mapping[str, Any] | None = None) -> Value:
    """`[N, points]`, in float64."""
    name, given = _named(metric, parameters)
    if name == "precomputed":
        if x.sparse:
            raise UnsupportedError("metric='precomputed' on a sparse graph has no converter: give it the metric itself")
        require_not_negative(x, "a distance is negative")
        return x.matrix(np.float64)
    if name == "cosine":
        return clip(1 - cosines(x, points).astype(np.float64), 0, 2)
    if name == "euclidean" and x.sparse:
        squares = squared_distances(x, points)
        return squares.op.Sqrt(squares)
    return pair_by_pair(x.matrix(np.float64), dense(points), lambda a, b: METRICS[name](a, b, **given))


def fitted_distances(x: Table, model: Any) -> Value:
    """To the points that a neighbours model was fitted on, by its metric."""
    return distances(x, model._fit_X, *_metric_of(model))


def check_search_tree(tree: Any) -> None:
    """scikit-learn would follow a damaged one out of its memory."""
    points, order, nodes, _ = tree.get_arrays()
    places = np.r_[order + 1, nodes["idx_start"] + 1, nodes["idx_end"]]
    if len(order) != len(points) or not ((places >= 0) & (places <= len(points))).all():
        raise OnnxHubError("its search tree is damaged: save the model again")


def _metric_of(model: Any) -> tuple[str, dict[str, Any]]:
    if model._tree is not None:
        check_search_tree(model._tree)
    name, given = _named(model.effective_metric_, model.effective_metric_params_)
    if name == "braycurtis" and model._fit_method == "brute":
        raise UnsupportedError("metric='braycurtis' with algorithm='brute' has no converter: use 'ball_tree'")
    return name, given


def nearest(x: Table, model: Any, k: int) -> tuple[Value, Value]:
    """`model.kneighbors(x, k)`: distances and positions, `[N, k]`."""
    points, count = model._fit_X, model.n_samples_fit_
    if k > count:
        raise UnsupportedError(f"it asks for {k} neighbours among {count} points")
    by_product = _metric_of(model)[0] == "euclidean" and not x.sparse
    ranks = squared_distances(x, points) if by_product else fitted_distances(x, model)
    op = ranks.op
    near, positions = op.node("TopK", ranks, [k], axis=1, largest=0)
    if k < count:
        # scikit-learn's choice among equally distant points depends on its search structure.
        last = op.TopK(ranks, [k + 1], axis=1, largest=0)[:, -2:]
        op.doubt(last[:, 1] - last[:, 0] <= last[:, 1] * (1e-5 if x.dtype == np.float32 else 1e-9) + 1e-13)
        if _invites_ties(points):
            op.notice(
                "some fitted points are equal or lie on a grid: the answer for a row that is equally near to several "
                "may differ, since scikit-learn's choice hangs on rounding and on the order of its search"
            )
    if by_product:
        # Taken again from the differences, so that a known point is at distance zero exactly.
        near = METRICS["euclidean"](
            x.matrix(np.float64)[:, None], op.Gather(dense(points), positions).astype(np.float64)
        )
    return near, positions


def _invites_ties(points: Any) -> bool:
    """Judged by the first few thousand."""
    some = dense(points[: max(2, (1 << 16) // points.shape[1])])
    distinct_values = max(len(np.unique(column)) for column in some.T[:64])
    return distinct_values < len(some) / 2 or len(np.unique(some, axis=0)) < len(some)


def weights_by_distance(near: Value, present: Value | None = None) -> Value:
    """1 / distance. Points at distance zero, if there are any, share all the weight."""
    op = near.op
    exact = op.Equal(near, 0).astype(near.dtype)
    weights = op.Where(largest(exact) > 0, exact, 1 / near)
    return weights if present is None else op.Where(present, weights, 0)
