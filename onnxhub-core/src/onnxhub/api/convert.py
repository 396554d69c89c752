"""`convert`, and what it returns."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from onnxhub.errors import MismatchError, OnnxHubError
from onnxhub.files import staged
from onnxhub.ir.graphs import collector_paused
from onnxhub.ir.serialising import PROTOBUF_BYTES, Export
from onnxhub.ir.types import port_of, type_of
from onnxhub.opsets.negotiation import oldest_runtime
from onnxhub.opsets.plan import make_plan
from onnxhub.options import Options, make_options
from onnxhub.passes.zipmap import ZipMap, plan_zipmap
from onnxhub.pipeline.compile import make_product
from onnxhub.pipeline.frontend import Draft, Opened, make_draft, open_model
from onnxhub.pipeline.verify import sample_feeds, verify_product
from onnxhub.plugins.discovery import plugins
from onnxhub.progress import step
from onnxhub.report import Port, Report, Verification


class Conversion:
    """A converted model. `report` says what it takes and gives, and what was verified."""

    def __init__(self, export: Export, report: Report, zipmap: ZipMap | None) -> None:
        self.report = report
        self._export = export
        self._zipmap = zipmap

    @functools.cached_property
    def model(self) -> onnx.ModelProto:
        return self._finished(self._export.proto())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file whole or not at all. Above 2 GB, the weights go beside it into `NAME.onnx.data`."""
        step(f"saving {path}")
        with staged(Path(path)) as file:
            large = self._export.weight_bytes > PROTOBUF_BYTES
            model = (
                self._finished(self._export.proto_beside(file.with_name(f"{file.name}.data"))) if large else self.model
            )
            file.write_bytes(model.SerializeToString())

    def _finished(self, model: onnx.ModelProto) -> onnx.ModelProto:
        return self._zipmap.added_to(model) if self._zipmap else model


def convert(
    model: Any,
    sample: Any = None,
    *,
    inputs: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] | None = None,
    opset: int | None = None,
    target: str | Sequence[str] | None = None,
    verify: bool = True,
    **options: Any,
) -> Conversion:
    """Converts a model, given as an object or a path, and compares the result's answers with the source's.

    Each option of the command line is a keyword here, with underscores. Raises `MismatchError` if the answers differ,
    and another `OnnxHubError` if the model or an option is refused.
    """
    given = {"inputs": inputs, "outputs": outputs, "opset": opset, "target": target, "verify": verify, **options}
    checked = make_options(given, plugins().options())
    make_plan(checked)  # a wrong request is refused before a long load
    return convert_opened(open_model(model, sample, checked), checked)


def convert_opened(opened: Opened, options: Options, *, timed: bool = False) -> Conversion:
    try:
        return _convert(opened, options, timed)
    except OnnxHubError as error:
        # What the loader noticed, such as a pickle of another release, is often the cause.
        error.args = ("\n  note: ".join([str(error), *opened.notices]),)
        raise


def _convert(opened: Opened, options: Options, timed: bool) -> Conversion:
    plan = make_plan(options)
    with collector_paused():
        draft = make_draft(opened, options, plan.opset)
        draft.raise_refusals()
        draft.timed = timed
        verifies = options.verify or draft.op.must_verify
        feeds = sample_feeds(draft) if verifies else None
        product = make_product(draft, plan)
    zipmap = plan_zipmap(product.export, product.outputs, plan) if options.zipmap else None
    conversion = Conversion(product.export, _report(draft, product.export, zipmap), zipmap)
    if verifies:
        whole = conversion.model if product.export.weight_bytes <= PROTOBUF_BYTES and not zipmap else None
        conversion.report.verification = verify_product(draft, product, whole, feeds)
        judge(opened.title, conversion.report, required=options.require_verify or draft.op.must_verify)
    return conversion


def judge(title: str, report: Report, *, required: bool) -> None:
    found = report.verification
    if found.status == "different":
        raise MismatchError(f"the answers of {title} and its ONNX file differ: {found.reason}", report)
    if found.status == "not compared" and required:
        raise OnnxHubError(f"{title} must be verified, and was not compared: {found.reason}")


def port(raw: ir.Value) -> Port:
    return port_of(raw.name or "", type_of(raw))


def _report(draft: Draft, export: Export, zipmap: ZipMap | None) -> Report:
    opsets = {**export.opsets, **(zipmap.opsets if zipmap else {})}
    outputs = [
        Port(raw.name, "map", ["N"]) if zipmap and raw.name == zipmap.output else port(raw)
        for raw in export.graph.outputs
    ]
    return Report(
        {domain or "ai.onnx": version for domain, version in opsets.items()},
        export.ir_version,
        oldest_runtime(export.graph, opsets),
        list(map(port, export.graph.inputs)),
        outputs,
        draft.steps(),
        draft.op.notices,
        Verification("skipped"),
        draft.reference.partial,
    )
