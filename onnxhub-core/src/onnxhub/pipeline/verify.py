"""Holds a product to its source: directly, or in two steps where the file has less precision."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir import Array
from onnxhub.ir.types import FLOAT32, DType, type_of
from onnxhub.opsets.lifting import lifted
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.plan import LOWEST
from onnxhub.pipeline.compile import Product, exported, plain
from onnxhub.pipeline.frontend import Draft
from onnxhub.report import Verification
from onnxhub.runtime.session import RunError, Session
from onnxhub.verify.comparison import coarsest, working_precision
from onnxhub.verify.diagnosis import doubted_rows, first_divergence
from onnxhub.verify.differential import UNEVEN, Side, Trial, run_trial
from onnxhub.verify.hints import gather_clues
from onnxhub.verify.probes import Feeds, Probes


def probes_for(draft: Draft) -> Probes:
    return Probes(
        draft.inputs, gather_clues(draft.op.graph), draft.reference.tabular, draft.op.options.missing_string or ""
    )


def sample_feeds(draft: Draft) -> Feeds | None:
    sample = draft.scope.sample
    return None if sample is None else sample.feeds(draft.inputs, draft.op.metadata)


def _opened(draft: Draft, graph: ir.Graph) -> Session:
    return Session(exported(plain(graph, draft.op.options)))


def _side(product: Product, graph: ir.Graph, session: Session) -> Side:
    """A graph that takes and gives what the source does, whatever its names, layout and precision."""
    dtypes = [type_of(raw).dtype for raw in graph.inputs]

    def run(feeds: Feeds) -> dict[str, Any]:
        with np.errstate(over="ignore"):
            given = {
                e.name: e.to_file(feeds[e.source]).astype(d, copy=False)
                for e, d in zip(product.inputs, dtypes, strict=True)
            }
        results = session.run(given)
        return {edge.source: edge.from_file(results[edge.name]) for edge in product.outputs}

    return run


def _precisions(draft: Draft, graph: ir.Graph, lowered: Lowered) -> dict[str, DType]:
    floor = [FLOAT32] if any(wide.kind == "f" for _, wide, _ in lowered.narrowed.values()) else []
    pairs = zip(draft.outputs, graph.outputs, strict=True)
    return {
        name: coarsest(working_precision(raw), *floor) for name, raw in pairs if name not in draft.reference.uncompared
    }


def new_trial(draft: Draft, expected: Side, actual: Side, precisions: Mapping[str, DType]) -> Trial:
    doubts = doubted_rows(draft.op, lambda graph: _opened(draft, graph))
    return Trial(expected, actual, precisions, draft.reference.scores, doubts, draft.op.options.missing_string or "")


def verify_product(draft: Draft, product: Product, model: onnx.ModelProto | None, sample: Feeds | None) -> Verification:
    """`model` is the file itself, unless it is too large for one message."""
    reference, options = draft.reference, draft.op.options
    if reference.partial or product.foreign_domains:
        reason = (
            "the file is incomplete"
            if reference.partial
            else f"onnxruntime has no ops of {', '.join(product.foreign_domains)}"
        )
        return Verification("not compared", reference.framework, reason)
    try:
        ancient = product.export.opsets[""] < LOWEST
        file = _side(product, product.narrow, Session(lifted(product.export) if ancient else model or product.export))
    except RunError as error:
        raise OnnxHubError(
            f"the converted file does not load, which is a fault in onnxhub or a plugin: {error}"
        ) from error
    baseline = product.lowered
    if product.narrow is not product.wide or (
        baseline.narrowed and (options.opset or options.target or options.extra_opset)
    ):
        baseline = plain(product.wide, options)
    narrowed = product.narrow is not product.wide or bool(product.lowered.narrowed.keys() - baseline.narrowed.keys())
    wide = _side(product, product.wide, Session(exported(baseline))) if narrowed else file
    trial = new_trial(draft, reference.run or wide, wide, _precisions(draft, product.wide, baseline))
    run_trial(trial, probes_for(draft), sample)
    found = conclude(draft, trial, sample is not None)
    if found.status == "different" or not narrowed:
        return found
    twin = product.twin()
    strict = new_trial(
        draft, _side(product, twin, _opened(draft, twin)), file, _precisions(draft, product.narrow, product.lowered)
    )
    loss = Trial(wide, file, {name: np.dtype(np.float64) for name in trial.precisions}, reference.scores)
    for index, (title, feeds) in enumerate(trial.accepted):
        strict.attempt(title, feeds, may_fail="" if title == UNEVEN else None)
        # Probes on thresholds are made to be moved by rounding, so the loss is measured on the first, lifelike, rows.
        loss.attempt(title, None if index else feeds)
    if strict.mismatch:
        reason = f"lowering changed the answers of the narrowed opset 21 graph: {strict.mismatch.what}"
        return dataclasses.replace(
            found, status="different", reason=reason, outputs=list(strict.checks.values()), worst=strict.worst
        )
    latency = dataclasses.replace(trial, actual=file).latency() if draft.timed else []
    return dataclasses.replace(found, loss=list(loss.checks.values()), latency=latency)


def conclude(draft: Draft, trial: Trial, has_sample: bool, *, diagnose: bool = True) -> Verification:
    reference, refusal = draft.reference, " ".join(str(trial.refusal).split())[:400]
    if isinstance(trial.refusal, UnsupportedError) and not trial.accepted and not trial.mismatch:
        return Verification("not compared", reference.framework, refusal)
    if has_sample and not trial.accepted and not trial.mismatch:
        side = reference.framework if reference.run else "the converted model"
        raise OnnxHubError(f"{side} refuses the sample: {refusal}") from trial.refusal
    if reference.run is None:
        ran = "the file loads and runs" if trial.accepted else "the file loads"
        return Verification("not compared", reference.framework, f"{ran}, but {reference.absent}")
    if not trial.accepted and not trial.mismatch:
        reason = f"{reference.framework} refuses generated rows, so give --sample ({refusal})"
        return Verification("not compared", reference.framework, reason)
    checks, latency = list(trial.checks.values()), trial.latency() if draft.timed else []
    found = Verification(
        "same", reference.framework, "", trial.rows, trial.ties, trial.guards, checks, trial.worst, [], latency
    )
    if trial.mismatch:
        found.status, found.reason = "different", trial.mismatch.what
        if diagnose and reference.steps:
            feeds = _some_rows(trial.mismatch.feeds, trial.mismatch.rows if reference.tabular else None)
            operators = draft.scope.topology.operators
            if culprit := first_divergence(
                draft.op, operators, draft.results, reference.steps, feeds, lambda g: _opened(draft, g)
            ):
                found.culprit = culprit.path
                found.reason += f"\n  the first step that diverges is {culprit.path}" + f" ({culprit.title})" * (
                    culprit.title != culprit.path
                )
    return found


def _some_rows(feeds: Feeds, bad: Array | None) -> Feeds:
    fits = bad is not None and all(len(array) == len(bad) for array in feeds.values())
    return {name: array[bad][:256] for name, array in feeds.items()} if fits else feeds
