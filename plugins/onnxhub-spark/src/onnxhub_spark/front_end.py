"""Turns a saved or live Spark model into a topology: one input for each column read, one operator for each step."""

from __future__ import annotations

import functools
import json
from typing import Any

import numpy as np

import onnxhub_spark.features
import onnxhub_spark.models
import onnxhub_spark.sql  # noqa: F401
from onnxhub import OnnxHubError, UnsupportedError, UsageError
from onnxhub.ir import STRING, Builder, Value, Variable
from onnxhub.ml import is_missing, missing_string
from onnxhub.ml.text import Tokens
from onnxhub.plugins import Reference, Scope
from onnxhub_spark.columns import Field, any_of, scalar, vector
from onnxhub_spark.folders import Folder
from onnxhub_spark.plugin import registry
from onnxhub_spark.reference import EMPTY_TEXT, reference
from onnxhub_spark.schema import Input, Link, Plan, Slot, make_plan
from onnxhub_spark.sessions import saved
from onnxhub_spark.stages import Stage


@registry.front_end("pyspark.ml.base.Transformer")
def live_model(scope: Scope, model: Any) -> Reference:
    return saved_model(scope, saved(model, scope.options.plugin.get("spark_scratch")), model)


@registry.front_end("pyspark.ml.base.Estimator")
def estimator(scope: Scope, model: Any) -> Reference:
    raise OnnxHubError(f"this {type(model).__name__} is not fitted: convert the model that its fit() returns")


@registry.front_end(Folder)
def saved_model(scope: Scope, folder: Folder, live: Any = None) -> Reference:
    root = Stage.read(folder.path, folder.path)
    plan = make_plan(root, scope.options, scope.sample)
    # A vendor adds its own suffix, as in 3.4.1-amzn-0.
    scope.saved_with("pyspark", str(root.metadata.get("sparkVersion", "")).partition("-")[0])
    if not plan.live:
        raise OnnxHubError("the model has no stage that writes a column")
    scope.metadata["feature_names"] = json.dumps([given.name for given in plan.inputs])
    if not scope.options.missing_string:
        texts = [given.name for given in plan.inputs if given.type.dtype == STRING and given.form != "tokens"]
        scope.metadata["string_inputs"] = json.dumps({name: {"missing": "", "empty": EMPTY_TEXT} for name in texts})
    aliases = dict.fromkeys(name for link in plan.live for name in link.aliases)
    if aliases and scope.sample is None:
        scope.notices.append(
            f"its SQL reads {', '.join(aliases)} from earlier in the same SELECT: "
            "if your table has such a column, name it with --inputs"
        )
    variables: dict[Slot, Variable] = {
        given.slot: scope.apply(functools.partial(_column, given), scope.input(given.name, given.type))
        for given in plan.inputs
    }
    for link in plan.live:
        if not link.step.copies:
            made = _parse_link(scope, link, [variables[slot] for slot in link.reads])
            variables.update(zip(link.writes, made, strict=True))
    if "valid" in plan.outputs and plan.drops_rows:
        raise UnsupportedError("its column 'valid' has the name of the output that marks skipped rows: rename it")
    if "valid" in scope.options.outputs and not plan.drops_rows:
        raise UsageError("no stage skips rows, so there is no output 'valid'")
    # Every step has run by now, so it is known which rows are dropped.
    finish = functools.partial(_outputs, plan)
    scope.output("", scope.apply(finish, *(variables[slot] for slot in plan.outputs.values())))
    return reference(scope, live, plan, variables)


def _parse_link(scope: Scope, link: Link, reads: list[Variable]) -> list[Variable]:
    stage = link.step.stage
    name = stage.path or stage.kind
    if link.refusal:
        return scope.refuse(link.refusal, *reads, kind=stage.kind, name=name, outputs=len(link.writes))
    made = scope.parse(link.step, *reads, kind=f"spark.{stage.kind}", name=name, outputs=len(link.writes))
    scope.topology.operators[-1].kind = stage.kind  # messages call it what Spark does
    return made


def _column(given: Input, op: Builder, x: Value) -> Field:
    if given.form == "tokens":
        return Field(Tokens.of(x, ~is_missing(op, x)))
    if given.form == "vector":
        return vector(x.astype(np.float64))
    null = is_missing(op, x) if given.nullable else None
    return scalar(op.Where(null, 0, x).astype(np.int64) if given.whole else x, null)


def _outputs(plan: Plan, op: Builder, *columns: Field) -> dict[str, Value]:
    outputs = {name: column.value for name, column in zip(plan.outputs, columns, strict=True)}
    drops_rows = plan.drops_rows
    for link in plan.live:
        if link.step.rows.faults:
            _guard(op, link, plan.independent_of(link) if drops_rows else [])
    if not drops_rows:
        return outputs
    dropped = any_of(*(link.step.rows.dropped for link in plan.live))
    if dropped is None:
        dropped = op.full([op.size(next(iter(outputs.values())), 0), 1], False, bool)
    flat = op.Squeeze(dropped, [1])
    blanked = {name: _blanked(op, x, flat if x.rank == 1 else dropped) for name, x in outputs.items()}
    return {**blanked, "valid": ~flat}


def _guard(op: Builder, link: Link, independent: list[Link]) -> None:
    """Spark filters before it computes, so a dropped row is no fault, unless the filter needs this step's result."""
    dropped = any_of(*(other.step.rows.dropped for other in independent))
    for bad, message in link.step.rows.faults:
        op.require(~bad if dropped is None else ~bad | dropped, message)


def _blanked(op: Builder, x: Value, dropped: Value) -> Value:
    """A dropped row has no answer, and must not seem to have one."""
    if x.dtype == STRING:
        return op.Where(dropped, missing_string(op), x)
    return op.Where(dropped, np.nan, x if x.dtype.kind == "f" else x.astype(np.float64))
