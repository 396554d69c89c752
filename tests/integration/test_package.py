"""The folders of `onnxhub package`, run for real, against the model's own answers."""

import http.server
import json
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import onnxhub
from tests.runtimes import FOLDER

ODD = "*/ \"'''); raise SystemExit(9) #\n${x} `ü` \\"
random = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        ODD: np.where(random.random(40) < 0.2, np.nan, random.normal(size=40)),
        "__proto__": random.choice(np.array(["Köln", "Oslo", np.nan], object), 40),
        "rooms": random.integers(1, 6, 40),
        "joined": pd.date_range("2024-01-05 09:30", periods=40, freq="37h"),
    }
)
Y = random.choice(["no", "yes", "maybe"], 40)
NUMBERS = pd.DataFrame(random.normal(size=(40, 3)), columns=["a", "b c", "d"])
TEXTS = ["good film", "bad film", "Très bien", "so so"] * 10


def days(frame):
    return pd.DataFrame({"hour": frame["joined"].dt.hour, "age": (pd.Timestamp.now() - frame["joined"]).dt.days > 0})


def mixed():
    steps = [
        (SimpleImputer(), [ODD]),
        (OneHotEncoder(), ["__proto__", "rooms"]),
        (FunctionTransformer(days), ["joined"]),
    ]
    return make_pipeline(make_column_transformer(*steps), RandomForestClassifier(5, random_state=0))


MODELS = {
    "mixed": (mixed, ROWS, ROWS),
    "packed": (mixed, ROWS, ROWS),
    "matrix": (LogisticRegression, NUMBERS, NUMBERS),
    "array": (LogisticRegression, NUMBERS.to_numpy(), pd.DataFrame({"X": NUMBERS.to_numpy().tolist()})),
    "texts": (lambda: make_pipeline(TfidfVectorizer(), LogisticRegression()), TEXTS, pd.DataFrame({"X": TEXTS})),
}


@pytest.fixture(params=MODELS)
def case(request, tmp_path, monkeypatch):
    """The fitted model, what it takes, and the same as a frame of records. The file is in the working folder."""
    monkeypatch.chdir(tmp_path)
    make, data, records = MODELS[request.param]
    model = make().fit(data, Y)
    onnxhub.convert(model, data, pack_inputs=request.param == "packed").save("model.onnx")
    return model, data, records


def assert_answers(answers, model, data):
    assert [answer["label"] for answer in answers] == model.predict(data).tolist()
    np.testing.assert_allclose([answer["probabilities"] for answer in answers], model.predict_proba(data), atol=1e-6)


