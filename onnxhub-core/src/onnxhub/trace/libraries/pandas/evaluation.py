"""`DataFrame.eval`. Its expressions are Python's, in which `&` and `|` bind as `and` and `or` do."""

from __future__ import annotations

import ast
import functools
import operator
import re
from typing import Any

import numpy as np

from onnxhub.trace.flow.state import refuse
from onnxhub.trace.interpreter.arguments import Settler
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.interpreter.instructions import variable
from onnxhub.trace.libraries.pandas.frames import Frame
from onnxhub.trace.rules import rule

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.Not: operator.invert,
    ast.Invert: operator.invert,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: lambda a, b: a.isin(b) if isinstance(b, list) else a == b,
    ast.NotEq: lambda a, b: ~a.isin(b) if isinstance(b, list) else a != b,
    ast.In: lambda a, b: a.isin(b),
    ast.NotIn: lambda a, b: ~a.isin(b),
}
_FUNCTIONS = """sin cos tan exp log expm1 log1p sqrt sinh cosh tanh arcsin arccos arctan arccosh arcsinh arctanh abs
log10 floor ceil arctan2"""
_TOKEN = re.compile(r"""(?P<text>"[^"]*"|'[^']*')|`(?P<column>[^`]*)`|@(?P<variable>\w+)|(?P<sign>[&|])""")


@rule("pandas.DataFrame.eval")
def _evaluate(frame: Frame, expr: str, *, inplace: bool = False) -> object:
    names: dict[str, object] = {}

    def rewritten(token: re.Match[str]) -> str:
        if token.lastgroup == "text":
            return token[0]
        if token.lastgroup == "sign":
            return " and " if token[0] == "&" else " or "
        name = f"_quoted{len(names)}"
        names[name] = token["column"] if token.lastgroup == "column" else _Variable(token["variable"])
        return name

    result = frame if inplace else frame.copy()
    for line in filter(None, map(str.strip, _TOKEN.sub(rewritten, expr).splitlines())):
        match ast.parse(line).body[0]:
            case ast.Assign([ast.Name(name)], value):
                result[names.get(name, name)] = _value(value, result, names)
            case ast.Expr(value):
                return _value(value, result, names)
            case _:
                refuse(f"eval cannot be traced for {line!r}")
    return None if inplace else result


class _Variable(str):
    """A name that is marked with `@`."""

    __slots__ = ()


def _value(node: ast.expr, frame: Frame, names: dict[str, object]) -> object:
    """Evaluates an expression. `names` has what stands behind backticks and `@`."""
    of = functools.partial(_value, frame=frame, names=names)
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            label = names.get(name, name)
            if isinstance(label, _Variable):
                return Settler(call).settled(variable(label))
            return frame[label]
        case ast.List(items) | ast.Tuple(items):
            return list(map(of, items))
        case ast.UnaryOp(sign, operand):
            return _OPERATORS[type(sign)](of(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](of(left), of(right))
        case ast.BoolOp(sign, values):
            return functools.reduce(_OPERATORS[type(sign)], map(of, values))
        case ast.Compare(left, signs, others):
            sides = list(map(of, [left, *others]))
            return functools.reduce(
                operator.and_, [_OPERATORS[type(s)](*sides[n : n + 2]) for n, s in enumerate(signs)]
            )
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS.split():
            return getattr(np, name)(*map(of, arguments))
    refuse(f"eval cannot be traced for {ast.unparse(node)!r}: write it with the frame's own methods")
