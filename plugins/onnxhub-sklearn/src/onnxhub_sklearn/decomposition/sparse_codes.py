"""Sparse codes over a dictionary of atoms."""

from typing import Any

import numpy as np
from sklearn import decomposition

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Step, Table, Value
from onnxhub_sklearn.estimators import converts
from onnxhub_sklearn.maths.products import product
from onnxhub_sklearn.maths.rows import argmax, each_row, one_hot, side_by_side, total

_MOST_STEPS = 50_000


@converts(
    decomposition.SparseCoder,
    decomposition.DictionaryLearning,
    decomposition.MiniBatchDictionaryLearning,
    limit="not `transform_algorithm='lars'`; the lasso is solved to convergence",
)
def sparse_code(op: Builder, model: Any, x: Table) -> Value:
    atoms = np.asarray(model.dictionary if isinstance(model, decomposition.SparseCoder) else model.components_, float)
    overlaps, algorithm = product(x, atoms.T), model.transform_algorithm
    alpha = getattr(model, "alpha", 1.0) if model.transform_alpha is None else model.transform_alpha
    if algorithm == "threshold":
        code = _shrunk(overlaps, alpha, model.positive_code)
    elif algorithm == "omp":
        count = model.transform_n_nonzero_coefs or int(min(max(x.width / 10, 1), len(atoms)))
        code = _matching_pursuit(overlaps, atoms @ atoms.T, count, float(np.finfo(x.dtype).eps))
    elif algorithm in ("lasso_lars", "lasso_cd"):
        code = _lasso(overlaps, atoms @ atoms.T, alpha, model.positive_code)
    else:
        raise UnsupportedError(f"transform_algorithm={algorithm!r} has no converter: use omp, lasso_cd or threshold")
    return side_by_side([op.Max(code, 0), op.Max(-code, 0)]) if model.split_sign else code.astype(x.dtype)


def _shrunk(x: Value, alpha: float, positive: bool) -> Value:
    return x.op.Max(x - alpha, 0) if positive else x.op.Sign(x) * x.op.Max(abs(x) - alpha, 0)


def _matching_pursuit(overlaps: Value, gram: Array, count: int, tiny: float) -> Value:
    """Adds the atom that best fits what is left, orthogonal to those before. `basis` holds them as sums of atoms."""
    op, size = overlaps.op, len(gram)

    def add_atom(turn: Value, code: Value, basis: Value, going: Value) -> Step:
        left = overlaps - code @ gram
        chosen = one_hot(argmax(abs(left)), size)
        shadow = basis @ (chosen @ gram)[..., None]
        length = total(chosen * np.diag(gram)) - total(shadow * shadow, 1, keep=False)
        going = going & (total(chosen * left) ** 2 >= tiny) & (length > tiny)
        direction = op.Where(going, (chosen - total(basis * shadow, 1, keep=False)) / op.Sqrt(length), 0)
        basis = basis + one_hot(turn, count)[:, None] * direction[:, None]
        return Step([code + direction * total(direction * overlaps), basis, going])

    start = [each_row(overlaps, constant) for constant in (np.zeros(size), np.zeros((count, size)), np.ones(1, bool))]
    return op.loop(add_atom, start, trips=count, keeps_shape=True)[0]


def _lasso(overlaps: Value, gram: Array, alpha: float, positive: bool) -> Value:
    """Accelerated proximal gradient steps, until nothing moves. A row that overshoots loses its momentum."""
    op, rate = overlaps.op, 1 / float(np.linalg.norm(gram, 2))
    descent, pull = np.eye(len(gram)) - rate * gram, overlaps * rate

    def advance(_: Value, code: Value, ahead: Value, age: Value) -> Step:
        new = _shrunk(ahead @ descent + pull, alpha * rate, positive)
        age = op.Where(total((ahead - new) * (new - code)) > 0, 0, age + 1)
        moving = total(abs(new - ahead)) > total(abs(new)) * 1e-14
        going = op.ReduceSum(moving.astype(np.float32), keepdims=0) > 0
        return Step([new, new + (new - code) * (age / (age + 3)), age], condition=going)

    zeros = each_row(overlaps, np.zeros(len(gram)))
    return op.loop(advance, [zeros, zeros, zeros[:, :1]], trips=_MOST_STEPS, keeps_shape=True)[0]
