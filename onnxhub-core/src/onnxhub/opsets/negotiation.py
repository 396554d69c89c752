"""Takes a graph to the plan's opsets, or says which operators are in the way and what would work."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import onnx_ir as ir
import onnxruntime

from onnxhub.ir import schemas
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.schemas import EXTENSIONS, ML
from onnxhub.ir.types import dtype_name, numpy_dtype
from onnxhub.opsets.dtypes import main_variable
from onnxhub.opsets.lowering import Lowered
from onnxhub.opsets.plan import DEFAULT, LOWEST, Plan, newest
from onnxhub.options import Options
from onnxhub.targets import kernels
from onnxhub.targets.profiles import RELEASES, release_of


def obstacles(graph: ir.Graph, lowered: Lowered, options: Options) -> list[tuple[str, str]]:
    """Each operator that blocks the plan, with the reason and the way out."""
    reasons, ways = dict(list(lowered.blocked)), dict[str, str]()
    for way, other in _other_plans(lowered.op.plan):
        if reasons.keys() <= ways.keys():
            break
        still = dict(list(Lowered(graph, other, options).blocked))
        ways = dict.fromkeys(reasons.keys() - still.keys(), way) | ways
        # The obstacle to name is the last one to fall.
        if other.targets == lowered.op.plan.targets:
            reasons |= {path: still[path] for path in reasons if path not in ways}
    return [(path, f"{reason}: {ways.get(path, 'no opset has it')}") for path, reason in reasons.items()]


def _other_plans(plan: Plan) -> list[tuple[str, Plan]]:
    ceiling = plan.ceiling("") or newest()
    higher = range(max(plan.opset + 1, LOWEST), min(ceiling, DEFAULT) + 1)
    plans = [(f"it needs opset {n} or later: use --opset {n}", dataclasses.replace(plan, opset=n)) for n in higher]
    if plan.opset > DEFAULT:
        plans.append((f"use --opset {DEFAULT}", dataclasses.replace(plan, opset=DEFAULT)))
    if plan.ceiling(EXTENSIONS) is None:
        extended = dataclasses.replace(plan, extra={**plan.extra, EXTENSIONS: 1})
        plans.append((f"it needs onnxruntime-extensions: use --extra-opset {EXTENSIONS}:1", extended))
    if ML in plan.extra:
        plans += [
            (f"it needs {ML} {n}", dataclasses.replace(plan, extra={**plan.extra, ML: n}))
            for n in range(plan.extra[ML] + 1, 6)
        ]
    if plan.targets:
        plans += [
            (f"it needs opset {n} or later, with no such target", Plan(n, plan.extra))
            for n in range(LOWEST, DEFAULT + 1)
        ]
    return plans


def reachable(graph: ir.Graph, options: Options) -> list[int]:
    """The opsets that a graph can be lowered to."""
    return [n for n in range(LOWEST, newest() + 1) if not Lowered(graph, Plan(n, options.extra_opset), options).blocked]


def used_opsets(graph: ir.Graph, plan: Plan) -> dict[str, int]:
    return {domain: plan.version(domain) for domain in sorted({"", *(node.domain for node in all_nodes(graph))})}


def oldest_runtime(graph: ir.Graph, opsets: Mapping[str, int]) -> str:
    """The first onnxruntime release that loads these opsets and is known to have every kernel."""
    first = min(
        (r for r, (opset, ml, _) in RELEASES.items() if opset >= opsets[""] and ml >= opsets.get(ML, 0)), default=None
    )
    if first is None or opsets[""] < LOWEST:
        return ""
    needs = set()
    for node in all_nodes(graph):
        if node.domain in schemas.WRITTEN and (
            found := schemas.signature(node.op_type, node.domain, opsets[node.domain])
        ):
            typed = (x for i, x in enumerate(node.inputs) if x is not None and found.input(i) == main_variable(found))
            needs |= {
                (node.op_type, found.schema.since_version, dtype_name(numpy_dtype(x.dtype))) for x in typed if x.dtype
            }
    for release in (first, *(r for r in map(release_of, kernels.releases()) if r > first)):
        text = ".".join(map(str, release))
        if not any(dtype in kernels.gaps(text, name, since) for name, since, dtype in needs):
            return text
    return str(onnxruntime.__version__)
