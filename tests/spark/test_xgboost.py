"""The stages of xgboost.spark, held to Spark's own `transform`."""

import base64
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.mutations import assert_survives_mutation
from tests.spark.xgboost_pipelines import PIPELINES, fitted, scoring, table, unpack


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("xgboost"))


@pytest.fixture
def classifier(folders):
    return folders / "three classes"


def stage_file(folder, part):
    return next(folder.glob(f"stages/3_*/{part}/part-*"))


@pytest.mark.parametrize("name", PIPELINES)
def test_file_gives_the_scores_that_spark_gave(folders, name):
    found = onnxhub.run(onnxhub.convert(folders / name, verify=False).model, scoring())
    with np.load(folders / f"{name}.npz") as expected:
        assert set(found) == set(expected)
        for column, values in expected.items():
            np.testing.assert_allclose(found[column], values, rtol=1e-5, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", PIPELINES)
def test_verification_probes_agree_with_spark(spark, folders, name):
    assert_same_answers(folders / name, table(1))


@pytest.mark.slow
def test_live_model(spark):
    assert_same_answers(fitted(spark, "Regressor", "amount"), table(1))


class Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def edited(folder, tmp_path, change):
    copy = shutil.copytree(folder, tmp_path / "model")
    metadata = json.loads(stage_file(copy, "metadata").read_text())
    change(metadata)
    stage_file(copy, "metadata").write_text(json.dumps(metadata))
    return copy


@pytest.mark.slow
def test_verification_never_unpickles_the_callbacks(spark, classifier, tmp_path):
    callbacks = base64.encodebytes(pickle.dumps(Marks(tmp_path / "ran"))).decode()
    folder = edited(classifier, tmp_path, lambda metadata: metadata.update(serialized_callbacks=callbacks))
    assert_same_answers(folder, table(1))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "parameter",
    [{"pred_contrib_col": "why"}, {"ntree_limit": 2}, {"iteration_range": [0, 9]}, {"enable_sparse_data_optim": True}],
    ids=str,
)
def test_parameter_is_refused_by_name(classifier, parameter, tmp_path):
    folder = edited(classifier, tmp_path, lambda metadata: metadata["paramMap"].update(parameter))
    with pytest.raises(onnxhub.UnsupportedError, match=next(iter(parameter))):
        onnxhub.convert(folder, verify=False)


@pytest.mark.parametrize("part", ["metadata", "model"])
def test_mutants_are_read_or_refused(classifier, part):
    assert_survives_mutation(stage_file(classifier, part), 30, lambda: onnxhub.convert(classifier, verify=False))
