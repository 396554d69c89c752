"""Runs an estimator for verification."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from onnxhub.context import Explainer
from onnxhub.errors import UnsupportedError
from onnxhub.frontends.estimators.given_rows import rows_as_given
from onnxhub.frontends.estimators.inputs import InputColumns
from onnxhub.frontends.estimators.layout import Layout
from onnxhub.frontends.estimators.outputs import CONTRIBUTIONS, Output
from onnxhub.frontends.estimators.rebuilt_rows import RowBuilder
from onnxhub.ir import Array, Variable
from onnxhub.plugins.scope import Scope
from onnxhub.runtime.source_python import own_contributions
from onnxhub.runtime.worker import call
from onnxhub.verify.sample_feeds import sample_feeds


def is_rejection(error: Exception) -> bool:
    """Whether the model itself has raised, and not onnxhub on the way to it."""
    return not isinstance(error, UnsupportedError | MemoryError)


@dataclass
class EstimatorRunner:
    scope: Scope
    model: object
    layout: Layout
    columns: InputColumns | None = None
    """Known once the input has been converted. It stays None if that is one tensor."""
    outputs: Mapping[str, Output] = field(default_factory=dict)
    explainer: Explainer | None = None
    takes_feeds: bool = False
    """Whether the model takes the graph's feeds as they are."""

    @property
    def sparse(self) -> bool:
        sample = self.scope.sample
        return self.scope.options.sparse_input or (sample is not None and sample.sparse)

    @property
    def frame_library(self) -> str | None:
        """That of the sample, or else one that is installed."""
        if self.scope.sample is not None and self.scope.sample.library == "polars":
            return "polars"
        return next((name for name in ("pandas", "polars") if importlib.util.find_spec(name)), None)

    def run(self, feeds: Mapping[str, Array]) -> dict[str, object]:
        """The answers for the graph's feeds, put back into the frame, array or sparse matrix that the model takes."""
        return self._answers(lambda: self._rebuilt(feeds))

    def run_sample(self, rows: slice) -> dict[str, object]:
        """The answers for the user's own rows. They are rebuilt only if the model cannot take them as they are."""
        columns, sample = self.columns, self.scope.sample
        if columns is not None and rows_as_given(sample, rows, columns, self.layout) is not None:
            return self._answers(lambda: rows_as_given(sample, rows, columns, self.layout))
        return self.run({name: array[rows] for name, array in self._sample_feeds.items()})

    def steps(self, feeds: Mapping[str, Array]) -> dict[Variable, dict[str, object]]:
        """Watches the model run, and keeps what each part's methods first return. The model itself is left as it is."""
        operators = [operator for operator in self.scope.topology.operators if operator.kind]
        variables = {id(operator.source): operator.outputs[0] for operator in operators if len(operator.outputs) == 1}
        seen: dict[Variable, dict[str, object]] = {}

        def watch(frame: FrameType, event: str, result: object) -> None:
            if event != "return" or result is None:
                return
            if variable := variables.get(id(frame.f_locals.get("self"))):
                kept = result.copy() if isinstance(result, np.ndarray) else result
                seen.setdefault(variable, {}).setdefault(frame.f_code.co_name, kept)

        previous = sys.getprofile()
        sys.setprofile(watch)
        try:
            self.run(feeds)
        finally:
            sys.setprofile(previous)
        return seen

    def _answers(self, make_data: Callable[[], object]) -> dict[str, object]:
        results = {}
        for method in dict.fromkeys(output.method for output in self.outputs.values()):
            # Each call gets data of its own, since a model with copy=False writes into it.
            try:
                data = self.layout.native(make_data()) if self.layout.native else make_data()
            except (TypeError, ValueError, ArithmeticError) as error:
                raise UnsupportedError(f"the model's own input cannot hold these rows: {error}") from error
            results[method] = self._call(method, data)
        answers = {}
        for name, output in self.outputs.items():
            result = results[output.method]
            if output.place is not None:
                result = result[output.place]
            # Labels are a vector in every file, though some frameworks give them as a column.
            if output.method == "predict" and output.value.shape == ("N",) and np.shape(result)[1:] == (1,):
                result = np.ravel(result)
            answers[name] = result
        return answers

    def _call(self, method: str, data: object) -> Any:
        if method != CONTRIBUTIONS or self.explainer is None:
            return call(self.model, method, data)
        if self.explainer.lack:  # they are not compared, but the model still shows which rows it rejects
            return call(self.model, "predict", data)
        return own_contributions(self.model, self.explainer.ask, data)

    def _rebuilt(self, feeds: Mapping[str, Array]) -> object:
        if self.takes_feeds:
            return dict(feeds)
        if self.columns is None:
            return next(iter(feeds.values())).copy()
        return self._row_builder.rows(feeds)

    @functools.cached_property
    def _row_builder(self) -> RowBuilder:
        assert self.columns is not None
        return RowBuilder(self.columns, self.layout, self.frame_library or "pandas", self.sparse)

    @functools.cached_property
    def _sample_feeds(self) -> Mapping[str, Array]:
        op = next(iter(self.outputs.values())).value.op
        return sample_feeds(op.context, op.graph)
