"""Inputs to export with. The graph depends on their types, and PyTorch must be able to run on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Array, TensorType
from onnxhub_torch.calls import Call
from onnxhub_torch.messages import first_line, quiet, users_line

_ROWS = 3
_SIZES = (8, 32, 96, 224)
"""A network that shrinks its input may refuse the small ones."""


@dataclass(frozen=True)
class Examples:
    types: Sequence[TensorType]
    sample: Sequence[Array] | None = None
    """The user's own, whose values a network is sure to take."""

    @property
    def axes(self) -> list[dict[int, str]]:
        """The name of each free axis of each input. Batches without a name are taken to be the same."""
        axes = []
        for place, given in enumerate(self.types):
            free = {axis: dim for axis, dim in enumerate(given.shape or ()) if not isinstance(dim, int)}
            unnamed = {axis: f"size_{axis}_of_input_{place}" for axis in free} | {0: "N"}
            axes.append({axis: dim or unnamed[axis] for axis, dim in free.items()})
        return axes

    def of_sizes(self, sizes: Mapping[str, int], *, varied: bool = False) -> list[Array]:
        """One array for each input, the same each time. Unless they are `varied`, made-up integers are all 1."""
        random = np.random.default_rng(0)
        arrays = []
        for place, (given, free) in enumerate(zip(self.types, self.axes, strict=True)):
            shape = [dim if isinstance(dim, int) else sizes[free[axis]] for axis, dim in enumerate(given.shape or ())]
            if self.sample is not None:
                own = self.sample[place]
                array = own[np.ix_(*(np.arange(size) % had for size, had in zip(shape, own.shape, strict=True)))]
            elif given.dtype.kind == "f":
                array = random.random(shape)
            elif varied:
                array = random.integers(0, 2, shape)
            else:
                array = np.ones(shape)
            arrays.append(np.array(array, given.dtype))
        return arrays

    def sizes_for(self, call: Call) -> dict[str, int]:
        """Sizes on which the module runs. The exporter takes a size of 1 to be fixed, so those come last."""
        failures: list[Exception] = []
        for sizes in self._candidates():
            try:
                with quiet():
                    call.answers(self.of_sizes(sizes))
            except Exception as error:
                failures.append(error)
            else:
                return sizes
        inputs = ", ".join(map(str, self.types))
        raise UnsupportedError(
            f"{users_line(failures[0])}it fails on {inputs} ({first_line(failures[0])}): "
            "give a sample that it takes, or state the types with --inputs"
        ) from failures[0]

    def _candidates(self) -> list[dict[str, int]]:
        batches = {free[0]: _ROWS for free in self.axes if 0 in free}
        others = list(dict.fromkeys(name for free in self.axes for name in free.values() if name not in batches))
        candidates = [batches | dict.fromkeys(others, size) for size in _SIZES]
        if self.sample is None:
            return candidates if others else candidates[:1]
        pairs = zip(self.sample, self.axes, strict=True)
        own = {name: array.shape[axis] for array, free in pairs for axis, name in free.items()}
        return [batches | {name: max(own[name], 2) for name in others}, *candidates, own]
