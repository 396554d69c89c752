import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import onnxhub
from onnxhub.plugins import Options
from onnxhub.testing import assert_same_answers
from onnxhub_h2o.composites import ALGORITHMS
from onnxhub_h2o.mojo import read_file
from onnxhub_h2o.scorer import Scorer, find_jar, what_is_lacking
from tests.h2o import mojos
from tests.h2o.mojos import drf, gbm, glm, rows, zipped
from tests.mutations import assert_survives_mutation, is_refused, mutants

BALANCED = {"balance_classes": True, "prior_class_distrib": [0.8, 0.2], "model_class_distrib": [0.5, 0.5]}
MOJOS = {
    "stack, multinomial": partial(mojos.stack, "Multinomial"),
    "stack, regression": partial(mojos.stack, "Regression"),
    "stack, logits": partial(mojos.stack, "Binomial", metalearner_transform="Logit"),
    "gbm, balanced": partial(gbm, "Binomial", "bernoulli", **BALANCED),
    "gbm, calibrated": partial(gbm, "Binomial", "bernoulli", calib_method="platt", calib_glm_beta=[-3.0, 1.0]),
    "gbm, two classes by softmax": partial(gbm, "Binomial", "multinomial"),
    "gbm, offset": partial(gbm, "Regression", "poisson", offset_column="start"),
    "gbm, own link": partial(gbm, "Regression", "custom", link_function="inverse"),
    "gbm, version 1.00": partial(gbm, "Regression", "gaussian", version=1.0),
    "gbm, version 1.10": partial(gbm, "Regression", "laplace", version=1.1),
    "drf, binomial": partial(drf, "Binomial", version=1.2, default_threshold=0.5),
    "drf, double trees": partial(drf, "Binomial", doubled=True, default_threshold=0.2, **BALANCED),
    "xgboost, binomial": partial(mojos.xgboost, "Binomial", "binary:logistic"),
    "xgboost, sparse": partial(mojos.xgboost, "Multinomial", "multi:softprob", sparse=True),
    "xgboost, offset": partial(mojos.xgboost, "Regression", "reg:gamma", has_offset=True, offset_column="start"),
    "glm, offset": partial(glm, "Binomial", "binomial", "logit", all_levels=True, offset_column="start"),
    "glm, ordinal": partial(glm, "Ordinal", "ordinal"),
    "glm, gamma": partial(glm, "Regression", "gamma", "inverse"),
    "glm, tweedie": partial(glm, "Regression", "tweedie", "tweedie", tweedie_link_power=0.0),
    "glm, power": partial(glm, "Regression", "tweedie", "tweedie", tweedie_link_power=0.4),
    "k-means": partial(mojos.k_means, standardize=True),
    "k-means, raw": partial(mojos.k_means, standardize=False),
    "isolation forest": mojos.isolation_forest,
    "isolation forest, flag": partial(mojos.isolation_forest, output_anomaly_flag=True),
    "extended isolation forest": mojos.extended_isolation_forest,
}


@pytest.fixture(scope="module")
def jar():
    found = find_jar(Options())
    if lacking := what_is_lacking(found):
        if os.environ.get("CI"):
            pytest.fail(lacking)
        pytest.skip(lacking)
    return found


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


def assert_matches_scorer(path, jar, table, sample=None):
    found = onnxhub.run(onnxhub.convert(path, sample, verify=False).model, table)
    expected = Scorer(read_file(path), jar).score(table.to_dict("list"))
    for name, values in found.items():
        assert len(np.unique(values.astype(str))) > 1, "the model is too dull to show a fault"
        if values.dtype == object:
            np.testing.assert_array_equal(values, expected[name])
        else:
            np.testing.assert_allclose(values, expected[name], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", MOJOS)
def test_file_matches_h2os_scorer(name, path, jar):
    assert_matches_scorer(zipped(MOJOS[name](), path), jar, rows())


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "k-means" else pytest.mark.slow) for name in MOJOS]
)
def test_verification_probes_agree_with_h2o(name, path, jar):
    assert_same_answers(zipped(MOJOS[name](), path), h2o_jar=jar)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 13))