def run(*words, status=0, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def spoil(self_test):
    test = json.loads(self_test.read_text())
    test["answers"][3]["probabilities"][0] += 0.001
    self_test.write_text(json.dumps(test))


def test_python_client(case, cli):
    model, data, records = case
    cli("package", "model.onnx", "--for", "python")
    client = runpy.run_path("model-python/model.py")
    assert list(client["Record"].__annotations__) == list(records)
    assert_answers(client["Model"]().predict(records.to_dict("records")), model, data)
    assert "same answers on 24 rows" in run(sys.executable, "model-python/self_test.py")
    spoil(Path("model-python/self_test.json"))
    assert "differs in row 4" in run(sys.executable, "model-python/self_test.py", status=1)


@pytest.mark.old_runtime
def test_node_client(case, cli):
    model, data, records = case
    if not (FOLDER / "node").exists():
        pytest.skip("onnxruntime-node is not installed: `nox -s runtimes` does that")
    cli("package", "model.onnx", "--for", "node", "-o", "served")
    Path("served/node_modules").symlink_to(FOLDER / "node" / "node_modules")
    script = """
        import { readFileSync } from "node:fs";
        import { Model } from "./model.js";
        console.log(JSON.stringify(await (await Model.load()).predict(JSON.parse(readFileSync(0, "utf8")))));
    """
    rows = records.to_json(orient="records", date_format="iso", double_precision=15)
    assert_answers(json.loads(run("node", "--input-type=module", "-e", script, input=rows, cwd="served")), model, data)
    assert "same answers on 24 rows" in run("node", "served/self_test.js")
    spoil(Path("served/self_test.json"))
    assert "differs in row 4" in run("node", "served/self_test.js", status=1)


def test_mlflow_folder(case, cli):
    import mlflow.pyfunc

    model, data, _ = case
    cli("package", "model.onnx", "--for", "mlflow", "-o", "served")
    assert_answers(mlflow.pyfunc.load_model("served").predict(data).to_dict("records"), model, data)


class Server(http.server.BaseHTTPRequestHandler):
    """Speaks Triton's HTTP protocol, for the one model in the working folder."""

    def do_POST(self):
        assert self.path == "/v2/models/served/infer"
        types = {"FP32": "float32", "FP64": "float64", "INT64": "int64", "BYTES": object}
        request = json.loads(self.rfile.read(int(self.headers["Inference-Header-Content-Length"])))
        feeds = {}
        for x in request["inputs"]:
            if x["datatype"] == "FP16":
                values = np.frombuffer(self.rfile.read(x["parameters"]["binary_data_size"]), "<f2")
            else:
                values = np.array(x["data"], types[x["datatype"]])
            feeds[x["name"]] = values.reshape(x["shape"])
        session = onnxruntime.InferenceSession("served/1/model.onnx")
        outputs, halves = [], b""
        for wanted in request["outputs"]:
            (array,) = session.run([wanted["name"]], feeds)
            assert wanted["parameters"]["binary_data"] == (array.dtype == np.float16)
            if array.dtype == np.float16:
                outputs.append({"name": wanted["name"], "parameters": {"binary_data_size": array.nbytes}})
                halves += array.tobytes()
            else:
                outputs.append({"name": wanted["name"], "data": array.ravel().tolist()})
        header = json.dumps({"outputs": outputs}).encode()
        self.send_response(200)
        if halves:
            self.send_header("Inference-Header-Content-Length", str(len(header)))
        self.end_headers()
        self.wfile.write(header + halves)


def triton_self_test():
    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        return run(sys.executable, "served/self_test.py", address, env={"no_proxy": "*"})


def test_triton_folder(case, cli):
    from google.protobuf import text_format
    from tritonclient.grpc import model_config_pb2

    cli("package", "model.onnx", "--for", "triton", "-o", "served")
    config = text_format.Parse(Path("served/config.pbtxt").read_text(), model_config_pb2.ModelConfig())
    session = onnxruntime.InferenceSession("served/1/model.onnx")
    kinds = {"TYPE_FP32": "float", "TYPE_FP64": "double", "TYPE_INT64": "int64", "TYPE_STRING": "string"}
    for stated, port in zip([*config.input, *config.output], session.get_inputs() + session.get_outputs(), strict=True):
        assert (stated.name, f"tensor({kinds[model_config_pb2.DataType.Name(stated.data_type)]})") == (
            port.name,
            port.type,
        )
        assert list(stated.dims) == [dim if isinstance(dim, int) else -1 for dim in port.shape]
    assert "same answers" in triton_self_test()


def test_triton_gets_float16_as_bytes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnxhub.convert(LogisticRegression().fit(NUMBERS, Y), precision="float16").save("model.onnx")
    cli("package", "model.onnx", "--for", "triton", "-o", "served")
    assert "TYPE_FP16" in Path("served/config.pbtxt").read_text()
    assert "same answers" in triton_self_test()


def test_refusals_leave_nothing_behind(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnxhub.convert(LogisticRegression().fit(NUMBERS, Y), zipmap=True).save("maps.onnx")
    assert "without --zipmap" in cli("package", "maps.onnx", "--for", "triton", status=1).stderr
    assert "exists already" in cli("package", "maps.onnx", "--for", "node", "-o", ".", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["maps.onnx"]
