"""The built-in targets. docs/targets.md says what each was tested on."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from onnxhub.errors import UsageError
from onnxhub.ir.schemas import EXTENSIONS, MICROSOFT, ML
from onnxhub.plugins import Lowering
from onnxhub.plugins.discovery import plugins

# The first onnxruntime release to load each opset, with its ai.onnx.ml and IR ceilings.
RELEASES: dict[tuple[int, int], tuple[int, int, int]] = {
    (1, 0): (11, 2, 6),
    (1, 3): (12, 2, 7),
    (1, 6): (13, 2, 7),
    (1, 8): (14, 2, 7),
    (1, 9): (15, 2, 8),
    (1, 11): (16, 2, 8),
    (1, 12): (17, 3, 8),
    (1, 14): (18, 3, 8),
    (1, 15): (19, 3, 9),
    (1, 17): (20, 4, 9),
    (1, 18): (21, 4, 10),
    (1, 21): (22, 5, 10),
    (1, 23): (23, 5, 11),
    (1, 24): (25, 5, 13),
    (1, 32): (28, 5, 14),
}


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    opset: int | None = None
    """The opset that it takes by default, if that is not the highest up to 21."""
    ceilings: Mapping[str, int] = field(default_factory=dict)
    """The highest version of each domain. The default domain is "", and 0 means that the domain is absent."""
    ir_version: int | None = None
    """The highest IR version."""
    missing_ops: Collection[str] = ()
    missing_dtypes: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For an op, the dtypes (NumPy's names) that it has no kernel for."""
    kernels: str | None = None
    """The onnxruntime release whose kernels it has."""
    precision: Literal["float32"] | None = None
    """Set if it computes in no wider float."""
    rules: Sequence[Lowering] = ()
    """Tried before all others."""
    quirks: Collection[str] = ()
    """Work-arounds of core's that it needs."""
    aliases: Sequence[str] = ()


_ONLY_STANDARD = {ML: 1, MICROSOFT: 0, EXTENSIONS: 0}
_FIRST_RUNTIME = ("simple bodies", "whole vectors of channels", "inputs read outside bodies")
BUILT_IN = (
    Target(
        "rs4",
        "Windows 10 1803: ONNX 1.0, or opset 7 with its broadcasting work-arounds",
        opset=1,
        ceilings={"": 7, **_ONLY_STANDARD},
        ir_version=3,
        kernels="0.1.4",
        precision="float32",
        quirks=("no scalar operands", "higher rank first", *_FIRST_RUNTIME),
    ),
    Target(
        "rs5",
        "Windows 10 1809: opset 7",
        ceilings={"": 7, **_ONLY_STANDARD},
        ir_version=3,
        kernels="0.1.4",
        precision="float32",
        quirks=_FIRST_RUNTIME,
    ),
    Target(
        "rs6",
        "Windows 10 1903: opset 8, or 7 or 9",
        opset=8,
        ceilings={"": 9, **_ONLY_STANDARD},
        ir_version=3,
        # Its Scatter writes to the wrong places off the first axis, and its Sign turns NaN into 0.
        missing_ops=("Scatter", "Sign"),
        kernels="0.3.0",
        precision="float32",
        quirks=("integer OneHot",),
    ),
    Target(
        "core-ops",
        "OpenVINO and TensorRT: standard ops only, and trees as tensor ops",
        ceilings={ML: 0, MICROSOFT: 0, EXTENSIONS: 0},
        precision="float32",
        quirks=("no reductions at rank 3", "plain recurrence", "floats compare by Less", "32-bit integers"),
        aliases=("tensorrt",),
    ),
)


def release_of(text: str) -> tuple[int, int]:
    major, minor, *_ = (*text.split("."), "0")
    return int(major), int(minor)


def onnxruntime_target(version: str) -> Target:
    try:
        opset, ml, ir_version = RELEASES[max(first for first in RELEASES if first <= release_of(version))]
    except ValueError:
        raise UsageError(
            f"onnxruntime:{version} is no release from 1.0 on: write one such as onnxruntime:1.16"
        ) from None
    return Target(f"onnxruntime:{version}", "", None, {"": opset, ML: ml}, ir_version, kernels=version)


def all_targets() -> list[Target]:
    return [*BUILT_IN, *(target for _, targets in plugins().ask("onnxhub_targets") for target in targets)]


def find_target(name: str) -> Target:
    if name.lower().startswith("onnxruntime:"):
        return onnxruntime_target(name.partition(":")[2])
    targets = all_targets()
    if found := next((t for t in targets if name.lower() in map(str.lower, (t.name, *t.aliases))), None):
        return found
    raise UsageError(
        f"the target {name!r} is not supported: use {', '.join(t.name for t in targets)} or onnxruntime:VERSION"
    )
