import json
import pickle

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.pipeline import make_pipeline

import onnxhub
from onnxhub.testing import assert_same_answers
from onnxhub_catboost.files import read_file
from tests.catboost.models import AMOUNT, FRESH, GRADE, NUMBERS, TRAIN, on_categories, on_numbers
from tests.catboost.test_models import ON_CATEGORIES, ON_NUMBERS
from tests.mutations import assert_survives_mutation

FORMATS = ["cbm", "json"]


def saved(model, folder, form):
    model.save_model(str(path := folder / f"model.{form}"), form)
    return path


def answers(path, rows):
    """Without verification, which would start CatBoost in another process for each file."""
    return onnxhub.run(onnxhub.convert(path, rows, verify=False).model, rows)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "name", ["Poisson", "two targets", "leaf-wise classes", "no splits", "shares", "every counter"]
)
def test_file_gives_the_answers_of_the_model_that_saved_it(name, form, tmp_path):
    kind, target, settings = (ON_NUMBERS | ON_CATEGORIES)[name]
    fit, rows = (on_numbers, FRESH[NUMBERS]) if name in ON_NUMBERS else (on_categories, FRESH)
    model = fit(kind, target, **settings)
    found = answers(saved(model, tmp_path, form), rows)
    if kind is CatBoostClassifier:
        np.testing.assert_array_equal(found["label"], model.predict(rows).ravel())
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(rows), rtol=1e-9)
    else:
        np.testing.assert_allclose(found["prediction"], model.predict(rows), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("form", FORMATS)
def test_file_is_verified_with_no_sample(form, tmp_path):
    result = assert_same_answers(saved(on_categories(CatBoostClassifier, GRADE), tmp_path, form))
    assert [port.name for port in result.report.inputs] == list(TRAIN)
    assert any("only hashes" in notice for notice in result.report.notices)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "in a pipeline"])
def test_pickle_needs_no_trust(wrap, tmp_path):
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(wrap(on_categories(CatBoostClassifier, GRADE))))
    assert [port.name for port in assert_same_answers(path, FRESH).report.inputs] == list(TRAIN)


def test_damaged_model_in_a_pickle_never_reaches_catboost(tmp_path):
    content = pickle.dumps(make_pipeline(on_numbers(CatBoostRegressor, AMOUNT)))
    start = content.index(b"CBM1") + 8
    (path := tmp_path / "model.pkl").write_bytes(content[:start] + b"\xff" * 4 + content[start + 4 :])
    with pytest.raises(onnxhub.OnnxHubError, match="damaged CatBoost model"):
        onnxhub.convert(path)


def test_tree_past_the_limit_is_refused(tmp_path):
    path = saved(on_numbers(CatBoostRegressor, AMOUNT), tmp_path, "json")
    document = json.loads(path.read_text())
    document["oblivious_trees"][0]["splits"] = [{"split_index": 0}] * 40
    path.write_text(json.dumps(document))
    with pytest.raises(onnxhub.OnnxHubError, match="40 levels, and the limit is 16"):
        onnxhub.convert(path)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("policy", ["SymmetricTree", "Lossguide"])
def test_mutants_are_read_or_refused(policy, form, tmp_path):
    model = on_categories(CatBoostClassifier, GRADE, iterations=3, grow_policy=policy)
    # Most of a small file is text about its training, which would take most of the damage.
    for key in set(model.get_metadata()) - {"class_params"}:
        del model.get_metadata()[key]
    path = saved(model, tmp_path, form)
    assert_survives_mutation(path, 300, lambda: read_file(path))
    assert_survives_mutation(path, 12, seed=1)
