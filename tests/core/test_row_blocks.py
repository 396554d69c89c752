"""A graph that needs a large tensor for each row works through a table in blocks."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import onnxhub
from onnxhub.testing import assert_same_answers

random = np.random.default_rng(0)
X = random.normal(size=(2600, 4))
NAMES = random.choice(["a", "b", "c"], len(X))
FRAME = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": NAMES})
GAPS = np.where(random.random(X.shape) < 0.1, np.nan, X)
ENCODER = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
CASES = {
    "neighbours": (KNeighborsClassifier(), X, NAMES),
    "neighbours one by one": (KNeighborsRegressor(metric="manhattan", weights="distance"), X, X[:, 0]),
    "behind a guard": (make_pipeline(ENCODER, KNeighborsClassifier()), FRAME, NAMES),
    "support vectors": (SVC(), X, NAMES),
    "many classes": (RandomForestClassifier(12, max_depth=4), X, random.integers(0, 300, len(X))),
    "an imputer before trees": (make_pipeline(KNNImputer(), RandomForestClassifier(2, max_depth=3)), GAPS, NAMES),
}


@pytest.mark.parametrize("name", CASES)
def test_blocks_give_the_same_answers(name):
    model, data, y = CASES[name]
    file = assert_same_answers(model.fit(data, y), data[:1901]).model
    (choice,) = [node for node in file.graph.node if node.op_type == "If"]
    assert "Loop" in [node.op_type for branch in choice.attribute for node in branch.g.node]


PEAK = """
import resource, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
session.run(None, {"X": numpy.random.rand(8000, 4)})
"""


def test_plain_onnxruntime_runs_in_1_gb_what_would_take_2_6_at_once(tmp_path):
    points = random.normal(size=(40_000, 4))
    onnxhub.convert(KNeighborsRegressor().fit(points, points[:, 0]), verify=False).save(tmp_path / "knn.onnx")
    subprocess.run([sys.executable, "-c", PEAK, tmp_path / "knn.onnx"], check=True)
