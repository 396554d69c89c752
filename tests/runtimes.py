"""Runs a file on another runtime, in the environment that a nox session made for it.

Each runtime is a worker process that answers one line of JSON with another. A request holds `model` in base64, and
`feeds` by name. A reply holds `outputs` or `error`. A tensor is its `dtype`, `shape` and `data`.
"""

import base64
import json
import os
import platform
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.verify import Sample
from tests.matrix.worker import decode, encode

FOLDER = Path(os.environ.get("ONNXHUB_RUNTIMES", Path(__file__).parents[1] / ".cache" / "runtimes"))
WORKERS = Path(__file__).with_name("matrix")
STAND_INS = {"rs5": "0.1.4", "rs6": "0.3.0", "onnxruntime:1.16": "1.16.3", "core-ops": "openvino"}
WITHOUT_VNNI = "Haswell"
"""The installed onnxruntime, on an emulated processor that has AVX2 and no more."""
SECONDS = 60
"""For loading and running one file."""

_workers = {}


def _start(runtime):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    if runtime == WITHOUT_VNNI:
        if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
            pytest.skip("emulating a processor without VNNI needs x86-64 Linux and qemu-user")
        command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, WORKERS / "worker.py", runtime]
        return subprocess.Popen(command, text=True, **pipes)
    folder = FOLDER / runtime
    if not folder.exists():
        pytest.skip(f"there is no {folder}: `nox -s runtimes` makes it, and says why if it cannot")
    command = [folder / "bin" / "python", WORKERS / "worker.py", runtime]
    if runtime == "web":
        command = ["node", "--liftoff-only", WORKERS / "worker.cjs"]  # a short run does not repay optimised code
    environment = {**os.environ, "NODE_PATH": str(folder / "node_modules")}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def _ask(runtime, request):
    if runtime not in _workers:
        _workers[runtime] = _start(runtime)
    worker = _workers[runtime]
    print(json.dumps(request), file=worker.stdin, flush=True)
    answered, _, _ = select.select([worker.stdout], [], [], SECONDS)
    if answered and (line := worker.stdout.readline()):
        return json.loads(line)
    _workers.pop(runtime).kill()
    return {"error": "it crashed" if answered else f"it took over {SECONDS} seconds"}


def run_feeds(runtime, model, feeds):
    """The outputs by name. `runtime` is a folder's name, or a target that has a stand-in."""
    request = {
        "model": base64.b64encode(model.SerializeToString()).decode(),
        "feeds": {name: encode(array) for name, array in feeds.items()},
    }
    reply = _ask(STAND_INS.get(runtime, runtime), request)
    if "error" in reply:
        raise RuntimeError(f"{runtime}: {reply['error']}")
    return {port.name: decode(tensor) for port, tensor in zip(model.graph.output, reply["outputs"], strict=True)}


def run_on(runtime, model, data):
    """Like `onnxhub.run`."""
    return run_feeds(runtime, model, OpenFile(model).feeds(Sample(data, whole=True)))
