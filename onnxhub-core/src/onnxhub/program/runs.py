"""A stage, and the record of the stages that a program went through."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import onnx_ir as ir

from onnxhub.ir.schemas import EXTENSIONS, MICROSOFT, ML
from onnxhub.ir.serialising import Export
from onnxhub.program.program import Program

_STOCK_DOMAINS = ("", ML, MICROSOFT, EXTENSIONS)


@dataclass(frozen=True)
class Stage:
    name: str
    run: Callable[[Program], Program]
    """Gives back its argument if it has nothing to do."""
    reference_graph: Callable[[Program], ir.Graph | None] | None = None
    """For a lossy stage: from its result, an opset 21 graph that has lost the same precision, or None if none was lost.

    Verification holds the file to that graph, so that no fault of a later stage can hide in the loss.
    """

    @property
    def lossy(self) -> bool:
        return self.reference_graph is not None


class StageRun(NamedTuple):
    stage: Stage
    before: Program
    after: Program


@dataclass(frozen=True)
class Compiled:
    runs: list[StageRun]
    """The stages that had something to do, in order."""
    export: Export

    @property
    def program(self) -> Program:
        """What the last stage gave."""
        return self.runs[-1].after

    @property
    def foreign_domains(self) -> list[str]:
        """The file's domains that onnxruntime cannot run."""
        return [domain for domain in self.export.opsets if domain not in _STOCK_DOMAINS]
