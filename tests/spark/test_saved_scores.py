"""Every saved pipeline gives the scores that Spark gave for it. Needs no Java."""

import functools
import json
import tarfile

import numpy as np
import pytest

import onnxhub
from tests.runtimes import run_on
from tests.spark import tables
from tests.spark.conftest import FIXTURES


def scored_models():
    for path in sorted(FIXTURES.glob("spark?.tar.xz")):
        with tarfile.open(path) as archive:
            yield from ((int(path.name[5]), name[2:-5]) for name in archive.getnames() if name.endswith(".json"))


def assert_scores(folder, sample, run=onnxhub.run, **options):
    expected = json.loads(folder.with_suffix(".json").read_text())
    result = onnxhub.convert(folder, sample, verify=False, **tables.options(folder.name), **options)
    actual, rows = run(result.model, tables.scoring()), expected.pop("row")
    valid = actual.pop("valid", np.ones(len(tables.scoring()), bool))
    assert np.flatnonzero(valid).tolist() == sorted(rows)
    assert set(actual) == set(expected) - ({"y"} if folder.name == "formula_skip" else set())  # its label
    missing = tables.options(folder.name).get("missing_string", "")
    for name, ours in actual.items():
        theirs = expected[name]
        if ours.dtype == object and ours.ndim == 2:
            assert ours[rows].tolist() == [row + [""] * (ours.shape[1] - len(row)) for row in theirs], name
        elif ours.dtype == object:
            assert ours[rows].tolist() == [missing if text is None else text for text in theirs], name
        else:
            # The runtime has no Erf for float64.
            tolerance = 1e-6 if ours.dtype == np.float32 or folder.name == "glm_probit" else 1e-11
            np.testing.assert_allclose(ours[rows], np.array(theirs, float), tolerance, tolerance / 10, err_msg=name)
            assert valid.all() or np.isnan(ours[~valid]).all()


@pytest.mark.parametrize(("major", "name"), list(scored_models()))
def test_gives_sparks_scores(saved, major, name):
    assert_scores(saved[major] / name, tables.scoring())


@pytest.mark.parametrize("name", ["churn", "standard", "nested", "tf_idf", "vector_indexer_skip", "als_drop", "fm"])
def test_needs_no_sample_where_the_stages_tell_the_types(saved, name):
    assert_scores(saved[4] / name, None, inputs="vector[N,4]" if name == "nested" else None)


@pytest.mark.parametrize(("name", "column"), [("vector_indexer_skip", "new_k"), ("als_drop", "new_n")])
def test_skipping_does_not_hide_a_fault_of_the_step_that_it_depends_on(saved, name, column):
    file = onnxhub.convert(saved[4] / name, verify=False).model
    with pytest.raises(onnxhub.OnnxHubError, match="null"):
        onnxhub.run(file, tables.scoring().to_pandas().assign(**{column: np.nan}))


@pytest.mark.parametrize("name", ["churn", "forest", "bisecting", "perceptron", "indexer_skip"])
def test_converts_to_an_older_opset(saved, name):
    assert_scores(saved[4] / name, tables.scoring(), opset=15)


@pytest.mark.old_runtime
@pytest.mark.parametrize("name", ["count_share", "regex_empty"])
def test_vectorises_texts_on_onnxruntime_1_8(saved, name):
    assert_scores(saved[4] / name, tables.scoring(), functools.partial(run_on, "1.8.1"), target="onnxruntime:1.8")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        # No scaler, no dense one-hot, one imputer. The two products are those of the guards.
        ("scaled_logistic", {"Sub": 0, "Mul": 2, "Equal": 0, "Where": 1}),
        ("scaled_far", {"Sub": 1}),  # its centre would cancel digits in the bias
        ("churn", {"Less": 0, "Where": 0}),  # an index is not checked again
        ("named_prediction", {"Less": 0, "Where": 0}),
        ("tree", {"Floor": 0}),
        ("mixture", {"Exp": 1}),
    ],
)
def test_does_no_needless_work(saved, name, counts):
    ops = [node.op_type for node in onnxhub.convert(saved[4] / name, tables.scoring(), verify=False).model.graph.node]
    assert {op: ops.count(op) for op in counts} == counts
