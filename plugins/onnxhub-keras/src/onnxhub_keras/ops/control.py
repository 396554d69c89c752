"""Branches and loops. Their functions take and give nested lists and dicts of values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub_keras.network import leaves, map_leaves
from onnxhub_keras.ops.table import operation, tensor

Function = Callable[..., Any]


def _flat(op: Builder, tree: Any, like: Sequence[Value] = ()) -> list[Value]:
    given = [leaf for leaf in leaves(tree) if leaf is not None]
    return [tensor(op, leaf, like[place].dtype if like else None) for place, leaf in enumerate(given)]


def _nested(like: Any, values: Sequence[Value]) -> Any:
    rest = iter(values)
    return map_leaves(lambda leaf: None if leaf is None else next(rest), like)


@operation("cond")
def cond(op: Builder, pred: Any, true_fn: Function, false_fn: Function) -> Any:
    made = []

    def branch(function: Function) -> list[Value]:
        made.append(function())
        return _flat(op, made[-1])

    results = op.if_(tensor(op, pred, bool), lambda: branch(true_fn), lambda: branch(false_fn))
    return _nested(made[-1], results)


@operation("switch")
def switch(op: Builder, index: Any, branches: Sequence[Function], *operands: Any) -> Any:
    first, *rest = branches
    if not rest:
        return first(*operands)
    place = tensor(op, index)
    return cond(op, place <= 0, lambda: first(*operands), lambda: switch(op, place - 1, rest, *operands))


@operation("while_loop")
def while_loop(op: Builder, cond: Function, body: Function, loop_vars: Any, maximum_iterations: Any = None) -> Any:
    def apply(function: Function, state: Sequence[Value]) -> Any:
        given = _nested(loop_vars, state)
        return function(*given) if isinstance(loop_vars, list | tuple) else function(given)

    def turn(_: Value, *state: Value) -> Step:
        following = _flat(op, apply(body, state), state)
        return Step(following, condition=tensor(op, apply(cond, following), bool))

    start = _flat(op, loop_vars)
    going = tensor(op, apply(cond, start), bool)
    return _nested(loop_vars, op.loop(turn, start, trips=maximum_iterations, condition=going))


@operation("fori_loop")
def fori_loop(op: Builder, lower: Any, upper: Any, body_fun: Function, init_val: Any) -> Any:
    first, last = tensor(op, lower, np.int32), tensor(op, upper, np.int32)

    def turn(index: Value, *state: Value) -> Step:
        return Step(_flat(op, body_fun(index.astype(np.int32) + first, _nested(init_val, state)), state))

    return _nested(init_val, op.loop(turn, _flat(op, init_val), trips=op.Max(last - first, 0)))


@operation("scan")
def scan(
    op: Builder, f: Function, init: Any, xs: Any = None, length: Any = None, reverse: bool = False, unroll: Any = 1
) -> Any:
    start, made = _flat(op, init), []
    sequences = [x[::-1] if reverse else x for x in _flat(op, xs)] or [op.Range(0, tensor(op, length), 1)]

    def turn(*given: Value) -> Step:
        carry, output = f(_nested(init, given[: len(start)]), _nested(xs, given[len(start) :]))
        made.append(output)
        return Step(_flat(op, carry, start), _flat(op, output))

    results = op.scan(turn, start, sequences)
    stacked = [y[::-1] if reverse else y for y in results[len(start) :]]
    return _nested(init, results[: len(start)]), _nested(made[-1], stacked)


@operation("map", "vectorized_map")
def map_(op: Builder, f: Function, xs: Any) -> Any:
    return scan(op, lambda _, item: (None, f(item)), None, xs)[1]
