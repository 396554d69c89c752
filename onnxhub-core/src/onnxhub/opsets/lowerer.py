"""A builder that writes each op of opset 21 in the form that the plan allows.

It tries the op's rules, and else writes the op as it is. Where the kernel for its dtype is missing, it takes the first
of these that works: an exact substitute dtype, the op's decomposition, or a narrower dtype, which counts as a loss.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, TensorType, Value, schemas
from onnxhub.ir.annotations import PADDED, VALUE_RANGE
from onnxhub.ir.schemas import ML, WRITTEN, Attributes, Signature
from onnxhub.ir.types import FLOAT64, INT64, Array, DType, DTypeLike, dtype_name
from onnxhub.ir.values import Inputs, Operand
from onnxhub.opsets import dtypes
from onnxhub.opsets.plan import Plan
from onnxhub.opsets.table import DECOMPOSITIONS, RULES, RuleFunction
from onnxhub.options import Options
from onnxhub.plugins.discovery import plugins

_NEGATIVE_AXES_SINCE = 11
_ONE_DTYPE_FOR_ALL_INPUTS = ("Pow", "BatchNormalization", "LayerNormalization")
"""These ops have a second type variable, but kernels only where it is the same type."""


@dataclass(frozen=True)
class Call:
    """An op as it is being lowered."""

    name: str
    domain: str
    inputs: Inputs
    attributes: Attributes
    types: Sequence[TensorType]
    """Of its outputs."""


class Loss(NamedTuple):
    """An op that is computed in a dtype that cannot hold all of its values."""

    name: str
    dtype: DType
    computed_in: DType


class Lowerer(Builder):
    """What a lowering rule gets as `op`: a builder whose every node is lowered in turn."""

    def __init__(self, plan: Plan, options: Options) -> None:
        super().__init__(options)
        self.plan = plan
        self.losses: list[Loss] = []
        self._calls: list[Call] = []
        """The ops that are being lowered, each on behalf of the one before."""
        self._decomposing: set[tuple[RuleFunction, str, DType]] = set()
        self._plugin_rules = [rule for target in plan.targets for rule in target.rules]
        self._plugin_rules += [rule for _, rules in plugins().ask("onnxhub_lowerings") for rule in rules]

    @property
    def name(self) -> str:
        """The op that the current rule is lowering."""
        return self._calls[-1].name

    @property
    def is_nested(self) -> bool:
        """Whether that op is written by a rule for one of the same name."""
        return len(self._calls) > 1 and self._calls[-2].name == self.name

    @property
    def results(self) -> Sequence[TensorType]:
        """The types of that op's outputs."""
        return self._calls[-1].types

    def old(
        self, name: str, /, *operands: Operand, outputs: Sequence[TensorType] | None = None, **attributes: Any
    ) -> list[Value]:
        """A node exactly as the plan's opset spells it. By default its outputs are those of the op being lowered."""
        domain = ML if schemas.signature(name, ML, self.plan.version(ML)) else ""
        signature = self._signature(name, domain)
        # An attribute that this version lacks is dropped later if it is at its default, and else refused.
        newer = {key: attributes.pop(key) for key in attributes.keys() - signature.attributes.keys()}
        attributes = schemas.coerce_attributes(signature, attributes) | newer
        call = Call(name, domain, self._operands(signature, operands), attributes, outputs or self.results)
        results = self._find_kernel(call, decomposition=None)
        _record_value_ranges(call, results)
        return results

    def known(self, x: Value, what: str) -> Array:
        """The content of an input that used to be an attribute. `what` names it, should it be no constant."""
        if x.const is None:
            raise UnsupportedError(f"{self.name} has {what} that only a run can tell")
        return x.const

    def take(self, x: Value, indices: Value, axis: int) -> Value:
        """Gather, for indices that are known not to be negative."""
        if axis < 0:
            axis += x.rank
        if x.const is not None and indices.const is not None:
            return self.constant(np.take(x.const, indices.const, axis))
        shape = None
        if x.shape is not None and indices.shape is not None:
            shape = (*x.dims[:axis], *indices.dims, *x.dims[axis + 1 :])
        return self.old("Gather", x, indices, axis=axis, outputs=[TensorType(x.dtype, shape)])[0]

    def wrapped(self, indices: Value, size: Value) -> Value:
        """Indices as int64, with the negative ones counted back from `size`."""
        never_negative = _is_never_negative(indices)
        indices = indices.astype(np.int64)
        if never_negative:
            return indices
        return indices + (indices < 0).astype(np.int64) * size

    def runs(self, name: str, dtype: DTypeLike) -> bool:
        """Whether the plan has this op with a kernel for this dtype."""
        signature = schemas.signature(name, "", self.plan.opset)
        return signature is not None and self.plan.has_kernel(signature, np.dtype(dtype))

    def _emit(
        self, name: str, domain: str, inputs: Inputs, attributes: Attributes, types: Sequence[TensorType]
    ) -> list[Value]:
        call = Call(name, domain, inputs, attributes, types)
        self._calls.append(call)
        try:
            results = self._lower(call)
        finally:
            self._calls.pop()
        for x, given in zip(results, types, strict=True):
            if x.const is None and x.raw.producer():
                x.refine(given.shape)
        _record_value_ranges(call, results)
        return results

    def _lower(self, call: Call) -> list[Value]:
        for function in self._rules_for(call):
            if (results := self._apply(function, call)) is not None:
                return results
        return self._find_kernel(call, DECOMPOSITIONS.get(call.name))

    def _rules_for(self, call: Call) -> list[RuleFunction]:
        """The rules that apply under the plan: those of targets and plugins, and then core's."""
        version = self.plan.version(call.domain)
        functions = [rule.function for rule in self._plugin_rules if rule.name == call.name and version < rule.below]
        for rule in RULES.get(call.name, ()):
            if version < rule.below and (rule.quirk is None or self.plan.has(rule.quirk)):
                functions.append(rule.function)
        return functions

    def _apply(self, function: RuleFunction, call: Call) -> list[Value] | None:
        """The outputs that a rule builds, or None if it declines."""
        # Two decompositions may each be written with the other's op, so one is not entered again for the same type.
        key = (function, call.name, call.types[0].dtype)
        if key in self._decomposing:
            return None
        if function is DECOMPOSITIONS.get(call.name):
            self._decomposing.add(key)
        try:
            result = function(self, *call.inputs, **call.attributes)
        finally:
            self._decomposing.discard(key)
        if isinstance(result, Value):
            return [result]
        if result is None or result is NotImplemented:
            return None
        return list(result)[: len(call.types)]

    def _signature(self, name: str, domain: str) -> Signature:
        if signature := schemas.signature(name, domain, self.plan.version(domain)):
            return signature
        raise UnsupportedError(f"{name} is not available")

    def _find_kernel(self, call: Call, decomposition: RuleFunction | None) -> list[Value]:
        """Writes the op in a dtype that the plan has a kernel for."""
        if not self.plan.version(call.domain):
            raise UnsupportedError(f"{call.name} of {call.domain} is not available")
        if call.domain not in WRITTEN:
            attributes = schemas.make_attributes(None, call.attributes)
            return self.writer.append(call.name, call.domain, call.inputs, attributes, call.types)
        signature = self._signature(call.name, call.domain)
        main_inputs = _main_inputs(signature, call)
        main_type = main_inputs[0].type if main_inputs else call.types[0]
        dtype = main_type.dtype

        # The snapshots of kernels do not cover sequences.
        takes_sequences = main_type.sequence or "Sequence" in call.name
        if self.plan.has_kernel(signature, dtype) or (takes_sequences and self.plan.has_op(call.name)):
            if call.name in dtypes.INT64_IN_FLOAT64 and dtype == INT64:
                return self._write_rounding_kernel(signature, call, main_inputs[0])
            return self._write(signature, call)

        usable = [other for other in dtypes.substitutes(dtype) if self.plan.has_kernel(signature, other)]
        needed = _needed_range(signature, call, dtype)
        for substitute in usable:
            if dtypes.holds(substitute, dtype, needed):
                return self._write_as(substitute, signature, call)
        if decomposition and (results := self._apply(decomposition, call)) is not None:
            return results
        if not self.plan.has_op(call.name):
            raise UnsupportedError(f"{call.name} is not available")
        if not usable:
            raise UnsupportedError(f"{call.name} is not available for {dtype_name(dtype)}")
        widest = max(usable, key=dtypes.capacity)
        self.losses.append(Loss(self._calls[0].name, dtype, widest))
        return self._write_as(widest, signature, call)

    def _write_rounding_kernel(self, signature: Signature, call: Call, x: Value) -> list[Value]:
        """For an int64 kernel that computes in float64. A sum is taken in halves that fit, and the rest is reported."""
        multiplies_dims = call.name == "ReduceProd" and x.items is not None
        result_range = dtypes.result_range(call.name, call.inputs, call.attributes)
        if multiplies_dims or dtypes.holds(FLOAT64, x.dtype, result_range):
            return self._write(signature, call)
        if call.name == "ReduceSum" and all(self.runs(name, x.dtype) for name in ("Add", "Sub", "Mul", "Div")):
            high = x / 2**32
            low = x - high * 2**32
            for half in (high, low):
                PADDED.set(half.raw, PADDED.get(x.raw))
            (high_sum,) = self._write(signature, replace(call, inputs=[high, *call.inputs[1:]]))
            (low_sum,) = self._write(signature, replace(call, inputs=[low, *call.inputs[1:]]))
            return [high_sum * 2**32 + low_sum]
        self.losses.append(Loss(self._calls[0].name, x.dtype, FLOAT64))
        return self._write(signature, call)

    def _write_as(self, dtype: DType, signature: Signature, call: Call) -> list[Value]:
        """Writes the op in another dtype, between casts."""
        variable = dtypes.main_variable(signature)
        inputs = list(call.inputs)
        for index, x in enumerate(inputs):
            if x is not None and (signature.input(index) == variable or call.name in _ONE_DTYPE_FOR_ALL_INPUTS):
                inputs[index] = x.astype(dtype)
        types = list(call.types)
        for index, given in enumerate(types):
            if signature.output(index) == variable:
                types[index] = TensorType(dtype, given.shape)
        attributes = dict(call.attributes)
        if isinstance(attributes.get("value"), np.ndarray):
            attributes["value"] = attributes["value"].astype(dtype)
        results = self._write(signature, Call(call.name, call.domain, inputs, attributes, types))
        return [x.astype(given.dtype) for x, given in zip(results, call.types, strict=True)]

    def _write(self, signature: Signature, call: Call) -> list[Value]:
        """Writes one node, or refuses it if this version of the op cannot say the same."""
        if len(call.inputs) > signature.schema.max_input or len(call.types) > signature.schema.max_output:
            raise UnsupportedError(
                f"{call.name} with {len(call.inputs)} inputs and {len(call.types)} outputs is not available"
            )
        has_sequences = any(given.sequence for given in (*call.types, *(x.type for x in call.inputs if x is not None)))
        if has_sequences and not _takes_sequences(signature):
            raise UnsupportedError(f"{call.name} is not available for sequences")
        attributes = schemas.make_attributes(signature, _attributes_for(signature, call))
        for index, x in enumerate(call.inputs):
            if x is not None and not x.type.sequence and x.dtype not in signature.allowed[signature.input(index)]:
                raise UnsupportedError(f"{call.name} is not available for {dtype_name(x.dtype)}")
        return self.writer.append(call.name, call.domain, call.inputs, attributes, call.types)


