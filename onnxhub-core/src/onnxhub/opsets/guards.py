"""Writes the guards of a graph as nodes that fail, in forms that optimisers keep and that no runtime passes over.

ONNX has no op that raises. An error quotes the name of its node, so the node that fails is named after the cause.

- In general, a Gather reads a table of a single one at the count of faults. Where that does not fail, as on CUDA and
  OpenVINO, it reads 0. The result is the step of a Slice of an output, and a step of 0 fails everywhere. onnxslim drops
  a Reshape that changes nothing, but not a Slice whose end is computed.
- Many guards are counted together first, and told apart in an If that only a faulty batch enters.
- Nearly every table model checks for gaps and infinities, so that has a shorter form: a matrix is multiplied by
  `[1]`, or else by an empty vector.
- If all outputs are floats, a row with a gap gets NaN in each, and the other rows keep their answers.
- TensorRT cannot fail. There a rejected row's floats are NaN, and its integers are the lowest int32.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Builder, TensorType, Value
from onnxhub.ir.annotations import Check
from onnxhub.ir.graphs import known, made_by
from onnxhub.ir.schemas import attributes_of
from onnxhub.ir.types import BOOL, FLOAT32, FLOAT64, INT64, STRING, type_of
from onnxhub.ir.writer import Guard
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.targets.quirks import Quirk

NO_CLASS = np.iinfo(np.int32).min
"""The integers of a rejected row, where the runtime cannot fail."""

_FEW_CAUSES = 3
"""Up to so many, a Gather for each is quicker than an If."""
_SHORT_FORMS_SINCE = 13
_SLICE_STEPS_SINCE = 10
_EXPAND_SINCE = 8
_COMPUTED_TILES_SINCE = 6
_NO_SIZE = -2
_END = np.iinfo(np.int32).max


def enforce_guards(op: Lowerer, results: Sequence[Value]) -> list[Value]:
    """The results of the block that is being written, made to depend on its guards."""
    guards = list(op.writer.block.guards.values())
    op.writer.block.guards.clear()
    outputs = list(results)
    if not guards:
        return outputs
    if op.plan.has(Quirk.TENSORRT_RESTRICTIONS):
        return _marked_in_rows(op, outputs, guards)

    by_nan = [guard for guard in guards if _can_give_nan(op, guard, outputs)]
    for guard in by_nan:
        with op.writer.on_behalf_of(guard.path):
            outputs = [_nan_in_rows(op, x, guard.x) for x in outputs]
    failing = [guard for guard in guards if guard not in by_nan]
    if failing:
        place = _place_of_anchor(outputs, failing)
        outputs[place] = _failing(op, outputs[place], failing).refine(outputs[place].shape)
    return outputs


def _place_of_anchor(outputs: Sequence[Value], guards: Sequence[Guard]) -> int:
    """The first tensor, unless it holds strings, which are slow to copy, or another allows the shortest form."""
    wants_columns = all(guard.rule.check is not Check.FAULTS for guard in guards)

    def drawbacks(place: int) -> tuple[bool, bool]:
        return outputs[place].dtype == STRING, wants_columns and not _has_float_columns(outputs[place])

    return min((place for place, x in enumerate(outputs) if not x.type.sequence), key=drawbacks)


def _has_float_columns(x: Value) -> bool:
    """Whether its last dim is fixed and over 1, so that it cannot be multiplied by an empty vector."""
    return x.dtype.kind == "f" and bool(x.shape) and isinstance(width := x.dims[-1], int) and width > 1


def _failing(op: Lowerer, x: Value, guards: Sequence[Guard]) -> Value:
    if (node := made_by(x.raw, "DequantizeLinear")) is not None and node.graph is op.writer.block.graph:
        # onnxruntime would move this node past a Slice, and for int8 then fail to load the file.
        stored, *parameters = (op.writer.wrap(raw) for raw in node.inputs if raw is not None)
        inputs = [_failing(op, stored, guards).refine(stored.shape), *parameters]
        return op.writer.emit("DequantizeLinear", "", inputs, attributes_of(node), [x.type])[0]
    if x.shape is None:
        return op.Reshape(_failing(op, op.Reshape(x, [-1]), guards), op.Shape(x))
    if x.shape == ():
        return op.Squeeze(_failing(op, op.Unsqueeze(x, [0]), guards), [0])
    if _has_short_forms(op) and all(guard.rule.check is not Check.FAULTS for guard in guards):
        return _failing_in_short(op, x, guards)
    one = _one_unless_faulty(op, guards)
    if op.plan.opset >= _SLICE_STEPS_SINCE:
        return _sliced(op, x, one)
    if op.plan.opset >= _EXPAND_SINCE:
        # OpenVINO drops an Expand whose result's shape it knows, which it does unless a dim is 1.
        deeper = op.Unsqueeze(x, [x.rank])
        (expanded,) = op.writer.emit("Expand", "", [deeper, one * (1 - _NO_SIZE) + _NO_SIZE], {}, [deeper.type])
        return op.Squeeze(expanded, [x.rank])
    zero = op.Squeeze(1 - one, [0])
    if op.plan.opset >= _COMPUTED_TILES_SINCE:
        # A pair that is repeated no times cannot be added to another.
        pair = op.constant([0, 1], FLOAT32)
        zero = op.ReduceMin(op.Tile(pair, one) + pair, keepdims=0).astype(INT64)
    return op.take(op.Unsqueeze(x, [0]), zero, 0)


def _has_short_forms(op: Lowerer) -> bool:
    return op.plan.is_for_onnxruntime and op.plan.opset >= _SHORT_FORMS_SINCE and not op.writer.in_body


def faults_of(op: Builder, guard: Guard) -> Value:
    x, check = guard.x, guard.rule.check
    if check is Check.FINITE:
        return op.IsNaN(x - x)
    if check is Check.NO_INFINITY:
        return op.IsInf(x)
    return x < 0 if check is Check.KNOWN_CODES else x


def count_true(op: Builder, faults: Sequence[Value]) -> Value:
    """How many items are true, as an int32 scalar. Tensors with rows of one shape are counted at once."""
    groups: dict[object, list[Value]] = defaultdict(list)
    for x in faults:
        has_fixed_rows = bool(x.shape) and all(isinstance(dim, int) for dim in x.dims[1:])
        groups[x.dims[1:] if has_fixed_rows else x.raw].append(x)
    joined = [group[0] if len(group) == 1 else op.Concat(*group, axis=0) for group in groups.values()]
    return functools.reduce(op.Add, [op.ReduceSum(x.astype(np.int32), keepdims=0) for x in joined])


def _faults_by_cause(op: Lowerer, guards: Sequence[Guard]) -> dict[str, list[Value]]:
    causes = defaultdict(list)
    for guard in guards:
        with op.writer.on_behalf_of(guard.path):
            causes[guard.rule.node_name(guard.path)].append(faults_of(op, guard))
    return causes


def _only_item(op: Lowerer, item: int, cause: str, faults: Sequence[Value]) -> Value:
    """`[item]`, read by a Gather that is out of range if there are faults."""
    count = count_true(op, faults)
    with op.writer.on_behalf_of(cause):
        return op.old("Gather", [[item]], count, outputs=[TensorType(INT64, (1,))])[0]


def _one_unless_faulty(op: Lowerer, guards: Sequence[Guard]) -> Value:
    """`[1]`. If there are faults, the run has failed or it is `[0]`."""
    causes = _faults_by_cause(op, guards)

    def each_cause() -> list[Value]:
        return [functools.reduce(op.Mul, [_only_item(op, 1, cause, faults) for cause, faults in causes.items()])]

    if len(causes) <= _FEW_CAUSES or not _has_short_forms(op):
        return each_cause()[0]
    is_faulty = count_true(op, [x for faults in causes.values() for x in faults]).astype(BOOL)
    return op.if_(is_faulty, each_cause, lambda: [op.constant([1], INT64)])[0]


def _failing_in_short(op: Lowerer, x: Value, guards: Sequence[Guard]) -> Value:
    """Only the last node can fail, so the Gather that an unknown category's code indexes fails first, where it can."""
    checked: dict[Check, list[Value]] = defaultdict(list)
    for guard in guards:
        checked[guard.rule.check].append(guard.x)
    by_breadth = [Check.FINITE, Check.NO_INFINITY, Check.KNOWN_CODES]
    named = min(guards, key=lambda guard: by_breadth.index(guard.rule.check))
    with op.writer.on_behalf_of(named.rule.node_name(named.path)):
        is_sound = _is_sound(op, checked)
        if _has_float_columns(x):
            one_or_nothing = op.Compress(op.constant([1], x.dtype), is_sound, axis=0)
            return op.writer.emit("Mul", "", [x, one_or_nothing], {}, [x.type])[0]
        return _sliced(op, x, is_sound.astype(INT64))


