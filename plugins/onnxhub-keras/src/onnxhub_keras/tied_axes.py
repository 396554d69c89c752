"""Gives one name to the free axes of inputs that the model needs to be equally long, such as tokens and their mask."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping

from onnxhub.ir import Builder, TensorType, Variable
from onnxhub.plugins import Scope

_ITEM_BY_ITEM = ("Add", "And", "Concat", "Div", "Equal", "Max", "Min", "Mul", "Or", "Sub", "Sum", "Where")


def tie_axes(scope: Scope, inputs: Mapping[str, Variable]) -> None:
    """Converts on trial, and joins the names that meet. Those given with --inputs stay, and so does a batch's."""
    sizes = _sample_sizes(scope, inputs)
    owners = {
        dim: name
        for name, variable in inputs.items()
        for axis, dim in enumerate(_type(variable).shape or ())
        if axis and isinstance(dim, str) and dim == f"{name}_dim{axis}"
    }
    names = list(owners)
    while len({owners[name] for name in names}) > 1:
        renamed: dict[object, str] = {}
        for meeting in _meetings(scope, names):
            first, *others = (renamed.get(name, name) for name in meeting)
            for other in others:
                if owners[other] != owners[first] and sizes.get(other) == sizes.get(first) and other not in renamed:
                    renamed = {old: first if new == other else new for old, new in renamed.items()} | {other: first}
        if not renamed:
            return
        names = [name for name in names if name not in renamed]
        for variable in inputs.values():
            given = _type(variable)
            variable.type = TensorType(given.dtype, [renamed.get(dim, dim) for dim in given.shape or ()])


def _type(variable: Variable) -> TensorType:
    assert isinstance(variable.type, TensorType)
    return variable.type


def _sample_sizes(scope: Scope, inputs: Mapping[str, Variable]) -> dict[str, int]:
    arrays = scope.sample.arrays if scope.sample else {}
    if not all(isinstance(key, str) for key in arrays):
        arrays = dict(zip(inputs, arrays.values(), strict=False))
    return {f"{name}_dim{axis}": size for name, array in arrays.items() for axis, size in enumerate(array.shape)}


def _meetings(scope: Scope, names: Collection[str]) -> Iterator[list[str]]:
    """The names that lie on one axis of a node that works item by item, in the order of the inputs."""
    op = Builder(scope.options)
    values = [op.input(variable.name, _type(variable)) for variable in scope.topology.inputs]
    try:
        op.inline(dataclasses.replace(scope.topology, outputs=[]), *values)
    except Exception:  # the conversion itself reports what is wrong
        return
    for node in op.graph:
        if node.op_type not in _ITEM_BY_ITEM:
            continue
        shapes = [list(map(str, x.shape)) for x in node.inputs if x is not None and x.shape is not None]
        rank = max(map(len, shapes), default=0)
        joined = (node.attributes.get_int("axis") or 0) % rank if node.op_type == "Concat" else None
        for axis in range(rank):
            dims = {shape[axis - rank] for shape in shapes if rank - axis <= len(shape)}
            if axis != joined and len(meeting := [name for name in names if name in dims]) > 1:
                yield meeting
