"""Modules in memory, held to PyTorch on sizes and rows that the export has not seen."""

import numpy as np
import pandas as pd
import pytest
import skorch
import torch
import torch.nn.functional as F
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.torch.oracle import assert_close, assert_like, dense, floats, in_eval_mode, run

slow = pytest.mark.slow
FAILURES = (Fail, InvalidArgument)


class Custom(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def test_it_answers_as_in_eval_mode_for_any_batch_and_stays_as_it_was():
    module = dense()
    before = {name: x.clone() for name, x in module.state_dict().items()}
    result = assert_same_answers(module, floats(1, 6), opset=9)
    assert result.report.opsets == {"ai.onnx": 9}
    assert "Dropout" not in [node.op_type for node in result.model.graph.node]
    assert all(part.training for part in module.modules())
    assert all(torch.equal(x, before[name]) for name, x in module.state_dict().items())
    for rows in (0, 1, 17):
        assert_like(module, result, floats(rows, 6))


class Shop(nn.Module):
    def __init__(self):
        super().__init__()
        self.shops, self.head = nn.Embedding(5, 2), nn.Linear(5, 2)

    def forward(self, amounts, shop, scale=2.0):
        logits = self.head(torch.cat([amounts * scale, self.shops(shop)], 1))
        return {"logits": logits, "best": logits.argmax(1), "none": None}


def test_names_come_from_forward_and_an_index_outside_an_embedding_fails():
    module, amounts, shop = Shop(), floats(9, 3), np.arange(9) % 5
    result = assert_same_answers(module, {"shop": shop[:4], "amounts": amounts[:4].astype(float)})
    assert list(map(str, result.report.inputs)) == ["amounts float32[N,3]", "shop int64[N]"]
    outputs, expected = run(result, amounts, shop), in_eval_mode(module, amounts, shop)
    assert list(outputs) == ["logits", "best"]
    for name, x in outputs.items():
        assert_close(x, expected[name])
    for wrong in (-1, 5):
        with pytest.raises(FAILURES):
            run(result, amounts[:1], np.array([wrong]))


@pytest.mark.parametrize("kind", [nn.LSTM, pytest.param(nn.GRU, marks=slow), pytest.param(nn.RNN, marks=slow)])
def test_a_recurrent_layer_takes_any_length_and_carries_a_gap_along(kind):
    module = Custom(lambda self, x: self.cell(x)[0], cell=kind(2, 3, batch_first=True, bidirectional=True))
    result, fresh = assert_same_answers(module, inputs=["x=float32[N,T,2]"]), floats(2, 21, 2)
    fresh[0, 5, 1] = np.nan
    assert_like(module, result, fresh)


def test_rows_of_several_sizes_in_the_sample_free_those_sizes():
    module = nn.Sequential(nn.Conv1d(2, 3, 3), nn.AdaptiveAvgPool1d(1))
    result = assert_same_answers(module, [floats(2, 9), floats(2, 14), floats(2, 5)])
    assert_like(module, result, floats(4, 2, 40))


@slow
def test_an_embedding_bag_takes_sound_offsets_only():
    bag, words, offsets = nn.EmbeddingBag(50, 2), np.arange(20, 31), np.array([0, 0, 4, 5, 11])
    result = assert_same_answers(bag, (np.arange(9), np.array([0, 2, 5])))
    assert_like(bag, result, words, offsets)
    for unsound in ([1, 2], [0, 3, 2], [0, 12]):
        with pytest.raises(FAILURES):
            run(result, words, np.array(unsound))


class ByLength(nn.Module):
    def forward(self, x):
        return x.mean(1) if x.shape[1] > 100 else x.sum(1)


class ByValue(nn.Module):
    def forward(self, x):
        return x.sum(1) * 2 if x.sum() > 0 else -x.sum(1)


@pytest.mark.parametrize("module", [ByLength(), ByValue()], ids=["on a size", "on a value"])
def test_a_branch_stays_in_the_file(module):
    result = assert_same_answers(module, inputs=["x=float32[N,T]"])
    for fresh in (abs(floats(2, 3)), -abs(floats(2, 101))):
        assert_like(module, result, fresh)


def test_the_file_fails_on_sizes_that_the_code_rejects():
    def checked(self, x):
        assert x.shape[1] % 4 == 0
        return x * 2

    result = assert_same_answers(Custom(checked), floats(2, 8), inputs=["x[N,T]"])
    assert_like(Custom(checked), result, floats(1, 12))
    with pytest.raises(FAILURES, match="takes only sizes"):
        run(result, floats(1, 13))


def counting(self, x):
    self.calls += 1
    return x * self.calls


REFUSED = {
    "another way where T is 101": Custom(lambda self, x: x * 2 if x.shape[1] > 100 else x),
    "Dropout is in training mode": Custom(lambda self, x: F.dropout(x, 0.5)),
    "keeps state": Custom(counting, calls=0),
    "output_1 is no tensor": Custom(lambda self, x: (x, 3.0)),
    r"test_modules.py, line \d+: it fails on": Custom(lambda self, x: x @ torch.ones(5, 5)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_would_be_wrong_is_refused_even_without_verification(words):
    with pytest.raises(onnxhub.UnsupportedError, match=words):
        onnxhub.convert(REFUSED[words], inputs=["x=float32[N,T]"], verify=False)


def packed(self, x):
    lengths = (x.abs().sum(2) > 0.5).sum(1).clamp(min=1)
    return self.cell(nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))[1][-1]


def layers(*parts):
    return lambda: nn.Sequential(*(part() if not isinstance(part, nn.Module) else part for part in parts))


SWEEP = {
    "len of the batch": (lambda: Custom(lambda self, x: x.view(len(x), -1) / len(x)), "[N,3,4]", (5, 3, 4)),
    "packed sequences": (lambda: Custom(packed, cell=nn.GRU(2, 3, batch_first=True)), "[N,T,2]", (5, 11, 2)),
    "attention": (
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2),
        "[N,T,8]",
        (1, 1, 8),
    ),
    "causal attention": (
        lambda: Custom(lambda self, x: F.scaled_dot_product_attention(x, x, x, is_causal=True)),
        "[N,2,T,4]",
        (1, 2, 19, 4),
    ),
    "weight norm": (
        lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 2, 3, dilation=2)),
        "[N,2,T]",
        (2, 2, 33),
    ),
    "up and down": (
        layers(
            nn.Conv2d(3, 4, 3, 2, 1),
            nn.GroupNorm(2, 4),
            nn.SiLU,
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.MaxPool2d(3, 2, ceil_mode=True),
        ),
        "[N,3,H,W]",
        (2, 3, 37, 22),
    ),
    "transposed": (
        layers(
            nn.ConvTranspose2d(3, 4, 3, 2), nn.InstanceNorm2d(4), nn.PReLU, nn.PixelShuffle(2), nn.ReflectionPad2d(1)
        ),
        "[N,3,H,W]",
        (1, 3, 7, 10),
    ),
    "adaptive pooling": (
        layers(nn.Conv2d(3, 2, 1), nn.AdaptiveAvgPool2d((3, 2)), nn.Flatten),
        "[N,3,10,7]",
        (4, 3, 10, 7),
    ),
    "double": (lambda: dense().double(), "[N,6]", (4, 6)),
    "compiled": (lambda: nn.DataParallel(dense()), "[N,6]", (4, 6)),
    "in place": (lambda: Custom(lambda self, x: x.mul_(2).clamp_(min=0)), "[N,3]", (4, 3)),
    "cond": (lambda: Custom(lambda self, x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))), "[N,3]", (9, 3)),
}


