"""From a text to its embedding with all-MiniLM-L6-v2, beside `SentenceTransformer.encode`, on one thread."""

import importlib.metadata
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from huggingface_hub import snapshot_download
from packaging.requirements import Requirement
from sentence_transformers import SentenceTransformer

import onnxhub
from benchmarks.timing import medians, whole_process

SENTENCE = "The quick delivery and the friendly staff made up for the rather small portions."
WORDS = (
    "the a film plot was thin and far too long but I loved its music although nobody else seemed to enjoy watching it"
)
OURS = """
import sys, numpy, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"text": numpy.array(["a text"], object)})
"""
THEIRS = """
import sys, sentence_transformers
sentence_transformers.SentenceTransformer(sys.argv[1], local_files_only=True).encode(["a text"])
"""


def mixed_texts(count):
    """From a few words to a few hundred, with a median of 20, as reviews are."""
    random = np.random.default_rng(0)
    lengths = np.clip(random.lognormal(3, 0.9, count), 2, 300).astype(int)
    return [" ".join(random.choice(WORDS.split(), length)) + "." for length in lengths]


def one_thread(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda texts: session.run(None, {"text": np.array(texts, object)})[0]


def installed_megabytes(name):
    """Of a package and all that it needs."""
    pending, sizes = [name], {}
    while pending:
        package = importlib.metadata.distribution(pending.pop())
        if package.name in sizes:
            continue
        files = (file.locate() for file in package.files if file.suffix != ".pyc")
        sizes[package.name] = sum(file.stat().st_size for file in files if file.is_file())
        needs = map(Requirement, package.requires or ())
        pending += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return sum(sizes.values()) / 1e6


def main(folder):
    torch.set_num_threads(1)
    path = snapshot_download(
        "sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    model, batch = SentenceTransformer(path, device="cpu"), mixed_texts(128)
    files = {"float32": folder / "float.onnx", "int8": folder / "int8.onnx"}
    onnxhub.convert(path).save(files["float32"])
    onnxhub.convert(path, mixed_texts(32), quantize="int8").save(files["int8"])
    rivals = [model.encode, *map(one_thread, files.values())]
    for title, texts in (("one sentence", [SENTENCE]), ("128 texts of mixed lengths", batch)):
        calls = [lambda rival=rival, texts=texts: rival(texts) for rival in rivals]
        theirs, *ours = medians(calls, rounds=5, seconds=0.5, clock=time.process_time)
        ratios = ", ".join(f"{name} {theirs / seconds:.2f}×" for name, seconds in zip(files, ours, strict=True))
        print(f"{title}: encode {theirs * 1e3:.1f} ms; {ratios}")
    cosines = (rivals[2](batch) * model.encode(batch)).sum(axis=1)
    print(f"int8: lowest cosine to the source's embedding {cosines.min():.4f}")
    print(", ".join(f"{name} file {file.stat().st_size / 1e6:.0f} MB" for name, file in files.items()))
    for package, script, source in (("onnxruntime", OURS, files["float32"]), ("sentence-transformers", THEIRS, path)):
        seconds, peak = min(whole_process("-c", script, source) for _ in range(3))
        print(
            f"{package}: {installed_megabytes(package):.0f} MB installed, "
            f"first answer after {seconds:.1f} s, peak {peak / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
