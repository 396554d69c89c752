"""Runs the stages in Spark, for verification. Nothing is imported or started before the first batch."""

from __future__ import annotations

import decimal
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.ir import STRING, Array, Variable
from onnxhub.plugins import Options, Reference
from onnxhub_spark import sessions
from onnxhub_spark.folders import Folder
from onnxhub_spark.schema import Input, Link, Plan, Slot
from onnxhub_spark.sql import carrying
from onnxhub_spark.stages import Stage

_ROW = "__onnxhub_row__"
_TYPES = {
    "float32": "float",
    "int8": "byte",
    "int16": "short",
    "int32": "integer",
    "bool": "boolean",
    "object": "string",
}


def reference(folder: Folder, live: Any, plan: Plan, options: Options, variables: Mapping[Slot, Variable]) -> Reference:
    if lacking := sessions.what_is_lacking() or sessions.why_unreachable(is_live=live is not None):
        return Reference("Spark", None, lacking, tabular=True)
    runner = _Runner(folder, live, plan, options.missing_string or "")

    def steps(feeds: Mapping[str, Array]) -> dict[Variable, Array]:
        return {variables[slot]: array for slot, array in runner.steps(feeds).items()}

    return Reference("Spark", runner.run, steps=steps, tabular=True, is_guard=_is_guard)


def _is_guard(error: Exception) -> bool:
    """Spark has taken the same rows without this one value, so a stage rejects it, as `handleInvalid` asks."""
    return isinstance(error, OnnxHubError)


class _Runner:
    def __init__(self, folder: Folder, live: Any, plan: Plan, missing: str) -> None:
        self.folder, self.plan, self.missing = folder, plan, missing
        self.live = {} if live is None else dict(zip(plan.units, sessions.leaves(live), strict=True))
        self.units = list(dict.fromkeys(link.unit for link in plan.live))

    @functools.cached_property
    def spark(self) -> Any:
        return sessions.session()

    @functools.cached_property
    def loaded(self) -> list[Any]:
        """Stages that serve only the label are left out, as is the label."""
        return [self._load(unit) for unit in self.units]

    def _load(self, unit: Stage) -> Any:
        kind = functools.reduce(getattr, unit.metadata["class"].split("."), self.spark._jvm)
        if unit.kind == "SQLTransformer":
            return kind().setStatement(carrying(unit["statement"], _ROW))
        if unit in self.live:
            return self.live[unit]._to_java()
        if unit.metadata["class"].startswith("pyspark.") and unit.kind == "OneVsRestModel":
            from pyspark.ml.classification import OneVsRestModel

            return OneVsRestModel.load(f"file:{unit.folder.resolve()}")._to_java()
        return kind.load(f"file:{unit.folder.resolve()}")

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        try:
            return self._collected(self._frames(feeds)[-1], list(self.plan.outputs), feeds)
        except Exception as error:
            raise OnnxHubError(sessions.cause(error)) from error

    def steps(self, feeds: Mapping[str, Array]) -> dict[Slot, Array]:
        found: dict[Slot, Array] = {}
        for unit, frame in zip(self.units, self._frames(feeds), strict=True):
            links = [link for link in self.plan.live if link.unit is unit and not link.step.copies]
            slots = [slot for link in links for slot in link.writes if slot.name in frame.columns]
            arrays = self._collected(frame, [slot.name for slot in slots], feeds)
            if arrays.get("valid", np.True_).all():
                found |= {slot: arrays[slot.name] for slot in slots}
        return found

    def _frames(self, feeds: Mapping[str, Array]) -> list[Any]:
        frame, frames = self._frame(feeds), []
        for unit, model in zip(self.units, self.loaded, strict=True):
            links = [link for link in self.plan.links if link.unit is unit]
            given = _completed(frame, links)
            frame = _with_our_names(type(frame)(model.transform(given._jdf), self.spark), given, links)
            frames.append(frame)
        return frames

    def _frame(self, feeds: Mapping[str, Array]) -> Any:
        """Rows go as JSON in one call, since any other way starts Python workers."""
        from pyspark.ml.functions import array_to_vector
        from pyspark.sql import functions, types

        fields = [{"name": f"c{i}", "type": _spark_type(given)} for i, given in enumerate(self.plan.inputs)]
        fields = [{**item, "nullable": True, "metadata": {}} for item in [*fields, {"name": _ROW, "type": "long"}]]
        columns = [self._cells(given, feeds[given.name]) for given in self.plan.inputs]
        names = [item["name"] for item in fields]
        rows = [dict(zip(names, (*row, i), strict=True)) for i, row in enumerate(zip(*columns, strict=True))]
        schema = types.ArrayType(types.StructType.fromJson({"fields": fields}))
        text = self.spark.range(1, numPartitions=1).select(functions.lit(json.dumps(rows)).alias("text"))
        frame = text.select(functions.inline(functions.from_json("text", schema)))
        picked = [
            (array_to_vector(frame[f"c{i}"]) if given.form == "vector" else frame[f"c{i}"]).alias(given.name)
            for i, given in enumerate(self.plan.inputs)
        ]
        return frame.select(*picked, _ROW)

    def _cells(self, given: Input, array: Array) -> list[Any]:
        if given.form == "tokens":
            return [[token for token in row if token != self.missing] for row in array.tolist()]
        if given.form == "vector":
            return list(array.astype(float).tolist())
        cells = [None if given.nullable and (x != x or x == self.missing) else x for x in array[:, 0].tolist()]
        return [None if x is None else int(x) for x in cells] if given.whole else cells

    def _collected(self, frame: Any, names: Sequence[str], feeds: Mapping[str, Array]) -> dict[str, Array]:
        rows, count = frame.select(_ROW, *map(sessions.quoted, names)).collect(), len(next(iter(feeds.values())))
        places, found = [row[0] for row in rows], {}
        for at, name in enumerate(names, 1):
            is_text = "string" in frame.schema[name].dataType.simpleString()
            array = as_array([row[at] for row in rows], self.missing if is_text else None)
            if self.plan.drops_rows:
                full = np.full(
                    (count, *array.shape[1:]), self.missing if is_text else np.nan, STRING if is_text else float
                )
                full[places], array = array, full
            found[name] = array
        if self.plan.drops_rows:
            if not rows:
                raise OnnxHubError("every row is skipped")
            found["valid"] = np.isin(np.arange(count), places)
        return found


