"""If, Case and While. Their blocks come as topologies in the operator's attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Dim, Step, Topology, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.lists import TensorList, at_least, with_items
from onnxhub_tf.ops.operands import Size, long, scalar, zero_of
from onnxhub_tf.ops.slicing import to_bool
from onnxhub_tf.ops.table import Complex, converts


@dataclass(frozen=True)
class Body:
    """A block, and where the outer values that it reads stand among its operator's inputs."""

    topology: Topology
    captures: slice

    def build(self, op: Builder, inputs: Sequence[Any], *arguments: Any) -> list[Any]:
        return op.inline(self.topology, *arguments, *inputs[self.captures])


@dataclass(frozen=True)
class ListLayout:
    """How a list that has items crosses the border of a block: as their tensor, and their shapes if ragged."""

    dtype: DType
    dims: tuple[Dim, ...]
    ragged: bool


def _form(x: Any) -> ListLayout | None:
    if isinstance(x, TensorList) and x.items is not None:
        return ListLayout(x.items.dtype, x.items.dims[1:], x.shapes is not None)
    return None


def _common(a: ListLayout | None, b: ListLayout | None) -> ListLayout | None:
    if a is None or b is None:
        # A blank list gets its zeros before their dims are known, unless those are fixed.
        written = a or b
        return written and replace(written, ragged=written.ragged or not all(isinstance(d, int) for d in written.dims))
    return replace(a, ragged=a.ragged or b.ragged)


def _in_form(op: Builder, x: Any, form: ListLayout | None) -> Any:
    if form is None:
        return x
    dims: list[Size] = [dim if isinstance(dim, int) else 0 for dim in form.dims]
    return with_items(op, x, form.dtype, dims, form.ragged)


def _tensors(values: Sequence[Any]) -> list[Value]:
    found: list[Value] = []
    for x in values:
        if isinstance(x, TensorList):
            found += [x.count] if x.items is None else [x.items] if x.shapes is None else [x.items, x.shapes]
        elif isinstance(x, Value | Complex):
            found += [x] if isinstance(x, Value) else x
        else:
            raise UnsupportedError("it chooses between tables at run time: look up in each branch instead")
    return found


def _rebuilt(like: Sequence[Any], tensors: Sequence[Value]) -> list[Any]:
    rest = iter(tensors)

    def take(x: Any) -> Any:
        if not isinstance(x, TensorList):
            return Complex(next(rest), next(rest)) if isinstance(x, Complex) else next(rest)
        if x.items is None:
            return replace(x, count=next(rest), element=_fixed(x))
        return replace(x.holding(next(rest), None if x.shapes is None else next(rest)), element=_fixed(x))

    return [take(x) for x in like]


def _fixed(x: TensorList) -> Any:
    """The declared dims that mean the same on both sides of the border."""
    return x.element and tuple(dim if isinstance(dim, int) else None for dim in x.element)


def _bodies(op: Builder) -> list[Body]:
    assert op.operator is not None
    return list(op.operator.attributes["bodies"])


def _either(
    op: Builder, condition: Value, then: Callable[[], list[Any]], otherwise: Callable[[], list[Any]]
) -> list[Any]:
    if condition.const is not None:
        return then() if condition.const.item() else otherwise()
    forms: list[ListLayout | None] = []
    made: list[list[Any]] = []

    def branch(build: Callable[[], list[Any]]) -> list[Value]:
        results = build()
        made.append([_in_form(op, x, form) for x, form in zip(results, forms or [None] * len(results), strict=True)])
        if _layouts(made[-1]) != _layouts(made[0]):
            # This If only finds the layout, and its results are dropped.
            return [op.constant(zero_of(x.dtype), x.dtype) for x in _tensors(made[0])]
        return _tensors(made[-1])

    results = op.if_(condition, partial(branch, then), partial(branch, otherwise))
    if _layouts(made[0]) != _layouts(made[1]):
        forms += [_common(_form(a), _form(b)) for a, b in zip(*made, strict=True)]
        made.clear()
        results = op.if_(condition, partial(branch, then), partial(branch, otherwise))
    return _rebuilt(made[0], results)


def _layouts(values: Sequence[Any]) -> list[bool | None]:
    return [None if form is None else form.ragged for form in map(_form, values)]


@converts("If", anything=True)
def if_(op: Builder, *inputs: Any) -> list[Any]:
    then, otherwise = (partial(body.build, op, inputs) for body in _bodies(op))
    return _either(op, to_bool(op, inputs[0]), then, otherwise)


@converts("Case", anything=True)
def case(op: Builder, *inputs: Any) -> list[Any]:
    """An index out of range takes the last branch. Halving keeps many branches from nesting deep."""
    bodies, index = _bodies(op), scalar(long(inputs[0]))
    index = op.Where(index < 0, len(bodies), index)

    def among(first: int, stop: int) -> list[Any]:
        if stop - first == 1:
            return bodies[first].build(op, inputs)
        middle = (first + stop) // 2
        return _either(op, index < middle, partial(among, first, middle), partial(among, middle, stop))

    return among(0, len(bodies))


def filled_with(op: Builder, blank: TensorList, rows: Value) -> TensorList:
    return at_least(op, blank.holding(rows, None), blank.count)


def trip_count(op: Builder, limits: Sequence[Value]) -> Value:
    return reduce(lambda a, b: a if a is b else op.Min(a, b), (scalar(long(limit)) for limit in limits))


@converts("While", anything=True)
def while_(op: Builder, *inputs: Any, variables: int, limits: int, scanned: list[int]) -> list[Any]:
    """After the variables' first values come the limits of a loop that only counts: see `patterns.loops`.

    For each `scanned` variable, a blank list, the body gives the next item instead of the list.
    """
    condition, body = _bodies(op)
    carried = [port for port in range(variables) if port not in scanned]
    start = [inputs[port] for port in carried]
    trips = trip_count(op, inputs[variables : variables + limits]) if limits else None
    after: list[Any] = []

    def every(state: Sequence[Any], others: Sequence[Any]) -> list[Any]:
        by_port = dict(zip([*carried, *scanned], [*state, *others], strict=True))
        return [by_port[port] for port in range(variables)]

    blanks = [inputs[port] for port in scanned]

    def goes_on(state: Sequence[Any]) -> Value | None:
        return None if limits else to_bool(op, condition.build(op, inputs, *every(state, blanks))[0])

    def turn(_: Value, *tensors: Value) -> Step:
        state = _rebuilt(start, tensors)
        results = body.build(op, inputs, *every(state, blanks))
        after[:] = [results[port] for port in carried]
        after[:] = [_in_form(op, x, _form(before)) for x, before in zip(after, state, strict=True)]
        # Where a list's form changed, this Loop only finds the layout, and its results are dropped.
        following = after if _layouts(after) == _layouts(start) else state
        return Step(_tensors(following), [results[port] for port in scanned], goes_on(following))

    while True:
        results = op.loop(turn, _tensors(start), trips=trips, condition=goes_on(start))
        if _layouts(after) == _layouts(start):
            break
        start = [_in_form(op, x, _common(_form(x), _form(y))) for x, y in zip(start, after, strict=True)]
    rows = results[len(results) - len(scanned) :]
    return every(_rebuilt(start, results), [filled_with(op, *pair) for pair in zip(blanks, rows, strict=True)])
