"""No command replaces what it reads, and a name that onnxhub chose replaces only that source's own file."""

import pickle
import subprocess
import sys
from pathlib import Path

import onnx
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import onnxhub

ROWS = pd.DataFrame({"a": [1.0, 2, 4], "b": [3.0, 1, 2]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)
    for name, column in {"model.v1": "a", "model.v2": "b"}.items():
        Path(name).write_bytes(pickle.dumps(LinearRegression().fit(ROWS, ROWS[column])))
    Path("pricing.py").write_text("def price(X): return X.a * 2\ndef risk(X): return X.b * 3\n")
    yield
    sys.modules.pop("pricing", None)


@pytest.mark.parametrize(
    ("first", "second", "file"),
    [("model.v1", "model.v2", "model.onnx"), ("pricing.py:price", "pricing.py:risk", "pricing.onnx")],
)
def test_another_source_does_not_take_the_name(cli, first, second, file):
    cli("convert", first, "--sample", "rows.csv")
    written = Path(file).read_bytes()
    error = cli("convert", second, "--sample", "rows.csv", status=1).stderr
    assert f"was converted from {first}: give another name with -o" in error
    assert Path(file).read_bytes() == written
    cli("convert", Path(first).absolute(), "--sample", "rows.csv")
    cli("convert", second, "--sample", "rows.csv", "-o", file)
    assert Path(file).read_bytes() != written


def test_a_file_of_ours_with_no_source_is_replaced_and_a_foreign_one_is_not(cli):
    ours = onnxhub.convert(LinearRegression().fit(ROWS, ROWS.a)).model
    onnx.save(ours, "model.onnx")
    cli("convert", "model.v1")
    ours.producer_name = "another"
    for content in (ours.SerializeToString(), b"notes"):
        Path("model.onnx").write_bytes(content)
        assert "was not written by onnxhub" in cli("convert", "model.v1", status=1).stderr
        assert Path("model.onnx").read_bytes() == content


def test_the_models_own_error_comes_first(cli):
    Path("model.onnx").write_text("notes")
    assert "has no leaves" in cli("convert", "model.v1", "--outputs", "leaves", status=1).stderr


@pytest.mark.parametrize("name", ["model.v1", "rows.csv", "link"])
def test_save_replaces_no_input(name):
    Path("link").symlink_to("rows.csv")
    before = Path(name).read_bytes()
    with pytest.raises(onnxhub.OnnxHubError, match="would be overwritten"):
        onnxhub.convert("model.v1", "rows.csv").save(name)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    "command", ["{} -o rows.csv < rows.csv", "cat rows.csv | {} -o rows.csv", "{} rows.csv >> rows.csv"]
)
def test_run_keeps_a_table_that_the_shell_has_opened(command):
    onnxhub.convert("model.v1", verify=False).save("model.onnx")
    before = Path("rows.csv").read_bytes()
    done = subprocess.run(
        command.format(f"{sys.executable} -m onnxhub run model.onnx"), shell=True, capture_output=True
    )
    assert done.returncode == 2, done.stderr
    assert Path("rows.csv").read_bytes() == before
