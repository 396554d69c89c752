"""The Spark contest. The peer needs a live session, so it starts one."""

import numpy as np
import pandas as pd

from benchmarks.contest import Contest

_SESSION = """
from pyspark.sql import SparkSession
session = (SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").config("spark.log.level", "OFF")
    .config("spark.ui.showConsoleProgress", "false")
    .config("spark.driver.bindAddress", "127.0.0.1").config("spark.driver.host", "127.0.0.1").getOrCreate())
"""
_PEER = f"""{_SESSION}
import sys, onnxmltools
from onnxmltools.convert.common.data_types import FloatTensorType
from pyspark.ml import PipelineModel
types = [(name, FloatTensorType([None, 1])) for name in "abcd"]
pipeline = PipelineModel.load(sys.argv[1])
model = onnxmltools.convert_sparkml(pipeline, "model", types, spark_session=session, target_opset=15)
open(sys.argv[2], "wb").write(model.SerializeToString())
"""


def live_session():
    exec(_SESSION, names := {})
    return names["session"]


def spark(folder):
    """Spark pipeline, from a cold start"""
    from pyspark.ml import Pipeline, classification, feature

    session = live_session()
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 4)), columns=list("abcd"))
    table = session.createDataFrame(frame.assign(label=(frame.a + frame.b * frame.c > 0) * 1.0))
    stages = [
        feature.VectorAssembler(inputCols=list(frame), outputCol="raw"),
        feature.StandardScaler(inputCol="raw", outputCol="features", withMean=True),
        classification.LogisticRegression(maxIter=10),
    ]
    model = Pipeline(stages=stages).fit(table)
    model.save(str(path := folder / "pipeline"))
    expected = [row.probability.toArray() for row in model.transform(table).collect()]
    session.stop()
    return Contest(path, ["-c", _PEER, path], frame, None, expected)
