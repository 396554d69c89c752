"""Joins a model's guards to the code's own branches and handlers, and writes all failures into the graph at the end."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from onnxhub.ir import Value
from onnxhub.ir.annotations import BEYOND_THE_FILE, Check
from onnxhub.ir.graphs import sources_of
from onnxhub.ir.guards import add_guard
from onnxhub.ir.writer import Guard
from onnxhub.trace.flow.conditions import NEVER, Condition
from onnxhub.trace.flow.state import Failure, running
from onnxhub.trace.libraries.python.json_texts import JsonText
from onnxhub.trace.libraries.python.texts import outline_of
from onnxhub.trace.values.choices import Choice
from onnxhub.trace.values.containers import members_of
from onnxhub.trace.values.local import current
from onnxhub.trace.values.unknown import error_of

_LONGEST_MESSAGE = 200
_MANY_CHECKS = 6

_Cause = tuple[str, bool]
"""A guard's message, and whether it is for a value outside a step's domain."""


def take_over(guards: Iterable[Guard]) -> None:
    """They hold for the rows that come this way. Where the code may catch the model's error, they raise it."""
    trace = running()
    for guard in guards:
        if guard.rule.message.startswith(BEYOND_THE_FILE):
            trace.fail_where(_faults(guard), guard.rule.message.removeprefix(BEYOND_THE_FILE))
        elif not _is_by_row(guard):
            trace.failures.append(Failure(trace.reach & _faults(guard), None, "", trace.place, guard=guard))
        elif trace.has_handler:
            error = error_of(ValueError, guard.rule.message)
            trace.models_errors[id(error)] = guard
            trace.raise_where(_faults(guard), error)
        else:
            trace.failures.append(Failure(trace.reach, None, "", trace.place, guard=guard))


def _is_by_row(guard: Guard) -> bool:
    return guard.x.shape is not None and guard.x.shape[:1] == ("N",)


def _faults(guard: Guard) -> Condition:
    """Where a guard fails. One that is not on rows, but on their words say, fails for the whole batch."""
    x, op = guard.x, guard.x.op
    masks = {
        Check.FAULTS: lambda: x,
        Check.FINITE: lambda: ~(abs(x) < np.inf),
        Check.NO_INFINITY: lambda: abs(x) >= np.inf,
        Check.KNOWN_CODES: lambda: x < 0,
    }
    mask: Value = masks[guard.rule.check]()
    if not _is_by_row(guard):
        mask = op.Reshape(op.ReduceSum(mask.astype(np.int32), keepdims=0) > 0, [1])
    return running().test(mask, running().rows)


class StatedError(Exception):
    """Stands for a failure whose argument is the whole message."""


def message_of(failure: Failure) -> str:
    """What the file's error says for a failure."""
    if failure.error is None:
        if failure.guard is None:
            return f"{BEYOND_THE_FILE}{failure.message}"
        return failure.guard.rule.message
    text = text_of(failure.error)[:_LONGEST_MESSAGE]
    if isinstance(failure.error, StatedError):
        return text
    return f"the code raises {type(failure.error).__name__}: {text}".removesuffix(": ")


def text_of(x: object) -> str:
    """For a guard's message: what an exception or an error's body says, as far as all rows share that."""
    x = current(x)
    if isinstance(x, BaseException):
        # Web frameworks keep their texts in attributes.
        stated = [getattr(x, name, None) for name in ("status_code", "code", "detail", "description")]
        return text_of([part for part in stated if part is not None] or x.args)
    if isinstance(x, JsonText):
        return text_of(x.content)
    if isinstance(x, Choice):
        return " or ".join(text_of(case.value) for case in x.cases.values())
    if isinstance(x, dict | list | tuple):
        return ", ".join(map(text_of, members_of(x)))
    return outline_of(x)


def write_guards(outputs: Iterable[Value]) -> None:
    """Writes a guard for each failure that counts, given what the outputs depend on."""
    trace = running()
    if any(failure.only_for is not None for failure in trace.failures):
        masks = [x.reach.tensor.mask for x in trace.failures if x.only_for is None and x.reach.tensor is not None]
        needed = sources_of(trace.op.writer.block.graph, [x.raw for x in (*outputs, *masks)])
        trace.failures = [x for x in trace.failures if x.only_for is None or x.only_for.raw in needed]
    op, rows = trace.op, trace.rows
    raised = functools.reduce(operator.or_, (x.reach for x in trace.failures if x.error is not None), NEVER)
    causes: list[tuple[_Cause, Condition]] = []
    for failure in trace.failures:
        guard = failure.guard or trace.models_errors.get(id(failure.error))
        if failure.guard is not None and _is_by_row(failure.guard):
            # Rows that have raised fail anyway, and need not be kept from the check.
            is_for_all = not (~raised).meets(~failure.reach)
            mask = None if is_for_all else rows.filled(failure.reach.on(rows, op))
            with op.writer.reached_by(mask), op.writer.on_behalf_of(failure.guard.path):
                add_guard(op.writer, failure.guard.x, failure.guard.rule)
            continue
        key = (message_of(failure), False) if guard is None else (guard.rule.message, guard.rule.out_of_domain)
        if failure.reach is not NEVER:
            causes.append((key, failure.reach))
    for (message, is_out_of_domain), faults in _first_faults(causes) or _faults_by_cause(causes):
        op.require(~faults, message, domain=is_out_of_domain)


def _mask_of(condition: Condition) -> Value:
    """With an entry for each row."""
    trace = running()
    return trace.rows.filled(condition.on(trace.rows, trace.op))


def _faults_by_cause(causes: Sequence[tuple[_Cause, Condition]]) -> list[tuple[_Cause, Value]]:
    """One mask for each message."""
    merged: dict[_Cause, Condition] = {}
    for cause, reach in causes:
        merged[cause] = merged.get(cause, NEVER) | reach
    return [(cause, _mask_of(reach)) for cause, reach in merged.items()]


def _first_faults(causes: Sequence[tuple[_Cause, Condition]]) -> list[tuple[_Cause, Value]] | None:
    """For many checks in a row: each is tested alone, and one ArgMax finds the first that a row fails.

    That saves the three ops with which each check leaves out the rows that have failed before it.
    """
    if len(causes) < _MANY_CHECKS:
        return None
    tests, failed = [], NEVER
    for _, reach in causes:
        last = next(reach.conjuncts())
        is_enough = last.lanes is running().rows and not (last & ~failed).meets(~reach)
        tests.append(last if is_enough else reach)
        failed |= reach
    if sum(test is not reach for test, (_, reach) in zip(tests, causes, strict=True)) < _MANY_CHECKS:
        return None
    op, count, masks = running().op, len(tests), list(map(_mask_of, tests))
    # The last Reshape keeps the layout pass from carrying the Transpose into each column.
    table = op.Transpose(op.Reshape(op.Concat(*masks, axis=0), [count, 1, -1]), perm=[2, 1, 0])
    table = op.Reshape(table, [-1, count]).refine((masks[0].dims[0], count))
    is_first = table & op.Equal(op.ArgMax(table.astype(np.float32), axis=1), np.arange(count))
    columns = op.node("Split", is_first, [1] * count, axis=1, outputs=count)
    return [(cause, column) for (cause, _), column in zip(causes, columns, strict=True)]
