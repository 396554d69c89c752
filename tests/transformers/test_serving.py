"""A text model's file where it is served: in Node, on older runtimes, and made by a fresh install."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers

import onnxhub
from tests.runtimes import FOLDER, run_feeds
from tests.transformers.tiny import TEXTS, assert_like_the_pipeline, folder_of

ROOT = Path(__file__).parents[2]


def run(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@functools.cache
def ranked():
    return transformers.pipeline("text-classification", folder_of())(TEXTS, top_k=None, truncation=True)


def test_the_node_package_takes_raw_text(tmp_path):
    if not (FOLDER / "node").exists():
        pytest.skip("onnxruntime-node is not installed: `nox -s runtimes` does that")
    onnxhub.convert(folder_of(), verify=False).save(tmp_path / "sentiment.onnx")
    run(sys.executable, "-m", "onnxhub", "package", "sentiment.onnx", "--for", "node", "-o", "served", cwd=tmp_path)
    (tmp_path / "served/node_modules").symlink_to(FOLDER / "node" / "node_modules")
    script = """
        import { readFileSync } from "node:fs";
        import { Model } from "./model.js";
        console.log(JSON.stringify(await (await Model.load()).predict(JSON.parse(readFileSync(0, "utf8")))));
    """
    records = json.dumps([{"text": text} for text in TEXTS])
    answers = json.loads(run("node", "--input-type=module", "-e", script, input=records, cwd=tmp_path / "served"))
    outputs = {
        "label": np.array([answer["label"] for answer in answers]),
        "probabilities": np.array([answer["probabilities"] for answer in answers]),
    }
    assert_like_the_pipeline(outputs, ranked())


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.15.1", "1.16.3", "1.21.0", "1.23.0"])
def test_an_older_onnxruntime(release):
    model = onnxhub.convert(folder_of(), target=f"onnxruntime:{release}", verify=False).model
    assert_like_the_pipeline(run_feeds(release, model, {"text": np.array(TEXTS, object)}), ranked())


@pytest.mark.slow
def test_the_two_plugins_alone_convert_a_folder(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    packages = [ROOT / "onnxhub-core", ROOT / "plugins/onnxhub-torch", ROOT / "plugins/onnxhub-transformers"]
    run(tmp_path / "bin/pip", "install", "--no-compile", "torch==2.13.0", *packages)
    installed = run(tmp_path / "bin/pip", "list").lower().split()
    assert not {"scikit-learn", "sentence-transformers", "pandas"} & set(installed)
    assert "same answers" in run(tmp_path / "bin/onnxhub", "convert", folder_of(), "-o", tmp_path / "model.onnx")
