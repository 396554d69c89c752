"""What a conversion found: plain data, for the summary, JSON and the HTML page."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


def shape_text(shape: Sequence[int | str | None] | None) -> str:
    """Such as `N,?,3`, or `...` if the rank is unknown."""
    if shape is None:
        return "..."
    return ",".join("?" if dim is None else str(dim) for dim in shape)


@dataclass(frozen=True)
class Port:
    """An input or output of the file."""

    name: str
    dtype: str
    shape: list[int | str | None] | None

    def __str__(self) -> str:
        return f"{self.name} {self.dtype}[{shape_text(self.shape)}]"


@dataclass(frozen=True)
class Step:
    """An operator of the source model. `after` holds the places, in the same list, of the steps that feed it."""

    path: str
    kind: str
    outputs: list[str]
    after: list[int]
    refusal: str | None = None


@dataclass
class OutputCheck:
    """How one output compared. `gaps` holds the largest difference in each of the first rows."""

    name: str
    exact: bool
    rows: int = 0
    differing: int = 0
    largest: float = 0
    gaps: list[float] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class WorstRow:
    output: str
    batch: str
    row: int
    inputs: dict[str, str]
    actual: str
    expected: str
    gap: float
    differs: bool


@dataclass(frozen=True)
class Latency:
    rows: int
    source_seconds: float
    file_seconds: float


@dataclass
class Verification:
    status: Literal["same", "different", "not compared", "skipped"]
    framework: str = ""
    reason: str = ""
    """Why the answers differ, or were not compared."""
    rows: int = 0
    ties: int = 0
    """Rows that differ only because the source's answer hangs on rounding."""
    guards: int = 0
    """Batches on which both sides raised, as the model was asked to."""
    outputs: list[OutputCheck] = field(default_factory=list)
    worst: list[WorstRow] = field(default_factory=list)
    loss: list[OutputCheck] = field(default_factory=list)
    """What less precision costs against the source, if the file has less."""
    latency: list[Latency] = field(default_factory=list)
    """Measured only for the HTML page."""

    culprit: str = ""
    """The path of the first step that diverges."""

    @property
    def largest(self) -> float:
        return max((check.largest for check in self.outputs if not check.exact), default=0)

    def lines(self) -> list[str]:
        if self.status != "same":
            return ["not verified"] if self.status == "skipped" else [f"{self.status}: {self.reason}"]
        ties = f"; {self.ties:,} tied within rounding" if self.ties else ""
        lines = [
            f"same answers as {self.framework} on {self.rows:,} rows (largest difference {self.largest:.1g}{ties})"
        ]
        if self.loss:
            costs = (
                f"{c.name} changes on {c.differing:,} of {c.rows:,} rows"
                if c.exact
                else f"{c.name} moves by up to {c.largest:.1g}"
                for c in self.loss
            )
            lines = [f"{lines[0]} at full precision", f"with less precision, {', '.join(costs)}"]
        return lines


@dataclass
class Report:
    opsets: dict[str, int]
    """By domain. The default domain is `ai.onnx`."""
    ir_version: int
    runtime: str
    """The oldest onnxruntime that loads these opsets."""
    inputs: list[Port]
    outputs: list[Port]
    steps: list[Step]
    notices: list[str]
    verification: Verification
    partial: str | None = None
    """Why the file is incomplete, if it is."""

    def as_dict(self) -> dict[str, Any]:
        """Plain data that is valid JSON."""
        return as_data(self)  # type: ignore[no-any-return]

    def summary(self, title: str) -> str:
        versions = [f"opset {self.opsets['ai.onnx']}", *(f"{d} {v}" for d, v in self.opsets.items() if d != "ai.onnx")]
        runtime = f" (onnxruntime {self.runtime} or later)" if self.runtime else ""
        lines = [f"in   {_ports(self.inputs)}", f"out  {_ports(self.outputs)}", *self.verification.lines()]
        lines += [f"note: {notice}" for notice in self.notices]
        return "\n  ".join([f"{title}{', '.join(versions)}{runtime}", *lines])


def _ports(ports: list[Port]) -> str:
    return ", ".join(map(str, ports[:12])) + (f", and {len(ports) - 12} more" if len(ports) > 12 else "")


def as_data(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {f.name: as_data(getattr(value, f.name)) for f in dataclasses.fields(value) if f.repr}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
