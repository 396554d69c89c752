"""Converts a SavedModel above protobuf's limit of 2 GB, and holds the file to TensorFlow.

    python benchmarks/large_model.py [GIGABYTES]

Each stage is a process of its own, so that its time and peak memory are its own. It needs about three times the
model's size in memory, and twice on disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WIDTH = 8192
ONNXHUB = [sys.executable, "-c", "from onnxhub.cli import main; main()"]


def save_model(folder: str, layers: int) -> None:
    import tensorflow as tf

    model = tf.Module()
    model.weights = [tf.Variable(tf.random.normal([WIDTH, WIDTH], 0, WIDTH**-0.5, seed=i)) for i in range(layers)]

    def serve(x: tf.Tensor) -> tf.Tensor:
        for weight in model.weights:
            x = tf.tanh(x @ weight)
        return x

    tf.saved_model.save(model, folder, tf.function(serve, input_signature=[tf.TensorSpec([None, WIDTH], name="x")]))


def measure(title: str, command: list[str]) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{title} failed")
    print(f"{title}: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB at most\n", flush=True)


def main(gigabytes: float) -> None:
    layers = round(gigabytes * 1e9 / (WIDTH * WIDTH * 4))
    with tempfile.TemporaryDirectory() as scratch:
        model, file = f"{scratch}/model", f"{scratch}/model.onnx"
        measure("saving with TensorFlow", [sys.executable, __file__, "save", model, str(layers)])
        measure("converting", [*ONNXHUB, "convert", model, "-o", file, "--no-verify"])
        for path in sorted(Path(scratch).glob("model.onnx*")):
            print(f"{path.name}: {path.stat().st_size:,} bytes", flush=True)
        measure("verifying", [*ONNXHUB, "verify", model, file])


if __name__ == "__main__":
    if sys.argv[1:2] == ["save"]:
        save_model(sys.argv[2], int(sys.argv[3]))
    else:
        main(float(sys.argv[1]) if sys.argv[1:] else 2.4)
