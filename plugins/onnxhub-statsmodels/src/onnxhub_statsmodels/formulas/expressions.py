"""A factor's Python expression. Columns and stateful transforms are read from its tree, and the rest is traced."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Table, Value
from onnxhub.trace import trace
from onnxhub_statsmodels.formulas.transforms import TensorProduct, Transform


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr
    columns: Collection[str]
    """The names that stand for columns of the data."""
    namespace: Mapping[str, Any]
    """What the other names stand for."""
    transform_of: Callable[[ast.Call], Transform | None]
    """What a call has learnt, if it is one of a stateful transform."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The columns behind the names that formulaic has put in the place of backticks."""

    def reads(self) -> list[str]:
        """Every column that it names, also among `C`'s settings: the engine would look an absent one up in Python."""
        found = map(self._column, ast.walk(self.tree))
        return list(dict.fromkeys(filter(None, found)))

    @property
    def is_arithmetic(self) -> bool:
        """Whether it gives the same for a float as for the equal integer. A method or a user's function may not."""
        for node in ast.walk(self._unwrapped(self.tree)):
            if isinstance(node, ast.Call) and not self.transform_of(node) and not self._is_numeric(node.func):
                return False
        return True

    def evaluate(self, x: Table) -> Table:
        """Its value for these rows."""
        if not any(map(self._column, ast.walk(self._unwrapped(self.tree)))):
            raise UnsupportedError(f"the formula's {self.text} reads no column of the data: name columns as they are")
        return self._evaluate(self.tree, x)

    def _evaluate(self, node: ast.expr, x: Table) -> Table:
        node = self._unwrapped(node)
        if column := self._column(node):
            return x.subset([column])
        if (transformed := self._transformed(node, x)) is not None:
            return Table([transformed])

        # The columns become the arguments of a function, and so does the result of each stateful transform.
        arguments: dict[str, Table] = {}
        body = self._with_arguments(node, x, arguments)
        parameters = ast.arguments([], [ast.arg(name) for name in arguments], None, [], [], None, [])
        code = compile(
            ast.fix_missing_locations(ast.Expression(ast.Lambda(parameters, body))), f"<{self.text}>", "eval"
        )
        # This only defines the function. With our module's name, it does not count among the user's lines of code.
        function = eval(code, {**self.namespace, "__name__": __name__})
        frame = Table.concat([column.replace(names=[name]) for name, column in arguments.items()])
        try:
            return trace(lambda rows: function(*[rows[name] for name in arguments]), frame)
        except UnsupportedError as error:
            raise UnsupportedError(f"in the formula's {self.text}: {error}") from error

    def _transformed(self, node: ast.AST, x: Table) -> Value | None:
        if not isinstance(node, ast.Call) or (transform := self.transform_of(node)) is None:
            return None
        if not node.args:
            raise UnsupportedError(f"in the formula's {self.text}, a transform must get its data by position")
        data = node.args if isinstance(transform, TensorProduct) else node.args[:1]
        return transform(*(as_floats(self._evaluate(part, x)) for part in data))

    def _with_arguments(self, node: Any, x: Table, arguments: dict[str, Table]) -> Any:
        """A copy of a tree that reads only `arguments`, to which it adds."""
        if isinstance(node, list):
            return [self._with_arguments(item, x, arguments) for item in node]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Call) and self._is_own(node.func, "I") and node.args:
            return self._with_arguments(node.args[0], x, arguments)
        if column := self._column(node):
            arguments[column] = x.subset([column])
            return ast.Name(column, ast.Load())
        if (transformed := self._transformed(node, x)) is not None:
            if transformed.dims[1] != 1:
                raise UnsupportedError(f"the formula's {self.text} computes with a basis of several columns")
            name = f"transform {len(arguments)}"
            arguments[name] = Table([transformed])
            return ast.Name(name, ast.Load())
        changed = copy.copy(node)
        for key, child in ast.iter_fields(node):
            setattr(changed, key, self._with_arguments(child, x, arguments))
        return changed

    def _unwrapped(self, node: ast.expr) -> ast.expr:
        """Without `I` and `C`. The design has what the rest of `C`'s arguments say."""
        while (
            isinstance(node, ast.Call) and node.args and (self._is_own(node.func, "I") or self._is_own(node.func, "C"))
        ):
            node = node.args[0]
        return node

    def _column(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(name, ast.Load()) if self.aliases.get(name, name) in self.columns:
                return self.aliases.get(name, name)
            case ast.Call(function, [ast.Constant(str(name))]) if self._is_own(function, "Q") and name in self.columns:
                return name
        return None

    def _is_own(self, node: ast.expr, name: str) -> bool:
        """Whether it names this function of the formula's engine."""
        if not isinstance(node, ast.Name) or node.id != name:
            return False
        return str(getattr(self.namespace.get(name), "__module__", "")).startswith(("patsy.", "formulaic."))

    def _is_numeric(self, function: ast.expr) -> bool:
        match function:
            case ast.Attribute(ast.Name(module), _):
                return self.namespace.get(module) is np
            case ast.Name(name):
                return isinstance(self.namespace.get(name), np.ufunc) or name in ("I", "Q", "abs")
        return False


def as_floats(table: Table) -> Value:
    is_narrow = all(dtype == np.float32 for dtype in table.dtypes)
    return table.matrix(np.float32 if is_narrow else np.float64)


def setting(call: ast.Call, position: int, name: str, default: object, namespace: Mapping[str, Any]) -> Any:
    """An argument of a stateful transform that its state does not hold."""
    given = [keyword.value for keyword in call.keywords if keyword.arg == name] or call.args[position:]
    if not given:
        return default
    if isinstance(given[0], ast.Name) and given[0].id in namespace:
        return namespace[given[0].id]
    try:
        return ast.literal_eval(given[0])
    except ValueError:
        raise UnsupportedError(f"the formula computes the argument {name}: give it as a literal or a name") from None
