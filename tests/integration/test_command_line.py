import importlib.metadata
import io
import json
import os
import pickle
import pty
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub


def python(*words, **environment):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=os.environ | environment)


def test_convert_verify_and_run(demo, cli):
    assert "same answers as scikit-learn" in cli("convert", "model.pkl").stdout
    assert "same answers" in cli("verify", "model.pkl", "model.onnx", "--sample", "rows.csv").stdout
    scores = pd.read_csv(io.StringIO(cli("run", "model.onnx", "rows.csv").stdout))
    model, rows = pickle.loads((demo / "model.pkl").read_bytes()), pd.read_csv("rows.csv")
    assert scores["label"].tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(
        scores[[f"probabilities_{name}" for name in model.classes_]], model.predict_proba(rows), atol=1e-6
    )


def test_inspect_shows_operators_types_and_opsets(demo, cli):
    text = cli("inspect", "model.pkl").stdout
    assert all(part in text for part in ("prepare/words/onehotencoder", "sparse float64[N,3]", "opsets: 7 to"))


def test_every_command_speaks_json(demo, cli):
    def data(*words, **given):
        return json.loads(cli(*words, "--json", **given).stdout)

    assert data("convert", "model.pkl")["verification"]["status"] == "same"
    assert data("verify", "model.pkl", "model.onnx")["verification"]["rows"] > 0
    assert 21 in data("inspect", "model.pkl")["opsets"]
    assert len(data("run", "model.onnx", "rows.csv")["label"]) == 9
    assert {"name": "sklearn", "state": "ok"}.items() <= next(
        p for p in data("plugins") if p["name"] == "sklearn"
    ).items()
    assert "rs5" in [target["name"] for target in data("targets")]
    assert data("new-plugin", "acme")["folder"] == "onnxhub-acme"
    assert "_ONNXHUB_COMPLETE" in data("completion", "zsh")["script"]
    assert "does not exist" in data("convert", "gone.pkl", status=1)["error"]


def test_mismatch_writes_no_file_and_exits_with_3(demo, cli, wrong_scaler):
    (demo / "model.onnx").write_bytes(b"old")
    result = cli("convert", "model.pkl", "--import", wrong_scaler, status=3)
    assert "first step that diverges is prepare/numbers/standardscaler" in result.stderr
    assert (demo / "model.onnx").read_bytes() == b"old"


def test_verify_takes_another_converters_file_and_catches_a_wrong_one(demo, cli):
    rows = np.random.default_rng(0).normal(size=(20, 2))
    (demo / "ridge.pkl").write_bytes(pickle.dumps(model := Ridge().fit(rows, rows[:, 0] + 5)))
    for bias, status in ((model.intercept_, 0), (0, 3)):
        node = f"ai.onnx.ml.LinearRegressor <coefficients = {model.coef_.tolist()}, intercepts = [{float(bias)}]>"
        graph = f"g (float[N, 2] input) => (float[N, 1] variable) {{ variable = {node} (input) }}"
        onnx.save(
            onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 15, "ai.onnx.ml" : 1]> {graph}'), "other.onnx"
        )
        cli("verify", "ridge.pkl", "other.onnx", status=status)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("convert empty.pkl", 1, "is empty"),
        ("convert short.pkl", 1, "short"),
        ("convert rows.csv", 1, "no model that the installed plugins"),
        ("convert unfitted.pkl", 1, "not fitted"),
        ("convert list.pkl", 1, "holds a list"),
        ("convert model.pkl --sample few.csv", 1, "lacks the column 'colour'"),
        ("convert model.pkl -o nowhere/model.onnx", 1, "does not exist"),
        ("convert model.pkl -o .", 1, "is a folder"),
        ("convert model.pkl -o model.pkl", 2, "would be overwritten"),
        ("convert model.pkl --sample rows.csv --report rows.csv", 2, "would be overwritten"),
        ("convert model.pkl --opset 3", 2, "out of range"),
        ("convert model.pkl --colour", 2, "No such option"),
        ("convert", 2, "give one model"),
        ("verify model.pkl", 2, "give the model and the ONNX file"),
        ("verify model.pkl rows.csv", 1, "no ONNX file"),
        ("run empty.pkl rows.csv", 1, "no ONNX file"),
        ("new-plugin ../up", 2, "cannot name a plugin"),
        ("new-plugin acme -o .", 1, "exists already"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(demo, cli, words, status, message):
    (demo / "empty.pkl").touch()
    (demo / "short.pkl").write_bytes((demo / "model.pkl").read_bytes()[:3000])
    (demo / "unfitted.pkl").write_bytes(pickle.dumps(Ridge()))
    (demo / "list.pkl").write_bytes(pickle.dumps([1]))
    (demo / "few.csv").write_text("alcohol,proline\n1,2\n")
    before = {path: path.read_bytes() for path in demo.iterdir()}
    assert message in cli(*words.split(), status=status).stderr
    assert {path: path.read_bytes() for path in demo.iterdir()} == before


def test_logging_and_tracebacks_come_only_when_asked_for(demo, cli, monkeypatch):
    assert cli("convert", "model.pkl").stderr == ""
    assert "lowering to opset 21" in cli("convert", "model.pkl", "-v").stderr
    assert "Traceback" in cli("convert", "gone.pkl", "--debug", status=1).stderr
    assert "Traceback" in python("-m", "onnxhub", "convert", "gone.pkl", ONNXHUB_DEBUG="1").stderr


def test_long_work_shows_progress_on_a_terminal(demo):
    (demo / "slow.py").write_text("import time; time.sleep(1.1)")
    reader, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "onnxhub", "convert", "model.pkl", "--import", "slow.py"],
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    assert b"\x1b[Kparsing" in os.read(reader, 1 << 16)


