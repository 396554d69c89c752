"""What a conversion found: plain data, for the summary, JSON and the HTML page."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

_SHOWN_PORTS = 12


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
class OperatorSummary:
    """An operator of the source model. `after` holds the places, in the same list, of those that feed it."""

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
    """One of the rows on which the answers are furthest apart."""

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
    """What each side takes for one batch."""

    rows: int
    source_seconds: float
    file_seconds: float


@dataclass
class TiedRows:
    """Rows on which the answers differ, where the source's own hangs on rounding or on a tie."""

    compared: int = 0
    rows: int = 0
    labels: int = 0
    """How many labels or other exact answers differ."""
    largest: float = 0
    """The largest difference of a float."""

    def amount(self) -> str:
        """Such as `3 labels, and other answers by up to 0.2`."""
        labels = "1 label" if self.labels == 1 else f"{self.labels:,} labels"
        if not self.largest:
            return labels
        if not self.labels:
            return f"by up to {self.largest:.2g}"
        return f"{labels}, and other answers by up to {self.largest:.2g}"


@dataclass(frozen=True)
class LineCoverage:
    """How many of the lines of the user's code Python has run on the compared rows."""

    lines: int
    reached: int

    def __str__(self) -> str:
        return f"{self.reached:,} of {self.lines:,} lines of your code"


@dataclass(frozen=True)
class LeafCoverage:
    """How many of the leaves of a model's trees the compared rows have reached."""

    leaves: int
    reached: int

    def __str__(self) -> str:
        percent = math.floor(100 * self.reached / self.leaves)
        return f"{percent}% of {self.leaves:,} leaves"


@dataclass(frozen=True)
class LossFigure:
    """What `--max-loss` bounds: the share of rows whose label or best class changes, or else the relative error."""

    output: str
    measure: Literal["label", "best class", "relative error"]
    value: float

    def __str__(self) -> str:
        if self.measure == "relative error":
            return f"{self.output} has a relative error of {self.value:.2g}"
        return f"the {self.measure} changes on {100 * self.value:.2g}% of rows"


@dataclass(frozen=True)
class Saving:
    """The file's size, and its time for one batch, before and after it lost precision."""

    bytes_before: int
    bytes_after: int
    seconds_before: float
    seconds_after: float
    rows: int

    def __str__(self) -> str:
        sizes = f"{size_text(self.bytes_before)} to {size_text(self.bytes_after)}"
        times = f"{1000 * self.seconds_before:.3g} ms to {1000 * self.seconds_after:.3g} ms"
        return f"size {sizes}; time for {self.rows:,} rows {times}"


def size_text(size: float) -> str:
    """Such as `1.2 MB`."""
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.{int(size < 10)}f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


