"""Runs a loaded model through the front end, the stages and verification, and reports on it."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnx_ir as ir

from onnxhub.errors import OnnxHubError
from onnxhub.files import check_not_input, staged
from onnxhub.ir.serialising import PROTOBUF_BYTES, Export
from onnxhub.ir.types import port_of, type_of
from onnxhub.opsets.negotiation import oldest_runtime
from onnxhub.opsets.plan import make_plan
from onnxhub.options import Options
from onnxhub.passes.zipmap import ZipMap
from onnxhub.pipeline.compile import compile_graph
from onnxhub.pipeline.frontend import run_frontend
from onnxhub.pipeline.load import LoadedModel
from onnxhub.process import collector_paused
from onnxhub.program.source import SourceGraph
from onnxhub.progress import step
from onnxhub.report import Port, Report, Verification
from onnxhub.verify.source_check import SourceCheck
from onnxhub.verify.stages import verify_compiled
from onnxhub.verify.verdict import judge


class Conversion:
    """A converted model, as `convert` returns it. `report` says what it takes and gives, and what was verified."""

    def __init__(self, export: Export, report: Report, zipmap: ZipMap | None, inputs: Sequence[Path] = ()) -> None:
        self.report = report
        self._export = export
        self._zipmap = zipmap
        self._inputs = inputs

    @functools.cached_property
    def model(self) -> onnx.ModelProto:
        """The file's content."""
        return self._finished(self._export.proto())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file whole or not at all. Above 2 GB, the weights go beside it into `NAME.onnx.data`.

        It refuses to replace a file that the conversion has read.
        """
        check_not_input(Path(path), self._inputs)
        step(f"saving {path}")
        with staged(Path(path)) as file:
            if self._export.weight_bytes > PROTOBUF_BYTES:
                check_not_input(Path(f"{path}.data"), self._inputs)
                model = self._finished(self._export.proto_beside(file.with_name(f"{file.name}.data")))
                file.write_bytes(model.SerializeToString())
            elif "model" in vars(self):  # it has been built, and the caller may have changed it
                file.write_bytes(self.model.SerializeToString())
            else:
                with file.open("wb") as stream:
                    self._export.write(stream, self._finished)

    def _finished(self, model: onnx.ModelProto) -> onnx.ModelProto:
        return self._zipmap.added_to(model) if self._zipmap else model


def convert_loaded(loaded: LoadedModel, options: Options, *, timed: bool = False) -> Conversion:
    """With `timed`, verification also measures latency."""
    try:
        return _convert(loaded, options, timed)
    except OnnxHubError as error:
        # What the loader noticed, such as a pickle of another release, is often the cause.
        error.args = ("\n  note: ".join([str(error), *loaded.notices]),)
        raise


def _convert(loaded: LoadedModel, options: Options, timed: bool) -> Conversion:
    plan = make_plan(options)
    with collector_paused():
        source = run_frontend(loaded, options, plan.opset)
        source.raise_refusals()
        required = options.require_verify or source.context.must_verify
        check = SourceCheck(source, timed=timed) if options.verify or required else None
        compiled = compile_graph(source, plan.keeping(source.context.original))
    zipmap = compiled.program.zipmap
    report = _report(source, compiled.export, zipmap)
    conversion = Conversion(compiled.export, report, zipmap, loaded.files)
    if check:
        report.verification = verify_compiled(compiled, check, lambda: conversion.model)
        judge(loaded.title, report, required=required)
    return conversion


def port(raw: ir.Value) -> Port:
    return port_of(raw.name or "", type_of(raw))


def _report(source: SourceGraph, export: Export, zipmap: ZipMap | None) -> Report:
    opsets = dict(export.opsets)
    outputs = {raw.name: port(raw) for raw in export.graph.outputs}
    if zipmap:
        opsets |= zipmap.opsets
        outputs[zipmap.output] = Port(zipmap.output, "map", ["N"])
    return Report(
        opsets={domain or "ai.onnx": version for domain, version in opsets.items()},
        ir_version=export.ir_version,
        runtime=oldest_runtime(export.graph, opsets),
        inputs=list(map(port, export.graph.inputs)),
        outputs=list(outputs.values()),
        steps=source.operator_summaries(),
        notices=source.context.notices,
        verification=Verification("skipped"),
        partial=source.reference.partial,
    )
