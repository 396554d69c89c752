"""Pickles and old binary files of earlier releases, held to those releases' own answers, and damaged ones."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import xgboost as xgb
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.mutations import assert_survives_mutation
from tests.recorded import assert_recorded_answers, extracted, recorded_files

FOLDER = Path(__file__).parent / "fixtures" / "pickles"
X = np.random.default_rng(0).normal(size=(90, 3))
COMPARED = ("0.90/labels.pkl", "0.90/stopped.pkl", "0.90/linear.model", "1.2/dart.pkl", "1.2/pruned.pkl")
COMPARED += ("1.2/missing.json", "1.5/labels.json", "1.5/forest.pkl", "1.7/logistic.pkl")


@pytest.mark.parametrize(("archive", "name"), recorded_files(FOLDER))
def test_file_gives_the_answers_of_the_release_that_saved_it(archive, name, tmp_path):
    """Comparing with the installed release starts a process, so one file of each kind does that too."""
    verify = f"{archive.stem}/{name}" in COMPARED
    result = assert_recorded_answers(archive, name, tmp_path, verify=verify)
    assert not verify or result.report.verification.status == "same"


def test_pickled_booster_serves_the_estimators_around_it(tmp_path):
    small = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}
    vote = VotingClassifier([("booster", xgb.XGBClassifier(**small))], voting="soft")
    steps = SelectFromModel(xgb.XGBRegressor(**small)), vote
    model = make_pipeline(*steps).fit(X, X[:, 0] > 0)
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    answers = onnxhub.run(assert_same_answers(path).model, X)
    np.testing.assert_allclose(answers["probabilities"], model.predict_proba(X), atol=1e-5)


def test_cycle_in_a_pickle_never_reaches_xgboost(tmp_path):
    content = pickle.dumps(xgb.train({"max_depth": 2}, xgb.DMatrix(X, X[:, 0]), 1))
    first_child = content.index(b"left_children") + len("left_children[$l#L") + 8
    (path := tmp_path / "model.pkl").write_bytes(content[:first_child] + bytes(4) + content[first_child + 4 :])
    with pytest.raises(onnxhub.OnnxHubError, match="damaged XGBoost model: in tree 0, it has a cycle"):
        onnxhub.convert(path)


@pytest.mark.parametrize("name", ["0.90/labels.pkl", "1.2/dart.model", "1.2/stopped.pkl", "1.7/logistic.pkl"])
def test_mutated_file_converts_or_is_refused(name, tmp_path):
    release, _, file = name.partition("/")
    assert_survives_mutation(extracted(FOLDER / f"{release}.zip", file, tmp_path), 60)


@pytest.mark.parametrize(
    ("setting", "count", "message"),
    [("num_feature", 2**26, "67,108,864 columns"), ("num_class", 2**20, "1,048,576 outputs, and has 2 trees")],
)
def test_small_file_that_states_a_huge_size_is_refused(setting, count, message, tmp_path):
    document = json.loads((FOLDER.parent / "2.1/logistic.json").read_text())
    document["learner"]["learner_model_param"][setting] = str(count)
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(path)


def test_json_that_is_nested_too_deep_is_refused(tmp_path):
    text = (FOLDER.parent / "2.1/logistic.json").read_text().rstrip()
    (path := tmp_path / "model.json").write_text(f'{text[:-1]}, "notes": {"[" * 100}{"]" * 100}}}')
    with pytest.raises(onnxhub.OnnxHubError, match="nested over 100 deep"):
        onnxhub.convert(path)
