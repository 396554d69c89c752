"""Saved files and printed commands suit the system that they are made on."""

import os
import stat
import subprocess
import sys

import pytest

from onnxhub.files import staged
from onnxhub.plugins import install_hint, shell_command


@pytest.mark.skipif(os.name == "nt", reason="it runs a POSIX shell")
def test_a_posix_shell_gets_each_word_as_it_is():
    words = ["my model.onnx", "core[parquet]", "numpy<2", "$HOME", "it's", 'a"b', "a;b", ""]
    printed = subprocess.check_output(shell_command("printf", r"%s\n", *words), shell=True, text=True)
    assert printed.splitlines() == words


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\models\churn.onnx", r"C:\models\churn.onnx"),
        ("scikit-learn==1.4.0", "scikit-learn==1.4.0"),
        (r"C:\My Models\core[parquet]", r'"C:\My Models\core[parquet]"'),
        ("numpy<2", '"numpy<2"'),
        ("R&D", '"R&D"'),
        ("a,b", '"a,b"'),
        ("my folder\\", '"my folder\\\\"'),
        ("it's $5", "'it''s $5'"),
        ("", '""'),
    ],
)
def test_words_are_quoted_for_windows(word, quoted, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_command("pip", word) == f"pip {quoted}"


def test_an_install_hint_has_no_single_quotes_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert '[parquet]"' in install_hint("core[parquet]")


def test_files_are_staged_in_a_folder_with_the_usual_permissions(tmp_path):
    """Windows gives a file the permissions of the folder that it was made in."""
    (tmp_path / "usual").mkdir()
    with staged(tmp_path / "model.onnx") as file:
        file.write_bytes(b"model")
        assert stat.filemode(file.parent.stat().st_mode) == stat.filemode((tmp_path / "usual").stat().st_mode)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "usual"]
