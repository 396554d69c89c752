"""A sound file of a kind that we do not read is named for what it is."""

import gzip
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pytest

import onnxhub


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, pickle.dumps({}))
    return content.getvalue()


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("model.pkl"))
    return content.getvalue()


def array():
    np.save(content := io.BytesIO(), np.zeros(3))
    return content.getvalue()


FILES = {
    "needs the plugin onnxhub-torch": zipped("archive/data.pkl", "archive/version"),
    "a PyTorch file": pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(1001, 2),
    "plugins/onnxhub-torch": b"\x80\x02ctorch.nn.modules.linear\nLinear\n)\x81.",
    "data outside itself": b"\x80\x02K\x01Q.",
    "onnxhub-torch: pip install": (2).to_bytes(8, "little") + b'{"weight": {"data_offsets": [0, 4]}}',
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "web page": b"\n<!DOCTYPE html>\n<html>",
    "PMML": b'<?xml version="1.0"?>\n<PMML version="4.4">',
    "an R object": gzip.compress(b"X\n\0\0\0\3", mtime=0),
    "lz4": b"\x04\x22\x4d\x18" + bytes(20),
    "unpack it": tarred(),
    "give the model inside": zipped("model.pkl"),
    "data with --sample": array(),
}


@pytest.mark.parametrize("words", FILES)
def test_a_file_is_named_with_the_way_to_go(tmp_path, words):
    (path := tmp_path / "model.bin").write_bytes(FILES[words])
    with pytest.raises(onnxhub.OnnxHubError, match=words) as caught:
        onnxhub.convert(path)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_a_hugging_face_folder_is_named(tmp_path, weights):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert", "architectures": ["BertModel"]}))
    (tmp_path / weights).write_bytes(bytes(9))
    with pytest.raises(onnxhub.OnnxHubError, match=r"needs the plugin onnxhub-transformers: .*onnxhub-torch"):
        onnxhub.convert(tmp_path)
