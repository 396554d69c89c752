"""Functions that call a module, with the tensor calls round it."""

import collections
import io

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.torch.oracle import assert_close, dense, floats, run

slow = pytest.mark.slow
NET = dense().eval()
PLAIN = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 3))
CELL = nn.GRU(1, 3)
COLUMNS = list("abcdef")
NAMES = ["low", "mid", "top"]
MEAN = torch.tensor([1.0, 2.0, 3.0, 0.0, 0.0, 0.5])
Pair = collections.namedtuple("Pair", "first rest")


class Paired(nn.Module):
    def forward(self, x, scale=1.0, shift=None):
        return Pair(x[:, 0] * scale, {"shifted": x + shift})


PAIRED = Paired()


def frame(rows, seed):
    return pd.DataFrame(floats(rows, 6, seed=seed).astype(float) * 2, columns=COLUMNS)


def usual(rows):
    x = torch.tensor(rows[COLUMNS].values, dtype=torch.float32)
    with torch.no_grad():
        chances = torch.softmax(NET((x - MEAN) / 2), dim=1)
    return {"chances": chances.numpy(), "best": np.array(NAMES)[chances.argmax(1).cpu().numpy()]}


@torch.inference_mode()
def decorated(rows):
    logits = NET(torch.from_numpy(rows.to_numpy()).float().to("cpu"))
    top, places = torch.max(F.log_softmax(logits, dim=-1), 1)
    return {"top": top.numpy(), "places": places.numpy(), "second": logits.topk(2).values[:, 1].numpy()}


def promoted(rows):
    counts = torch.as_tensor(rows.fillna(0).clip(-9, 9).to_numpy() * 3).long()
    x = MEAN * counts + counts / 2
    x /= 3
    return {"x": NET(x).detach().numpy(), "flags": (x > 0.5).int().sum(1).numpy(), "rest": (counts % 3).numpy()}


def structured(rows):
    x = torch.FloatTensor(rows.values)
    result = PAIRED(x, 2.0, shift=x * x)
    first, rest = result
    return {"first": (first + result.first).numpy(), "joined": torch.cat([rest["shifted"], x], dim=1).numpy()}


def returned_tensor(rows):
    return NET(torch.tensor(rows.values).float()).sigmoid()[:, 0]


@pytest.mark.parametrize(
    "function",
    [usual, decorated, promoted, pytest.param(structured, marks=slow), pytest.param(returned_tensor, marks=slow)],
)
def test_a_function_of_a_table(function):
    result, fresh = assert_same_answers(function, frame(9, 0)), frame(40, 1)
    expected = function(fresh)
    if not isinstance(expected, dict):
        expected = {"prediction": expected.detach()}
    actual = onnxhub.run(result.model, fresh)
    for name, values in expected.items():
        assert_close(actual[name], values)


def one_row(a, b, c):
    with torch.no_grad():
        chances = F.softmax(PLAIN(torch.tensor([[a, b, c]])), dim=1)[0]
    best = chances.argmax().item()
    return {"name": NAMES[best], "chance": round(float(chances[best]), 3), "all": chances.tolist()}


def vector(a, b, c):
    chances = PLAIN(torch.tensor([a, b, c], dtype=torch.float)).softmax(0)
    if chances.max() > 0.4:
        return {"name": NAMES[int(torch.argmax(chances))], "chance": chances.max().item()}
    return {"name": "unsure", "chance": 0.0}


def time_first(a, b, c):
    """The first axis is the time, so the calls cannot share a batch."""
    steps, last = CELL(torch.tensor([a, b, c]).view(3, 1, 1))
    return {"last": last.squeeze().tolist(), "mean": (steps - steps.mean()).abs().sum().item()}


@pytest.mark.parametrize("function", [one_row, vector, time_first])
def test_a_function_of_one_request(function):
    calls, fresh = ([dict(zip("abc", row.tolist(), strict=True)) for row in floats(n, 3) * 3] for n in (6, 25))
    actual = onnxhub.run(assert_same_answers(function, calls=calls).model, fresh)
    for name, values in actual.items():
        assert_close(values, [function(**call)[name] for call in fresh])


def test_a_photo_through_a_convolution():
    network = nn.Sequential(nn.Conv2d(3, 3, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval()
    mean = torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1)

    def classify(upload):
        image = Image.open(io.BytesIO(upload)).convert("RGB").resize((16, 12))
        x = torch.from_numpy(np.array(image)).permute(2, 0, 1).float().div(255)
        with torch.no_grad():
            return network((x - mean).unsqueeze(0)).squeeze(0).numpy()

    def png(array):
        Image.fromarray(array).save(content := io.BytesIO(), "PNG")
        return content.getvalue()

    pixels = [np.random.default_rng(size).integers(0, 256, (size, 31, 3), np.uint8) for size in (20, 33, 57)]
    result = assert_same_answers(classify, calls=[{"upload": png(array)} for array in pixels[:2]])
    assert_close(run(result, pixels[2][None])["prediction"][0], classify(png(pixels[2])))


TRAINING = dense()
REFUSED = {
    "training mode": lambda rows: TRAINING(torch.tensor(rows.values).float()).detach().numpy(),
    "mixes the rows": lambda rows: torch.softmax(torch.tensor(rows.values), dim=0).numpy(),
    "draws at random": lambda rows: F.dropout(torch.tensor(rows.values)).numpy(),
    "Tensor.clamp_ cannot": lambda rows: torch.tensor(rows.values).clamp_(0, 1).numpy(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_no_file_can_do_is_refused_and_gradients_stay_on(words):
    def function(rows):
        with torch.no_grad():
            return REFUSED[words](rows)

    with pytest.raises(onnxhub.UnsupportedError, match=words):
        onnxhub.convert(function, frame(5, 0))
    assert torch.is_grad_enabled()
