"""`onnxhub verify`: the usual comparison, for an ONNX file that anyone may have written."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from onnxhub.errors import OnnxHubError
from onnxhub.ir.types import port_of
from onnxhub.opsets.plan import DEFAULT
from onnxhub.options import Options
from onnxhub.pipeline.frontend import run_frontend
from onnxhub.pipeline.load import load_model
from onnxhub.report import Report
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.verify.foreign import ForeignFile
from onnxhub.verify.source_check import SourceCheck
from onnxhub.verify.verdict import judge


def verify_file(model: object, path: Path, sample: object, options: Options, *, timed: bool = False) -> Report:
    file = OpenFile(path)
    # Our own conversion is what knows the model's inputs, and which values are worth trying.
    source = run_frontend(load_model(model, sample, options), options, DEFAULT)
    source.raise_refusals()
    if source.reference.run is None and options.expected is None:
        raise OnnxHubError(f"{path} cannot be compared with {source.title}: {source.reference.absent}")

    if file.model.producer_name != "onnxhub":  # no other converter sets out to reject what the source does
        source.reference = dataclasses.replace(source.reference, is_guard=None)
    foreign = ForeignFile(file, source)
    check = SourceCheck(source, timed=timed, diagnose=False)
    side = check.bounded(foreign.run)
    notices_of_conversion = len(source.context.notices)
    verification = check.run(side, foreign.precisions(), file=side)

    notices = [f"the file has no output for {name}" for name in source.outputs if name not in foreign.outputs]
    notices += source.context.notices[notices_of_conversion:]
    inputs = [port_of(name, given) for name, given in file.ports.items()]
    steps = source.operator_summaries()
    report = Report(file.opsets, file.ir_version, "", inputs, file.outputs, steps, notices, verification)
    judge(source.title, report, required=True)
    return report
