"""Runs ONNX files for tests/runtimes.py, which describes the messages. It must work on Python 3.7."""

import base64
import json
import resource
import sys

import numpy as np

MEMORY_BYTES = 4 << 30


def run_onnxruntime(model, feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if hasattr(options, "intra_op_num_threads"):
        options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def run_openvino(model, feeds):
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    return core.compile_model(core.read_model(model), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feeds).values()


def decode(tensor):
    if tensor["dtype"] == "string":
        return np.array(tensor["data"], object).reshape(tensor["shape"])
    return np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"]).reshape(tensor["shape"]).copy()


def encode(array):
    array = np.asarray(array)
    if array.dtype.kind in "OU":
        return {"dtype": "string", "shape": array.shape, "data": array.ravel().tolist()}
    return {"dtype": array.dtype.name, "shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def serve(runtime):
    run = run_openvino
    if runtime != "openvino":
        run = run_onnxruntime
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    for line in sys.stdin:
        request = json.loads(line)
        try:
            feeds = {name: decode(tensor) for name, tensor in request["feeds"].items()}
            reply = {"outputs": [encode(array) for array in run(base64.b64decode(request["model"]), feeds)]}
        except Exception as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
