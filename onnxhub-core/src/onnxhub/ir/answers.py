"""What an estimator can say of its input, method by method. A method's nodes are built when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxhub.errors import UnsupportedError
from onnxhub.ir.tables import Sparse, Table
from onnxhub.ir.values import Value

MAIN_METHODS = ("predict", "transform", "score_samples")


class Answers:
    """`Answers(predict=label, predict_proba=lambda: ...)`: each method's result, or a function that builds it.

    A result has the shape that the method returns: a Value, a Table, or a list of Values for several targets.
    A method given as None is left out.
    """

    def __init__(self, **methods: Any) -> None:
        self._methods = {name: given for name, given in methods.items() if given is not None}
        self._results: dict[str, Any] = {}
        self._builds: list[Callable[[str, Callable[[], Any]], Any]] = []

    @property
    def methods(self) -> list[str]:
        return list(self._methods)

    def __contains__(self, method: str) -> bool:
        return method in self._methods

    def __getitem__(self, method: str) -> Any:
        if method not in self._results:
            self._results[method] = self._build(method, len(self._builds))
        return self._results[method]

    def value(self, method: str) -> Value:
        """The result as one dense tensor."""
        result = self[method]
        return result if isinstance(result, Value) else Table.of(result).tensor()

    def table(self, method: str = "transform") -> Table:
        return Table.of(self[method])

    def _build(self, method: str, depth: int) -> Any:
        if depth:
            return self._builds[depth - 1](method, lambda: self._build(method, depth - 1))
        if method not in self._methods:
            raise UnsupportedError(f"its {method} has no converter, only {', '.join(self._methods)}")
        given = self._methods[method]
        result = given() if callable(given) else given
        return Table.of(result) if isinstance(result, Sparse) else result
