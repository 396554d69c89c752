"""The stages that trade precision for size and speed, and the budget that `--max-loss` sets them."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from onnxhub.errors import MismatchError, OnnxHubError
from onnxhub.ir import Builder
from onnxhub.ir.types import FLOAT32
from onnxhub.passes.precision import half, quantising
from onnxhub.passes.precision.layers import name_of, weights_of
from onnxhub.passes.precision.narrowing import Narrowed
from onnxhub.program.program import Program
from onnxhub.progress import counted
from onnxhub.report import LossFigure
from onnxhub.verify.calibration import Rows
from onnxhub.verify.loss import loss_of, relative_error

Build = Callable[[Collection[ir.Node]], ir.Graph]
"""Gives the graph with less precision in these layers."""

_SENSITIVITY_ROWS = 16
_NAMED_LAYERS = 12


def narrow(program: Program) -> Program:
    """Computes in float32 at most, if `--precision` or a target asks for that or less."""
    asker, precision = _asked_precision(program)
    if precision is None:
        return program
    narrowing = Narrowed(Builder(program.options), FLOAT32)
    graph = narrowing.run(program.graph)
    if not narrowing.changed:
        return program
    if precision == "float32":
        program.context.notice(f"narrowed to float32, as {asker} asks")
    return replace(program, graph=graph)


def _asked_precision(program: Program) -> tuple[str, str | None]:
    demands = [("--precision", program.options.precision), *((t.name, t.precision) for t in program.plan.targets)]
    return next(((name, precision) for name, precision in demands if precision), ("", None))


def halve(program: Program) -> Program:
    """Computes in float16: everywhere, or under `mixed_float16` only where that is safe."""
    asker, precision = _asked_precision(program)
    graph = program.graph
    if precision == "float16":
        layers = [node for node in graph if weights_of(node) is not None]
        result = _within_budget(program, layers, lambda chosen: half.to_float16(graph, set(layers) - set(chosen)))
        program.context.notice(f"narrowed to float16, as {asker} asks")
        return replace(program, graph=result)
    if precision != "mixed_float16":
        return program

    rows = Rows(program)
    ranges = rows.ranges(half.values_to_measure(graph))
    layers = half.layers_for_float16(graph, ranges)
    if not rows.has_sample:
        first = _first_layers(graph)
        layers = [node for node in layers if node not in first]
        program.context.notice("what fits float16 was judged on generated rows: give --sample if yours are much larger")
    if not layers:
        program.context.notice("no layer is narrowed to float16: it has none whose values fit")
        return program
    build = functools.partial(half.to_mixed_float16, graph, ranges)
    return replace(program, graph=_within_budget(program, layers, build, "float16"), calibrated=rows.has_sample)


def _first_layers(graph: ir.Graph) -> set[ir.Node]:
    """Those that get the user's floats, of whatever size, with no other layer between."""
    raw = {value for value in graph.inputs if value.dtype is not None and value.dtype.is_floating_point()}
    first = set()
    for node in graph:
        if raw.isdisjoint(node.inputs):
            continue
        if weights_of(node) is not None:
            first.add(node)
        else:
            raw.update(value for value in node.outputs if value.dtype is not None and value.dtype.is_floating_point())
    return first


def quantise(program: Program) -> Program:
    """Gives layers int8 weights, if `--quantize` asks for that."""
    if not program.options.quantize:
        return program
    graph = program.graph
    layers = quantising.layers_for_int8(graph)
    if not layers:
        program.context.notice("nothing is quantised: it has no convolution, and no large product or embedding")
        return program
    rows = Rows(program)
    to_calibrate = quantising.values_to_calibrate(graph, layers)
    if to_calibrate and not rows.has_sample:
        raise OnnxHubError("int8 convolutions are calibrated on real inputs: give some, a hundred or so, with --sample")
    ranges = rows.ranges(to_calibrate)
    if not np.isfinite(list(ranges.values())).all():
        raise OnnxHubError("the sample gives NaN or infinity inside the model, so it cannot calibrate: give other rows")
    build = functools.partial(quantising.quantise, graph, ranges)
    return replace(program, graph=_within_budget(program, layers, build, "int8"), calibrated=bool(to_calibrate))


def _within_budget(program: Program, layers: Sequence[ir.Node], build: Build, dtype: str = "") -> ir.Graph:
    """Leaves the most sensitive layers in float32, as few as `--max-loss` allows. `dtype` is for a notice."""
    kept = [] if program.options.max_loss is None else _layers_to_keep(program, layers, build)
    if dtype:
        program.context.notice(f"{len(layers) - len(kept)} of its layers compute in {dtype}")
    if kept:
        names = list(dict.fromkeys(map(name_of, kept)))
        more = f", and {len(names) - _NAMED_LAYERS} more" if len(names) > _NAMED_LAYERS else ""
        program.context.notice(f"kept in float to meet --max-loss: {', '.join(names[:_NAMED_LAYERS])}{more}")
    return build(set(layers) - set(kept))


def _layers_to_keep(program: Program, layers: Sequence[ir.Node], build: Build) -> list[ir.Node]:
    budget = program.options.max_loss
    assert budget is not None
    rows = Rows(program)
    held_out = rows.held_out()
    expected = rows.answers(program.graph, held_out)

    def loss(chosen: Sequence[ir.Node]) -> LossFigure:
        return loss_of(rows.answers(build(set(chosen)), held_out), expected, program.source.reference.scores)

    at_first = loss(layers)
    if at_first.value <= budget:
        return []
    worst_first = _by_sensitivity(program, rows, layers, build)
    # The loss falls as more layers are kept, or nearly so.
    count = bisect.bisect_left(range(len(layers)), True, lo=1, key=lambda n: loss(worst_first[n:]).value <= budget)
    if count >= len(layers):
        raise MismatchError(
            f"{program.source.title} cannot meet --max-loss {budget:g} with less precision in any layer "
            f"(with all, {at_first}): allow more, or leave it in float"
        )
    return worst_first[:count]


def _by_sensitivity(program: Program, rows: Rows, layers: Sequence[ir.Node], build: Build) -> list[ir.Node]:
    """Each layer alone gets less precision, and the outputs show how much that moves them."""
    some = rows.calibrating(_SENSITIVITY_ROWS)
    expected = rows.answers(program.graph, some)
    errors = {}
    for layer in counted("weighing layers", layers):
        actual = rows.answers(build({layer}), some)
        floats = [
            name for name, array in expected.items() if array.dtype.kind == "f" and array.shape == actual[name].shape
        ]
        errors[layer] = max((relative_error(actual[name], expected[name]) for name in floats), default=0)
    return sorted(layers, key=errors.__getitem__, reverse=True)
