"""GELU, exact or by tanh, however its factors are grouped."""

import math

from onnxhub_tf.graph.nodes import Node, Tensor
from onnxhub_tf.patterns.matching import kind, matches, number, replace

_DEEPEST = 4


def _constant(tensor: Tensor) -> float | None:
    """Models often leave `tf.sqrt(2.0)` to the graph."""
    if tensor.op == "Sqrt" and (square := number(tensor.node.inputs[0])) is not None and square >= 0:
        return math.sqrt(square)
    return number(tensor)


def _factors(tensor: Tensor, whole: Tensor | None, depth: int = 0) -> tuple[float, list[Tensor]]:
    """A product as its constant and its other factors. `whole` is not looked into."""
    op, inputs = kind(tensor.node), tensor.node.inputs
    if (value := _constant(tensor)) is not None:
        return value, []
    if tensor == whole or depth == _DEEPEST or op not in ("Mul", "Div", "Neg", "Pow", "Square"):
        return 1, [tensor]
    scale, factors = _factors(inputs[0], whole, depth + 1)
    if op == "Mul":
        other_scale, others = _factors(inputs[1], whole, depth + 1)
        return scale * other_scale, factors + others
    second = -1 if op == "Neg" else 2 if op == "Square" else _constant(inputs[1])
    if op in ("Div", "Neg") and second:
        return scale / second, factors
    if op in ("Pow", "Square") and second in (2, 3):
        return math.prod([scale] * int(second)), factors * int(second)
    return 1, [tensor]


def _is_multiple(tensor: Tensor, scale: float, factors: list[Tensor], whole: Tensor | None) -> bool:
    found_scale, found = _factors(tensor, whole)
    same = len(found) == len(factors) and all(found.count(factor) == factors.count(factor) for factor in factors)
    return same and math.isclose(found_scale, scale, rel_tol=2e-7)


def _form(gate: Tensor, x: Tensor) -> str | None:
    """Which way the gate gives twice the normal distribution at x, if it does."""
    if gate.op == "Erfc" and _is_multiple(gate.node.inputs[0], -math.sqrt(0.5), [x], x):
        return "none"
    for found in matches(("Add", "one", [("Erf", "scaled"), ("Tanh", "inner")]), gate):
        if number(found["one"]) != 1:
            continue
        if "scaled" in found:
            return "none" if _is_multiple(found["scaled"], math.sqrt(0.5), [x], x) else None
        scale, factors = _factors(found["inner"], x)
        if len(factors) == 1 and math.isclose(scale, math.sqrt(2 / math.pi), rel_tol=2e-7):
            cubes = [terms["cube"] for terms in matches(("Add", "x", "cube"), factors[0], {"x": x})]
            return "tanh" if any(_is_multiple(cube, 0.044715, [x] * 3, x) for cube in cubes) else None
    return None


def match_gelu(node: Node) -> None:
    if kind(node) not in ("Mul", "Div"):
        return
    factors = _factors(Tensor(node), None)[1]
    gates = [factor for factor in factors if factor.op == "Erfc" or kind(factor.node) == "Add"]
    # The input may be a product itself, so anything near the top may be it.
    near = [(tensor, 1) for tensor in node.inputs] if gates else []
    for x, depth in near:
        near += [(tensor, depth + 1) for tensor in x.node.inputs if depth < 3 and kind(x.node) in ("Mul", "Div")]
        for gate in gates:
            if (form := _form(gate, x)) and _is_multiple(Tensor(node), 0.5, [x, gate], x):
                replace(node, "_Gelu", [x], approximate=form)
                return
