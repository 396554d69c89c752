"""Gives a graph two inputs, `numbers` and `strings`, in place of one for each column.

- `numbers` is float32 if that holds every member, and else float64. An integer's column is checked to hold one.
- Where the graph joins columns again, it takes them from the matrix in one piece, so that no column costs a node.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UsageError
from onnxhub.interface import Interface
from onnxhub.ir import STRING, Builder, TensorType, Value
from onnxhub.ir.annotations import BEYOND_THE_FILE
from onnxhub.ir.packing import Packing, port_for, width_of
from onnxhub.ir.rewriter import Rewriter, finish
from onnxhub.ir.schemas import Attributes
from onnxhub.ir.types import FLOAT32, DType, type_of
from onnxhub.ir.values import Inputs
from onnxhub.options import Options

_NO_TIME = np.iinfo(np.int64).min


class _Columns(NamedTuple):
    """What a value is: these columns of a packed input, in the value's own type."""

    matrix: Value
    places: Sequence[int]


def plan_packing(graph: ir.Graph, clocks: Collection[str], *, is_narrowed: bool) -> Packing:
    """With `is_narrowed`, the file is to hold no float64."""
    members: dict[str, dict[str, TensorType]] = {"numbers": {}, "strings": {}}
    for raw in graph.inputs:
        name, given = raw.name or "", type_of(raw)
        if name in clocks:
            continue
        shape = given.shape or ()
        if len(shape) not in (1, 2) or isinstance(shape[0], int) or not all(isinstance(n, int) for n in shape[1:]):
            raise UsageError(f"--pack-inputs is for a table's columns, and {name} is {given}: drop it")
        members[port_for(given)][name] = given
    members = {port: inputs for port, inputs in members.items() if inputs}
    if taken := [raw.name for raw in graph.outputs if raw.name in members]:
        raise UsageError(f"--pack-inputs needs the name {taken[0]}, which an output has: use --rename-outputs")

    ports = {}
    for port, inputs in members.items():
        dtype = STRING
        if port == "numbers":
            dtype = FLOAT32 if is_narrowed else np.result_type(FLOAT32, *(given.dtype for given in inputs.values()))
        ports[port] = TensorType(dtype, ("N", sum(map(width_of, inputs.values()))))
    return Packing(ports, members)


def pack_inputs(graph: ir.Graph, packing: Packing, interface: Interface, options: Options) -> ir.Graph:
    """A copy of the graph that takes the packed inputs, and the clock if it reads one."""
    op, datetimes = Builder(options), interface.datetimes
    packer = _Packer(op)
    values: dict[str, Value] = {}
    for port, inputs in packing.members.items():
        matrix = op.input(port, packing.ports[port])
        starts = itertools.accumulate(map(width_of, inputs.values()), initial=0)
        places = {
            name: range(start, start + width_of(given))
            for (name, given), start in zip(inputs.items(), starts, strict=False)
        }
        _require_integers(matrix, inputs, places, datetimes)
        for (name, given), x in zip(inputs.items(), _apart(matrix, list(places.values())), strict=True):
            values[name] = packer.member(x, _Columns(matrix, places[name]), given, is_time=name in datetimes)
    values |= {
        name: op.input(name, type_of(raw)) for raw in graph.inputs if (name := raw.name or "") in interface.clocks
    }
    results = packer.body(graph)(*(values[raw.name or ""] for raw in graph.inputs))
    return finish(op, results, [raw.name for raw in graph.outputs])


def _picked(columns: _Columns) -> Value:
    matrix, places = columns.matrix, list(columns.places)
    if places == list(range(width_of(matrix.type))):
        return matrix
    return matrix.op.Gather(matrix, places, axis=1)


def _apart(matrix: Value, places: Sequence[range]) -> Sequence[Value]:
    """Strings are mostly read one by one, and so are split in one node. Of the numbers, few are."""
    if matrix.dtype == STRING and len(places) > 1:
        return matrix.op.node("Split", matrix, list(map(len, places)), axis=1, outputs=len(places))
    return [_picked(_Columns(matrix, own)) for own in places]


def _require_integers(
    matrix: Value, inputs: Mapping[str, TensorType], places: Mapping[str, range], datetimes: Collection[str]
) -> None:
    """A cast would make some integer of a fraction or of NaN."""
    whole = [name for name, given in inputs.items() if given.dtype.kind in "biu" and name not in datetimes]
    if not whole:
        return
    x = _picked(_Columns(matrix, [place for name in whole for place in places[name]]))
    limits = np.array([_limits(inputs[name].dtype, matrix.dtype) for name in whole for _ in places[name]], matrix.dtype)
    nearest = x.op.Min(x.op.Max(x.op.Floor(x), limits[:, 0]), limits[:, 1])
    cause = f"{BEYOND_THE_FILE}a column of integers has a gap, a fraction, or a value that is too large"
    x.op.require(x.op.Equal(nearest, x), cause)


def _limits(own: DType, packed: DType) -> tuple[int, int]:
    """The integers that both types hold."""
    if own.kind == "b":
        return 0, 1
    exact = 2 ** (np.finfo(packed).nmant + 1) - 1
    return max(np.iinfo(own).min, -exact), min(np.iinfo(own).max, exact)


class _Packer(Rewriter):
    def __init__(self, op: Builder) -> None:
        super().__init__(op)
        self.columns: dict[ir.Value, _Columns] = {}
        self.members: set[ir.Value] = set()

    def member(self, x: Value, columns: _Columns, given: TensorType, *, is_time: bool) -> Value:
        """What stands for one of the graph's own inputs. `x` is its columns as they are packed."""
        if is_time:
            x = self._times(x)
        else:
            x = x.astype(given.dtype)
            self.columns[x.raw] = columns
            self.members.add(x.raw)
        return x if len(given.shape or ()) == 2 else x[:, 0]

    def _times(self, x: Value) -> Value:
        """NaN is a missing time, as the lowest integer is."""
        op = self.op
        is_there = x > float(_NO_TIME)
        _, largest = _limits(np.dtype(np.int64), x.dtype)
        op.require(
            ~(is_there & (abs(x) > float(largest))), f"{BEYOND_THE_FILE}a time is too far from 1970 to be packed"
        )
        return op.Where(is_there, op.Where(is_there, x, 0.0).astype(np.int64), _NO_TIME)

    def node(self, node: ir.Node, inputs: Inputs, attributes: Attributes) -> Sequence[Value]:
        present = [x for x in inputs if x is not None]
        if node.op_type == "Concat" and attributes["axis"] in (1, -1) and present[0].shape and present[0].rank == 2:
            return super().node(node, self._in_runs(present), attributes)
        results = super().node(node, inputs, attributes)
        if node.op_type == "Cast" and results[0].dtype.kind == "f" and present[0].raw in self.members:
            self.columns[results[0].raw] = self.columns[present[0].raw]
        return results

    def _in_runs(self, parts: Sequence[Value]) -> list[Value]:
        """The parts of a Concat, with each run of one matrix's columns as one part."""
        joined = []
        for is_packed, run in itertools.groupby(parts, lambda x: x.raw in self.columns):
            values = list(run)
            if not is_packed:
                joined += values
                continue
            places = [place for x in values for place in self.columns[x.raw].places]
            joined.append(_picked(_Columns(self.columns[values[0].raw].matrix, places)).astype(values[0].dtype))
        return joined
