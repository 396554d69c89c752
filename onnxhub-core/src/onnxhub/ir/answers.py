"""What an estimator can say of its input, method by method. A method's nodes are built when it is first asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from onnxhub.errors import UnsupportedError
from onnxhub.ir.tables import Sparse, Table
from onnxhub.ir.values import Value

ESTIMATOR_METHODS = {
    "predict": ("label", "prediction"),
    "predict_proba": ("probabilities",),
    "predict_log_proba": (),
    "decision_function": ("scores",),
    "transform": ("transformed",),
    "score_samples": ("scores",),
    "inverse_transform": (),
}
"""The methods through which an estimator answers, each with the names of the outputs that stand for it."""
MAIN_METHODS = ("predict", "transform", "score_samples")
"""Whatever has one of these is an estimator. The first that it has is its main answer."""

Answer: TypeAlias = Value | Table | Sparse | Sequence[Value]
"""What one method returns."""


class Answers:
    """`Answers(predict=label, predict_proba=lambda: ...)`: each method's result, or a function that builds it.

    A result has the shape that the method returns: a Value, a Table, or a list of Values for several targets.
    A method given as None is left out. `answers[method]` gives a result, and `method in answers` says if there is one.
    """

    def __init__(self, **methods: Answer | Callable[[], Answer] | None) -> None:
        self._methods = {name: given for name, given in methods.items() if given is not None}
        self._results: dict[str, Answer] = {}

    @property
    def methods(self) -> list[str]:
        """The names of the methods that have a result."""
        return list(self._methods)

    def __contains__(self, method: str) -> bool:
        return method in self._methods

    def __getitem__(self, method: str) -> Any:
        if method not in self._results:
            self._results[method] = self._build(method)
        return self._results[method]

    def value(self, method: str) -> Value:
        """The method's result as one dense tensor."""
        result = self[method]
        return result if isinstance(result, Value) else Table.of(result).tensor()

    def table(self, method: str = "transform") -> Table:
        """The method's result as a table."""
        return Table.of(self[method])

    def _build(self, method: str) -> Answer:
        if method not in self._methods:
            raise UnsupportedError(f"its {method} has no converter, only {', '.join(self._methods)}")
        given = self._methods[method]
        result = given() if callable(given) else given
        return Table.of(result) if isinstance(result, Sparse) else result


class OperatorAnswers(Answers):
    """An operator's answers as its readers get them. Whoever asks, `run` builds a method on the operator's behalf."""

    def __init__(self, answers: Answers, run: Callable[[str, Callable[[], Answer]], Answer]) -> None:
        super().__init__()
        self._answers = answers
        self._run = run
        self._methods = dict.fromkeys(answers.methods, ())

    @property
    def built(self) -> Mapping[str, Answer]:
        """The results that have been asked for so far."""
        return dict(self._results)

    def _build(self, method: str) -> Answer:
        return self._run(method, functools.partial(self._answers.__getitem__, method))
