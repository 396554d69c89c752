"""TF.js models, held to the answers that TF.js gave under Node."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import onnxhub
from tests.mutations import assert_survives_mutation

FOLDER = Path(__file__).with_name("fixtures") / "tfjs"
NAMES = sorted(path.name for path in FOLDER.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_model_gives_the_answers_of_tfjs(name):
    recorded = json.loads((FOLDER / name / "answers.json").read_text())
    x = np.array(recorded["x"], object if name == "graph_table" else np.float32)
    result = onnxhub.convert(FOLDER / name)
    session = onnxruntime.InferenceSession(result.model.SerializeToString())
    (y,) = session.run(None, {session.get_inputs()[0].name: x})
    np.testing.assert_allclose(y, recorded["y"], rtol=1e-4, atol=1e-6)
    assert result.report.verification.status == ("same" if name.startswith("graph") else "not compared")


@pytest.mark.parametrize("name", ["graph", "layers"])
def test_command_line_needs_no_tensorflow(tmp_path, name):
    script = "import sys, runpy; sys.modules.update(tensorflow=None, keras=None, tf_keras=None)\n"
    script += "runpy.run_module('onnxhub', run_name='__main__')"
    arguments = ["convert", "--tfjs", FOLDER / name / "model.json", "--output", tmp_path / "model.onnx"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "model.onnx").exists()


def test_dropout_node_is_idle_and_types_may_be_left_out(tmp_path):
    folder = shutil.copytree(FOLDER / "graph", tmp_path / "graph")
    document = json.loads((folder / "model.json").read_text())
    nodes = document["modelTopology"]["node"]
    for node in nodes:
        node["attr"].pop("T", None)
    nodes.insert(-1, {"name": "dropout", "op": "Dropout", "input": nodes[-1]["input"]})
    nodes[-1]["input"] = ["dropout"]
    (folder / "model.json").write_text(json.dumps(document))
    recorded = json.loads((folder / "answers.json").read_text())
    (y,) = onnxhub.run(onnxhub.convert(folder).model, np.float32(recorded["x"])).values()
    np.testing.assert_allclose(y, recorded["y"], rtol=1e-4, atol=1e-6)


def test_graph_names():
    graph = onnxhub.convert(FOLDER / "graph", use_graph_names=True, verify=False).model.graph
    assert [port.name for port in (*graph.input, *graph.output)] == ["x:0", "Identity:0"]


@pytest.mark.parametrize("name", ["graph", "layers"])
def test_faults_of_the_shards(tmp_path, name):
    folder = shutil.copytree(FOLDER / name, tmp_path / name)
    shard = min(folder.glob("*.bin"))
    shard.write_bytes(shard.read_bytes()[:-4])
    with pytest.raises(onnxhub.OnnxHubError, match="cut short"):
        onnxhub.convert(folder)
    shard.rename(tmp_path / shard.name)
    with pytest.raises(onnxhub.OnnxHubError, match="not beside it"):
        onnxhub.convert(folder)
    description = folder / "model.json"
    description.write_text(description.read_text().replace(shard.name, f"../{shard.name}"))
    with pytest.raises(onnxhub.OnnxHubError, match="outside its folder"):
        onnxhub.convert(folder)


@pytest.mark.parametrize("name", ["graph_quantised", "graph_table", "layers"])
def test_mutations(tmp_path, name):
    assert_survives_mutation(shutil.copytree(FOLDER / name, tmp_path / name) / "model.json", 100)