def _is_sound(op: Lowerer, checked: Mapping[Check, Sequence[Value]]) -> Value:
    """`[True]` if all these checks pass."""
    tests = []
    groups_of_codes = _by_shape(checked[Check.KNOWN_CODES])
    if finite := checked[Check.FINITE]:
        total = op.Sum(*(_finite_if_all_are(op, x).astype(finite[0].dtype) for x in finite))
        if len(groups_of_codes) == 1 and _reads_all(total, groups_of_codes[0]):
            # An unknown code is out of range here too, and reads as False. Its own Gather has come before.
            tests.append(op.take(op.Less(total, [[np.inf]]), _lowest_or_zero(op, groups_of_codes.pop()), 0))
        else:
            tests.append(op.Less(total, [np.inf]))
    if may_be_missing := checked[Check.NO_INFINITY]:
        tests.append(op.Equal(count_true(op, [op.IsInf(x) for x in may_be_missing]), [0]))
    tests += [op.Equal(_lowest_or_zero(op, codes), [0]) for codes in groups_of_codes]
    return functools.reduce(op.And, tests)


def _reads_all(x: Value, others: Sequence[Value]) -> bool:
    """Whether `x` is computed from each of the others."""
    pending, seen = [x.raw], {x.raw}
    for raw in pending:
        if (node := raw.producer()) is not None:
            fresh = {operand for operand in node.inputs if operand is not None} - seen
            pending += fresh
            seen |= fresh
    return all(other.raw in seen for other in others)


