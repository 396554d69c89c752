"""Networks built with torch, and their conversion by coremltools."""

import logging
import warnings

import coremltools as ct
import numpy as np
import onnxruntime
import torch
from onnx.helper import tensor_dtype_to_np_dtype
from torch import nn
from torch.nn import functional as F

import onnxhub

FORMS = ["neuralnetwork", "mlprogram"]
logging.getLogger("coremltools").setLevel(logging.ERROR)


class Lambda(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def block(inputs, outputs, size, stride=1, groups=1, activation=nn.ReLU):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def residual(inputs, outputs, stride):
    main = nn.Sequential(block(inputs, outputs, 3, stride), block(outputs, outputs, 3, activation=nn.Identity))
    shortcut = block(inputs, outputs, 1, stride, activation=nn.Identity) if stride > 1 else nn.Identity()
    return Lambda(lambda x, main, shortcut: F.relu(main(x) + shortcut(x)), main, shortcut)


def head(width, classes=5):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)


def resnet(stages=((4, 4, 1), (4, 8, 2))):
    """With the stages of `RESNET_18` it is that network."""
    stem = block(3, stages[0][0], 7, 2), nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(*stem, *(residual(*stage) for stage in stages), *head(stages[-1][1]))


RESNET_18 = [(64, 64, 1), (64, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2), (256, 256, 1), (256, 512, 2)]
RESNET_18.append((512, 512, 1))


def mobilenet():
    """The blocks of MobileNetV3."""
    gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(16, 4, 1), nn.ReLU(), nn.Conv2d(4, 16, 1), nn.Hardsigmoid())
    inverted = nn.Sequential(
        block(8, 16, 1, activation=nn.ReLU6),
        block(16, 16, 5, groups=16, activation=nn.Hardswish),
        Lambda(lambda x, gate: x * gate(x), gate),
        block(16, 8, 1, activation=nn.Identity),
    )
    return nn.Sequential(block(3, 8, 3, 2, activation=nn.SiLU), Lambda(lambda x, f: x + f(x), inverted), *head(8))


class Encoder(nn.Module):
    """BERT's layers, with a padding mask."""

    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(30, 8), nn.Embedding(20, 8)
        self.project, self.merge = nn.Linear(8, 24), nn.Linear(8, 8)
        self.first, self.second = nn.LayerNorm(8), nn.LayerNorm(8)
        self.feed = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))

    def forward(self, ids):
        rows = 2  # coremltools 9 cannot trace a fixed size with today's NumPy
        x = self.words(ids) + self.places(torch.ones_like(ids).cumsum(1))
        q, k, v = (part.reshape(rows, -1, 2, 4).transpose(1, 2) for part in self.project(x).chunk(3, -1))
        mask = (ids == 0).float()[:, None, None] * -1e4
        mixed = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(rows, -1, 8)
        x = self.first(x + self.merge(mixed))
        return self.second(x + self.feed(x))[:, 0].tanh()


def text_model(kind, **options):
    cell = kind(6, 5, batch_first=True, **options)
    return nn.Sequential(nn.Embedding(30, 6), Lambda(lambda x, cell: cell(x)[0], cell))


def built(make):
    """Seeded, with normalisations that do something."""
    torch.manual_seed(0)
    module = make().eval()
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d | nn.LayerNorm | nn.GroupNorm):
            nn.init.uniform_(part.weight, 0.5, 1.5)
            nn.init.normal_(part.bias, std=0.3)
        if isinstance(part, nn.BatchNorm2d):
            part.running_mean.normal_(std=0.3)
            part.running_var.uniform_(0.5, 2)
    return module


def numbers(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def tokens(*shape):
    return np.random.default_rng(1).integers(0, 30, shape, np.int32)


def to_core_ml(module, example, form, shape=None, **options):
    options.setdefault("inputs", [ct.TensorType("x", shape or example.shape, dtype=example.dtype.type)])
    if form == "mlprogram":
        options.setdefault("compute_precision", ct.precision.FLOAT32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(module, torch.from_numpy(np.ones_like(example)))
        return ct.convert(traced, convert_to=form, skip_model_load=True, **options)


def saved(model, folder):
    path = folder / ("model.mlpackage" if model.get_spec().HasField("mlProgram") else "model.mlmodel")
    model.save(str(path))
    return path


def answers(source, *inputs, **options):
    model = onnxhub.convert(source, **options).model
    feeds = {}
    for port, x in zip(model.graph.input, inputs, strict=True):
        feeds[port.name] = x.astype(tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def torch_answer(module, x):
    return module(torch.from_numpy(x)).detach().numpy()


def assert_matches(source, module, x, **options):
    (actual,) = answers(source, x, **options)
    expected = torch_answer(module, x)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-5)