@pytest.mark.parametrize("words", [["--help"], ["convert", "--help"]])
def test_help_imports_neither_onnx_nor_a_framework(words):
    imported = {
        line.split("|")[-1].strip() for line in python("-X", "importtime", "-m", "onnxhub", *words).stderr.splitlines()
    }
    assert "click" in imported
    assert not imported & {
        "numpy",
        "onnx",
        "onnxruntime",
        "sklearn",
        "xgboost",
        "keras",
        "tensorflow",
        "pyspark",
        "h5py",
        "pyarrow",
    }


def test_shell_completion_offers_flags():
    offered = python(
        "-m", "onnxhub", _ONNXHUB_COMPLETE="bash_complete", COMP_WORDS="onnxhub convert --it", COMP_CWORD="2"
    )
    assert "--iterations" in offered.stdout


def test_broken_and_foreign_plugins_are_listed_and_stop_nothing(demo):
    registry = "from onnxhub.plugins import Registry\nregistry = Registry({})"
    for name, core, code in [
        ("crashes", ">=0.1", "import nowhere"),
        ("crashes_later", ">=0.1", registry.format("'crashes_later', api=1, lazy={'sklearn': 'nowhere'}")),
        ("other_api", ">=0.1", registry.format("'other_api', api=99")),
        ("other_core", ">=9", registry.format("'other_core', api=1")),
        ("own_version", ">=0.1,<0.2", registry.format("'own_version', api=1")),
    ]:
        (demo / f"{name}.py").write_text(code)
        (info := demo / f"{name}-7.3.dist-info").mkdir()
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {name}\nVersion: 7.3\nRequires-Dist: onnxhub-core{core}\n"
        )
        (info / "entry_points.txt").write_text(f"[onnxhub]\n{name} = {name}:registry\n")
    listed = json.loads(python("-m", "onnxhub", "plugins", "--json").stdout)
    states = {item["name"]: item["state"] for item in listed if item["version"] == "7.3"}
    assert states == {
        "crashes": "broken: ModuleNotFoundError: No module named 'nowhere'",
        "crashes_later": "broken: ModuleNotFoundError: No module named 'nowhere'",
        "other_api": "built for API 99, and this core has API 1",
        "other_core": f"built for core >=9, and this is core {importlib.metadata.version('onnxhub-core')}",
        "own_version": "ok",
    }
    assert "same answers" in python("-m", "onnxhub", "convert", "model.pkl").stdout


def test_run_says_what_is_wrong_with_a_row(demo, cli):
    frame = pd.DataFrame({"town": ["a", "b", "a"], "age": [1.0, 2.0, 3.0]})
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    onnxhub.convert(make_pipeline(columns, Ridge()).fit(frame, frame.age)).save("ridge.onnx")
    frame.assign(age=[1, None, None]).to_csv("gaps.csv", index=False)
    assert "NaN for row 2 and 1 more" in cli("run", "ridge.onnx", "gaps.csv").stderr
    frame.assign(town="c").to_csv("new.csv", index=False)
    assert cli("run", "ridge.onnx", "new.csv", status=1).stderr.endswith(
        "data: columntransformer/onehotencoder: column 'town' holds a category that the model does not know\n"
    )
