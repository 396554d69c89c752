"""The built-in targets. The page on targets says what each was tested on."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from onnxhub.errors import UsageError
from onnxhub.ir.schemas import EXTENSIONS, MICROSOFT, ML
from onnxhub.plugins import Lowering
from onnxhub.plugins.discovery import plugins
from onnxhub.targets import releases, tensorrt
from onnxhub.targets.quirks import Quirk


@dataclass(frozen=True)
class Target:
    """What a runtime accepts. `--target NAME` makes a file that keeps within it."""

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
    """Its faults and limits that core can work round, as listed in targets/quirks.py."""
    aliases: Sequence[str] = ()
    lowest_opset: int | None = None
    only_ops: Mapping[str, Collection[str]] | None = None
    """If it has a closed list of standard ops: each one, with the dtypes that it runs in."""


_ONLY_STANDARD = {ML: 1, MICROSOFT: 0, EXTENSIONS: 0}
_FIRST_RUNTIME = (Quirk.SIMPLE_BODIES, Quirk.WHOLE_CHANNEL_VECTORS, Quirk.INPUTS_READ_OUTSIDE_BODIES)
BUILT_IN = (
    Target(
        "rs4",
        "Windows 10 1803: ONNX 1.0, or opset 7 with its broadcasting work-arounds",
        opset=1,
        ceilings={"": 7, **_ONLY_STANDARD},
        ir_version=3,
        kernels="0.1.4",
        precision="float32",
        quirks=(Quirk.NO_SCALAR_OPERANDS, Quirk.HIGHER_RANK_FIRST, *_FIRST_RUNTIME),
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
        quirks=(Quirk.INTEGER_ONE_HOT,),
    ),
    Target(
        "core-ops",
        "OpenVINO: standard ops only, and trees as tensor ops",
        ceilings={ML: 0, MICROSOFT: 0, EXTENSIONS: 0},
        precision="float32",
        quirks=(
            Quirk.NO_REDUCTIONS_AT_RANK_3,
            Quirk.PLAIN_RECURRENCE,
            Quirk.FLOATS_COMPARE_BY_LESS,
            Quirk.PLAIN_DFT,
            Quirk.NAN_BECOMES_A_NUMBER,
            Quirk.PLAIN_CONTROL_FLOW,
            Quirk.INT64_AS_INT32,
        ),
    ),
    Target(
        "tensorrt",
        "TensorRT 10.15: the ops and types of its table, and labels as class indices",
        lowest_opset=tensorrt.LOWEST_OPSET,
        ceilings={"": tensorrt.HIGHEST_OPSET, ML: 0, MICROSOFT: 0, EXTENSIONS: 0},
        only_ops=tensorrt.OPS,
        precision="float32",
        quirks=(Quirk.TENSORRT_RESTRICTIONS, Quirk.NO_STRINGS),
    ),
)


def onnxruntime_target(version: str) -> Target:
    """The target for one release of onnxruntime. A file made for it is right on the later ones too."""
    try:
        release = releases.parse_release(version)
        highest = releases.ceilings_of(release)
    except ValueError:
        raise UsageError(
            f"onnxruntime:{version} is no release from 1.0 on: write one such as onnxruntime:1.16"
        ) from None
    return Target(
        f"onnxruntime:{version}",
        description="",
        ceilings={"": highest.opset, ML: highest.ml},
        ir_version=highest.ir_version,
        kernels=version,
        quirks=releases.faults_from(release),
    )


def all_targets() -> list[Target]:
    """The built-in targets, then those of plugins."""
    return [*BUILT_IN, *(target for _, targets in plugins().ask("onnxhub_targets") for target in targets)]


def find_target(name: str) -> Target:
    """The target of this name or alias, in any case."""
    if name.lower().startswith("onnxruntime:"):
        return onnxruntime_target(name.partition(":")[2])
    targets = all_targets()
    for target in targets:
        if name.lower() in map(str.lower, (target.name, *target.aliases)):
            return target
    names = ", ".join(target.name for target in targets)
    raise UsageError(f"the target {name!r} is not supported: use {names} or onnxruntime:VERSION")
