"""Files that other releases saved, held to those releases' own predictions, and files that are damaged."""

import json
from pathlib import Path

import numpy as np
import pytest
import xgboost as xgb

import onnxhub
from tests.mutations import assert_survives_mutation

FIXTURES = Path(__file__).parent / "fixtures"
FILES = [
    path for path in sorted(FIXTURES.glob("*/*.*")) if path.suffix in (".json", ".ubj") and path.stem != "expected"
]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_file_gives_the_predictions_of_the_release_that_saved_it(path):
    expected = json.loads((path.parent / "expected.json").read_text())
    answers = onnxhub.run(onnxhub.convert(path, verify=False).model, np.array(expected["rows"]))
    np.testing.assert_allclose(answers["prediction"], expected[path.name], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["1.0/logitraw.json", "2.1/vectors.ubj", "3.4/quantiles.ubj"])
def test_file_that_the_installed_release_misreads_or_crashes_on_raises_no_false_alarm(name):
    found = onnxhub.convert(FIXTURES / name).report.verification
    assert found.status == "same" or "which saved it" in found.reason


def test_file_is_recognised_by_its_content(tmp_path):
    (path := tmp_path / "model.bin").write_bytes((FIXTURES / "2.1/softprob.ubj").read_bytes())
    assert str(onnxhub.convert(path).report.outputs[0]) == "prediction float32[N,3]"


def test_old_binary_format_is_compared_with_the_installed_release():
    assert onnxhub.convert(FIXTURES / "1.7/old.model").report.verification.status == "same"


@pytest.mark.parametrize("name", ["logistic.json", "softprob.ubj"])
def test_file_that_is_cut_short(name, tmp_path):
    (path := tmp_path / name).write_bytes((FIXTURES / "2.1" / name).read_bytes()[:700])
    with pytest.raises(onnxhub.OnnxHubError, match="cut short"):
        onnxhub.convert(path)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("left_children", 0, "cycle"),
        ("right_children", 99, "child is out of range"),
        ("split_indices", 3, "feature is out of range"),
    ],
)
def test_tree_that_is_no_tree(key, value, message, tmp_path):
    document = json.loads((FIXTURES / "2.1/logistic.json").read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][1][key][0] = value
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(onnxhub.OnnxHubError, match=f"in tree 1, .*{message}"):
        onnxhub.convert(path)


def test_unknown_objective_is_refused(tmp_path):
    (path := tmp_path / "model.json").write_text(
        (FIXTURES / "2.1/logistic.json").read_text().replace("binary:logistic", "binary:new")
    )
    with pytest.raises(onnxhub.UnsupportedError, match="'binary:new' is unknown"):
        onnxhub.convert(path)


def test_dump_is_told_apart_from_a_model(tmp_path):
    xgb.train({}, xgb.DMatrix(np.eye(3), [0, 1, 2]), 1).dump_model(
        str(path := tmp_path / "dump.json"), dump_format="json"
    )
    with pytest.raises(onnxhub.OnnxHubError, match="save_model"):
        onnxhub.convert(path)


@pytest.mark.parametrize("name", ["2.1/logistic.json", "2.1/codes.ubj", "3.4/vectors.ubj", "1.7/linear.ubj"])
def test_mutated_file_converts_or_is_refused(name, tmp_path):
    (path := tmp_path / "model").write_bytes((FIXTURES / name).read_bytes())
    assert_survives_mutation(path, 150)
