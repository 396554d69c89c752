"""Random forests in the format v2, which two kinds of release wrote.

Up to 2.2.2, a leaf held an answer, such as a probability, and `predict` gave the leaves' mean. In 2.2.3, a leaf holds a
raw score, and the mean goes through the objective's link. A file does not name its release, so its numbers must tell.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array

_ANSWERS = {
    **dict.fromkeys(("binary", "multiclass", "multiclassova", "xentropy", "xentlambda"), (0.0, 1.0)),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), (0.0, np.inf)),
}
"""The range of the targets of each objective that has a link."""
_ROUNDING = 1e-4
"""A split's value is saved with six digits."""


def leaves_hold_answers(objective: str, trees: Sequence[Mapping[str, str]], parameters: str) -> bool:
    """Whether a release up to 2.2.2 saved the forest, where that makes a difference."""
    name, *settings = objective.split(" ")
    if name not in _ANSWERS and "sqrt" not in settings:
        return False
    low, high = _ANSWERS.get(name, (-np.inf, np.inf))
    leaves = np.concatenate([_floats(tree, "leaf_value") for tree in trees])
    if leaves.min() < low - _ROUNDING or leaves.max() > high + _ROUNDING:
        return False

    # 2.2.3 adds the score that it starts from to the leaves, and not to the splits above them.
    offsets = np.concatenate([_offsets(tree) for tree in trees])
    rounding = _ROUNDING * np.abs(leaves).max()
    if len(offsets) > 1 and np.ptp(offsets) <= rounding:
        if np.abs(offsets).max() > rounding:
            return False
        if high == 1 or "[boost_from_average: 0]" not in parameters:
            return True
    raise UnsupportedError(
        f"this random forest does not show whether LightGBM 2.2.3 saved it, which applies the link of {name}, "
        "or an earlier release, which does not: for the first, load it in today's LightGBM and save it again; "
        "for the second, delete its line that starts with objective="
    )


def _floats(tree: Mapping[str, str], key: str) -> Array:
    return np.array(tree[key].split(), np.float64)


def _offsets(tree: Mapping[str, str]) -> Array:
    """For each split above two leaves: how far their mean lies from its own value. The root has no value."""
    children = np.array([tree["left_child"].split(), tree["right_child"].split()], np.int64)[:, 1:]
    above_leaves = (children < 0).all(axis=0)
    leaves = ~children[:, above_leaves]
    values, counts = _floats(tree, "leaf_value")[leaves], _floats(tree, "leaf_count")[leaves]
    means = (values * counts).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return np.asarray(means - _floats(tree, "internal_value")[1:][above_leaves])
