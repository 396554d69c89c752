"""The request that the trace gives the function: each leaf is one row's value of an input."""

from __future__ import annotations

import datetime
from dataclasses import replace
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.frontends.requests.inference import shown
from onnxhub.frontends.requests.media import tensor_type
from onnxhub.frontends.requests.shapes import ABSENT, Leaf, Media, Opaque
from onnxhub.frontends.requests.tensors import is_padded, is_time
from onnxhub.interface import Medium
from onnxhub.ir import STRING, Value
from onnxhub.ml.lookups import is_missing_text
from onnxhub.ml.text import Tokens
from onnxhub.trace.flow.conditions import ALWAYS
from onnxhub.trace.flow.lanes import Lanes
from onnxhub.trace.flow.state import refuse, running
from onnxhub.trace.libraries.encoded import Encoded
from onnxhub.trace.values.arrays import NOT_A_TIME, Array
from onnxhub.trace.values.cells import scalar_of
from onnxhub.trace.values.choices import select
from onnxhub.trace.values.entries import Run
from onnxhub.trace.values.given import note_example, text_inputs
from onnxhub.trace.values.lists import MOST_SPELLED_OUT
from onnxhub.trace.values.local import Local
from onnxhub.trace.values.scalars import Moment, Number
from onnxhub.trace.values.unknown import Unknown

_DAY = 86_400_000_000
_SOME_MOMENTS = np.linspace(0, 2e15, 50)


def unknown_of(part: Opaque) -> Unknown:
    if part.example is ABSENT:
        return Unknown(f"it uses its parameter {shown(part.path)}, which the calls do not give: add it to them", "")
    kind = type(part.example).__name__
    return Unknown(f"it uses {shown(part.path)}, but a file cannot take a {kind}: pass on what is read from it", "")


def encoded(leaf: Media, inputs: dict[Leaf, Value]) -> Encoded:
    """Its input is added to these when the code decodes it."""

    def declare(medium: Medium) -> Local:
        trace = running()
        if leaf.medium not in (None, medium):
            refuse(f"it decodes {leaf.name} in two ways: decode it once, and convert the result")
        if leaf not in inputs:
            leaf.medium, inputs[leaf] = medium, trace.op.input(leaf.name, tensor_type(medium))
        x = inputs[leaf]
        trace.op.hint(x, bounds=(-1, 1) if x.dtype.kind == "f" else (0, 255))
        if x.dtype.kind == "f":
            trace.raise_where(trace.test(~(abs(x) < np.inf), trace.rows), ValueError("a sound is not finite"))
        return Local(Array(x), trace.rows)

    def note_bytes() -> None:
        leaf.carrier = "bytes"

    return Encoded("file" if leaf.carrier == "image" else leaf.carrier, leaf.contents, declare, note_bytes)


def symbolic_value(leaf: Leaf, x: Value, example: str | None) -> Any:
    """It is None for the rows that have a gap. `example` is one of the calls' texts."""
    trace = running()
    rows = trace.rows
    if leaf.holder is np.ndarray:
        if x.dtype == np.uint8:
            x.op.hint(x, bounds=(0, 255))
        return Local(Array.whole(x), rows)
    if is_padded(leaf):
        tokens = Tokens.of(x, ~_gaps(leaf, x))
        items = rows.items(tokens.rows)
        return trace.heap.adopt([Run(items, (_scalar(leaf, items.sized(tokens.values), items),))])
    if leaf.sizes:
        return _as_list(leaf, x, rows)
    vector = x[:, 0]
    if x.dtype == STRING:
        text_inputs().append(x)
        note_example(vector, example)
    value = _scalar(leaf, vector, rows)
    return value if leaf.gap is None else select(trace.test(_gaps(leaf, vector), rows), None, value)


def _as_list(leaf: Leaf, x: Value, lanes: Lanes) -> Any:
    if x.rank == 1:
        return _scalar(leaf, x, lanes)
    op, size = x.op, x.dims[1]
    assert isinstance(size, int)
    if size <= MOST_SPELLED_OUT and np.prod(x.dims[1:]) <= 4 * MOST_SPELLED_OUT:  # type: ignore[arg-type]
        return running().heap.adopt([_as_list(leaf, x[:, place], lanes) for place in range(size)])
    items = lanes.repeated(op.constant(size))
    flat = items.sized(op.Reshape(x, [-1, *x.dims[2:]]))
    return running().heap.adopt([Run(items, (_as_list(leaf, flat, items),))])


def _gaps(leaf: Leaf, x: Value) -> Value:
    if is_time(leaf):
        return x.op.Equal(x, NOT_A_TIME)
    if x.dtype == STRING and leaf.has_empty_texts and not is_padded(leaf):
        return is_missing_text(x.op, x)
    return ml.is_missing(x.op, x)


def _scalar(leaf: Leaf, x: Value, lanes: Lanes) -> Any:
    trace, op = running(), x.op
    if is_time(leaf):
        op.hint(x, _SOME_MOMENTS)
        if leaf.gap is None:
            trace.fail_where(trace.test(abs(x.astype(np.float64)) >= 2.0**63, lanes), f"{leaf.name} is missing")
        return Moment(x - op.Mod(x, _DAY) if leaf.kind is datetime.date else x, lanes, leaf.kind.__name__)
    if x.dtype.kind != "f":
        return scalar_of(x, lanes)
    if leaf.kind is bool:
        return scalar_of(~op.Equal(x, 0.0), lanes)
    number = Number(x, lanes)
    is_whole = op.Equal(op.Floor(x), x) & (abs(x) < 2.0**63)
    if leaf.kind is int:
        trace.raise_where(
            trace.test(~is_whole & ~op.IsNaN(x), lanes), ValueError(f"{leaf.name} must be a whole number")
        )
        return replace(number, is_int=ALWAYS)
    return replace(number, is_int=trace.test(is_whole, lanes)) if leaf.has_ints else number
