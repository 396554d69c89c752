"""Runs stages in Spark. It also runs by itself in the Python that `--source-python` names, so it takes plain data."""

from __future__ import annotations

import decimal
import functools
import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

ROW = "__onnxhub_row__"
XGBOOST_STAGES = tuple(f"xgboost.spark.estimator.SparkXGB{kind}Model" for kind in ("Classifier", "Regressor", "Ranker"))
_METADATA = ("class", "timestamp", "sparkVersion", "uid", "paramMap", "defaultParamMap")
_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.log.level": "OFF",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}


def session() -> Any:
    """The user's session, or else a local one that listens on loopback only."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    if SparkContext._active_spark_context is not None:
        return SparkSession.builder.getOrCreate()
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # XGBoost's stages run in Python workers
    builder = SparkSession.builder.master("local[1]").appName("onnxhub")
    for key, value in _LOCAL.items():
        builder = builder.config(key, value)
    return builder.getOrCreate()


def open_stages(_: object, inputs: Sequence[Any], units: Sequence[Any], missing: str) -> Stages:
    import pyspark  # noqa: F401  # its version is reported

    os.environ["PYSPARK_PYTHON"] = sys.executable
    return Stages(inputs, units, missing, {})


class Stages:
    """`reference.py` describes the `inputs` and `units`. `live` has the stages that are in memory, by their places."""

    def __init__(self, inputs: Sequence[Any], units: Sequence[Any], missing: str, live: Mapping[int, Any]) -> None:
        self.inputs = inputs
        self.units = units
        self.missing = missing
        self.live = live
        self.loaded: list[Any] = []

    def results(self, rows: str, names: Sequence[str]) -> Any:
        """For rows as JSON: the numbers of those that come through, and these columns."""
        try:
            return self._collected(self._frames(rows)[-1], names)
        except Exception as error:
            raise RuntimeError(cause(error)) from error

    def results_of_each(self, rows: str, names: Sequence[Sequence[str]]) -> list[Any]:
        """The same after each unit, for those of its columns that are there."""
        results = []
        for place, frame in enumerate(self._frames(rows)):
            results.append(self._collected(frame, [name for name in names[place] if name in frame.columns]))
        return results

    def _load(self, spark: Any, place: int) -> Any:
        unit = self.units[place]
        if unit["class"] in XGBOOST_STAGES:
            return self.live[place] if place in self.live else _load_xgboost(unit)
        kind = functools.reduce(getattr, unit["class"].split("."), spark._jvm)
        if unit["statement"] is not None:
            return kind().setStatement(unit["statement"])
        if place in self.live:
            return self.live[place]._to_java()
        if unit["class"].startswith("pyspark.") and unit["class"].endswith(".OneVsRestModel"):
            from pyspark.ml.classification import OneVsRestModel

            return OneVsRestModel.load(unit["uri"])._to_java()
        return kind.load(unit["uri"])

    def _frames(self, rows: str) -> list[Any]:
        spark = session()
        self.loaded = self.loaded or [self._load(spark, place) for place in range(len(self.units))]
        frame, frames = self._frame(spark, rows), []
        for place, unit in enumerate(self.units):
            given = _completed(frame, unit["needs"])
            if unit["class"] in XGBOOST_STAGES:
                frame = self.loaded[place].transform(given)
            else:
                frame = type(frame)(self.loaded[place].transform(given._jdf), spark)
            frame = _with_our_names(frame, given, unit["unnamed"], unit["named"])
            frames.append(frame)
        return frames

    def _frame(self, spark: Any, rows: str) -> Any:
        """Rows go as JSON in one call, since any other way starts Python workers."""
        from pyspark.ml.functions import array_to_vector
        from pyspark.sql import functions, types

        fields = [{"name": f"c{i}", "type": given["type"]} for i, given in enumerate(self.inputs)]
        fields = [{**item, "nullable": True, "metadata": {}} for item in [*fields, {"name": ROW, "type": "long"}]]
        schema = types.ArrayType(types.StructType.fromJson({"fields": fields}))
        text = spark.range(1, numPartitions=1).select(functions.lit(rows).alias("text"))
        frame = text.select(functions.explode(functions.from_json("text", schema)).alias("row")).select("row.*")
        picked = []
        for i, given in enumerate(self.inputs):
            column = array_to_vector(frame[f"c{i}"]) if given["is_vector"] else frame[f"c{i}"]
            picked.append(column.alias(given["name"]))
        return frame.select(*picked, ROW)

    def _collected(self, frame: Any, names: Sequence[str]) -> Any:
        rows = frame.select(ROW, *map(quoted, names)).collect()
        columns = {}
        for at, name in enumerate(names, 1):
            is_text = "string" in frame.schema[name].dataType.simpleString()
            columns[name] = as_array([row[at] for row in rows], self.missing if is_text else None)
        return [row[0] for row in rows], columns


def _load_xgboost(unit: Mapping[str, Any]) -> Any:
    """From a copy with plain metadata, since XGBoost's loader would unpickle the training's callbacks."""
    import xgboost.spark

    with tempfile.TemporaryDirectory() as folder:
        for part in ("metadata", "model"):
            content = b"".join(path.read_bytes() for path in sorted(Path(unit["folder"], part).glob("part-*")))
            if part == "metadata":
                metadata = json.loads(content)
                content = json.dumps({key: metadata[key] for key in _METADATA if key in metadata}).encode()
            Path(folder, part).mkdir()
            Path(folder, part, "part-00000").write_bytes(content)
        return getattr(xgboost.spark, unit["class"].rpartition(".")[2]).load(Path(folder).as_uri())


def _completed(frame: Any, needs: Sequence[Sequence[str]]) -> Any:
    """With a column of nulls for each name and type that it lacks."""
    from pyspark.sql import functions

    for name, kind in needs:
        if name.lower() not in map(str.lower, frame.columns):
            frame = frame.withColumn(name, functions.lit(None).cast(kind))
    return frame


def _with_our_names(frame: Any, given: Any, unnamed: Sequence[str], named: Sequence[str]) -> Any:
    """The items of a SELECT that have no name are its new columns that no other item accounts for, in order."""
    if not unnamed:
        return frame
    theirs = [name for name in frame.columns if name not in given.columns and name.lower() not in named]
    for place, new in enumerate(unnamed):
        frame = frame.withColumnRenamed(theirs[place], new)
    return frame


def as_array(cells: Sequence[Any], missing: str | None) -> Any:
    """A collected column as the graph gives it. `missing` is given for strings."""
    if missing is not None:
        if not any(isinstance(cell, list) for cell in cells):
            return np.array([missing if cell is None else cell for cell in cells], object)
        width = max(1, *(len(cell or ()) for cell in cells))
        return np.array([[*(cell or ()), *[missing] * (width - len(cell or ()))] for cell in cells], object)
    return np.array([_number(cell) for cell in cells])


def _number(cell: Any) -> Any:
    if isinstance(cell, list):
        return np.hstack([_number(item) for item in cell])
    if isinstance(cell, decimal.Decimal):
        return float(cell)
    return np.nan if cell is None else cell.toArray() if hasattr(cell, "toArray") else cell


def cause(error: Exception) -> str:
    """A JVM error's innermost message, without its stack."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("\t")]
    causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
    return (causes[-1] if causes else " ".join(lines[:3]))[:400]


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
