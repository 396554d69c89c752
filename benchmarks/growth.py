"""Costs that have no peer: conversion at ten times the size, verification, and start-up."""

import contextlib
import copy
import functools
import json
import logging
import logging.handlers
import sys
import time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from benchmarks import classic, spark
from benchmarks.contest import runner, session
from benchmarks.timing import medians, whole_process


def _forests(folder):
    small = classic.forest(folder).model
    (large := copy.copy(small)).estimators_ = small.estimators_ * 10
    return small, large


def _boosters(folder):
    import xgboost

    small = classic.xgboost(folder).model.get_booster()
    document = json.loads(small.save_raw("json"))
    body = document["learner"]["gradient_booster"]["model"]
    body["trees"] = [{**tree, "id": index} for index, tree in enumerate(body["trees"] * 10)]
    body |= {"tree_info": [0] * 10_000, "iteration_indptr": list(range(10_001))}
    body["gbtree_model_param"]["num_trees"] = "10000"
    return small, xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))


@contextlib.contextmanager
def _deep_recursion():
    """Keras recurses on a model's depth. The conversion runs with the usual limit."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)
    yield
    sys.setrecursionlimit(usual)


def _keras_stack(folder, layers):
    import keras

    x = first = keras.Input((64,))
    for _ in range(layers):
        x = keras.layers.Dense(64, "tanh")(x)
    with _deep_recursion():
        keras.Model(first, x).save(path := folder / f"{layers}.keras")
    return path


def _tensorflow_chain(folder, nodes):
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef()
    for index in range(nodes):
        node = graph.node.add(name=f"n{index}", op=("Tanh", "Sin")[index % 2] if index else "Placeholder")
        node.input.extend([f"n{index - 1}"] * bool(index))
        node.attr["T" if index else "dtype"].type = tf.float32.as_datatype_enum
    graph.node[0].attr["shape"].shape.dim.add(size=-1)
    (path := folder / f"{nodes}.pb").write_bytes(graph.SerializeToString())
    return path


def _spark_forests(folder):
    from pyspark.ml.linalg import Vectors
    from pyspark.ml.regression import RandomForestRegressor

    x, y = classic.numbers(2000, 0)
    with spark.live_session() as live:
        table = live.createDataFrame(list(zip(map(Vectors.dense, x), y.tolist(), strict=True)), ["features", "label"])
        for count in (20, 200):
            RandomForestRegressor(numTrees=count, maxDepth=10).fit(table).save(str(folder / f"trees{count}"))
    return folder / "trees20", folder / "trees200"


def _convolutions(folder, blocks):
    """Residual blocks with 2.4 MB of weights each."""
    import keras

    x = first = keras.Input((14, 14, 256))
    for _ in range(blocks):
        x = keras.layers.ReLU()(x + keras.layers.BatchNormalization()(keras.layers.Conv2D(256, 3, padding="same")(x)))
    with _deep_recursion():
        keras.Model(first, x).export(path := folder / f"blocks{blocks}", verbose=False)
    return path


_PAIRS = {
    "forest, 1.7M and 17M nodes": _forests,
    "XGBoost, 1,000 and 10,000 trees": _boosters,
    "one-hot, 2,000 and 20,000 categories": lambda folder: [classic.one_hot(folder, n).model for n in (2000, 20_000)],
    "tf-idf, 50,000 and 500,000 terms": lambda folder: [classic.tf_idf(folder, n).model for n in (50_000, 500_000)],
    "Keras, 100 and 1,000 layers": lambda folder: [_keras_stack(folder, n) for n in (100, 1000)],
    "residual SavedModel, 25 and 250 MB": lambda folder: [_convolutions(folder, n) for n in (10, 100)],
    "Spark forest, 20 and 200 trees": _spark_forests,
    "TensorFlow, 10,000 and 100,000 nodes": lambda folder: [_tensorflow_chain(folder, n) for n in (10_000, 100_000)],
}


def _convert(model, **options):
    return onnxhub.convert(model, **{"verify": False, **options}).model.SerializeToString()


def growth(folder):
    """Conversion at the usual size, and at ten times that"""
    for title, make in _PAIRS.items():
        small, large = make(folder)
        _convert(small)
        yield f"{title}, s", *medians([functools.partial(_convert, model) for model in (small, large)], rounds=3)


def _function_with(branches):
    """Each branch tests one of ten columns against a limit of its own."""
    lines = ["def score(row):", "    total = 0.0"]
    for index in range(branches):
        lines += [f"    if row.x{index % 10} > {index / branches - 0.5}:", f"        total += {index + 1}"]
    names = {"__name__": "scorecard"}
    exec("\n".join([*lines, "    return total"]), names)
    return lambda frame: [names["score"](row) for row in frame.itertuples()]


def branches(folder):
    """A function of many independent branches: 25 of them, against more. Traced code is always verified"""
    sample = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 10))).add_prefix("x")
    functions = {count: _function_with(count) for count in (25, 50, 100, 200)}
    nodes = [len(onnxhub.convert(function, sample).model.graph.node) for function in functions.values()]
    converters = [functools.partial(_convert, function, sample=sample) for function in functions.values()]
    times = medians(converters, rounds=3, clock=time.process_time)
    for count, size, seconds in zip(functions, nodes, times, strict=True):
        yield f"{count} branches, nodes", nodes[0], size
        yield f"{count} branches, processor s", times[0], seconds


def _verified_batches(model):
    """How many batches verification tries, and how many rows they hold."""
    logger, handler = logging.getLogger("onnxhub"), logging.handlers.BufferingHandler(10_000)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    rows = onnxhub.convert(model).report.verification.rows
    logger.removeHandler(handler)
    logger.setLevel(logging.NOTSET)
    return sum(record.getMessage().startswith("comparing") for record in handler.buffer), rows


def verification(folder):
    """What verification adds, against loading the file and running both sides on as many rows and batches"""
    for make in (classic.forest, classic.one_hot):
        contest = make(folder)
        model, content = contest.model, _convert(contest.model)
        count, total = _verified_batches(model)
        batches = [contest.rows[: total // count]] * count
        methods = [getattr(model, name) for name in ("predict", "predict_proba") if hasattr(model, name)]

        def floor(content=content, batches=batches, methods=methods):
            loaded = session(content, 2)
            return [(runner(loaded, rows)(), [method(rows) for method in methods]) for rows in batches]

        converters = [functools.partial(_convert, model, verify=verify) for verify in (True, False)]
        verified, plain, least = medians([*converters, floor], rounds=5)
        yield f"{make.__name__}, {total:,} probe rows in {count} batches, s", verified - plain, least


def wide_table(folder, count=1000):
    """Converting a ColumnTransformer of 2,000 columns, against one `predict` of 200 rows"""
    random = np.random.default_rng(0)
    numbers = {f"n{place}": random.normal(size=200) for place in range(count)}
    towns = {f"c{place}": random.choice(list("abcd"), 200) for place in range(count)}
    frame = pd.DataFrame(numbers | towns)
    columns = make_column_transformer((StandardScaler(), list(numbers)), (OneHotEncoder(), list(towns)))
    model = make_pipeline(columns, LogisticRegression()).fit(frame, random.integers(0, 2, 200))
    converters = [functools.partial(_convert, model, verify=verify) for verify in (True, False)]
    verified, plain, predicting = medians([*converters, lambda: model.predict(frame)], rounds=3)
    yield "verified, s", verified, predicting
    yield "not verified, s", plain, predicting


def start_up(folder):
    """onnxhub --help, against importing click"""
    runs = [
        [whole_process(*words)[0] for words in (["-m", "onnxhub", "--help"], ["-c", "import click"])] for _ in range(15)
    ]
    yield "seconds", *np.median(runs, axis=0)
