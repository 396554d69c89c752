"""Runs a file on a runtime of another time, in the Python that the `runtimes` nox session made for it."""

import functools
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

from onnxhub.api.run import OpenFile
from onnxhub.verify import Sample

FOLDER = Path(os.environ.get("ONNXHUB_RUNTIMES", Path(__file__).parents[1] / ".cache" / "runtimes"))
STAND_INS = {"rs5": "0.1.4", "rs6": "0.3.0", "onnxruntime:1.16": "1.16.3", "core-ops": "openvino"}

# Arrays travel as lists, since the two sides have different NumPys.
_SERVER = """
import pickle, sys, numpy
def onnxruntime(model, feeds):
    import onnxruntime
    return onnxruntime.InferenceSession(model).run(None, feeds)
def openvino(model, feeds):
    import openvino
    core = openvino.Core()
    return core.compile_model(core.read_model(model), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feeds).values()
sys.modules["openvino_telemetry"] = None
while True:
    try:
        model, feeds = pickle.load(sys.stdin.buffer)
    except EOFError:
        break
    try:
        feeds = {name: numpy.array(items, dtype).reshape(shape) for name, (items, dtype, shape) in feeds.items()}
        results = (openvino if sys.argv[1] == "openvino" else onnxruntime)(model, feeds)
        reply = [(a.tolist(), a.dtype.str, a.shape) for a in results]
    except Exception as error:
        reply = str(error)
    pickle.dump(reply, sys.stdout.buffer, 3)
    sys.stdout.flush()
"""


@functools.cache
def _server(name):
    python = FOLDER / name / "bin" / "python"
    if not python.exists():
        pytest.skip(f"no Python with {name} in {FOLDER}: `nox -s runtimes` makes one, and says why if it cannot")
    return subprocess.Popen(
        [python, "-c", _SERVER, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def run_feeds(target, model, feeds):
    """The outputs by name, from the stand-in for this target."""
    server = _server(STAND_INS[target])
    pickle.dump(
        (model.SerializeToString(), {n: (a.tolist(), a.dtype.str, a.shape) for n, a in feeds.items()}), server.stdin, 3
    )
    server.stdin.flush()
    try:
        reply = pickle.load(server.stdout)
    except EOFError:
        _server.cache_clear()
        raise RuntimeError(f"the stand-in for {target} crashed") from None
    if isinstance(reply, str):
        raise RuntimeError(reply)
    return {
        out.name: np.array(items, dtype).reshape(shape)
        for out, (items, dtype, shape) in zip(model.graph.output, reply, strict=True)
    }


def run_on(target, model, data):
    """Like `onnxhub.run`."""
    return run_feeds(target, model, OpenFile(model).feeds(Sample(data, whole=True)))
