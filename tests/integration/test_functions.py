"""Chains, bundles and whole functions round the models of several plugins."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from click.testing import CliRunner
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OneHotEncoder, StandardScaler

import onnxhub
from onnxhub.cli import main

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"a": rng.normal(size=120), "b": rng.normal(size=120)})
TEXTS = pd.Series([" ".join(rng.choice(["Good", "bad!", "film", "a", "plot"], 5)) for _ in ROWS.a])
GRADES = np.array(["low", "mid", "top"])[np.digitize(ROWS.a + ROWS.b, [-0.5, 0.5])]
NAMES = LabelEncoder().fit(GRADES)
CODES = NAMES.transform(GRADES)
SCALER = StandardScaler().fit(ROWS)
MODEL = xgboost.XGBClassifier(n_estimators=3).fit(SCALER.transform(ROWS), CODES)
EXPECTED = NAMES.inverse_transform(MODEL.predict(SCALER.transform(ROWS)))
APP = """
import pathlib, joblib
parts = joblib.load(pathlib.Path(__file__).with_name("all.pkl"))

def predict(frame):
    codes = parts["model"].predict(parts["scaler"].transform(frame[["a", "b"]]))
    return {"grade": parts["names"].inverse_transform(codes)}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump({"scaler": SCALER, "model": MODEL, "names": NAMES, "score": 0.9}, "all.pkl")
    ROWS.assign(unused="1/2/2020 or so").to_csv("rows.csv", index=False)
    (tmp_path / "app.py").write_text(APP)
    return tmp_path


def command(line):
    return CliRunner().invoke(main, line.split())


def is_same(model, sample, **options):
    return onnxhub.convert(model, sample, **options).report.verification.status == "same"


@pytest.mark.parametrize(
    ("line", "file", "output"),
    [
        ("all.pkl:scaler all.pkl:model --labels all.pkl:names", "all.onnx", "label"),
        ("all.pkl:scaler all.pkl:model --labels low,mid,top", "all.onnx", "label"),
        ("app.py:predict --sample rows.csv", "app.onnx", "grade"),
    ],
)
def test_the_command_line_gives_the_class_names(folder, line, file, output):
    result = command(f"convert {line}")
    assert result.exit_code == 0, result.output
    np.testing.assert_array_equal(onnxhub.run(folder / file, ROWS)[output], EXPECTED)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("all.pkl", "onnxhub convert all.pkl:scaler all.pkl:model --labels all.pkl:names"),
        ("all.pkl:modle", "has no item 'modle'"),
        ("all.pkl:model all.pkl:scaler", "has no transform"),
        ("all.pkl:scaler all.pkl:model --labels yes,no", "names the classes 0 to 1"),
        ("all.pkl:model --labels all.pkl:score", "give a fitted LabelEncoder"),
        ("all.pkl:scaler -o all.pkl", "would be overwritten"),
        ("app.py", "app.py:predict"),
        ("app.py:score --sample rows.csv", "it defines predict"),
        ("app.py:predict", "--sample"),
    ],
)
def test_an_error_says_what_to_type(folder, line, message):
    result = command(f"convert {line}")
    assert result.exit_code in (1, 2)
    assert message in result.output
    assert not list(folder.glob("*.onnx"))


def test_a_bundle_with_one_model_converts_with_a_notice(folder):
    joblib.dump((SCALER, ["a", "b"]), "one.pkl")
    assert "only its model is converted: 0" in " ".join(onnxhub.convert("one.pkl").report.notices)


def test_a_wrapper_without_fit_calls_native_boosters():
    class Blend:
        def __init__(self):
            self.light = lightgbm.train({"verbose": -1}, lightgbm.Dataset(ROWS, CODES), 3)
            self.extreme = xgboost.train({}, xgboost.DMatrix(ROWS, CODES), 3)

        def predict(self, frame):
            return np.mean([self.light.predict(frame), self.extreme.predict(xgboost.DMatrix(frame))], axis=0)

    assert is_same(Blend(), ROWS)


def test_a_function_joins_sparse_features():
    words = TfidfVectorizer(preprocessor=lambda text: text.lower().replace("!", "")).fit(TEXTS)
    reader = LogisticRegression().fit(scipy.sparse.hstack([words.transform(TEXTS), ROWS.values]), GRADES)

    def predict(frame):
        return reader.predict_proba(scipy.sparse.hstack([words.transform(frame.text), frame[["a", "b"]].values]))

    assert is_same(predict, ROWS.assign(text=TEXTS))


def test_an_encoder_tells_a_computed_empty_string_from_a_missing_one():
    rows = pd.DataFrame({"cabin": ["A1", "7", np.nan, "B2"]})
    digits_off = FunctionTransformer(lambda X: X.cabin.str.replace(r"\d", "", regex=True).to_frame())
    assert is_same(make_pipeline(digits_off, OneHotEncoder(handle_unknown="ignore")).fit(rows), rows)


def test_a_network_stands_in_a_chain_and_in_a_function(tmp_path):
    import keras

    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(4, "relu"), keras.layers.Dense(3, "softmax")])
    assert is_same([SCALER, network], ROWS, labels=NAMES)
    network.save(path := tmp_path / "network.keras")
    assert is_same([SCALER, path], ROWS, labels=NAMES)
    assert is_same(path, ROWS.to_numpy("float32"), labels=NAMES)
    assert is_same(lambda frame: network.predict(SCALER.transform(frame), verbose=0).max(axis=1), ROWS)


def test_a_pyfunc_folder_converts_only_if_it_is_trusted(folder):
    import mlflow.pyfunc

    class Served(mlflow.pyfunc.PythonModel):
        def load_context(self, context):
            import joblib

            self.parts = joblib.load(context.artifacts["parts"])

        def predict(self, context, model_input, params=None):
            return self.parts["model"].predict(self.parts["scaler"].transform(model_input))

    mlflow.pyfunc.save_model("served", python_model=Served(), artifacts={"parts": "all.pkl"}, pip_requirements=[])
    with pytest.raises(onnxhub.OnnxHubError, match="--trust-all"):
        onnxhub.convert("served", ROWS)
    assert is_same("served", ROWS, trust_all=True)