def _sliced(op: Lowerer, x: Value, one: Value) -> Value:
    return op.Slice(x, [0], one * _END, [0], one)


def _lowest_or_zero(op: Lowerer, codes: Sequence[Value]) -> Value:
    """A scalar that is 0 unless one of the codes, which have one shape, is negative."""
    first = codes[0]
    if not first.shape or not all(isinstance(dim, int) for dim in first.dims[1:]):
        return op.ReduceSum(op.Min(*codes, 0), keepdims=0)
    zeros = op.full([1, *(dim for dim in first.dims[1:] if isinstance(dim, int))], 0, INT64)
    return op.ReduceMin(op.Concat(*codes, zeros, axis=0), keepdims=0)


def _by_shape(values: Sequence[Value]) -> list[list[Value]]:
    groups = defaultdict(list)
    for x in values:
        groups[x.raw if x.shape is None or None in x.shape else x.shape].append(x)
    return list(groups.values())


def _finite_if_all_are(op: Lowerer, x: Value) -> Value:
    """A scalar that is NaN or infinity if an item is not finite. A plain sum could overflow, where all items are."""
    if _cancels_infinities(x):
        return op.ReduceSum(x, keepdims=0)
    cast = made_by(x.raw, "Cast")
    is_widened = cast is not None and all(type_of(raw).dtype == FLOAT32 for raw in cast.inputs if raw)
    # Every release that has TreeEnsemble has this kernel too. Earlier ones claim it, and fail.
    if is_widened and x.dtype == FLOAT64 and any(node.op_type == "TreeEnsemble" for node in x.raw.consumers()):
        return op.ReduceL1(x, keepdims=0)
    return op.ReduceSum(x - x, keepdims=0)


def _cancels_infinities(x: Value) -> bool:
    """Whether `x` is a product in which an infinity comes out with both signs, so that its sum is NaN."""
    node = made_by(x.raw, "Gemm", "MatMul")
    if node is None or node.attributes.get_int("transB") or x.dtype not in (FLOAT32, FLOAT64):
        return False
    weights = known(node.inputs[1])
    has_finite_bias = all(known(bias) is not None for bias in node.inputs[2:])
    if weights is None or weights.ndim != 2 or not has_finite_bias:
        return False
    return bool(((weights.min(axis=1) <= 0) & (weights.max(axis=1) >= 0)).all())


def _has_rows_of(x: Value, other: Value) -> bool:
    return bool(x.shape and other.shape) and x.dims[0] is not None and x.dims[0] == other.dims[0]


def _can_give_nan(op: Lowerer, guard: Guard, outputs: Sequence[Value]) -> bool:
    if guard.rule.check is not Check.FINITE or op.writer.in_body:
        return False
    return all(x.dtype.kind == "f" and not x.type.sequence and _has_rows_of(x, guard.x) for x in outputs)


def _row_sums(op: Lowerer, x: Value, rank: int) -> Value:
    """Each row's sum, with this rank."""
    if x.rank > 1 and not (x.rank == rank and set(x.dims[1:]) == {1}):
        x = op.ReduceSum(x, list(range(1, x.rank)), keepdims=int(x.rank == rank))
    return x if x.rank == rank else op.Unsqueeze(x, list(range(1, rank)))


def _nan_in_rows(op: Lowerer, x: Value, checked: Value) -> Value:
    """Subtracting zero keeps every bit, and a finite number less itself is zero."""
    return x - _row_sums(op, checked - checked, x.rank).astype(x.dtype)


def _marked_in_rows(op: Lowerer, outputs: Sequence[Value], guards: Sequence[Guard]) -> list[Value]:
    """Other runtimes still fail on the Gathers, which TensorRT reads as 0."""
    causes = _faults_by_cause(op, guards)
    zero = functools.reduce(op.Add, [_only_item(op, 0, cause, faults) for cause, faults in causes.items()])

    def marked(x: Value) -> Value:
        count = op.Squeeze(zero, [0]).astype(np.int32)
        for faults in (faults for group in causes.values() for faults in group):
            in_rows = _has_rows_of(x, faults)
            count = count + (_row_sums(op, faults.astype(np.int32), x.rank) if in_rows else count_true(op, [faults]))
        if x.dtype == BOOL and not op.writer.in_body:
            raise UnsupportedError("it may reject a row, which a boolean output cannot show")
        if x.dtype == BOOL:
            return x & ~(count > 0)
        return op.Where(count > 0, _no_answer(x), x).refine(x.shape)

    return [x if x.type.sequence else marked(x) for x in outputs]


def _no_answer(x: Value) -> float:
    if x.dtype.kind == "u":
        return int(np.iinfo(x.dtype).max)
    return max(NO_CLASS, int(np.iinfo(x.dtype).min)) if x.dtype.kind == "i" else np.nan
