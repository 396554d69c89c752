"""One number for what less precision costs, which `--max-loss` bounds."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from onnxhub.ir.types import Array
from onnxhub.report import LossFigure
from onnxhub.verify.comparison import as_rows


def loss_of(actual: Mapping[str, Array], expected: Mapping[str, Array], scores: Mapping[str, str]) -> LossFigure:
    """That of the worst output. Scores do not count where their label does."""
    judged = [name for name in expected if name not in scores.values()]
    figures = [_figure(name, actual[name], expected[name], is_label=name in scores) for name in judged]
    return max(figures, key=lambda figure: figure.value, default=LossFigure("", "label", 0.0))


def _figure(name: str, actual: Array, expected: Array, *, is_label: bool) -> LossFigure:
    if actual.shape != expected.shape:
        return LossFigure(name, "label", 1.0)
    if is_label or expected.dtype.kind != "f":
        return LossFigure(name, "label", _changed_share(actual, expected))
    if _are_probabilities(expected):
        return LossFigure(name, "best class", _changed_share(_best_class(actual), _best_class(expected)))
    return LossFigure(name, "relative error", relative_error(actual, expected))


def _changed_share(actual: Array, expected: Array) -> float:
    return float(np.mean(as_rows(actual != expected).any(axis=1))) if expected.size else 0.0


def _are_probabilities(array: Array) -> bool:
    """Shares that add up to one, or one column of them that lies on both sides of a half."""
    if array.ndim < 2 or not array.size or not (array.min() >= 0 and array.max() <= 1):
        return False
    if array.shape[-1] == 1:
        return bool(array.ndim == 2 and array.min() < 0.5 < array.max())
    return bool(np.allclose(array.sum(axis=-1), 1, atol=1e-3))


def _best_class(shares: Array) -> Array:
    return np.asarray(shares > 0.5 if shares.shape[-1] == 1 else shares.argmax(axis=-1))


def relative_error(actual: Array, expected: Array) -> float:
    """The root of the mean squared difference, over that of the expected values."""
    finite = np.isfinite(expected)
    wanted = expected[finite].astype(float)
    error = np.linalg.norm(actual[finite].astype(float) - wanted)
    return float(np.nan_to_num(error / (np.linalg.norm(wanted) or 1), nan=np.inf, posinf=np.inf))


def spoiled_outputs(actual: Mapping[str, Array], expected: Mapping[str, Array]) -> list[str]:
    """Those that are not finite somewhere that they should be."""
    floats = [
        name for name in expected if expected[name].dtype.kind == "f" and actual[name].shape == expected[name].shape
    ]
    return [name for name in floats if (np.isfinite(expected[name]) & ~np.isfinite(actual[name])).any()]
