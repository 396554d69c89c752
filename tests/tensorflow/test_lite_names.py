"""The names that a TFLite file gives to its classes, inputs and outputs.

The `.tflitemeta` fixtures were written with the schema of tflite-support 0.4.4. Each describes two outputs. The second
has `names.txt` for its axis, between a description and a translation, or else for its values.
"""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import onnxhub
from tests.tensorflow.lite_files import LiteFile

FIXTURES = Path(__file__).with_name("fixtures")
NAMES = ["cat", "Zürich dog", "fox"]


def packed(folder, members, metadata=None):
    file = LiteFile()
    x, first, second = file.input([1, 3]), file.tensor([1, 3]), file.tensor([1, 3])
    file.op("TANH", [x], [first]).op("NEG", [first], [second])
    if metadata is not None:
        file.graph.outputs = [first, second]
        file.model.metadata = [schema.MetadataT("TFLITE_METADATA", len(file.model.buffers))]
        file.model.buffers.append(schema.BufferT(np.frombuffer(metadata, np.uint8)))
    path = file.save(folder)
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def stated(path, **options):
    metadata = {entry.key: entry.value for entry in onnxhub.convert(path, **options).model.metadata_props}
    return json.loads(metadata.get("classes", "null")), metadata.get("class_scores")


@pytest.mark.parametrize(("kind", "scores"), [("axis", "t2"), ("value", None)])
def test_labels_that_the_metadata_names(tmp_path, kind, scores):
    members = {"about.txt": "a\nb\nc", "namen.txt": "x\ny\nz", "names.txt": "\r\n".join(NAMES) + "\r\n"}
    path = packed(tmp_path, members, (FIXTURES / f"{kind}_labels.tflitemeta").read_bytes())
    assert stated(path) == (NAMES, scores)
    assert stated(path, outputs=["t1"]) == (None, None)


@pytest.mark.parametrize(("names", "titles"), [(NAMES, NAMES), (["crane", "crane", "fox"], range(3))])
def test_run_names_its_columns_after_the_labels(tmp_path, names, titles):
    path = packed(tmp_path, {"labels.txt": "\n".join(names)})
    onnxhub.convert(path, rename_outputs=["y"]).save(tmp_path / "model.onnx")
    np.save(tmp_path / "rows.npy", np.ones((1, 3), np.float32))
    command = [sys.executable, "-m", "onnxhub", "run", "model.onnx", "rows.npy"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=tmp_path)
    assert done.stdout.splitlines()[0] == ",".join(f"y_{title}" for title in titles)


def test_labels_that_do_not_fit_are_left_out(tmp_path):
    path = packed(tmp_path, {"labels.txt": "cat\ndog"})
    assert stated(path) == (None, None)
    assert any("2 packed labels do not fit" in notice for notice in onnxhub.convert(path).report.notices)


def test_broken_metadata_costs_only_the_labels(tmp_path):
    assert stated(packed(tmp_path, {"names.txt": "a\nb\nc"}, b"\xff" * 9)) == (None, None)


def test_given_labels_replace_the_packed_ones(tmp_path):
    assert stated(packed(tmp_path, {"labels.txt": "a\nb\nc"}), labels=NAMES) == (NAMES, None)


def signed(file, inputs, outputs):
    ends = ([schema.TensorMapT(name, index) for name, index in side.items()] for side in (inputs, outputs))
    file.model.signatureDefs = [schema.SignatureDefT(*ends, "serving_default")]
    return file


def test_each_name_inside_the_ends_goes_to_its_own_end(tmp_path):
    file = LiteFile()
    ends = [file.input([2], "uint8", scale=1.0) for _ in range(2)]
    inner = [file.tensor([2]) for _ in ends]
    for end, tensor in zip(ends, inner, strict=True):
        file.op("DEQUANTIZE", [end], [tensor])
    file.op("SUB", inner, [difference := file.tensor([2])], "SubOptions")
    path = signed(file, {"less": inner[1], "more": inner[0]}, {"gap": difference}).save(tmp_path)
    answers = onnxhub.run(onnxhub.convert(path).model, {"more": np.uint8([9, 7]), "less": np.uint8([1, 2])})
    assert answers["gap"].tolist() == [8, 5]


@pytest.mark.parametrize(("inputs", "outputs"), [({"x": 0}, {"y": 1}), ({}, {"y": 2}), ({"": 0}, {"y": 2})], ids=str)
def test_signature_that_does_not_fit_gives_way_to_the_tensors_names(tmp_path, inputs, outputs):
    file = LiteFile()
    x, first, second = file.input([3]), file.tensor([3]), file.tensor([3])
    file.op("TANH", [x], [first]).op("NEG", [first], [second])
    result = onnxhub.convert(signed(file, inputs, outputs).save(tmp_path))
    assert [port.name for port in (*result.model.graph.input, *result.model.graph.output)] == ["t0", "t2"]
    assert result.report.verification.status == "same"
