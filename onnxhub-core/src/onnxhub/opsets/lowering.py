"""A builder that writes each op of opset 21 in the form that the plan allows, by rule or by casting around a gap."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, TensorType, Value, schemas
from onnxhub.ir.annotations import PATH, VALUE_RANGE
from onnxhub.ir.graphs import bodies
from onnxhub.ir.rewriter import Rewriter
from onnxhub.ir.schemas import ML, WRITTEN, Signature
from onnxhub.ir.types import Array, DType, dtype_name
from onnxhub.opsets import dtypes
from onnxhub.opsets.plan import Plan
from onnxhub.opsets.table import RULES, STAND_INS
from onnxhub.options import Options
from onnxhub.plugins import Lowering
from onnxhub.plugins.discovery import plugins

_NEGATIVE_AXES_SINCE = 11


@dataclass(frozen=True)
class Call:
    """An op as it is being lowered."""

    name: str
    domain: str
    inputs: Sequence[Value | None]
    attributes: Mapping[str, Any]
    types: Sequence[TensorType]


def _with_reach(call: Call, results: list[Value]) -> list[Value]:
    for x in results:
        if x.dtype.kind in "iu" and x.raw.producer():
            VALUE_RANGE.set(x.raw, min(dtypes.reach(x), dtypes.result_reach(call.name, call.inputs, call.attributes)))
    return results


class Lowerer(Builder):
    """What a lowering rule gets as `op`."""

    def __init__(self, plan: Plan, options: Options) -> None:
        super().__init__(options)
        importlib.import_module("onnxhub.opsets.rules")
        self.plan = plan
        self.losses: list[tuple[str, DType, DType]] = []
        self._calls: list[Call] = []
        self._busy: set[tuple[Callable[..., Any], str, DType | None]] = set()
        self._foreign = [rule for target in plan.targets for rule in target.rules]
        self._foreign += [rule for _, rules in plugins().ask("onnxhub_lowerings") for rule in rules]

    @property
    def name(self) -> str:
        """The op that the current rule is lowering."""
        return self._calls[-1].name

    @property
    def results(self) -> Sequence[TensorType]:
        """The types of that op's outputs."""
        return self._calls[-1].types

    def old(
        self, name: str, /, *operands: Any, outputs: Sequence[TensorType] | None = None, **attributes: Any
    ) -> list[Value]:
        """A node exactly as the plan's opset spells it. By default its outputs are those of the op being lowered."""
        domain = ML if schemas.signature(name, ML, self.plan.version(ML)) else ""
        found = self._signature(name, domain)
        # An attribute that this version lacks is dropped later if it is at its default, and else refused.
        later = {key: attributes.pop(key) for key in attributes.keys() - found.attributes.keys()}
        attributes = schemas.coerce_attributes(found, attributes) | later
        call = Call(name, domain, self._operands(found, operands), attributes, outputs or self.results)
        return _with_reach(call, self._place(call, None))

    def known(self, x: Value, what: str) -> Array:
        """The content of an input that used to be an attribute."""
        if x.const is None:
            raise UnsupportedError(f"{self.name} has {what} that only a run can tell")
        return x.const

    def take(self, x: Value, indices: Value, axis: int) -> Value:
        """Gather, for indices that are known not to be negative."""
        axis = axis + x.rank if axis < 0 else axis
        if x.const is not None and indices.const is not None:
            return self.constant(np.take(x.const, indices.const, axis))
        known = x.shape is not None and indices.shape is not None
        shape = (*x.dims[:axis], *indices.dims, *x.dims[axis + 1 :]) if known else None
        return self.old("Gather", x, indices, axis=axis, outputs=[TensorType(x.dtype, shape)])[0]

    def wrapped(self, indices: Value, size: Value) -> Value:
        """Indices as int64, with the negative ones counted from the end."""
        source = indices.raw.producer()
        indices = indices.astype(np.int64)
        natural = (
            source.op_type in ("ArgMax", "ArgMin", "TopK")
            if source
            else indices.const is not None and (indices.const >= 0).all()
        )
        return indices if natural else indices + (indices < 0).astype(np.int64) * size

    def runs(self, name: str, dtype: Any) -> bool:
        """Whether the plan has this op with a kernel for this dtype."""
        found = schemas.signature(name, "", self.plan.opset)
        return found is not None and self._has_kernel(found, np.dtype(dtype))

    def _emit(
        self,
        name: str,
        domain: str,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, Any],
        types: Sequence[TensorType],
    ) -> list[Value]:
        self._calls.append(call := Call(name, domain, inputs, attributes, types))
        try:
            results = self._lower(call)
        finally:
            self._calls.pop()
        for x, given in zip(results, types, strict=True):
            if x.const is None and x.raw.producer():
                x.refine(given.shape)
        return _with_reach(call, results)

    def _lower(self, call: Call) -> list[Value]:
        version = self.plan.version(call.domain)
        foreign: list[Lowering] = [rule for rule in self._foreign if rule.name == call.name]
        for rule in (*foreign, *sorted(RULES.get(call.name, ()), key=lambda rule: rule.below)):
            if version < rule.below and (results := self._apply(rule.function, call)) is not None:
                return results
        return self._place(call, STAND_INS.get(call.name))

    def _apply(self, function: Callable[..., Any], call: Call) -> list[Value] | None:
        # Two rules may each be written with the other's op, so one is not entered again for the same types.
        key = (function, call.name, call.types[0].dtype)
        recursive = function in STAND_INS.values()
        if recursive and key in self._busy:
            return None
        self._busy.add(key)
        try:
            made = function(self, *call.inputs, **call.attributes)
        finally:
            self._busy.discard(key)
        if made is NotImplemented:
            return None
        return list(made)[: len(call.types)] if isinstance(made, list | tuple) else [made]

    def _signature(self, name: str, domain: str) -> Signature:
        if found := schemas.signature(name, domain, self.plan.version(domain)):
            return found
        raise UnsupportedError(f"{name} is not available")

    def _has_kernel(self, found: Signature, dtype: DType) -> bool:
        name, variable = found.schema.name, dtypes.main_variable(found)
        if any(name in target.missing_ops for target in self.plan.targets):
            return False
        return variable is None or (
            dtype in found.allowed[variable]
            and dtype_name(dtype) not in self.plan.gaps(name, found.schema.since_version)
        )

    def _place(self, call: Call, stand_in: Callable[..., Any] | None) -> list[Value]:
        if not self.plan.version(call.domain):
            raise UnsupportedError(f"{call.name} of {call.domain} is not available")
        if call.domain not in WRITTEN:
            return self.writer.append(
                call.name, call.domain, call.inputs, schemas.make_attributes(None, call.attributes), call.types
            )
        found = self._signature(call.name, call.domain)
        variable = dtypes.main_variable(found)
        inputs = [x for i, x in enumerate(call.inputs) if x is not None and found.inputs and found.input(i) == variable]
        main: Any = inputs[0].type if inputs else call.types[0]
        if main.sequence or "Sequence" in call.name or self._has_kernel(found, main.dtype):
            rounds = call.name in dtypes.INT64_IN_FLOAT64 and main.dtype == np.int64
            return self._mind_rounding(found, call, inputs[0]) if rounds else self._write(found, call)
        usable = [dtype for dtype in dtypes.candidates(main.dtype) if self._has_kernel(found, dtype)]
        needed = max([0, *map(dtypes.reach, inputs)])
        if any(found.output(i) == variable for i in range(len(call.types))) and call.name != "TopK":
            needed = max(
                needed, min(dtypes.result_reach(call.name, call.inputs, call.attributes), dtypes.capacity(main.dtype))
            )
        if exact := [dtype for dtype in usable if dtypes.holds(dtype, main.dtype, needed)]:
            return self._in_type(found, call, exact[0])
        if stand_in and (results := self._apply(stand_in, call)) is not None:
            return results
        if not usable:
            raise UnsupportedError(f"{call.name} is not available for {dtype_name(main.dtype)}")
        self.losses.append((self._calls[0].name, main.dtype, widest := max(usable, key=dtypes.capacity)))
        return self._in_type(found, call, widest)

    def _mind_rounding(self, found: Signature, call: Call, x: Value) -> list[Value]:
        """For an int64 kernel that computes in float64. A sum is taken in halves that fit, and the rest is reported."""
        inside = np.dtype(np.float64)
        of_sizes = call.name == "ReduceProd" and x.items is not None
        if of_sizes or dtypes.holds(inside, x.dtype, dtypes.result_reach(call.name, call.inputs, call.attributes)):
            return self._write(found, call)
        if call.name == "ReduceSum" and all(self.runs(name, x.dtype) for name in ("Add", "Sub", "Mul", "Div")):
            high = x / 2**32
            (highs,), (lows,) = (
                self._write(found, replace(call, inputs=[half, *call.inputs[1:]])) for half in (high, x - high * 2**32)
            )
            return [highs * 2**32 + lows]
        self.losses.append((self._calls[0].name, x.dtype, inside))
        return self._write(found, call)

    def _in_type(self, found: Signature, call: Call, dtype: DType) -> list[Value]:
        variable = dtypes.main_variable(found)
        # These ops have a second type variable, but kernels only where it is the same type.
        along = call.name in ("Pow", "BatchNormalization", "LayerNormalization")
        inputs = [
            x.astype(dtype) if x is not None and (along or found.input(i) == variable) else x
            for i, x in enumerate(call.inputs)
        ]
        types = [TensorType(dtype, t.shape) if found.output(i) == variable else t for i, t in enumerate(call.types)]
        attributes = {
            k: v.astype(dtype) if k == "value" and isinstance(v, np.ndarray) else v for k, v in call.attributes.items()
        }
        results = self._write(found, Call(call.name, call.domain, inputs, attributes, types))
        return [x.astype(given.dtype) for x, given in zip(results, call.types, strict=True)]

    def _write(self, found: Signature, call: Call) -> list[Value]:
        schema, written = found.schema, schemas.signature(call.name, call.domain, WRITTEN[call.domain])
        if len(call.inputs) > schema.max_input or len(call.types) > schema.max_output:
            raise UnsupportedError(
                f"{call.name} with {len(call.inputs)} inputs and {len(call.types)} outputs is not available"
            )
        attributes = dict(call.attributes)
        graphs = [value for value in attributes.values() if isinstance(value, ir.Graph)]
        if self.plan.has("simple bodies") and any(bodies(node) for graph in graphs for node in graph):
            raise UnsupportedError(f"{call.name} with an If or Loop inside is not available")
        for name in attributes.keys() - found.attributes.keys():
            if written is None or attributes.pop(name) != written.defaults.get(name):
                raise UnsupportedError(f"{call.name} with {name}={call.attributes[name]!r} is not available")
        first = call.inputs[0] if call.inputs else None
        axis = attributes.get("axis", written.defaults.get("axis", 0) if written else 0)
        if (
            axis < 0
            and schema.since_version < _NEGATIVE_AXES_SINCE
            and "axis" in found.attributes
            and first is not None
        ):
            attributes["axis"] = axis + (len(call.types[0].shape or ()) if call.name == "OneHot" else first.rank)
        for index, x in enumerate(call.inputs):
            if x is not None and not x.type.sequence and x.dtype not in found.allowed[found.input(index)]:
                raise UnsupportedError(f"{call.name} is not available for {dtype_name(x.dtype)}")
        return self.writer.append(
            call.name, call.domain, call.inputs, schemas.make_attributes(found, attributes), call.types
        )


