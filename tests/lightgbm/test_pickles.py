"""Pickles of earlier releases, held to those releases' own answers, and damaged ones."""

import subprocess
import sys
from pathlib import Path

import pytest

import onnxhub
from tests.mutations import assert_survives_mutation
from tests.recorded import assert_recorded_answers, extracted, recorded_files

FOLDER = Path(__file__).parent / "fixtures"
COMPARED = ("2.3/labels.pkl", "2.3/stopped.pkl", "3.3/forest.pkl", "3.3/stopped booster.pkl")


@pytest.mark.parametrize(("archive", "name"), recorded_files(FOLDER))
def test_pickle_gives_the_answers_of_the_release_that_saved_it(archive, name, tmp_path):
    """Comparing with the installed release starts a process, so one file of each kind does that too."""
    verify = f"{archive.stem}/{name}" in COMPARED
    result = assert_recorded_answers(archive, name, tmp_path, verify=verify)
    assert not verify or result.report.verification.status == "same"


def test_parameters_that_lightgbm_has_dropped_print_no_warning(tmp_path):
    path = extracted(FOLDER / "2.3.zip", "poisson.pkl", tmp_path)
    done = subprocess.run([sys.executable, "-m", "onnxhub", "convert", path], cwd=tmp_path, capture_output=True)
    assert b"same answers" in done.stdout + done.stderr
    assert b"Warning" not in done.stdout + done.stderr


def test_cycle_in_a_pickle_never_reaches_lightgbm(tmp_path):
    path = extracted(FOLDER / "3.3.zip", "poisson.pkl", tmp_path)
    path.write_bytes(path.read_bytes().replace(b"left_child=1", b"left_child=0").replace(b"t_child=2", b"t_child=0"))
    with pytest.raises(onnxhub.OnnxHubError, match=r"damaged LightGBM model: in tree \d, it has a cycle"):
        onnxhub.convert(path)


def test_mutated_pickle_converts_or_is_refused(tmp_path):
    assert_survives_mutation(extracted(FOLDER / "2.3.zip", "labels.pkl", tmp_path), 100)


@pytest.mark.parametrize(("archive", "name"), recorded_files(FOLDER / "forests"))
def test_forest_of_format_v2_gives_the_answers_of_the_release_that_saved_it(archive, name, tmp_path):
    verify = name == "binary.txt"
    result = assert_recorded_answers(archive, name, tmp_path, verify=verify)
    assert not verify or result.report.verification.status == "same"


def test_forest_that_either_release_may_have_saved_is_refused(tmp_path):
    path = extracted(FOLDER / "forests" / "2.2.2.zip", "poisson.txt", tmp_path)
    path.write_text(path.read_text().replace("[boost_from_average: 1]", "[boost_from_average: 0]"))
    with pytest.raises(onnxhub.UnsupportedError, match="delete its line that starts with objective="):
        onnxhub.convert(path)