def _takes_sequences(signature: Signature) -> bool:
    constraints = signature.schema.type_constraints
    return any(name.startswith("seq(") for constraint in constraints for name in constraint.allowed_type_strs)


def _is_never_negative(indices: Value) -> bool:
    if producer := indices.raw.producer():
        return producer.op_type in ("ArgMax", "ArgMin", "TopK")
    return indices.const is not None and bool((indices.const >= 0).all())


def _main_inputs(signature: Signature, call: Call) -> list[Value]:
    """The inputs whose dtype picks the kernel."""
    variable = dtypes.main_variable(signature)
    if variable is None:
        return []
    return [x for index, x in enumerate(call.inputs) if x is not None and signature.input(index) == variable]


def _needed_range(signature: Signature, call: Call, dtype: DType) -> float:
    """The value range that a substitute for the op's dtype must hold."""
    needed = max(map(dtypes.value_range, _main_inputs(signature, call)), default=0)
    variable = dtypes.main_variable(signature)
    gives_same_dtype = any(signature.output(index) == variable for index in range(len(call.types)))
    # TopK's values are some of its input's. Its result range is that of its indices.
    if gives_same_dtype and call.name != "TopK":
        result_range = dtypes.result_range(call.name, call.inputs, call.attributes)
        needed = max(needed, min(result_range, dtypes.capacity(dtype)))
    return needed


def _record_value_ranges(call: Call, results: Sequence[Value]) -> None:
    for x in results:
        if x.dtype.kind in "iu" and x.raw.producer():
            result_range = dtypes.result_range(call.name, call.inputs, call.attributes)
            VALUE_RANGE.set(x.raw, min(dtypes.value_range(x), result_range))


def _attributes_for(signature: Signature, call: Call) -> Attributes:
    """The attributes that this version of the op has, with an axis counted from the front where it must be."""
    written = schemas.written_signature(call.name, call.domain)
    defaults = written.defaults if written else {}
    attributes = {}
    for name, value in call.attributes.items():
        if name in signature.attributes:
            attributes[name] = value
        elif value != defaults.get(name):
            raise UnsupportedError(f"{call.name} with {name}={value!r} is not available")

    if "axis" in signature.attributes and signature.schema.since_version < _NEGATIVE_AXES_SINCE:
        axis = attributes.get("axis", defaults.get("axis", 0))
        if axis < 0 and call.name == "OneHot":
            attributes["axis"] = axis + len(call.types[0].shape or ())
        elif axis < 0 and (first := call.inputs[0]) is not None:
            attributes["axis"] = axis + first.rank
    return attributes