@slow
@pytest.mark.parametrize("name", SWEEP)
def test_many_kinds_of_network(name):
    make, dims, shape = SWEEP[name]
    module = make()
    dtype = "float64" if name == "double" else "float32"
    result, fresh = assert_same_answers(module, inputs=[f"x={dtype}{dims}"]), floats(*shape).astype(dtype)
    assert_close(*run(result, fresh).values(), in_eval_mode(module, fresh.copy()))


def test_a_table_of_whole_numbers_feeds_float_layers():
    module, rows = nn.Linear(3, 2), pd.DataFrame(np.arange(12).reshape(4, 3), columns=list("abc"))
    assert_like(module, assert_same_answers(module, rows), floats(5, 3))


def test_a_module_after_a_scaler_with_labels():
    module, scaler, fresh = dense(), StandardScaler().fit(floats(50, 6) * 3 + 1), floats(20, 6)
    outputs = run(assert_same_answers([scaler, module], floats(9, 6), labels=list("abc")), fresh)
    assert_close(outputs["label"], np.array(list("abc"))[in_eval_mode(module, scaler.transform(fresh)).argmax(1)])


def nets():
    rows = floats(60, 6)
    quiet = {"max_epochs": 1, "verbose": 0, "train_split": None}
    return {
        "classifier": (
            skorch.NeuralNetClassifier(dense(), criterion=nn.CrossEntropyLoss, **quiet),
            rows[:, :3].argmax(1),
        ),
        "binary": (
            skorch.NeuralNetBinaryClassifier(nn.Linear(6, 1), threshold=0.4, **quiet),
            (rows[:, 0] > 0).astype("f"),
        ),
        "regressor": (skorch.NeuralNetRegressor(nn.Linear(6, 2), **quiet), rows[:, :2]),
    }


@pytest.mark.parametrize("name", ["classifier", "binary", pytest.param("regressor", marks=slow)])
def test_a_skorch_net_in_a_pipeline_and_alone(name):
    net, target = nets()[name]
    model = net if name == "binary" else make_pipeline(StandardScaler(), net)
    model.fit(floats(60, 6), target)
    fresh = floats(40, 6) * 2
    first, *others = run(assert_same_answers(model, floats(9, 6)), fresh).values()
    assert_close(first, model.predict(fresh))
    for scores in others:
        assert_close(scores, model.predict_proba(fresh))
