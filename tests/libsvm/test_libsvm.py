from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil
from sklearn.preprocessing import StandardScaler

import onnxhub
from onnxhub.testing import assert_same_answers
from onnxhub_libsvm import reader
from tests.libsvm.models import AMOUNT, FRESH, GRADE, TRAIN, YES, predictions, saved, trained
from tests.mutations import assert_survives_mutation

TYPES = {"-s 0": GRADE, "-s 1 -n 0.3": GRADE, "-s 2": YES, "-s 3": AMOUNT, "-s 4": AMOUNT}
KERNELS = ["-t 0", "-t 1 -d 3 -r 1", "-t 2", "-t 3 -g 0.05 -r 0.1"]


def answers(path, sample, rows=FRESH):
    return onnxhub.run(assert_same_answers(path, sample).model, rows)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", TYPES)
def test_every_type_and_kernel(kind, kernel, tmp_path):
    path = saved(trained(f"{kind} {kernel}", TYPES[kind]), tmp_path)
    first, *_ = answers(path, TRAIN).values()
    np.testing.assert_allclose(first, predictions(path, FRESH.tolist()), atol=1e-9)


@pytest.mark.parametrize(("flags", "target"), [("", YES), ("-t 1", GRADE), ("-s 2", YES)], ids=["two", "four", "one"])
def test_probabilities_and_their_label(flags, target, tmp_path):
    path = saved(trained(f"-b 1 {flags}", target), tmp_path)
    labels, _, chances = svmutil.svm_predict([], FRESH.tolist(), svmutil.svm_load_model(str(path)), "-q -b 1")
    found = answers(path, None)
    np.testing.assert_array_equal(found["label"], labels)
    np.testing.assert_allclose(found["probabilities"], chances, atol=1e-9)


def test_columns_that_training_never_set_still_count_in_a_distance(tmp_path):
    path = saved(trained("-s 4", AMOUNT, TRAIN * [1, 0, 1, 0]), tmp_path)
    np.testing.assert_allclose(answers(path, TRAIN)["prediction"], predictions(path, FRESH.tolist()), atol=1e-9)
    assert any("uses 3 columns" in notice for notice in onnxhub.convert(path).report.notices)
    with pytest.raises(onnxhub.UnsupportedError, match="have 3 columns, and it gets 2"):
        onnxhub.convert(path, TRAIN[:, :2])


def test_indices_from_zero(tmp_path):
    train, fresh = ([dict(enumerate(row)) for row in rows.tolist()] for rows in (TRAIN, FRESH))
    path = saved(trained("", GRADE, train), tmp_path)
    np.testing.assert_array_equal(answers(path, None)["label"], predictions(path, fresh))


def test_model_with_no_support_vectors(tmp_path):
    path = saved(trained("-s 3 -p 99", AMOUNT), tmp_path)
    np.testing.assert_allclose(answers(path, TRAIN)["prediction"], predictions(path, FRESH.tolist()))


@pytest.mark.parametrize("flags", ["-b 1", "-t 1", "-s 3 -t 0"])
def test_model_in_memory_keeps_all_its_digits(flags):
    assert_same_answers(trained(flags, GRADE), FRESH)


def test_windows_line_ends(tmp_path):
    path = saved(trained("", GRADE), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same_answers(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kernel_type rbf", "kernel_type precomputed", "precomputed"),
        ("nr_class 4", "nr_class 999", "the limit is 256"),
        ("total_sv ", "total_sv 9", "its total_sv is 9"),
        ("nr_sv ", "nr_sv 1", "does not add up"),
        (" 4:", " 1:", "do not ascend"),
        (" 4:", " 2000000:", "weights, and the limit is"),
        ("gamma", "gemma", "unknown or repeated"),
    ],
)
def test_refusals(old, new, message, tmp_path):
    path = saved(trained("", GRADE), tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(path)


def test_mutants_are_read_or_refused(tmp_path):
    path = saved(trained("-b 1 -t 1", GRADE[:12], TRAIN[:12]), tmp_path)
    assert_survives_mutation(path, 80)


def test_manual_lists_every_type_and_kernel():
    manual = (Path(__file__).parents[2] / "docs/libsvm.md").read_text()
    for name in (*reader.CLASSIFIERS, reader.ONE_CLASS, *reader.REGRESSORS, *reader.KERNEL_PARAMETERS):
        assert f"`{name}`" in manual


def test_a_scaler_may_come_first_in_a_chain(tmp_path):
    scaler = StandardScaler().fit(TRAIN * 3 + 1)
    path = saved(trained("", GRADE), tmp_path)
    result = onnxhub.convert([scaler, path], TRAIN)
    assert onnxhub.run(result.model, FRESH)["label"].tolist() == predictions(path, scaler.transform(FRESH).tolist())


def test_svm_predict_in_a_function_is_refused_by_name():
    model = trained("", GRADE)
    with pytest.raises(onnxhub.UnsupportedError, match="svm_predict is not traced"):
        onnxhub.convert(lambda rows: svmutil.svm_predict([], rows, model, "-q")[0], FRESH)
