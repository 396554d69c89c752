"""Runs a topology's shape calculators and converters, in order, and notes every refusal on its operator."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onnxhub.errors import UnsupportedError, explained
from onnxhub.ir.answers import MAIN_METHODS, Answer, Answers, OperatorAnswers
from onnxhub.ir.shapes import Stated, VariableType, calculate_shapes, check_result, type_of_result
from onnxhub.ir.tables import Sparse, Table
from onnxhub.ir.topology import Operator, Topology, Variable
from onnxhub.ir.values import Value
from onnxhub.progress import counted

if TYPE_CHECKING:
    from onnxhub.ir.builder import Builder

Results = dict[Variable, Any]
"""What each variable has been converted to: a Value, a Table, Answers, or a plugin's own object."""


class Blocked(BaseException):
    """An operator further in has been refused, and holds the reason. No converter's `except` may swallow this."""


def evaluate(op: Builder, topology: Topology, inputs: Sequence[object], results: Results | None = None) -> list[Any]:
    """Converts each operator, and gives the topology's outputs. `results` is filled with those of all variables.

    After a refusal it goes on with all that does not depend on it, and raises `Blocked` at the end. Behind a refusal,
    types still flow through the shape calculators.
    """
    if results is None:
        results = {}
    results.update(zip(topology.inputs, inputs, strict=True))
    blocked = False
    for operator in counted("converting", topology.operators):
        try:
            if operator.refusal or not all(variable in results for variable in operator.inputs):
                raise Blocked
            with _converting(op, operator):
                outputs = _convert(op, operator, [results[variable] for variable in operator.inputs])
        except Blocked:
            blocked = True
            _state_types(operator)
        else:
            results.update(zip(operator.outputs, outputs, strict=True))
    if blocked:
        raise Blocked
    return [results[variable] for _, variable in topology.outputs]


@contextlib.contextmanager
def _converting(op: Builder, operator: Operator) -> Iterator[None]:
    """Nodes are written on this operator's behalf, and an error becomes its refusal."""
    previous = op.operator
    op.operator = operator
    try:
        with op.writer.on_behalf_of(operator.path):
            yield
    except Exception as error:
        operator.refusal = explained(error)
        operator.cause = error
        raise Blocked from error
    finally:
        op.operator = previous


def _convert(op: Builder, operator: Operator, inputs: Sequence[object]) -> list[object]:
    """Calculates one operator's shapes, converts it, and holds the results to the types that were stated."""
    assert operator.convert is not None
    inputs = [_as_taken(operator, x) for x in inputs]
    stated: Sequence[Stated] = [None] * len(operator.outputs)
    if operator.calculate:
        stated = calculate_shapes(operator, [type_of_result(x) for x in inputs])

    made = operator.convert(op, operator.source, *inputs)
    results = list(made) if isinstance(made, list | tuple) else [made]
    if len(results) != len(operator.outputs):
        raise UnsupportedError(f"it gave {len(results)} outputs where {len(operator.outputs)} were parsed")
    if isinstance(made, Value | Table | Sparse) and (method := _main_method(operator)):
        results = [Answers(**{method: made})]

    for index, (variable, result) in enumerate(zip(operator.outputs, results, strict=True)):
        if isinstance(result, Answers):
            results[index] = _built_later(op, operator, variable, result, _by_method(operator, stated[index]))
        else:
            check_result(result, _main_type(operator, stated[index]))
            variable.type = type_of_result(result) or variable.type
    return results


def _as_taken(operator: Operator, x: object) -> object:
    """An input in the form that the operator's converter has asked for."""
    if operator.takes == "anything":
        return x
    if isinstance(x, Answers):
        x = x.table()
    if operator.takes == "tables" and isinstance(x, Value | Sparse):
        return Table.of(x)
    if operator.takes == "values" and isinstance(x, Table):
        return x.matrix()
    return x


def _built_later(
    op: Builder, operator: Operator, variable: Variable, answers: Answers, stated: Mapping[str, VariableType | None]
) -> Answers:
    """A method that is asked for later still counts as its own operator's work, in the graph where that stands."""
    blocks = list(op.writer.blocks)

    def run(method: str, build: Callable[[], Answer]) -> Answer:
        with op.writer.at(blocks), _converting(op, operator):
            result = build()
            check_result(result, stated.get(method))
        variable.type = variable.type or type_of_result(result)
        return result

    return OperatorAnswers(answers, run)


def _state_types(operator: Operator) -> None:
    """Gives the outputs of an operator that cannot be converted the types that its shape calculator states."""
    if operator.calculate is None:
        return
    # The conversion is refused already, and a calculator may be unable to work from an unknown type.
    with contextlib.suppress(Exception):
        stated = calculate_shapes(operator, [variable.type for variable in operator.inputs])
        for variable, types in zip(operator.outputs, stated, strict=True):
            variable.type = _main_type(operator, types) or variable.type


def _main_method(operator: Operator) -> str | None:
    """The method that a converter answers for if it returns a bare result. None if the source is no estimator."""
    if not isinstance(operator.kind, type):
        return None
    return next((method for method in MAIN_METHODS if hasattr(operator.source, method)), None)


def _by_method(operator: Operator, stated: Stated) -> Mapping[str, VariableType | None]:
    if isinstance(stated, Mapping):
        return stated
    return {_main_method(operator) or "": stated}


def _main_type(operator: Operator, stated: Stated) -> VariableType | None:
    if isinstance(stated, Mapping):
        return stated.get(_main_method(operator) or "") or next(iter(stated.values()), None)
    return stated
