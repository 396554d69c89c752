"""PyTorch's files: what they give, and what they cannot make us do."""

import argparse
import os
import pickle
import random
import subprocess
import sys

import joblib
import numpy as np
import onnx
import pytest
import safetensors.torch
import skorch
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.torch.oracle import assert_close, assert_like, dense, floats, run

slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
EXAMPLE = (torch.zeros(4, 6),)
CODE = """
from torch import nn

class Net(nn.Module):
    def __init__(self, width=3):
        super().__init__()
        self.head = nn.Linear(6, width)

    def forward(self, features):
        return self.head(features).tanh()

class Sized(Net):
    def __init__(self, width):
        super().__init__(width)

def wide():
    return Net(5)
"""


def program(**options):
    return lambda module, path: torch.export.save(torch.export.export(module, EXAMPLE, **options), path)


WRITERS = [
    ("traced.pt", lambda module, path: torch.jit.trace(module, EXAMPLE).save(path)),
    ("frozen.pt", lambda module, path: torch.jit.freeze(torch.jit.script(module)).save(path)),
    ("fixed.pt2", program()),
    ("free.pt2", program(dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))),
    ("whole.pth", torch.save),
    pytest.param("bundle.pth", lambda module, path: torch.save({"model": module, "epoch": 3}, path), marks=slow),
    pytest.param("plain.pkl", joblib.dump, marks=slow),
]


@pytest.mark.parametrize(("name", "write"), WRITERS)
def test_a_saved_model_takes_any_batch(tmp_path, name, write):
    write(module := dense().eval(), path := str(tmp_path / name))
    result = assert_same_answers(path, None if name.endswith(".pt2") else floats(4, 6))
    for rows in (1, 7):
        assert_like(module, result, floats(rows, 6))


@pytest.mark.parametrize(("name", "write"), [WRITERS[0], pytest.param(*WRITERS[2], marks=slow)])
def test_a_file_that_was_saved_in_training_mode_is_refused(tmp_path, name, write):
    with pytest.warns() if name == "traced.pt" else torch.no_grad():
        write(dense(), path := str(tmp_path / name))
    with pytest.raises(onnxhub.UnsupportedError, match=r"\.eval\(\)"):
        onnxhub.convert(path, floats(4, 6), verify=False)


@pytest.fixture
def code(tmp_path):
    (path := tmp_path / f"net_{tmp_path.name[-12:]}.py").write_text(CODE)
    return path


