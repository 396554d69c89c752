"""onnxruntime's releases: what each loads, and what it gets wrong. Their kernels are in snapshots/."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from onnxhub.targets.quirks import Quirk

Release: TypeAlias = tuple[int, int]
"""The major and minor version."""


@dataclass(frozen=True)
class Ceilings:
    """The highest versions that a release loads."""

    opset: int
    ml: int
    ir_version: int


CEILINGS: dict[Release, Ceilings] = {
    (1, 0): Ceilings(11, 2, 6),
    (1, 3): Ceilings(12, 2, 7),
    (1, 6): Ceilings(13, 2, 7),
    (1, 8): Ceilings(14, 2, 7),
    (1, 9): Ceilings(15, 2, 8),
    (1, 11): Ceilings(16, 2, 8),
    (1, 12): Ceilings(17, 3, 8),
    (1, 14): Ceilings(18, 3, 8),
    (1, 15): Ceilings(18, 3, 9),  # it accepts opset 19, but lacks that version's Cast and others
    (1, 16): Ceilings(19, 3, 9),
    (1, 17): Ceilings(20, 4, 9),
    (1, 18): Ceilings(21, 4, 10),  # it accepts ai.onnx.ml 5, but lacks that version's one op
    (1, 21): Ceilings(22, 5, 10),
    (1, 23): Ceilings(23, 5, 11),
    (1, 24): Ceilings(25, 5, 13),
    (1, 25): Ceilings(26, 5, 13),
    (1, 32): Ceilings(28, 5, 14),
}
"""Each release that raised a ceiling."""

FIXED_IN: dict[Quirk, Release] = {
    Quirk.NO_CONSTANT_STRING_OUTPUTS: (1, 12),
    Quirk.ALLOWZERO_INFERS_NO_SIZE: (1, 12),
    Quirk.ROUGH_FLOAT64_DFT: (1, 16),
    Quirk.NO_EMPTY_REDUCTIONS: (1, 17),
    Quirk.ROUNDING_CASTS_DROPPED: (1, 17),
    Quirk.FUSED_FLOAT64_GEMM: (1, 18),
    Quirk.MIN_MAX_DROP_NAN: (1, 19),
    Quirk.FLOAT16_MIN_MAX_DROP_NAN: (1, 20),
    Quirk.WRONG_MAXIMUM_OF_NOTHING: (1, 21),
    Quirk.UNROLLED_SETS: (1, 23),
    Quirk.LOOP_STACKS_NO_STRINGS: (1, 28),
}
"""For each fault that a file may run into, the release from which none has it."""


def parse_release(version: str) -> Release:
    """Reads `1.16` or `1.16.3`. Raises ValueError for other text."""
    major, minor, *_ = (*version.split("."), "0")
    return int(major), int(minor)


def format_release(release: Release) -> str:
    return "{}.{}".format(*release)


def ceilings_of(release: Release) -> Ceilings:
    """Raises ValueError for a release before 1.0."""
    return CEILINGS[max(first for first in CEILINGS if first <= release)]


def first_to_load(opset: int, ml: int) -> Release | None:
    """The oldest release that loads these versions of the default domain and of ai.onnx.ml."""
    loading = (release for release, highest in CEILINGS.items() if highest.opset >= opset and highest.ml >= ml)
    return min(loading, default=None)


def faults_from(release: Release) -> list[Quirk]:
    """The faults of this release and of any later one."""
    return [fault for fault, fixed_in in FIXED_IN.items() if release < fixed_in]
