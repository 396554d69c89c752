"""How far the answers of a quantised model may be off.

Integer kernels round in their own way, and in a deep network each rounding tips others. So the allowance grows with
how far the interpreter's own answer moves when a few of the input's items move by one step.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from onnxhub import UnsupportedError
from onnxhub_tf.formats.values import Array

LEAST_STEPS = 8
MOST_STEPS = 40
_MOST_MOVE = 28
"""Where the interpreter's own answer moves by more steps, MOST_STEPS could not tell a fault from rounding."""
_LEVELS = 255
_NUDGED_SHARE = 16
"""One item in this many is moved."""


@dataclass
class Rounding:
    answer: Callable[[Mapping[str, Array]], dict[str, Array]]
    steps: Mapping[str, float]
    """One step of each output, in the units that the file gives it in. 0 for one that is not quantised."""
    numeric_inputs: Collection[str]
    """Those that hold amounts, and not ids."""
    _moves: dict[str, float] = field(default_factory=dict)

    @property
    def notice(self) -> str:
        sizes = [
            f"{step:.3g} in {name}" if step else f"1/{_LEVELS} of the range of {name}"
            for name, step in self.steps.items()
        ]
        return (
            f"integer kernels round in their own way, so an answer may be off by {LEAST_STEPS} steps, or up to "
            f"{MOST_STEPS} where the network amplifies rounding (a step is {', '.join(sizes)})"
        )

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """The interpreter's answers. `tolerance` then holds for these."""
        answers = self.answer(feeds)
        nudged = self.answer({name: _nudged(x) if name in self.numeric_inputs else x for name, x in feeds.items()})
        self._moves = {name: _largest_gap(answers[name], nudged[name]) for name in answers}
        for name, move in self._moves.items():
            step = self._step(name, answers[name])
            if step and move > _MOST_MOVE * step:
                raise UnsupportedError(
                    f"the interpreter's own {name} moves by {move / step:.0f} steps when the input moves by one, "
                    "which would hide a fault: give lifelike rows with --sample, or use --no-verify"
                )
        return answers

    def tolerance(self, name: str, expected: Array) -> float:
        step = self._step(name, expected)
        return min(LEAST_STEPS * step + 2 * self._moves.get(name, 0), MOST_STEPS * step)

    def _step(self, name: str, expected: Array) -> float:
        if not self.steps[name] and expected.dtype.kind == "f":
            return _step_of_range(expected)
        return self.steps[name]


def _step_of_range(array: Array) -> float:
    finite = array[np.isfinite(array)]
    return float(finite.max(initial=0) - finite.min(initial=0)) / _LEVELS


def _nudged(array: Array) -> Array:
    nudged = array.copy()
    items = nudged.reshape(-1)[::_NUDGED_SHARE]
    if array.dtype.kind == "f":
        items += _step_of_range(array)
    else:
        items ^= 1
    return nudged


def _largest_gap(a: Array, b: Array) -> float:
    if a.shape != b.shape or a.dtype.kind not in "fiu":
        return 0.0
    return float(np.nan_to_num(np.abs(a.astype(float) - b)).max(initial=0))