def _completed(frame: Any, links: Sequence[Link]) -> Any:
    """Spark wants every column that a stage names, even where nothing uses the result. Only StringIndexer does not."""
    from pyspark.sql import functions

    have = {name.lower() for name in frame.columns}
    for link in links:
        if link.step.stage.kind != "StringIndexerModel":
            for read in link.step.reads:
                if read.name.lower() not in have and read.name not in link.aliases:
                    kind = {"tokens": "array<string>", "string": "string"}.get(read.kind, "double")
                    frame = frame.withColumn(read.name, functions.lit(None).cast(kind))
                    have.add(read.name.lower())
        if link.step.stage is not link.unit:
            have.update(slot.name.lower() for slot in link.writes)
    return frame


def _with_our_names(frame: Any, given: Any, links: Sequence[Link]) -> Any:
    """The items of a SELECT that have no name are its new columns that no other item accounts for, in order."""
    unnamed = [link.step.writes[0][0] for link in links if link.step.unnamed]
    if not unnamed:
        return frame
    named = {name.lower() for link in links if not link.step.unnamed for name, _ in link.step.writes}
    theirs = [name for name in frame.columns if name not in given.columns and name.lower() not in named]
    for old, new in zip(theirs, unnamed, strict=True):
        frame = frame.withColumnRenamed(old, new)
    return frame


def _spark_type(given: Input) -> Any:
    if given.form != "scalar":
        return {"type": "array", "elementType": "string" if given.form == "tokens" else "double", "containsNull": False}
    return (
        _TYPES.get(given.type.dtype.name, "double" if given.type.dtype.kind == "f" else "long")
        if not given.whole
        else "long"
    )


def as_array(cells: Sequence[Any], missing: str | None) -> Array:
    """A collected column as the graph gives it. `missing` is given for strings."""
    if missing is not None:
        if not any(isinstance(cell, list) for cell in cells):
            return np.array([missing if cell is None else cell for cell in cells], STRING)
        width = max(1, *(len(cell or ()) for cell in cells))
        return np.array([[*(cell or ()), *[missing] * (width - len(cell or ()))] for cell in cells], STRING)
    return np.array([_number(cell) for cell in cells])


def _number(cell: Any) -> Any:
    if isinstance(cell, list):
        return np.hstack([_number(item) for item in cell])
    if isinstance(cell, decimal.Decimal):
        return float(cell)
    return np.nan if cell is None else cell.toArray() if hasattr(cell, "toArray") else cell
