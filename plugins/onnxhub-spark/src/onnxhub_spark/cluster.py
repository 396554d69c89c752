"""Scores and verifies an ONNX file on Spark's executors. Only counts and a few rows come back to the driver."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from onnxhub import OnnxHubError
from onnxhub.ir import STRING, Array
from onnxhub.plugins import install_hint
from onnxhub.verify import differing_rows
from onnxhub_spark.sessions import leaves
from onnxhub_spark.sql import carrying
from onnxhub_spark.standalone import quoted
from onnxhub_spark.workers import File, from_arrow, to_arrow

try:
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql import functions, types
    from pyspark.sql.pandas.types import to_arrow_type
except ImportError as error:
    raise OnnxHubError(f"scoring on Spark needs pyspark: {install_hint('spark[spark]')}") from error

_FEEDS = "__onnxhub_feeds__"
_TYPES = {
    "float64": "Double",
    "float32": "Float",
    "float16": "Float",
    "int32": "Integer",
    "bool": "Boolean",
    "object": "String",
}


@dataclass
class Comparison:
    """What `verify` found. It is true if some rows were compared and none differ."""

    rows: int = 0
    """The rows that Spark answers for."""
    differing: int = 0
    """Those for which any output differs, and those that only one side skips."""
    largest: dict[str, float] = field(default_factory=dict)
    """For each output, the largest difference."""
    examples: list[dict[str, Any]] = field(default_factory=list)
    """A few differing rows, each with `output`, `inputs`, `spark` and `onnx`."""

    def __bool__(self) -> bool:
        return self.rows > 0 and not self.differing


def _plain(frame: Any, name: str) -> Any:
    """A column in a form that Arrow takes: vectors as arrays."""
    column, kind = frame[quoted(name)], frame.schema[name].dataType
    if isinstance(kind, types.ArrayType) and isinstance(kind.elementType, VectorUDT):
        return functions.flatten(functions.transform(column, lambda item: functions.unwrap_udt(item)["values"]))
    return vector_to_array(column) if isinstance(kind, VectorUDT) else column


def _with_feeds(file: File, frame: Any, columns: Sequence[str] | None) -> Any:
    features = json.loads(file.metadata.get("feature_names", "null"))
    packed = json.loads(file.metadata.get("packed_inputs", "{}"))
    inputs = [item["name"] for items in packed.values() for item in items] or list(file.inputs)
    named = inputs if set(inputs) <= set(frame.columns) or len(inputs) > 1 else features
    names = columns or named or frame.columns
    if lacking := [name for name in names if name not in frame.columns]:
        raise OnnxHubError(
            f"the table lacks {', '.join(map(repr, lacking))}, which the file reads: it has {', '.join(frame.columns)}"
        )
    return frame.withColumn(_FEEDS, functions.struct(*(_plain(frame, name).alias(name) for name in names)))


def score(onnx_model: Any, dataframe: Any, *, columns: Sequence[str] | None = None, prefix: str = "") -> Any:
    """The table with one more column for each output of the file, named `prefix` plus the output's name.

    `onnx_model` is a path, a `ModelProto` or what `convert` returns. A file that takes one matrix and does not know
    its columns' names reads `columns`, or else all.
    """
    file, added = File.of(onnx_model), []
    for name, given in file.outputs.items():
        if (prefix + name).lower() in map(str.lower, dataframe.columns):
            raise OnnxHubError(f"the table already has a column {prefix + name!r}: pass prefix='onnx_'")
        if not given.shape:
            raise OnnxHubError(f"the output {name} is {given}, so it has no value for each row")
        kind = getattr(types, f"{_TYPES.get(given.dtype.name, 'Long')}Type")()
        added.append(
            types.StructField(prefix + name, functools.reduce(lambda t, _: types.ArrayType(t), given.shape[1:], kind))
        )
    wanted = {item.name: to_arrow_type(item.dataType) for item in added}

    def scored(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in filter(len, batches):
            results = map(to_arrow, file.run(batch[_FEEDS]).values(), wanted.values())
            yield pa.RecordBatch.from_arrays([*batch.columns[:-1], *results], [*batch.schema.names[:-1], *wanted])

    return _with_feeds(file, dataframe, columns).mapInArrow(scored, types.StructType([*dataframe.schema, *added]))


def _transformed(model: Any, frame: Any) -> Any:
    """Stage by stage, so that no SELECT loses the file's inputs."""
    for stage in leaves(model):
        if type(stage).__name__ == "SQLTransformer":
            frame = type(stage)(statement=carrying(stage.getStatement(), _FEEDS)).transform(frame)
        else:
            frame = stage.transform(frame)
    return frame