@dataclass
class Verification:
    """How the file's answers compared with the source's."""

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
    sample_ties: TiedRows = field(default_factory=TiedRows)
    probe_ties: TiedRows = field(default_factory=TiedRows)
    """`ties` in detail, for the user's rows and for the generated ones."""
    uncompared: list[str] = field(default_factory=list)
    """The outputs that were left out, as those of a random op are."""
    leaves: LeafCoverage | None = None
    code_lines: LineCoverage | None = None
    loss_figure: LossFigure | None = None
    saving: Saving | None = None
    """Measured if `--precision` or `--quantize` was given."""
    saved_with: dict[str, str] = field(default_factory=dict)
    """The releases that the model's file states, by package name."""
    compared_with: dict[str, str] = field(default_factory=dict)
    """The releases of those packages that gave the answers."""

    @property
    def other_releases(self) -> list[str]:
        """The packages of which another release gave the answers than saved the model."""
        saved = self.saved_with
        return [name for name, release in self.compared_with.items() if saved.get(name, release) != release]

    @property
    def largest(self) -> float:
        """The largest difference of a float, apart from ties."""
        return max((check.largest for check in self.outputs if not check.exact), default=0)

    def lines(self) -> list[str]:
        """The verdict, as the summary prints it."""
        if self.status == "skipped":
            return ["not verified"]
        if self.status != "same":
            return [f"{self.status}: {self.reason}"]
        details = [f"largest difference {self.largest:.1g}"]
        if self.leaves:
            details.append(f"{self.leaves} reached")
        if self.code_lines:
            details.append(f"{self.code_lines} reached")
        verdict = f"same answers as {self.framework} on {self.rows - self.ties:,} rows ({'; '.join(details)})"
        if self.loss:
            verdict += " at full precision"
        lines = [", but ".join([verdict, *self._reservations()])]
        if self.compared_with and not self.other_releases:
            lines.append(self._same_releases())
        if self.loss:
            lines.append(f"with less precision, {', '.join(map(_cost, self.loss))}")
        if self.saving:
            lines.append(f"{self.saving}; loss: {self.loss_figure}")
        return lines

    def _same_releases(self) -> str:
        compared = f"compared with {_releases(self.compared_with, self.compared_with)}"
        if self.compared_with == self.saved_with:
            return f"saved and {compared}"
        unstated = [name for name in self.compared_with if name not in self.saved_with]
        if unstated:
            return f"{compared}; the file does not state its release of {', '.join(unstated)}"
        return compared

    def _reservations(self) -> list[str]:
        """All that the verdict does not hold for, in one clause."""
        parts = []
        if (ties := self.sample_ties).rows:
            parts.append(f"{ties.rows:,} of the sample's {ties.compared:,} rows differ ({ties.amount()})")
        if (ties := self.probe_ties).rows:
            parts.append(f"{ties.rows:,} generated rows differ ({ties.amount()})")
        clauses = [f"{' and '.join(parts)}, being tied within rounding"] if parts else []
        if self.uncompared:
            clauses.append(f"nothing was compared for {', '.join(self.uncompared)}")
        if others := self.other_releases:
            saved, compared = _releases(self.saved_with, others), _releases(self.compared_with, others)
            clauses.append(f"it was saved with {saved} and compared with {compared}")
        return [", and ".join(clauses)] if clauses else []


def _releases(releases: Mapping[str, str], packages: Iterable[str]) -> str:
    return ", ".join(f"{package} {releases[package]}" for package in packages)


def _cost(check: OutputCheck) -> str:
    if check.exact:
        return f"{check.name} changes on {check.differing:,} of {check.rows:,} rows"
    return f"{check.name} moves by up to {check.largest:.1g}"


@dataclass
class Report:
    """What a converted file takes and gives, what its user should know, and what was verified."""

    opsets: dict[str, int]
    """By domain. The default domain is `ai.onnx`."""
    ir_version: int
    runtime: str
    """The oldest onnxruntime that loads these opsets."""
    inputs: list[Port]
    outputs: list[Port]
    steps: list[OperatorSummary]
    notices: list[str]
    verification: Verification
    partial: str | None = None
    """Why the file is incomplete, if it is."""

    def as_dict(self) -> dict[str, Any]:
        """Plain data that is valid JSON."""
        return cast("dict[str, Any]", as_data(self))

    def summary(self, title: str) -> str:
        """The lines that the command prints. The first one starts with `title`."""
        versions = [f"opset {self.opsets['ai.onnx']}"]
        versions += [f"{domain} {version}" for domain, version in self.opsets.items() if domain != "ai.onnx"]
        headline = title + ", ".join(versions)
        if self.runtime:
            headline += f" (onnxruntime {self.runtime} or later)"
        lines = [headline, f"in   {_ports(self.inputs)}", f"out  {_ports(self.outputs)}", *self.verification.lines()]
        lines += [f"note: {notice}" for notice in self.notices]
        return "\n  ".join(lines)


def _ports(ports: list[Port]) -> str:
    shown = list(map(str, ports[:_SHOWN_PORTS]))
    if len(ports) > _SHOWN_PORTS:
        shown.append(f"and {len(ports) - _SHOWN_PORTS} more")
    return ", ".join(shown)


def as_data(value: object) -> object:
    """Dataclasses become dicts, and a float that JSON cannot hold becomes text."""
    if dataclasses.is_dataclass(value):
        return {item.name: as_data(getattr(value, item.name)) for item in dataclasses.fields(value) if item.repr}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
