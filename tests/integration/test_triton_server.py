"""A real Triton server reads our configuration and answers the self-test. It is the `triton` nox session's.

The server of `nvidia-pytriton` has only the Python backend, so a few lines there stand between it and onnxruntime.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import onnxhub
from onnxhub.serving.packaging import write_package
from tests.servers import running

pytestmark = pytest.mark.triton

BACKEND = """
from pathlib import Path

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments):
        self.session = onnxruntime.InferenceSession(str(Path(__file__).with_name("model.onnx")))

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        feeds = {}
        for port in self.session.get_inputs():
            given = triton.get_input_tensor_by_name(request, port.name).as_numpy()
            if given.dtype == object:
                given = np.vectorize(bytes.decode, [object])(given)
            feeds[port.name] = given if port.shape else given.reshape(())
        results = zip(self.session.get_outputs(), self.session.run(None, feeds))
        return triton.InferenceResponse([triton.Tensor(port.name, np.atleast_1d(x)) for port, x in results])
"""
X = np.random.default_rng(0).normal(size=(40, 3))
ROWS = pd.DataFrame({"size": X[:, 0], "city": ["Köln", "Oslo"] * 20})
SCALARS = "g (float[N, 3] x, float t) => (float[N, 3] y, float most) { y = Div(x, t) most = ReduceMax<keepdims=0>(y) }"


def models():
    columns = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    table = make_pipeline(columns, LogisticRegression()).fit(ROWS, np.where(X[:, 1] > 0, "yes", "no"))
    return {
        "table": onnxhub.convert(table, ROWS).model,
        "halves": onnxhub.convert(LinearRegression().fit(X, X[:, 0]), X, precision="float16").model,
        "scalars": onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {SCALARS}'),
    }


def test_triton_takes_each_folder_and_passes_its_self_test(tmp_path):
    installed = Path(sysconfig.get_path("purelib"), "pytriton", "tritonserver")
    stub = installed / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
    shutil.copy(stub, installed / "backends" / "python")
    (repository := tmp_path / "models").mkdir()
    for name, model in models().items():
        onnx.save(model, tmp_path / f"{name}.onnx")
        write_package(tmp_path / f"{name}.onnx", "triton", repository / name)
        config = repository / name / "config.pbtxt"
        config.write_text(config.read_text().replace('platform: "onnxruntime_onnx"', 'backend: "python"'))
        (repository / name / "1" / "model.py").write_text(BACKEND)

    command = [installed / "bin" / "tritonserver", f"--model-repository={repository}"]
    command += [f"--backend-directory={installed / 'backends'}", "--allow-grpc=false", "--allow-metrics=false"]
    command += ["--http-address=127.0.0.1", "--http-port={port}"]
    # The backend takes the environment of the first Python on PATH.
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    paths = {"PATH": programs, "LD_LIBRARY_PATH": str(Path(sys.base_prefix, "lib"))}
    with running(command, "/v2/health/ready", env=os.environ | paths) as server:
        for folder in repository.iterdir():
            self_test = [sys.executable, folder / "self_test.py", f"http://127.0.0.1:{server.port}"]
            done = subprocess.run(self_test, capture_output=True, text=True)
            assert "same answers" in done.stdout, (folder.name, done.stderr)
            _, config = server.ask("GET", f"/v2/models/{folder.name}/config")
            assert [group["kind"] for group in config["instance_group"]] == ["KIND_CPU"]
