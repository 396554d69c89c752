"""Files that earlier releases wrote still score and can be packaged. `fixtures/make.py` made them."""

import io
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.runtimes import FOLDER

FIXTURES = Path(__file__).with_name("fixtures")
ROWS = pd.read_csv(FIXTURES / "rows.csv", keep_default_na=False, na_values="")


@pytest.fixture(params=[f"{release}/{name}.onnx" for release in ("0.1.0", "0.1.1") for name in ("default", "marker")])
def file(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return FIXTURES / request.param


def test_it_scores(file, cli):
    scores = pd.read_csv(io.StringIO(cli("run", file, FIXTURES / "rows.csv").stdout))
    assert scores["label"].tolist() == ROWS["label"].tolist()
    np.testing.assert_allclose(scores["probabilities_yes"], ROWS["yes"])


def test_its_guard_names_the_cause(file, cli):
    ROWS.dropna().replace("Oslo", "Bern").to_csv("rows.csv", index=False)
    error = cli("run", file, "rows.csv", status=1).stderr
    assert "column 'town' holds a category that the model does not know" in error


def test_its_python_client_answers(file, cli):
    cli("package", file, "--for", "python", "-o", "served")
    answers = runpy.run_path("served/model.py")["Model"]().predict(ROWS.to_dict("records"))
    np.testing.assert_allclose([answer["probabilities"][1] for answer in answers], ROWS["yes"])
    subprocess.run([sys.executable, "served/self_test.py"], check=True)


def test_its_mlflow_folder_answers(file, cli):
    import mlflow.pyfunc

    cli("package", file, "--for", "mlflow", "-o", "served")
    assert mlflow.pyfunc.load_model("served").predict(ROWS)["label"].tolist() == ROWS["label"].tolist()


def test_it_can_be_packaged_for_triton(file, cli):
    cli("package", file, "--for", "triton", "-o", "served")
    assert Path("served/1/model.onnx").read_bytes() == file.read_bytes()


@pytest.mark.old_runtime
def test_its_node_client_passes_the_self_test(file, cli):
    if not (FOLDER / "node").exists():
        pytest.skip("onnxruntime-node is not installed: `nox -s runtimes` does that")
    cli("package", file, "--for", "node", "-o", "served")
    Path("served/node_modules").symlink_to(FOLDER / "node" / "node_modules")
    subprocess.run(["node", "served/self_test.js"], check=True)
