"""What a differential test against the source has shown, and all that it has not."""

from __future__ import annotations

import numpy as np

from onnxhub.errors import MismatchError, OnnxHubError, UnsupportedError
from onnxhub.ir import STRING
from onnxhub.program.source import SourceGraph
from onnxhub.report import Report, Verification
from onnxhub.verify.batches import Feeds, count_rows
from onnxhub.verify.differential import DifferentialTest, Mismatch
from onnxhub.verify.releases import with_releases
from onnxhub.verify.schedule import UNEVEN, most_sample_rows

_RECORDED = "those recorded"


def verdict_of(
    test: DifferentialTest, source: SourceGraph, sample: Feeds | None, *, recorded: bool = False
) -> Verification:
    """With `recorded`, the test was against the answers of `--expected`. Adds the notices that the verdict needs."""
    framework = _RECORDED if recorded else source.reference.framework
    if not recorded and (reason := _why_not_compared(test, source, sample)):
        return with_releases(Verification("not compared", framework, reason), source.context)
    tally = test.tally
    verification = Verification(
        "same",
        framework,
        rows=tally.rows,
        ties=tally.sample_ties.rows + tally.probe_ties.rows,
        guards=tally.guards,
        outputs=list(tally.checks.values()),
        worst=tally.worst,
        sample_ties=tally.sample_ties,
        probe_ties=tally.probe_ties,
        uncompared=[name for name in source.outputs if name not in test.precisions],
    )
    if test.mismatch:
        verification.status = "different"
        verification.reason = test.mismatch.what + _advice(test.mismatch, source)
    else:
        for notice in _notices(test, sample, most_sample_rows(source.context)):
            source.context.notice(notice)
    return verification if recorded else with_releases(verification, source.context)


def _why_not_compared(test: DifferentialTest, source: SourceGraph, sample: Feeds | None) -> str:
    """Raises if the sample is at fault."""
    reference = source.reference
    refusal = " ".join(str(test.refusal).split())[:400]
    sample_rows = test.tally.sample_ties.compared
    nothing_ran = not test.compared and not test.mismatch
    if nothing_ran and isinstance(test.refusal, UnsupportedError):
        return refusal
    stopped_in_sample = test.refusal is not None and all(batch.sample_rows for batch in test.compared)
    due = 0 if sample is None else min(count_rows(sample), most_sample_rows(source.context))
    if not test.mismatch and stopped_in_sample and sample_rows < due:
        side = reference.framework if reference.run else "the converted model"
        raise OnnxHubError(f"{side} refuses the sample: {refusal}") from test.refusal
    ran = "the file loads and runs" if test.compared else "the file loads"
    if reference.run is None:
        return f"{ran}, but {reference.absent}"
    if nothing_ran:
        flag = "--calls" if reference.by_row else "--sample"
        return f"{reference.framework} refuses generated rows, so give {flag} ({refusal})"
    if not test.precisions and not test.mismatch:
        explainer = source.context.explainer
        why = explainer.lack if explainer else "every output depends on a random op"
        return f"{ran}, but {why}"
    return ""


def _notices(test: DifferentialTest, sample: Feeds | None, most_rows: int) -> list[str]:
    notices = []
    ties = test.tally.sample_ties
    if not ties.rows:
        ties = test.tally.probe_ties
    if ties.rows:
        rows = "rows of the sample" if ties is test.tally.sample_ties else "generated rows"
        notices.append(
            f"{ties.rows:,} of {ties.compared:,} {rows} differ ({ties.amount()}): there the source's answer hangs on "
            "rounding, or on a tie that it breaks in no stated order"
        )
    if sample is not None and count_rows(sample) > test.tally.sample_ties.compared == most_rows:
        notices.append(f"only the first {most_rows:,} of the sample's {count_rows(sample):,} rows were compared")
    if any(batch.title == UNEVEN for batch in test.beyond_the_file):
        notices.append(
            "the source also takes inputs of different lengths, and the file does not: "
            "name their first dims apart with --inputs"
        )
    return notices


def _advice(mismatch: Mismatch, source: SourceGraph) -> str:
    """The way out, where the cause of a mismatch may be known."""
    if mismatch.batch.title == UNEVEN:
        return "\n  the file takes these inputs to be equally long: name their first dims apart with --inputs"
    if mismatch.on_ties:
        return (
            "\n  in each of those rows the source's answer hangs on rounding or on a tie, as between equally near "
            "neighbours: fit a model with fewer ties, or accept other answers there with --no-verify"
        )
    # A file has one string for a missing value, and the sample may hold that as a text of its own.
    sample = source.context.sample
    if sample is None or mismatch.batch.sample_rows is None:
        return ""
    marker = source.context.options.missing_string or ""
    if not marker and source.context.interface.spellings:
        return ""  # the empty text has a spelling of its own
    if not any(array.dtype == STRING and np.any(array == marker) for array in sample.arrays.values()):
        return ""
    return f"\n  the sample holds {marker!r}, which the file reads as missing: choose another with --missing-string"


def judge(title: str, report: Report, *, required: bool) -> None:
    """Raises if the answers differ, or if a comparison was required and none was made."""
    verification = report.verification
    if verification.status == "different":
        raise MismatchError(f"the answers of {title} and its ONNX file differ: {verification.reason}", report)
    if verification.status == "not compared" and required:
        raise OnnxHubError(f"{title} must be verified, and was not compared: {verification.reason}")