def _alike(ours: Array, theirs: Array, missing: str) -> tuple[Array, Array]:
    if ours.dtype == STRING:
        theirs = np.where(np.equal(theirs, np.array(None)), missing, theirs)
    if ours.size != theirs.size:
        raise OnnxHubError(f"the file gives the shape {list(ours.shape)}, and Spark {list(theirs.shape)}")
    return ours, theirs.reshape(ours.shape)


def _compared(file: File, batch: Any, found: Comparison, most: int) -> None:
    ours = file.run(batch[_FEEDS])
    theirs = {name: from_arrow(batch[name]) for name in batch.schema.names if name != _FEEDS}
    if "valid" in ours:
        theirs.setdefault("valid", np.ones(len(batch), bool))
    wrong = np.zeros(len(batch), bool)
    for name, expected in theirs.items():
        a, b = _alike(ours[name], expected, file.metadata.get("missing_string", ""))
        scores = theirs.get("probability") if name == "prediction" else None
        bad, gaps = differing_rows(a, b, scores=scores)
        found.largest[name] = max(found.largest.get(name, 0), float(gaps.max()))
        for row in np.flatnonzero(bad & ~wrong)[: most - len(found.examples)].tolist():
            sides = {"spark": b[row : row + 1].tolist()[0], "onnx": a[row : row + 1].tolist()[0]}
            found.examples.append({"output": name, "inputs": batch[_FEEDS][row].as_py(), **sides})
        wrong |= bad
    found.rows += len(batch)
    found.differing += int(wrong.sum())


def verify(model: Any, onnx_model: Any, dataframe: Any, *, examples: int = 5) -> Comparison:
    """Compares a fitted Spark model with its ONNX file on every row of a table, by the rules of `convert`.

    If the file has the output `valid`, the table is read twice, and so must give the same rows each time.
    """
    file = File.of(onnx_model)
    fed = _with_feeds(file, dataframe, None)
    frame = _transformed(model, fed)
    skips = "valid" in file.outputs and "valid" not in frame.columns
    names = [name for name in file.outputs if name != "valid" or not skips]
    if lacking := [name for name in names if name not in frame.columns]:
        raise OnnxHubError(
            f"the model gives no column {lacking[0]!r}, so the file was not made from it, or was renamed"
        )

    def compare(batches: Iterator[Any]) -> Iterator[Any]:
        found = Comparison()
        for batch in filter(len, batches):
            _compared(file, batch, found, examples)
        yield pa.RecordBatch.from_pydict({"found": [json.dumps(asdict(found), default=str)]})

    def count_valid(batches: Iterator[Any]) -> Iterator[Any]:
        total = sum(int(file.run(batch[_FEEDS])["valid"].sum()) for batch in filter(len, batches))
        yield pa.RecordBatch.from_pydict({"count": [total]})

    total = Comparison()
    sides = frame.select(_FEEDS, *(_plain(frame, name).alias(name) for name in names))
    for (text,) in sides.mapInArrow(compare, "found string").collect():
        part = Comparison(**json.loads(text))
        total.rows, total.differing = total.rows + part.rows, total.differing + part.differing
        total.largest |= {name: max(gap, total.largest.get(name, 0)) for name, gap in part.largest.items()}
        total.examples = [*total.examples, *part.examples][:examples]
    if skips:
        valid = sum(count for (count,) in fed.select(_FEEDS).mapInArrow(count_valid, "count long").collect())
        total.differing += max(0, valid - total.rows)
    return total