class Lowered(Rewriter):
    """A graph taken to a plan. It goes on past a node that it cannot lower, so that all such nodes are found."""

    op: Lowerer

    def __init__(self, graph: ir.Graph, plan: Plan, options: Options) -> None:
        super().__init__(Lowerer(plan, options))
        self.blocked: dict[tuple[str, str], None] = {}
        """The path of each operator in the way, with the reason."""
        self.narrowed: dict[ir.Node, tuple[str, DType, DType]] = {}
        self.graph = self.run(graph)
        if plan.has("inputs read outside bodies"):
            for raw in self.graph.inputs:
                if not any(node.graph is self.graph for node in raw.consumers()):
                    self.op.writer.append("Identity", "", [self.op.writer.wrap(raw)], [], [self.type(raw)])

    def node(self, node: ir.Node, inputs: Sequence[Value | None], attributes: Mapping[str, Any]) -> Sequence[Value]:
        self.op.losses.clear()
        try:
            results = super().node(node, inputs, attributes)
        except UnsupportedError as error:
            self.blocked[PATH.get(node), str(error)] = None
            return self.op.writer.append(
                node.op_type, node.domain, inputs, [], [self.type(raw) for raw in node.outputs]
            )
        if self.op.losses:
            self.narrowed[node] = self.op.losses[0]
        return results
