"""A MOJO as a whole model: an input for each column, and an output for each thing that H2O's scorer gives."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

import onnxhub_h2o.clusters
import onnxhub_h2o.forests
import onnxhub_h2o.linear  # noqa: F401
from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import STRING, Answers, Array, Builder, Table, Value, Variable
from onnxhub.ml import Layout, is_rejection, lookup, missing_string, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_h2o.composites import parse_model
from onnxhub_h2o.mojo import Mojo
from onnxhub_h2o.plugin import registry
from onnxhub_h2o.rows import coded_rows, column_names
from onnxhub_h2o.scorer import READ_AS_MISSING, Scorer, find_jar, what_is_lacking


@dataclasses.dataclass(frozen=True)
class WholeMojo:
    """The model with the coding of its columns."""

    mojo: Mojo

    @property
    def classes_(self) -> list[str] | None:
        return self.mojo.classes or None


@registry.front_end(Mojo)
def saved(scope: Scope, mojo: Mojo) -> Reference:
    scope.metadata["source"] = f"h2o {mojo.get('h2o_version') or ''}".strip()
    # Only its inputs and outputs are used, since the scorer takes text and needs no frame.
    parse_estimator(scope, WholeMojo(mojo), layout=Layout(column_names(mojo), apart=True))
    scorer = Scorer(mojo, find_jar(scope.options))
    if lacking := what_is_lacking(scorer.jar):
        return Reference("H2O", None, lacking, tabular=True)

    def run(feeds: Mapping[str, Array]) -> dict[str, Array]:
        missing = scope.options.missing_string or ""
        columns = {name: [None if cell == missing else cell for cell in feeds[name].ravel().tolist()] for name in feeds}
        return scorer.score(columns)

    scores = {"label": "probabilities"} if len(mojo.classes) > 2 else {}
    return Reference("H2O", run, scores=scores, tabular=True, is_guard=is_rejection)


@registry.front_end("h2o.model.model_base.ModelBase")
def in_a_cluster(scope: Scope, model: Any) -> Reference:
    raise UnsupportedError("this model lives in an H2O cluster: convert its MOJO")


@registry.parser(WholeMojo)
def parse_whole(scope: Scope, whole: WholeMojo, x: Variable) -> Variable:
    scope.apply(functools.partial(_doubt_unscorable, whole.mojo), x)
    rows = scope.apply(functools.partial(coded_rows, whole.mojo), x)
    return scope.apply(_outputs, parse_model(scope, whole.mojo, rows))


def _doubt_unscorable(mojo: Mojo, op: Builder, x: Table) -> None:
    """The file knows a level such as `NA`, as H2O's Java API does. Its scorer of CSV files cannot be given one."""
    for place, levels in enumerate(mojo.levels):
        hidden = [level for level in READ_AS_MISSING if level in (levels or ()) and level != missing_string(op)]
        if hidden and x.dtypes[place] in (None, STRING):
            op.doubt(lookup(op, x.column(place, STRING), np.array(hidden, object))[:, 0] >= 0)


def _outputs(op: Builder, answers: Answers) -> dict[str, Value]:
    names = op.options.outputs or answers.methods
    if lacking := [name for name in names if name not in answers]:
        raise UsageError(f"the model has no {lacking[0]}: with --outputs choose from {', '.join(answers.methods)}")
    return {name: answers.value(name) for name in names}
