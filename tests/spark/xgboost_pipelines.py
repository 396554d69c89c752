"""Pipelines that end in xgboost.spark. `python -m tests.spark.xgboost_pipelines` saves them, with Spark's scores."""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.spark.conftest import FIXTURES

ARCHIVE = FIXTURES / "xgboost.tar.xz"
NUMBERS = list("abc")
STOPS_EARLY = {"validation_indicator_col": "held", "early_stopping_rounds": 2, "n_estimators": 50, "learning_rate": 0.9}
PIPELINES = {
    "three classes": ("Classifier", "grade", {"missing": 0.5}),
    "two classes": ("Classifier", "yes", {"base_margin_col": "start"}),
    "zeros are missing": ("Regressor", "amount", {"missing": 0.0, "enable_sparse_data_optim": True}),
    "columns": ("Regressor", "grade", {"features_col": NUMBERS, "objective": "count:poisson", "tree_method": "hist"}),
    "early stopping": ("Regressor", "amount", STOPS_EARLY),
    "some rounds": ("Regressor", "amount", {"iteration_range": (1, 3)}),
    "dart": ("Classifier", "yes", {"booster": "dart", "rate_drop": 0.3, "missing": 0.5}),
    "ranker": ("Ranker", "grade", {"qid_col": "query"}),
}


def table(seed):
    """Most numbers are zero, so that VectorAssembler stores some rows as sparse."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(200, 3)).round(1) * (rng.random((200, 3)) < 0.5)
    rows = pd.DataFrame(numbers, columns=NUMBERS).assign(city=rng.choice(list("uvwxyz"), 200), start=rng.random(200))
    amount = rows.a + (rows.b == 0) - (rows.c == 0.5) * 3 + (rows.city == "w") + rng.normal(size=200) / 3
    grade = np.digitize(amount, [0, 1])
    return rows.assign(amount=amount, grade=grade, yes=grade // 2, held=rng.random(200) < 0.3, query=grade * 0)


def fitted(spark, kind, label, **parameters):
    import xgboost.spark
    from pyspark.ml import Pipeline, feature

    loopback = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
    parameters = {"n_estimators": 5, "launch_tracker_on_driver": True, "coll_cfg": loopback} | parameters
    stages = [
        feature.StringIndexer(inputCol="city", outputCol="code"),
        feature.OneHotEncoder(inputCol="code", outputCol="hot"),
        feature.VectorAssembler(inputCols=[*NUMBERS, "hot"], outputCol="features", handleInvalid="keep"),
        getattr(xgboost.spark, f"SparkXGB{kind}")(label_col=label, **parameters),
    ]
    return Pipeline(stages=stages).fit(spark.createDataFrame(table(0)))


def scoring():
    return table(1).assign(a=lambda rows: rows.a.mask(rows.index % 9 == 0))


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return Path(folder)


def save_all(spark, folder):
    for name, (kind, label, parameters) in PIPELINES.items():
        model = fitted(spark, kind, label, **parameters)
        model.save(str(folder / name))
        scored = model.transform(spark.createDataFrame(scoring()))
        names = [column for column in ("prediction", "probability", "rawPrediction") if column in scored.columns]
        rows = scored.select(*names).collect()
        np.savez(folder / f"{name}.npz", **{column: [np.asarray(row[column]) for row in rows] for column in names})


if __name__ == "__main__":
    from tests.spark.pipelines import session

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(ARCHIVE, "w:xz") as archive:
        save_all(session("local[1]"), Path(scratch))
        archive.add(scratch, ".", filter=lambda member: None if member.name.endswith(".crc") else member)