def test_random_trees(seed, path, jar):
    files = gbm("Regression", "gaussian", version=[1.0, 1.1, 1.2, 1.4][seed % 4], seed=seed)
    assert_matches_scorer(zipped(files, path), jar, rows(seed=seed, count=3000))


def test_levels_that_are_digits_may_come_as_numbers(path, jar):
    table = rows(gaps=False).astype({"shop": int})
    assert_matches_scorer(
        zipped(drf("Regression"), path), jar, table.assign(shop=table.shop.mask(table.age > 1)), table
    )


def test_glm_without_imputation_rejects_an_unknown_level(path, jar):
    zipped(glm("Regression", "gaussian", mean_imputation=False), path)
    table = rows(gaps=False)
    assert_matches_scorer(path, jar, table)
    with pytest.raises(ValueError, match="out of range"):
        Scorer(read_file(path), jar).score(table.assign(city="new").to_dict("list"))
    model = onnxhub.convert(path, verify=False).model
    with pytest.warns(UserWarning, match="city is missing or unknown"):
        found = onnxhub.run(model, table.assign(city=["new", "Oslo"] * 75))["prediction"]
    assert np.isnan(found).tolist() == [True, False] * 75


def test_without_java_it_converts_and_says_what_is_lacking(path, monkeypatch, tmp_path, jar):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    found = onnxhub.convert(zipped(drf("Binomial"), path)).report.verification
    assert "needs Java" in found.reason


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (partial(mojos.described, "deeplearning", "Regression"), "algorithm deeplearning has no converter"),
        (partial(drf, "Regression", _genmodel_encoding="Eigen"), "categorical_encoding Eigen"),
        (partial(drf, "Regression", version=1.5), "mojo_version is 1.50"),
        (partial(gbm, "Regression", "custom", link_function="oprobit"), "link oprobit"),
        (partial(mojos.stack, "Binomial", metalearner_transform="Probit"), "metalearner_transform Probit"),
        (partial(mojos.stack, "Binomial", base_model1="boosted"), "missing or repeated"),
        (partial(mojos.stack, "Binomial", offset_column="start"), "offset_column"),
        (partial(drf, "Regression", n_trees=2), "do not match n_trees"),
    ],
)
def test_refusals(files, message, path):
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(zipped(files(), path), verify=False)


def test_too_many_classes_are_refused(path, monkeypatch):
    monkeypatch.setitem(mojos.CLASSES, "Multinomial", list(map(str, range(10_001))))
    with pytest.raises(onnxhub.OnnxHubError, match="the limit is 10,000"):
        onnxhub.convert(zipped(mojos.described("glm", "Multinomial"), path))


@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("name", "member"),
    [
        *(
            (name, "model.ini")
            for name in ("stack, logits", "gbm, balanced", "glm, offset", "k-means", "xgboost, sparse")
        ),
        ("gbm, balanced", "trees/t00_001.bin"),
        ("extended isolation forest", "trees/t00.bin"),
        ("xgboost, binomial", "boosterBytes"),
    ],
)
def test_mutants_are_read_or_refused(name, member, count, path):
    files = MOJOS[name]()
    original = files[member].encode() if member == "model.ini" else files[member]
    convert = partial(onnxhub.convert, path, verify=False)
    assert sum(is_refused(convert) for content in mutants(original, count) if zipped(files | {member: content}, path))


def test_mutants_of_the_archive_are_read_or_refused(path):
    assert_survives_mutation(zipped(MOJOS["k-means"](), path), 60)


def test_manual_lists_every_algorithm():
    manual = (Path(__file__).parents[2] / "docs/h2o.md").read_text()
    assert all(f"`{name}`" in manual for name in ALGORITHMS)
