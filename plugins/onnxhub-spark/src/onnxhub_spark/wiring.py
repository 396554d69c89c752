"""Which columns each kind of stage reads and writes, and how wide they are: Spark saves no schema."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, TensorType, Value
from onnxhub_spark.columns import ASK, Field, Rows
from onnxhub_spark.plugin import registry
from onnxhub_spark.stages import Stage

Kind = Literal["number", "vector", "numbers", "string", "text", "tokens", "scalar"]
"""`numbers` is a number or a vector, `text` a string that cannot be null, and `scalar` a string, number or boolean."""
Width = int | Literal["sum"] | None
"""Of a written column: a count, the sum of the widths that the step reads, or not known before conversion."""
Results = dict[str, Callable[[], Field]]
"""What a model can write, by role. Only the columns that are asked for are built."""
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Read:
    name: str
    kind: Kind
    width: int | None = None
    likely: str | None = None
    """The dtype to take if nothing else tells."""
    fitted_as: Literal["integer", "float"] | None = None
    """What the stage shows the column to be, if it is a number."""
    nullable: bool = False
    """Whether NaN stands for null."""


@dataclass(eq=False)
class Step:
    """A stage, or its work on one of several columns. A step that writes several says what each is in `roles`."""

    stage: Stage
    reads: Sequence[Read]
    writes: Sequence[tuple[str, Width]]
    detail: Any = None
    """Which of the stage's columns this is, or else what its converter needs."""
    roles: Sequence[str] = ()
    copies: bool = False
    """Whether it only gives a column another name."""
    unnamed: bool = False
    """Whether it is an item of a SELECT with no AS, whose column Spark names after its text."""
    rows: Rows = field(default_factory=Rows)

    @property
    def drops_rows(self) -> bool:
        return self.stage.get("handleInvalid") == "skip" or str(self.stage.get("coldStartStrategy")).lower() == "drop"

    @property
    def keeps_invalid(self) -> bool:
        return self.stage.choice("handleInvalid", "error", "skip", "keep") == "keep"

    def invalid(self, bad: Value, message: str) -> None:
        """Does what `handleInvalid` asks for these rows."""
        if self.drops_rows:
            self.rows.drop(bad)
        elif not self.keeps_invalid:
            self.rows.forbid(bad, message)


Wiring = Callable[[Stage], list[Step]]
WIRINGS: dict[str, Wiring] = {}


def converts(*kinds: str, wiring: Wiring) -> Callable[[F], F]:
    """Registers `function(op, step, *columns)`. It returns a Field, or Results."""

    def add(function: F) -> F:
        def convert(op: Builder, step: Step, *columns: Field) -> Any:
            with step.stage.reading():
                made = function(op, step, *columns)
                return [made[role]() for role in step.roles] if isinstance(made, Mapping) else made

        WIRINGS.update(dict.fromkeys(kinds, wiring))
        names = [f"spark.{kind}" for kind in kinds]
        registry.shape_calculator(*names)(calculate_shapes)
        registry.converter(*names, takes="anything")(convert)
        return function

    return add


def calculate_shapes(step: Step, *columns: TensorType | None) -> list[TensorType | None]:
    """Checks the widths that the stage was fitted on, and states the type of each vector that it writes."""
    widths = list(map(_width, columns))
    for read, width in zip(step.reads, widths, strict=True):
        if read.width and width and width != read.width:
            raise UnsupportedError(f"it was fitted on vectors of {read.width} items, and gets {width}: {ASK}")
    total = None if None in widths else sum(filter(None, widths))
    stated: list[TensorType | None] = []
    for _, written in step.writes:
        width = total if written == "sum" else written
        # One value for each row may be a number of any type, a string or tokens.
        stated.append(TensorType("float64", ("N", width)) if width and width > 1 else None)
    return stated


def _width(column: TensorType | None) -> int | None:
    if column is None or column.shape is None:
        return None
    width = column.shape[1] if len(column.shape) > 1 else 1
    return width if isinstance(width, int) else None


def pairs(stage: Stage) -> list[tuple[str, str]]:
    """Each input column with its output column."""
    if "inputCols" in stage.params:
        return list(zip(stage["inputCols"], stage["outputCols"], strict=True))
    return [(stage["inputCol"] if "inputCol" in stage.params else stage["featuresCol"], stage["outputCol"])]


def each(
    kind: Kind, takes: Callable[[Stage], int] | None = None, gives: Width | Callable[[Stage], int] = "sum"
) -> Wiring:
    """A stage that turns each of its input columns into one output column."""

    def wiring(stage: Stage) -> list[Step]:
        width, made = takes(stage) if takes else None, gives(stage) if callable(gives) else gives
        return [Step(stage, [Read(a, kind, width)], [(b, made)], i) for i, (a, b) in enumerate(pairs(stage))]

    return wiring


def predicts(takes: Callable[[Stage], int] | None, *roles: str, kind: Kind = "vector") -> Wiring:
    """A model that reads `featuresCol`, and writes `predictionCol` and the columns of its other roles that are set."""

    def wiring(stage: Stage) -> list[Step]:
        named = [role for role in ("prediction", *roles) if stage.get(f"{role}Col")]
        reads = [Read(stage["featuresCol"], kind, takes(stage) if takes else None)]
        if stage.get("offsetCol"):
            reads.append(Read(stage["offsetCol"], "number"))
        return [Step(stage, reads, [(stage[f"{r}Col"], 1 if r == "prediction" else None) for r in named], roles=named)]

    return wiring


def length(name: str, axis: int = 0) -> Callable[[Stage], int]:
    return lambda stage: int(stage.array(name).shape[axis])
