"""Runs a topology's shape calculators and converters, in order, and notes every refusal on its operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxhub.errors import explained
from onnxhub.ir.answers import MAIN_METHODS, Answers
from onnxhub.ir.builder import Builder
from onnxhub.ir.tables import Sparse, Table
from onnxhub.ir.topology import Operator, Topology, Variable
from onnxhub.ir.types import TableType, TensorType
from onnxhub.ir.values import Value
from onnxhub.progress import counted

Results = dict[Variable, Any]


class Blocked(BaseException):
    """An operator further in has been refused, and holds the reason. No converter's `except` may swallow this."""


def evaluate(op: Builder, topology: Topology, inputs: Sequence[Any], results: Results | None = None) -> list[Any]:
    """Goes on past a refusal, with all that does not depend on it, and raises `Blocked` at the end."""
    results = {} if results is None else results
    results.update(zip(topology.inputs, inputs, strict=True))
    blocked = False
    for operator in counted("converting", topology.operators):
        if operator.refusal or not all(variable in results for variable in operator.inputs):
            blocked = True
            continue
        given = [results[variable] for variable in operator.inputs]
        try:
            results.update(zip(operator.outputs, _guarded(op, operator, _convert, op, operator, given), strict=True))
        except Blocked:
            blocked = True
    if blocked:
        raise Blocked
    return [results[variable] for _, variable in topology.outputs]


def _guarded(op: Builder, operator: Operator, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with op._acting(operator, operator.path):
            return function(*arguments)
    except Exception as error:
        operator.refusal, operator.cause = explained(error), error
        raise Blocked from error


def _convert(op: Builder, operator: Operator, given: Sequence[Any]) -> list[Any]:
    assert operator.convert is not None
    if operator.takes != "anything":
        given = [_taken(x, operator.takes == "tables") for x in given]
    stated = operator.calculate(operator.source, *map(_type_of, given)) if operator.calculate else None
    made = operator.convert(op, operator.source, *given)
    results = list(made) if isinstance(made, list | tuple) else [made]
    if len(operator.outputs) != len(results):
        raise TypeError(f"it gave {len(results)} outputs where {len(operator.outputs)} were parsed")
    main = next((m for m in MAIN_METHODS if isinstance(operator.kind, type) and hasattr(operator.source, m)), None)
    if main and len(results) == 1 and isinstance(made, Value | Table | Sparse):
        results = [Answers(**{main: made})]
    if stated is not None:
        for result, expected in zip(results, stated if isinstance(stated, list | tuple) else [stated], strict=True):
            _hold(result[main] if main and isinstance(result, Answers) else result, expected)
    for variable, result in zip(operator.outputs, results, strict=True):
        if isinstance(result, Answers):
            result._builds.append(_late_builder(op, operator, variable))
        variable.type = _type_of(result) or variable.type
    return results


def _late_builder(op: Builder, operator: Operator, variable: Variable) -> Callable[[str, Callable[[], Any]], Any]:
    """A method that is asked for later still counts as its own operator's work, in the graph where that stands."""
    frames = list(op._frames)

    def build(method: str, function: Callable[[], Any]) -> Any:
        current, op._frames = op._frames, list(frames)
        try:
            result = _guarded(op, operator, function)
        finally:
            op._frames = current
        variable.type = variable.type or _type_of(result)
        return result

    return build


def _taken(x: Any, as_table: bool) -> Any:
    if isinstance(x, Answers):
        x = x.table()
    if as_table and isinstance(x, Value | Sparse):
        return Table.of(x)
    return x.matrix() if isinstance(x, Table) and not as_table else x


def _type_of(x: Any) -> TensorType | TableType | None:
    found = getattr(x, "type", None)
    return found if isinstance(found, TensorType | TableType) else None


def _hold(result: Any, expected: TensorType | TableType | None) -> None:
    actual = _type_of(result)
    if expected is None:
        return
    if isinstance(expected, TensorType) and isinstance(actual, TableType):
        actual = TensorType(result.dtype, ("N", len(actual.names)))
    if isinstance(expected, TensorType) and isinstance(actual, TensorType) and expected.admits(actual):
        if isinstance(result, Value):
            result.refine(expected.shape)
    elif actual != expected:
        raise TypeError(f"it gave {actual}, but its shape calculator states {expected}")
