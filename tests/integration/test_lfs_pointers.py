"""A clone without Git LFS has pointers in the place of its large files."""

import re
import shutil
from pathlib import Path

import pytest

import onnxhub

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
FIXTURES = Path(__file__).parents[1] / "tensorflow/fixtures"


def assert_is_named(given, pointer):
    pointer.write_text(POINTER)
    with pytest.raises(onnxhub.OnnxHubError, match=f"{re.escape(pointer.name)} is a Git LFS pointer"):
        onnxhub.convert(given)


@pytest.mark.parametrize("name", ["model.tflite", "model.keras", "model.h5", "model.pb", "model.cbm", "model.json"])
def test_file(tmp_path, name):
    assert_is_named(tmp_path / name, tmp_path / name)


@pytest.mark.parametrize("name", ["MLmodel", "model.pkl"])
def test_part_of_an_mlflow_folder(tmp_path, name):
    (tmp_path / "MLmodel").write_text("flavors:\n  sklearn:\n    pickled_model: model.pkl\n")
    assert_is_named(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    ("folder", "part"), [("affine", "variables/variables.data-00000-of-00001"), ("tfjs/layers", "weights.bin")]
)
def test_weights_in_a_folder(tmp_path, folder, part):
    copy = shutil.copytree(FIXTURES / folder, tmp_path / "model")
    assert_is_named(copy, copy / part)
