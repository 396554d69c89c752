"""Looks inside the draft graph: which operator first diverges from the source, and which rows its converters doubt."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.ir import STRING, Array, Builder, Operator, Table, Value, Variable
from onnxhub.ir.annotations import DOUBTED
from onnxhub.ir.answers import OperatorAnswers
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.tables import Unread
from onnxhub.progress import log
from onnxhub.runtime.session import Session
from onnxhub.verify.comparison import as_rows, compare, plain, working_precision
from onnxhub.verify.probes import Feeds

Opener = Callable[[ir.Graph], Session]


def _reader(op: Builder, values: Sequence[Value], open_session: Opener) -> Callable[[Feeds], list[Array]]:
    session = open_session(Rewriter(Builder(op.options)).run(op.graph, [x.raw for x in values]))
    return lambda feeds: list(session.run(feeds).values())


def doubted_rows(op: Builder, open_session: Opener) -> Callable[[Feeds], Array | None]:
    marks = [op.writer.wrap(raw) for node in op.graph for raw in node.outputs if DOUBTED.get(raw)]
    reader = functools.cache(lambda: _reader(op, marks, open_session))

    def doubts(feeds: Feeds) -> Array | None:
        return np.any([as_rows(rows).any(axis=1) for rows in reader()(feeds)], axis=0) if marks else None

    return doubts


def _comparable(ours: Any, theirs: Any) -> Iterator[tuple[Value, Any]]:
    if isinstance(ours, OperatorAnswers) and isinstance(theirs, Mapping):
        for method, result in ours.built.items():
            yield from _comparable(result, theirs[method]) if method in theirs else ()
    elif isinstance(ours, Table) and not any(isinstance(block, Unread) for block in ours.blocks):
        if ours.blocks and len({dtype == STRING for dtype in ours.dtypes}) == 1:
            yield ours.tensor(), theirs
    elif (
        isinstance(x := getattr(ours, "value", ours), Value) and not isinstance(theirs, Mapping) and not x.type.sequence
    ):
        yield x, theirs


def first_divergence(
    op: Builder,
    operators: Sequence[Operator],
    results: Mapping[Variable, Any],
    steps: Callable[[Feeds], Mapping[Variable, Any]],
    feeds: Feeds,
    open_session: Opener,
) -> Operator | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            seen = steps(feeds)
        pairs = [
            (operator, *pair)
            for operator in operators
            for variable in operator.outputs
            if variable in seen and variable in results
            for pair in _comparable(results[variable], seen[variable])
        ]
        actual = _reader(op, [x for _, x, _ in pairs], open_session)(feeds) if pairs else []
        for (operator, x, theirs), ours in zip(pairs, map(plain, actual), strict=True):
            expected = plain(theirs)
            if ours.size != expected.size:
                return operator
            expected = expected.reshape(ours.shape)
            if compare(ours, expected, working_precision(x.raw), missing=op.options.missing_string or "").bad.any():
                return operator
    except Exception as error:  # the mismatch itself must still be reported
        log.debug("the first diverging step could not be found", exc_info=error)
    return None
