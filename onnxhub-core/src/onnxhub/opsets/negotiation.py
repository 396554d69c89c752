"""Which plans a graph can meet, what stands in the way of another, and which runtimes a lowered graph needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import onnx_ir as ir
import onnxruntime

from onnxhub.ir import schemas
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.schemas import EXTENSIONS, MICROSOFT, ML, WRITTEN
from onnxhub.ir.types import dtype_name, numpy_dtype
from onnxhub.ml.text.unjoined import FIRST_TO_JOIN
from onnxhub.opsets.dtypes import main_variable
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.plan import DEFAULT, LOWEST, Plan, newest
from onnxhub.opsets.workarounds.onnxruntime import faults_met
from onnxhub.options import Options
from onnxhub.targets import kernels
from onnxhub.targets.releases import FIXED_IN, Release, first_to_load, format_release, parse_release

_NO_JOINS = "StringConcat is not available"
_IN_EVERY_RELEASE = ("MurmurHash3", "Tokenizer")
"""Of onnxruntime's own ops. The snapshots do not cover those, so any other is known only to the installed release."""


def obstacles(graph: ir.Graph, lowered: Lowered, options: Options) -> list[tuple[str, str]]:
    """The path of each operator that blocks the plan, with the reason and the way out."""
    reasons = dict(lowered.blocked.keys())
    joining = {path for path, reason in lowered.blocked if reason == _NO_JOINS}
    reasons |= dict.fromkeys(joining, _NO_JOINS)
    ways_out: dict[str, str] = {}
    for advice, plan in _other_plans(lowered.op.plan):
        unsolved = reasons.keys() - ways_out.keys()
        if not unsolved:
            break
        if plan.opset < FIRST_TO_JOIN and unsolved <= joining:
            continue  # the graphs of texts are large, and lowering one takes long
        still_blocked = dict(Lowered(graph, plan, options).blocked.keys())
        for path in unsolved:
            if path not in still_blocked:
                ways_out[path] = advice
            elif plan.targets == lowered.op.plan.targets:
                reasons[path] = still_blocked[path]  # the obstacle to name is the last one to fall
    return [(path, f"{reason}: {ways_out.get(path, 'no opset has it')}") for path, reason in reasons.items()]


def _other_plans(plan: Plan) -> Iterator[tuple[str, Plan]]:
    """The plans to try in its place, nearest first, each with the advice that leads to it."""
    highest = min(plan.ceiling("") or DEFAULT, DEFAULT)
    for opset in range(max(plan.opset + 1, LOWEST), highest + 1):
        yield f"it needs opset {opset} or later: use --opset {opset}", replace(plan, opset=opset)
    if plan.opset > DEFAULT:
        yield f"use --opset {DEFAULT}", replace(plan, opset=DEFAULT)
    if plan.ceiling(EXTENSIONS) is None:
        extended = replace(plan, extra={**plan.extra, EXTENSIONS: 1})
        yield f"it needs onnxruntime-extensions: use --extra-opset {EXTENSIONS}:1", extended
    if ML in plan.extra:
        for version in range(plan.extra[ML] + 1, WRITTEN[ML] + 1):
            yield f"it needs {ML} {version}", replace(plan, extra={**plan.extra, ML: version})
    if plan.targets:
        for opset in range(LOWEST, DEFAULT + 1):
            yield f"it needs opset {opset} or later, with no such target", Plan(opset, plan.extra)


def reachable(graph: ir.Graph, options: Options) -> list[int]:
    """The opsets that a graph can be lowered to."""
    plans = (Plan(opset, options.extra_opset) for opset in range(LOWEST, newest() + 1))
    return [plan.opset for plan in plans if not Lowered(graph, plan, options).blocked]


def used_opsets(graph: ir.Graph, plan: Plan) -> dict[str, int]:
    """The version of each domain that a lowered graph uses."""
    domains = {"", *(node.domain for node in all_nodes(graph))}
    return {domain: plan.version(domain) for domain in sorted(domains)}


def oldest_runtime(graph: ir.Graph, opsets: Mapping[str, int]) -> str:
    """The oldest onnxruntime release from which every one loads this graph, has its kernels and no fault that it meets.

    It is empty if no release loads the graph's opsets.
    """
    first = first_to_load(opsets[""], opsets.get(ML, 0))
    if first is None or opsets[""] < LOWEST:
        return ""
    with_kernels = _first_with_kernels(_kernels_used(graph, opsets), first)
    without_faults = [FIXED_IN[fault] for fault in faults_met(graph)]
    if any(node.domain == MICROSOFT and node.op_type not in _IN_EVERY_RELEASE for node in all_nodes(graph)):
        with_kernels = parse_release(onnxruntime.__version__)
    return format_release(max([with_kernels, *without_faults]))


def _kernels_used(graph: ir.Graph, opsets: Mapping[str, int]) -> set[tuple[str, int, str]]:
    """Each as the op's name, the op's version and the dtype's name."""
    used = set()
    for node in all_nodes(graph):
        signature = schemas.signature(node.op_type, node.domain, opsets[node.domain])
        if signature is None or node.domain not in WRITTEN:
            continue
        variable = main_variable(signature)
        for index, x in enumerate(node.inputs):
            if x is not None and x.dtype and signature.input(index) == variable:
                used.add((node.op_type, signature.schema.since_version, dtype_name(numpy_dtype(x.dtype))))
    return used


def _first_with_kernels(used: set[tuple[str, int, str]], first: Release) -> Release:
    """The oldest release, from `first` on, after which none is known to lack one of these kernels."""
    installed = parse_release(onnxruntime.__version__)
    snapshots = [release for release in map(parse_release, kernels.releases()) if release > first]
    oldest = max(first, installed)
    for release in reversed([first, *snapshots]):
        if any(dtype in kernels.gaps(format_release(release), name, since) for name, since, dtype in used):
            break
        oldest = release
    return oldest
