"""Folders that MLflow itself saved."""

import mlflow
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.mutations import assert_survives_mutation

X = np.random.default_rng(0).normal(size=(60, 2)).astype("float32")
FRAME = pd.DataFrame({"size": X[:, 0], "count": np.arange(60), "zip": ["01", "002"] * 30})
PIPELINE = make_pipeline(
    make_column_transformer((StandardScaler(), ["size", "count"]), (OneHotEncoder(), ["zip"])), Ridge()
).fit(FRAME, X[:, 1])
# Stating the requirements keeps MLflow from running the model in another process to find them.
BARE = {"pip_requirements": []}


@pytest.fixture
def folder(tmp_path):
    mlflow.sklearn.save_model(
        PIPELINE, tmp_path / "model", input_example=FRAME[:7], serialization_format="cloudpickle", **BARE
    )
    return tmp_path / "model"


def test_input_example_is_the_sample(folder):
    report = assert_same_answers(folder).report
    assert [port.dtype for port in report.inputs] == ["float32", "int64", "string"]
    assert "input example" in report.notices[0]


WITH_GAP = FRAME.assign(zip=FRAME.zip.mask(FRAME["count"] % 5 == 0))
IMPUTING = make_column_transformer((make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["zip"]))


@pytest.mark.parametrize(
    ("model", "example"),
    [
        (PIPELINE, (FRAME[:7], {"threshold": 0.5})),
        (PIPELINE, {"size": 0.5, "count": 3, "zip": "01"}),
        (make_pipeline(IMPUTING, Ridge()).fit(WITH_GAP, X[:, 1]), WITH_GAP[:7]),
    ],
    ids=["with params", "one row of scalars", "a missing string"],
)
def test_other_forms_of_example(model, example, tmp_path):
    options = {"input_example": example, "signature": False, "serialization_format": "cloudpickle", **BARE}
    mlflow.sklearn.save_model(model, tmp_path / "model", **options)
    assert assert_same_answers(tmp_path / "model").report.verification.sample_ties.compared


def test_signature_gives_the_types_where_there_is_no_example(tmp_path):
    signature = mlflow.models.infer_signature(FRAME)
    mlflow.sklearn.save_model(PIPELINE, tmp_path / "model", signature=signature, serialization_format="skops", **BARE)
    assert [port.dtype for port in assert_same_answers(tmp_path / "model").report.inputs] == [
        "float32",
        "int64",
        "string",
    ]


def keras_model():
    import keras

    return keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])


@pytest.mark.parametrize(
    ("flavour", "make"),
    [
        ("xgboost", lambda: xgboost.XGBClassifier(n_estimators=2).fit(X, X[:, 0] > 0)),
        ("lightgbm", lambda: LGBMRegressor(n_estimators=2, verbose=-1).fit(X, X[:, 0]).booster_),
        ("tensorflow", keras_model),
    ],
)
def test_flavour(flavour, make, tmp_path):
    getattr(mlflow, flavour).save_model(make(), str(tmp_path / "model"), input_example=X[:3], **BARE)
    assert_same_answers(tmp_path / "model")


def test_file_outside_the_folder_is_refused(folder):
    (folder / "model.pkl").rename(folder.parent / "model.pkl")
    (folder / "MLmodel").write_text((folder / "MLmodel").read_text().replace("model.pkl", "../model.pkl"))
    with pytest.raises(onnxhub.OnnxHubError, match="outside its folder"):
        onnxhub.convert(folder)


@pytest.mark.parametrize("name", ["MLmodel", "input_example.json"])
def test_mutated_folder_converts_or_is_refused(folder, name):
    assert_survives_mutation(folder / name, 100, lambda: onnxhub.convert(folder, verify=False))
