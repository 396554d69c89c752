"""Pickles of earlier releases give those releases' answers, or are refused by name."""

import contextlib
import os
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn

import onnxhub
from onnxhub.testing import assert_same_answers
from onnxhub_sklearn.releases import version_numbers
from tests.mutations import is_refused
from tests.runtimes import FOLDER
from tests.sklearn.data import fitted
from tests.sklearn.releases.outcomes import extracted, saved_cases, wrong_methods

KEPT = Path(__file__).with_name("releases")
INSTALLED = version_numbers(sklearn.__version__)


def archives(folder):
    return sorted(folder.glob("*.zip"), key=lambda archive: version_numbers(archive.stem))


def kept_model(release, start, folder):
    archive = KEPT / f"{release}.zip"
    member, case = next(pair for pair in saved_cases(archive) if pair[1]["source"].startswith(start))
    return extracted(archive, member, folder), case


@pytest.mark.parametrize(
    ("archive", "member", "case"),
    [
        pytest.param(archive, member, case, id=f"{archive.stem}-{case['source'][:60]}")
        for archive in archives(KEPT)
        for member, case in saved_cases(archive)
    ],
)
def test_a_kept_model_gives_its_releases_answers(archive, member, case, tmp_path):
    path = extracted(archive, member, tmp_path)
    try:
        assert wrong_methods(path, case) == []
    except onnxhub.OnnxHubError as error:
        if version_numbers(archive.stem) < INSTALLED:
            raise
        assert f"scikit-learn=={archive.stem}" in str(error)


@pytest.mark.parametrize(("release", "takes_gaps"), [("0.22.2.post1", False), ("1.3.2", False), ("1.4.2", True)])
def test_a_forest_takes_gaps_only_if_its_release_did(release, takes_gaps, tmp_path):
    path, _ = kept_model(release, "RandomForest", tmp_path)
    result = onnxhub.convert(path)
    gaps = np.full((1, result.report.inputs[0].shape[1]), np.nan)
    with contextlib.nullcontext() if takes_gaps else pytest.raises(onnxhub.OnnxHubError, match="missing"):
        assert len(onnxhub.run(result.model, gaps)["label"]) == 1


def test_state_that_no_rule_accounts_for_is_refused_by_name(tmp_path):
    path, _ = kept_model("1.2.2", "RandomForest", tmp_path)
    Path(path).write_bytes(Path(path).read_bytes().replace(b"max_features_", b"max_creature_"))
    command = "python3.11 -m venv source-env && source-env/bin/pip install scikit-learn==1.2.2 'numpy<2'"
    with pytest.raises(
        onnxhub.OnnxHubError, match=f"(?s)DecisionTreeClassifier: .*max_creature_.*{re.escape(command)}"
    ):
        onnxhub.convert(path)


def test_a_release_before_the_oldest_is_refused(tmp_path):
    path, _ = kept_model("0.20.4", "RandomForest", tmp_path)
    Path(path).write_bytes(Path(path).read_bytes().replace(b"0.20.4", b"0.19.2"))
    with pytest.raises(onnxhub.OnnxHubError, match=r"(?s)from release 0\.20 on.*scikit-learn==0\.19\.2"):
        onnxhub.convert(path)


@pytest.mark.slow
@pytest.mark.parametrize("archive", archives(Path(os.environ.get("SAVED_MODELS", KEPT))), ids=lambda path: path.stem)
def test_every_estimator_is_right_or_refused(archive, tmp_path):
    """`nox -s sklearn_releases` fits them all, and names their folder."""
    wrong, refused, saved = [], [], saved_cases(archive)
    for member, case in saved:

        def convert(member=member, case=case):
            if methods := wrong_methods(extracted(archive, member, tmp_path), case):
                wrong.append((case["source"], case["inputs"], methods))

        if is_refused(convert):
            refused.append(case["source"])
    print(f"{archive.stem}: {len(saved) - len(refused) - len(wrong)} of {len(saved)} right, {len(refused)} refused")
    assert wrong == []
    assert len(refused) < len(saved) / 10, refused


def test_the_summary_names_both_releases_and_how_to_compare_with_the_first(tmp_path):
    summary = onnxhub.convert(kept_model("0.22.2.post1", "RandomForest", tmp_path)[0]).report.summary("")
    assert (
        f"but it was saved with scikit-learn 0.22.2.post1 and compared with scikit-learn {sklearn.__version__}"
        in summary
    )
    assert "python3.7 -m venv source-env && source-env/bin/pip install scikit-learn==0.22.2.post1 pandas" in summary


@pytest.mark.old_runtime
@pytest.mark.parametrize("start", ["pipe(ColumnTransformer", "GradientBoostingClassifier", "KNeighbors"])
def test_the_saving_release_runs_the_source_on_python_3_7(start, tmp_path):
    environment = FOLDER / "sklearn-0.22"
    if not environment.exists():
        pytest.skip("`nox -s runtimes` builds the environment")
    path, _ = kept_model("0.22.2.post1", start, tmp_path)
    summary = assert_same_answers(path, source_python=environment).report.summary("")
    assert "saved and compared with scikit-learn 0.22.2.post1" in summary


def test_a_tree_of_this_release_runs_in_another_python(tmp_path):
    model, rows = fitted("DecisionTreeClassifier(max_depth=2)")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert_same_answers(tmp_path / "model.pkl", rows, source_python=sys.executable)
