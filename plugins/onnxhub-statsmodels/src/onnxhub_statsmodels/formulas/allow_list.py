"""What the formula of a saved result may use. A formula is Python, so this decides what a pickle can make us run.

Nothing here opens a file, imports a module, evaluates text or reaches an object's insides, whatever it is given.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from onnxhub import UnsupportedError

MODULES = {"np": np, "numpy": np, "pd": pd, "pandas": pd}
MOST_CHARACTERS = 100_000
_MOST_DEPTH = 100
_MOST_EXPONENT = 100


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NUMPY = _words(
    "around array clip digitize e float32 float64 inf int32 int64 isin nan nan_to_num pi round select where"
)
_NUMPY |= {name for name, value in vars(np).items() if isinstance(value, np.ufunc) and not name.startswith("_")}
_MEMBERS = dict.fromkeys(("np", "numpy"), _NUMPY)
_MEMBERS |= dict.fromkeys(("pd", "pandas"), _words("cut isna isnull notna notnull"))
_MEMBERS["contr"] = _words("SAS custom diff helmert poly sum treatment")
_FUNCTIONS = _words(
    "C ContrastMatrix I abs bs cc center cr cs exp exp10 exp2 log log10 log2 poly pow round scale standardize te"
)
_VALUES = _words("Diff Helmert Poly Sum Treatment bool float int str")
"""These may also be handed to a function, which may call them."""
_ATTRIBUTES = _words(
    "abs astype between clip fillna isin isna isnull map mask notna notnull replace round where "
    "str contains endswith len lower startswith strip upper dt day dayofweek hour month quarter weekday year"
)
_STRUCTURE = (
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.Constant,
    ast.List,
    ast.Tuple,
    ast.Dict,
    ast.Subscript,
    ast.Slice,
)


@dataclass(frozen=True)
class AllowList:
    columns: Collection[str]
    own_names: Collection[str]
    """What the user has admitted with `--import`."""

    def check(self, text: str, aliases: Mapping[str, str] | None = None) -> None:
        """Refuses a factor that uses anything but columns, literals, operators and the names above."""
        columns = {*self.columns, *(alias for alias, name in (aliases or {}).items() if name in self.columns)}
        pending = [(ast.parse(text.strip(), mode="eval").body, 0)]
        while pending:
            node, depth = pending.pop()
            parts = self._parts(node, columns)
            if depth > _MOST_DEPTH:
                raise UnsupportedError(f"its formula is nested over {_MOST_DEPTH} deep, the limit")
            if parts is None:
                raise UnsupportedError(
                    f"its formula uses {ast.unparse(node)[:80]}, which a saved formula may not: give a function of "
                    "your own with --import FILE.py, or load the result yourself and convert it in Python"
                )
            pending += [(part, depth + 1) for part in parts]

    def _parts(self, node: ast.expr, columns: Collection[str]) -> list[ast.expr] | None:
        """What is left to check within a node, or None if the node itself is not allowed."""
        match node:
            case ast.Name(name) if name in columns or name in _VALUES or name in self.own_names:
                return []
            case ast.Attribute(ast.Name(module), member) if module in _MEMBERS and module not in columns:
                return [] if member in _MEMBERS[module] else None
            case ast.Attribute(owner, attribute) if attribute in _ATTRIBUTES:
                return [owner]
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []) if name in self.columns:
                return []
            case ast.Call(function, arguments, keywords) if all(map(_is_plain, keywords)):
                is_known = isinstance(function, ast.Name) and function.id in _FUNCTIONS
                return [*([] if is_known else [function]), *arguments, *(keyword.value for keyword in keywords)]
            case ast.BinOp(base, ast.Pow() | ast.LShift(), exponent) if _may_be_endless(base, exponent, columns):
                return None
        if isinstance(node, _STRUCTURE):
            return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        return None


def _is_plain(keyword: ast.keyword) -> bool:
    return keyword.arg is not None and not keyword.arg.startswith("_")


def _may_be_endless(base: ast.expr, exponent: ast.expr, columns: Collection[str]) -> bool:
    """Python's own integers grow without bound, as in `9 ** 9 ** 9`. Those of a column do not."""
    if any(isinstance(node, ast.Name) and node.id in columns for side in (base, exponent) for node in ast.walk(side)):
        return False
    if isinstance(exponent, ast.UnaryOp):
        exponent = exponent.operand
    match exponent:
        case ast.Constant(int(size) | float(size)):
            return size > _MOST_EXPONENT or isinstance(base, ast.BinOp)
    return True
