"""The operators that this plugin adds to a topology, and the names by which they pass on their results."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import Array, Builder, Value, Variable
from onnxhub.ml import best_label
from onnxhub.plugins import Scope
from onnxhub_coreml.messages import reading

Held = TypeVar("Held")
Results = Value | Sequence[Value]


@dataclass(frozen=True)
class Action:
    """A layer, an op of a program, or a classic model."""

    kind: str
    name: str
    reads: Sequence[str]
    writes: Sequence[str]
    build: Callable[..., Results] | None = None
    """Takes the builder, and a value for each name that it reads."""
    refusal: str = ""
    """Why it has no `build`, if its kind is supported."""

    @property
    def reason(self) -> str:
        """What a message says of an action that has no `build`."""
        if self.refusal:
            return f"{self.kind}: {self.refusal}"
        return f"{self.kind} is not supported"


def fetch(held: Mapping[str, Held], names: Sequence[str]) -> list[Held]:
    """What each of these names stands for."""
    for name in names:
        if name not in held:
            raise OnnxHubError(f"nothing in the model makes {name!r}, so it is damaged: save or copy it again")
    return [held[name] for name in names]


def add(scope: Scope, action: Action, variables: dict[str, Variable]) -> None:
    """Adds the action as an operator, and notes its results in `variables`."""
    inputs = fetch(variables, action.reads)
    kind, count = f"coreml.{action.kind}", len(action.writes)
    if action.build is None:
        results = scope.refuse(action.reason, *inputs, kind=kind, name=action.name, outputs=count)
    else:
        results = scope.add(action, *inputs, kind=kind, name=action.name, outputs=count)
    variables.update(zip(action.writes, results, strict=True))


def convert(op: Builder, action: Action, *inputs: Value) -> list[Value]:
    """The converter of every kind. An action may name fewer results than it has."""
    if action.build is None:
        raise UnsupportedError(f"within it, {action.reason}")
    with reading("this"):
        built = action.build(op, *inputs)
        results = [built] if isinstance(built, Value) else list(built)
        if len(results) < len(action.writes):
            raise ValueError(f"it names {len(action.writes)} outputs, and has {len(results)}")
    return results[: len(action.writes)]


def run(op: Builder, actions: Sequence[Action], values: Mapping[str, Value]) -> dict[str, Value]:
    """Builds the actions of a loop's body or a branch. Gives all values, old and new."""
    known = dict(values)
    for action in actions:
        known.update(zip(action.writes, convert(op, action, *fetch(known, action.reads)), strict=True))
    return known


def free_names(actions: Sequence[Action]) -> list[str]:
    """The names that the actions read before they write them."""
    free: dict[str, None] = {}
    written: set[str] = set()
    for action in actions:
        free.update(dict.fromkeys(name for name in action.reads if name not in written))
        written.update(action.writes)
    return list(free)


def classify(op: Builder, scores: Value, classes: Array) -> tuple[Value, Value]:
    """The label, `[N, 1]`, and the scores, `[N, classes]`, from one score for each class."""
    sizes = scores.dims[1:] or scores.dims
    fixed = [size for size in sizes if isinstance(size, int)]
    if len(fixed) == len(sizes) and math.prod(fixed) != len(classes):
        raise UnsupportedError(f"it has {len(classes)} class labels, and its scores are {scores.type}")
    rows = op.Reshape(scores, [-1, len(classes)]) if scores.rank != 2 else scores
    return best_label(op, rows, classes)[:, None], rows
