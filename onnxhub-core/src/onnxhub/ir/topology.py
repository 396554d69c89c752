"""The source model as operators joined by typed variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from onnxhub.ir.types import TableType, TensorType

Takes = Literal["values", "tables", "anything"]


@dataclass(eq=False)
class Variable:
    """What one operator gives to the next. Its type is None until a parser states it, or the conversion reaches it."""

    name: str = ""
    type: TensorType | TableType | None = None


@dataclass(eq=False)
class Operator:
    """One step of the source model, with the functions that will handle it."""

    kind: type | str
    """A class, or a name such as `tf.Conv2D`. Glue between operators has the empty name."""
    source: Any
    """What the converter reads: a fitted object, or a plugin's own record. It is never changed."""
    path: str
    inputs: Sequence[Variable]
    outputs: Sequence[Variable]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """What the parser wants to tell the converter, nested topologies included."""
    convert: Callable[..., Any] | None = None
    calculate: Callable[..., Any] | None = None
    takes: Takes = "values"
    refusal: str | None = None
    """Why it cannot be converted."""
    cause: Exception | None = None

    @property
    def title(self) -> str:
        """Its kind, as messages name it."""
        return self.kind if isinstance(self.kind, str) else self.kind.__name__


@dataclass(eq=False)
class Topology:
    """The source model, or a body inside it. Operators stand in an order in which they can run."""

    inputs: list[Variable] = field(default_factory=list)
    outputs: list[tuple[str, Variable]] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    bodies: list[Topology] = field(default_factory=list)

    def walk(self) -> list[Operator]:
        """Its operators, then those of its bodies."""
        pending, operators = [self], []
        for topology in pending:
            operators += topology.operators
            pending += topology.bodies
        return operators
