"""Runs the stages in Spark, for verification. Nothing is imported or started before the first batch."""

from __future__ import annotations

import functools
import importlib.util
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import STRING, Array, Variable
from onnxhub.plugins import Reference, Scope
from onnxhub.verify import source_model
from onnxhub_spark import sessions
from onnxhub_spark.schema import Input, Link, Plan, Slot
from onnxhub_spark.sql import carrying
from onnxhub_spark.stages import Stage
from onnxhub_spark.standalone import ROW, XGBOOST_STAGES, Stages, open_stages

_ALL_SKIPPED = "every row is skipped"
_TYPES = {
    "float32": "float",
    "int8": "byte",
    "int16": "short",
    "int32": "integer",
    "bool": "boolean",
    "object": "string",
}
EMPTY_TEXT = "<onnxhub:empty>"
"""What core feeds for the empty text, since `""` is null."""


def reference(scope: Scope, live: Any, plan: Plan, variables: Mapping[Slot, Variable]) -> Reference:
    missing = scope.options.missing_string or ""
    # Stages that serve only the label are left out, as is the label.
    units = list(dict.fromkeys(link.unit for link in plan.live))
    inputs = [{"name": x.name, "type": _spark_type(x), "is_vector": x.form == "vector"} for x in plan.inputs]
    described = [_described(unit, [link for link in plan.links if link.unit is unit]) for unit in units]
    stages = source_model(scope, open_stages, inputs, described, missing)
    if stages is None:
        lacking = sessions.what_is_lacking() or sessions.why_unreachable(is_live=live is not None)
        if lacking := lacking or _lacks_xgboost(units):
            return Reference("Spark", None, lacking, tabular=True)
        in_memory = {} if live is None else dict(zip(plan.units, sessions.leaves(live), strict=True))
        by_place = {place: in_memory[unit] for place, unit in enumerate(units) if unit in in_memory}
        stages = Stages(inputs, described, missing, by_place)
    runner = _Runner(stages, plan, units, missing)

    def steps(feeds: Mapping[str, Array]) -> dict[Variable, Array]:
        return {variables[slot]: array for slot, array in runner.steps(feeds).items()}

    is_ansi = all(unit.is_ansi(scope.options) for unit in units)
    return Reference("Spark", runner.run, steps=steps, tabular=True, is_guard=functools.partial(_is_guard, is_ansi))


def _lacks_xgboost(units: Sequence[Stage]) -> str | None:
    needs_it = any(unit.kind in XGBOOST_STAGES for unit in units)
    if needs_it and not all(map(importlib.util.find_spec, ("xgboost", "sklearn"))):
        return "its xgboost.spark stage needs XGBoost and scikit-learn: pip install xgboost scikit-learn"
    return None


def _is_guard(is_ansi: bool, error: Exception) -> bool:
    """Spark has taken the same rows without this one value, so a stage rejects it, as `handleInvalid` asks."""
    if not isinstance(error, OnnxHubError) or str(error) == _ALL_SKIPPED:
        return False
    # Only ANSI mode makes an expression raise. The installed Spark may have it on, where the model's own did not.
    return is_ansi or "== SQL" not in str(error)


def _described(unit: Stage, links: Sequence[Link]) -> dict[str, Any]:
    """What `Stages` needs to know of a stage."""
    return {
        "class": unit.metadata["class"],
        "uri": f"file:{unit.folder.resolve()}",
        "folder": str(unit.folder.resolve()),
        "statement": carrying(unit["statement"], ROW) if unit.kind == "SQLTransformer" else None,
        "needs": _needed_columns(links),
        "unnamed": [link.step.writes[0][0] for link in links if link.step.unnamed],
        "named": [name.lower() for link in links if not link.step.unnamed for name, _ in link.step.writes],
    }


def _needed_columns(links: Sequence[Link]) -> list[tuple[str, str]]:
    """Spark wants every column that a stage names, even where nothing uses the result. Only StringIndexer does not."""
    needs = []
    written: set[str] = set()
    for link in links:
        if link.step.stage.kind != "StringIndexerModel":
            for read in link.step.reads:
                if read.name.lower() not in written and read.name not in link.aliases:
                    needs.append((read.name, {"tokens": "array<string>", "string": "string"}.get(read.kind, "double")))
        if link.step.stage is not link.unit:
            written.update(slot.name.lower() for slot in link.writes)
    return needs


@dataclass(frozen=True)
class _Runner:
    stages: Stages
    plan: Plan
    units: Sequence[Stage]
    missing: str

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        try:
            places, columns = self.stages.results(self._rows(feeds), list(self.plan.outputs))
        except RuntimeError as error:
            raise OnnxHubError(str(error)) from error
        return self._for_all_rows(places, columns, feeds)

    def steps(self, feeds: Mapping[str, Array]) -> dict[Slot, Array]:
        written = []
        for unit in self.units:
            links = [link for link in self.plan.live if link.unit is unit and not link.step.copies]
            written.append([slot for link in links for slot in link.writes])
        results = self.stages.results_of_each(self._rows(feeds), [[slot.name for slot in slots] for slots in written])
        found: dict[Slot, Array] = {}
        for slots, (places, columns) in zip(written, results, strict=True):
            arrays = self._for_all_rows(places, columns, feeds)
            if arrays.get("valid", np.True_).all():
                found |= {slot: arrays[slot.name] for slot in slots if slot.name in columns}
        return found

    def _rows(self, feeds: Mapping[str, Array]) -> str:
        columns = [self._cells(given, feeds[given.name]) for given in self.plan.inputs]
        names = [*(f"c{i}" for i in range(len(columns))), ROW]
        rows = enumerate(zip(*columns, strict=True))
        return json.dumps([dict(zip(names, (*row, number), strict=True)) for number, row in rows])

    def _cells(self, given: Input, array: Array) -> list[Any]:
        if given.form == "tokens":
            return [[token for token in row if token != self.missing] for row in array.tolist()]
        if given.form == "vector":
            return list(array.astype(float).tolist())
        cells = [None if given.nullable and (x != x or x == self.missing) else x for x in array[:, 0].tolist()]
        cells = ["" if x == EMPTY_TEXT else x for x in cells]
        return [None if x is None else int(x) for x in cells] if given.whole else cells

    def _for_all_rows(
        self, places: Sequence[int], columns: dict[str, Array], feeds: Mapping[str, Array]
    ) -> dict[str, Array]:
        """Rows that a stage has skipped get missing values, and are not `valid`."""
        if not self.plan.drops_rows:
            return columns
        if not places:
            raise OnnxHubError(_ALL_SKIPPED)
        count = len(next(iter(feeds.values())))
        found = {}
        for name, array in columns.items():
            is_text = array.dtype == STRING
            shape = (count, *array.shape[1:])
            found[name] = np.full(shape, self.missing, STRING) if is_text else np.full(shape, np.nan)
            found[name][places] = array
        return found | {"valid": np.isin(np.arange(count), places)}


def _spark_type(given: Input) -> Any:
    if given.form != "scalar":
        return {"type": "array", "elementType": "string" if given.form == "tokens" else "double", "containsNull": False}
    return (
        _TYPES.get(given.type.dtype.name, "double" if given.type.dtype.kind == "f" else "long")
        if not given.whole
        else "long"
    )
