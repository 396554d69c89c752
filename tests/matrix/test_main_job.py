"""Converting, verifying and scoring with each plugin. The `floors` sessions run this on old and new packages."""

import json
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import onnxhub
from onnxhub.cli import main
from onnxhub.testing import assert_same_answers
from tests.matrix.tables import random_table

TESTS = Path(__file__).parents[1]
OPTIONS = [{}, {"opset": 12}, {"target": "tensorrt"}]


def command(*words):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_example_pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["train.py", "."])
    runpy.run_path(str(TESTS.parent / "examples" / "train.py"))
    summary = command("convert", "model.pkl", "--sample", "rows.csv", "--report", "report.html")
    assert "same answers as scikit-learn" in summary
    assert "same answers as scikit-learn" in command("verify", "model.pkl", "model.onnx")
    assert "opsets: 7" in command("inspect", "model.pkl")
    assert command("run", "model.onnx", "rows.csv").startswith("label,probabilities_")


def test_a_pipeline_of_numbers_categories_and_texts_from_skops_and_parquet(tmp_path):
    import skops.io

    from tests.sklearn.data import fitted

    steps = "(StandardScaler(), ['age']), (OneHotEncoder(), ['town']), (TfidfVectorizer(), 'note')"
    model, frame = fitted(f"pipe(columns({steps}), LogisticRegression())", "age town note", "three")
    skops.io.dump(model, tmp_path / "model.skops")
    frame.to_parquet(tmp_path / "rows.parquet")
    assert_same_answers(tmp_path / "model.skops", tmp_path / "rows.parquet")


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("package", "name"),
    [("sklearn.ensemble", "RandomForestClassifier"), ("xgboost", "XGBClassifier"), ("lightgbm", "LGBMClassifier")],
)
def test_trees_from_a_pickle(package, name, options, tmp_path):
    _, frame, classes = random_table(0)
    model = getattr(__import__(package, fromlist=[name]), name)(n_estimators=5, n_jobs=1).fit(frame, classes)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert_same_answers(tmp_path / "model.pkl", frame, **options)


def test_a_saved_spark_pipeline():
    from tests.spark.corpus import saved

    entry = saved("churn")
    expected = json.loads(entry.model.with_suffix(".json").read_text())
    scores = onnxhub.run(onnxhub.convert(entry.model, entry.rows, verify=False).model, entry.rows)
    np.testing.assert_allclose(scores["probability"][expected["row"]], expected["probability"], atol=1e-12)


def test_a_saved_formula(tmp_path):
    import statsmodels.formula.api as smf

    from tests.statsmodels.tables import FRESH, TRAIN, assert_matches_predict

    result = smf.logit("yes ~ city * x + bs(cost, df=4) + C(kids) + age", TRAIN).fit(disp=0)
    result.save(tmp_path / "result.pickle")
    rows = FRESH[FRESH.cost.between(0.3, 3)].dropna(subset="age")
    assert_matches_predict(onnxhub.convert(tmp_path / "result.pickle", rows), result.predict(rows), rows)


def test_a_saved_keras_model():
    path = TESTS / "keras" / "fixtures" / "3.6" / "unit_norm.keras"
    recorded = dict(np.load(path.with_suffix(".npz")))
    (actual,) = onnxhub.run(onnxhub.convert(path, verify=False).model, recorded.pop("rows")).values()
    np.testing.assert_allclose(actual, *recorded.values(), atol=1e-6)


def test_a_saved_tensorflow_model():
    model = onnxhub.convert(TESTS / "tensorflow" / "fixtures" / "affine", verify=False).model
    assert onnxhub.run(model, np.array([[1, 1], [2, 3]], np.float32))["y"].tolist() == [[0, 1], [6, 11]]
