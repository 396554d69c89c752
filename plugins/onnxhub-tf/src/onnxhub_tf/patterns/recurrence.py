"""Loops that are an LSTM or a GRU. They are known by their arithmetic, not by their names or their maker."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onnxhub import nn
from onnxhub.ir import Array
from onnxhub_tf.graph.nodes import Node, Tensor
from onnxhub_tf.ops.recurrent import lstm_cell
from onnxhub_tf.patterns.affine import Algebra, Terms
from onnxhub_tf.patterns.loops import as_read, as_write, counters, is_blank, limits
from onnxhub_tf.patterns.matching import Found, matches, number, replace

_FUNCTIONS = ("Sigmoid", "Tanh", "Relu", "Softsign")
_HARD_SIGMOID = [("Maximum", ("Minimum", "x", "high"), "low"), ("ClipByValue", "x", "low", "high")]
_LSTM_STATE = ("Add", ("Mul", "forget", "before"), ("Mul", "input", "candidate"))
_GRU = ("Add", ("Mul", "update", "hidden"), ("Mul", ("Sub", "one", "update"), "candidate"))


class Gate(NamedTuple):
    function: nn.Activation
    x: Tensor
    kernel: Array
    recurrent_kernel: Array
    bias: Array


class Match(NamedTuple):
    cell: nn.Cell
    x: Tensor
    # An LSTM's cell state: the parameter, and its next value.
    before: Tensor | None = None
    after: Tensor | None = None


def _activation(tensor: Tensor) -> tuple[nn.Activation, Tensor] | None:
    if tensor.op in _FUNCTIONS:
        return nn.Activation(tensor.op), tensor.node.inputs[0]
    for found in matches(_HARD_SIGMOID, tensor):
        if (number(found["low"]), number(found["high"])) == (0, 1):
            return nn.Activation("HardSigmoid", 1.0, 0.0), found["x"]
    return None


def _weights(function: nn.Activation, terms: Terms | None, hidden: Tensor) -> Gate | None:
    """The terms as one product with some input and one with `hidden`."""
    products = {key: matrix for key, matrix in (terms or {}).items() if key}
    if terms is None or not products:
        return None
    units = next(iter(products.values())).shape[1]
    if len(products) == 1:
        ((key, matrix),) = products.items()
        products = {key[:1]: matrix[:-units], key[1:]: matrix[-units:]}
    recurrent = products.pop((hidden,), None)
    if recurrent is None or recurrent.shape != (units, units) or [len(key) for key in products] != [1]:
        return None
    (((x,), kernel),) = products.items()
    return Gate(function, x, kernel, recurrent, terms.get((), np.zeros((1, units), kernel.dtype))[0])


def _cell(kind: Any, gates: list[Gate | None], **more: Any) -> Match | None:
    """The third gate is the candidate."""
    found = [gate for gate in gates if gate is not None]
    if len(found) < len(gates) or len({(gate.x, gate.kernel.shape) for gate in found}) > 1:
        return None
    if len({gate.function for gate in (*found[:2], *found[3:])}) > 1:
        return None
    weights = (np.concatenate([gate[part] for gate in found], axis=-1) for part in (2, 3, 4))
    kernel, recurrent, bias = weights
    functions: dict[str, Any] = {"activation": found[2].function, "gate_activation": found[0].function}
    return Match(nn.Cell(kind, kernel, recurrent, bias, **functions, **more), found[0].x)


@dataclass
class _Cells:
    """Finds the cell that makes a tensor from the parameter `hidden`."""

    hidden: Tensor
    algebra: Algebra = field(default_factory=Algebra)

    def find(self, new: Tensor) -> Iterator[Match]:
        candidates = [self._block(new), *self._lstms(new), *map(self._gru, matches(_GRU, new, {"hidden": self.hidden}))]
        return (match for match in candidates if match and match.cell.kernel.dtype in (np.float32, np.float16))

    def _gate(self, tensor: Tensor) -> Gate | None:
        # TF1's GRU splits its gates after their function.
        is_part = tensor.op == "Split"
        if (applied := _activation(tensor.node.inputs[1] if is_part else tensor)) is None:
            return None
        terms = self.algebra.terms(applied[1])
        return _weights(applied[0], self.algebra.picked(tensor, terms) if is_part else terms, self.hidden)

    def _lstms(self, new: Tensor) -> Iterator[Match]:
        for outer in matches(("Mul", "output", "squashed"), new):
            function, after = _activation(outer["squashed"]) or (None, new)
            for found in matches(_LSTM_STATE, after, outer) if function else ():
                gates = [self._gate(found[name]) for name in ("input", "forget", "candidate", "output")]
                if (match := _cell("LSTM", gates)) and match.cell.activation == function:
                    yield match._replace(before=found["before"], after=after)

    def _gru(self, found: Found) -> Match | None:
        applied, update = _activation(found["candidate"]), self._gate(found["update"])
        if applied is None or number(found["one"]) != 1:
            return None
        function, total = applied
        for after in matches(("Add", "direct", ("Mul", "reset", "recurrent")), total):
            direct, recurrent = (self.algebra.terms(after[name]) for name in ("direct", "recurrent"))
            if direct and recurrent and set(recurrent) - {()} == {(self.hidden,)} and (self.hidden,) not in direct:
                candidate = _weights(function, direct | {(self.hidden,): recurrent[self.hidden,]}, self.hidden)
                zeros = np.zeros_like(recurrent[self.hidden,][0])
                late = np.concatenate([zeros, zeros, recurrent.get((), [zeros])[0]])
                gates = [update, self._gate(after["reset"]), candidate]
                return _cell("GRU", gates, recurrent_bias=late, reset_after=True)
        terms = self.algebra.terms(total)
        for damped in (tensor for key in terms or () for tensor in key):
            for before in matches(("Mul", "reset", "hidden"), damped, {"hidden": self.hidden}):
                return _cell("GRU", [update, self._gate(before["reset"]), _weights(function, terms, damped)])
        return None

    def _block(self, new: Tensor) -> Match | None:
        node, attrs = new.node, new.node.attrs
        constants: list[Any] = [self.algebra.constant(x) for x in node.inputs] if node.op.endswith("BlockCell") else []
        if (node.op, new.port) == ("LSTMBlockCell", 6) and node.inputs[2] == self.hidden:
            if attrs["use_peephole"] or attrs["cell_clip"] > 0 or constants[3] is None or constants[7] is None:
                return None
            cell = lstm_cell(constants[3], constants[7], attrs["forget_bias"], "icfo")
            return Match(cell, node.inputs[0], node.inputs[1], Tensor(node, 1))
        if (node.op, new.port) == ("GRUBlockCell", 3) and node.inputs[1] == self.hidden:
            if any(part is None for part in constants[2:]):
                return None
            gates, candidate, gate_bias, bias = constants[2:]
            units = len(bias)
            weights = np.concatenate([gates[:, units:], gates[:, :units], candidate], axis=1)
            biases = np.concatenate([gate_bias[units:], gate_bias[:units], bias])
            return Match(nn.Cell("GRU", weights[:-units], weights[-units:], biases), node.inputs[0])
        return None


def _is_zeros(tensor: Tensor) -> bool:
    if tensor.op in ("Fill", "ZerosLike"):
        return tensor.op == "ZerosLike" or number(tensor.node.inputs[1]) == 0
    return tensor.constant is not None and tensor.constant.dtype.kind == "f" and not tensor.constant.any()


class Choice(NamedTuple):
    """A value that is `new` in the rows that a mask lets through, and `old` in the others."""

    new: Tensor
    old: Tensor | None = None
    masking: str = ""  # "flags" or "lengths"
    mask: Tensor | None = None


class _Loop:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.counters = counters(node)
        self.parameters = [Tensor(parameter) for parameter in node.blocks[1].parameters]
        self.results = node.blocks[1].results

    def stepped_through(self, tensor: Tensor) -> Tensor | None:
        """The outer list of which the tensor is this turn's item."""
        read = as_read(tensor)
        return read[0] if read and read[1] in self.counters and read[0].node.depth <= self.node.depth else None

    def choice(self, tensor: Tensor) -> Choice:
        if tensor.op not in ("Select", "SelectV2"):
            return Choice(tensor)
        condition, first, second = tensor.node.inputs
        if tensor.op == "Select" and condition.op == "GreaterEqual":
            turn, lengths = condition.node.inputs
            if turn in self.counters and lengths.node.depth <= self.node.depth and len(lengths.shape or (0,)) == 1:
                return Choice(second, first, "lengths", lengths)
        if condition.op == "Tile":
            condition = condition.node.inputs[0]
        flags, shape = self.stepped_through(condition), condition.shape
        if condition.op == "TensorListGetItem" and (element := condition.node.inputs[2].constant) is not None:
            shape = tuple(element.ravel().tolist())
        return Choice(first, second, "flags", flags) if flags and shape and shape[1:] == (1,) else Choice(tensor)

    def roles(self, hidden: int, state: Choice, match: Match) -> tuple[list[str], bool] | None:
        """What each variable holds, and whether a masked step gives zeros. None if any does something else."""
        roles, outputs = [], set()
        for port, (parameter, result) in enumerate(zip(self.parameters, self.results, strict=True)):
            write = as_write(result)
            choice = self.choice(write.item if write else result)
            is_output = choice._replace(old=None) == state._replace(old=None)
            if parameter in self.counters or port == hidden:
                roles.append("hidden" if port == hidden else "counter")
            elif parameter == match.before and choice == state._replace(
                new=match.after or state.new, old=state.old and parameter
            ):
                roles.append("cell")
            elif is_output and not write and (choice.old is None or choice.old == parameter or _is_zeros(choice.old)):
                roles.append("output")
                outputs.add(choice.old)
            elif is_output and write and write.tensors == parameter and is_blank(self.node.inputs[port]):
                if write.place not in self.counters and number(write.place) != 0:
                    return None
                roles.append("sequence" if write.place in self.counters else "final")
                outputs.add(choice.old)
            else:
                return None
        kinds = {self._filler(old, roles) for old in outputs if old}
        is_whole = (match.before is None or "cell" in roles) and len(kinds) <= 1 and None not in kinds
        return (roles, "zeros" in kinds) if is_whole else None

    def _filler(self, old: Tensor, roles: list[str]) -> str | None:
        if _is_zeros(old):
            return "zeros"
        port = self.parameters.index(old) if old in self.parameters else None
        repeats = port is not None and roles[port] in ("output", "hidden") and _is_zeros(self.node.inputs[port])
        return "previous" if repeats else None


def match_recurrence(node: Node) -> None:
    if node.op != "While" or not (bounds := limits(node)):
        return
    loop, algebra = _Loop(node), Algebra()
    for port, (hidden, result) in enumerate(zip(loop.parameters, loop.results, strict=True)):
        state = loop.choice(result)
        for match in _Cells(hidden, algebra).find(state.new) if state.old in (None, hidden) else ():
            steps, described = loop.stepped_through(match.x), loop.roles(port, state, match)
            if steps and described:
                inputs = [*node.inputs, *bounds, steps, *([state.mask] if state.mask else [])]
                details = {"roles": described[0], "zero_masked": described[1], "masking": state.masking}
                replace(node, "_Recurrence", inputs, cell=match.cell, limits=len(bounds), **details)
                return