def test_a_class_with_a_training_checkpoint_from_the_command_line(tmp_path, code):
    layer = nn.Linear(6, 3)
    state = {f"module.head.{name}": x for name, x in layer.state_dict().items()}
    optimizer = torch.optim.Adam(layer.parameters()).state_dict()
    checkpoint = {"model": state, "optimizer": optimizer, "best": np.float64(0.9), "args": argparse.Namespace(lr=0.1)}
    torch.save(checkpoint, tmp_path / "last.ckpt")
    np.save(tmp_path / "x.npy", floats(2, 6))
    words = ["convert", f"{code}:Net", "--weights", "last.ckpt", "--sample", "x.npy", "-o", "net.onnx"]
    done = subprocess.run([sys.executable, "-m", "onnxhub", *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "features float32[N,6]" in done.stdout
    assert "same answers as PyTorch" in done.stdout
    (answers,) = onnxhub.run(onnx.load(tmp_path / "net.onnx"), floats(5, 6)).values()
    assert_close(answers, layer(torch.from_numpy(floats(5, 6))).tanh().detach())


@pytest.mark.parametrize(
    ("name", "state", "words"),
    [
        ("Net", {"head.weight": torch.ones(3, 6)}, "lacks head.bias"),
        ("Net", {"head.weight": torch.ones(3, 6), "head.bias": torch.ones(3), "x": torch.ones(1)}, "also has x"),
        ("wide", {"head.weight": torch.ones(3, 6), "head.bias": torch.ones(3)}, "size mismatch"),
        ("Sized", {"head.weight": torch.ones(3, 6)}, r"model = Sized\(...\)"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, code, name, state, words):
    safetensors.torch.save_file(state, path := tmp_path / "model.safetensors")
    with pytest.raises(onnxhub.OnnxHubError, match=words):
        onnxhub.convert(f"{code}:{name}", floats(2, 6), weights=path)


def test_half_a_model_is_told_its_other_half(tmp_path, code):
    torch.save(dense().state_dict(), tmp_path / "weights.pth")
    with pytest.raises(onnxhub.OnnxHubError, match=r"net\.py:Net --weights"):
        onnxhub.convert(tmp_path / "weights.pth")
    with pytest.raises(onnxhub.UsageError, match="--weights FILE"):
        onnxhub.convert(f"{code}:Net", floats(2, 6))


@slow
def test_a_whole_module_of_a_training_script_needs_its_code(tmp_path, code):
    script = f"{CODE}\nimport torch; torch.save(Net(), 'whole.pt')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with pytest.raises(onnxhub.OnnxHubError, match=r"__main__.Net .*--import"):
        onnxhub.convert(tmp_path / "whole.pt", floats(2, 6))
    assert_same_answers(tmp_path / "whole.pt", floats(2, 6), imports=[code])


@slow
def test_a_whole_module_in_the_old_format_needs_trust(tmp_path):
    torch.save(dense(), path := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(onnxhub.OnnxHubError, match="--trust-all"):
        onnxhub.convert(path)
    assert_like(dense(), assert_same_answers(path, trust_all=True), floats(5, 6))


def fitted_net():
    net = skorch.NeuralNetClassifier(dense(), criterion=nn.CrossEntropyLoss, max_epochs=1, verbose=0)
    return make_pipeline(StandardScaler(), net).fit(floats(60, 6), np.arange(60) % 3)


def test_a_pickled_skorch_pipeline_needs_no_trust(tmp_path):
    joblib.dump(model := fitted_net(), tmp_path / "model.pkl")
    outputs = run(assert_same_answers(tmp_path / "model.pkl", floats(9, 6)), floats(30, 6))
    assert_close(outputs["probabilities"], model.predict_proba(floats(30, 6)))


class Makes:
    """Restoring it makes a folder."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


class Storage:
    def __init__(self, content):
        self.content = content

    def __reduce__(self):
        return torch.storage._load_from_bytes, (self.content,)


def in_a_storage(bait, path):
    torch.save(bait, path, _use_new_zipfile_serialization=False)
    path.write_bytes(pickle.dumps(Storage(path.read_bytes())))


def in_a_net(bait, path):
    model = fitted_net()
    model[-1].module_.bait = bait
    joblib.dump(model, path)


def in_a_program(bait, path):
    with path.open("wb") as file:
        program()(dense().eval(), file)


@pytest.mark.parametrize(
    "write",
    [
        torch.save,
        lambda x, path: torch.save(x, path, _use_new_zipfile_serialization=False),
        in_a_storage,
        in_a_net,
        in_a_program,
    ],
)
def test_a_checkpoint_runs_no_code(tmp_path, write):
    write(Makes(tmp_path / "ran"), path := tmp_path / "model.pth")
    with pytest.raises(onnxhub.OnnxHubError):
        onnxhub.convert(path, floats(2, 6))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("write", [torch.save, safetensors.torch.save_file])
def test_mutated_weights_are_refused_plainly(tmp_path, code, write):
    from onnxhub.options import make_options
    from onnxhub.pipeline.load import load_model

    write({f"head.{name}": x for name, x in nn.Linear(6, 3).state_dict().items()}, path := tmp_path / "weights")
    sound, draws, refusals = path.read_bytes(), random.Random(0), []
    for _ in range(150):
        content = bytearray(sound)
        content[draws.randrange(len(content))] = draws.randrange(256)
        path.write_bytes(content[: draws.choice([len(content), draws.randrange(len(content))])])
        try:
            load_model(f"{code}:Net", None, make_options({"weights": path}, ["weights"]))
        except onnxhub.OnnxHubError as error:
            refusals.append(str(error))
    assert len(refusals) > 50
    assert all(str(path) in message for message in refusals)
