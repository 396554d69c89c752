"""Runs a file in plain onnxruntime, beside PyTorch."""

import copy

import numpy as np
import onnxruntime
import torch


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def run(result, *arrays, **named):
    session = onnxruntime.InferenceSession(result.model.SerializeToString())
    feeds = dict(zip([port.name for port in session.get_inputs()], arrays, strict=False)) | named
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feeds), strict=True))


def in_eval_mode(module, *arrays):
    with torch.no_grad():
        return copy.deepcopy(module).eval()(*map(torch.from_numpy, arrays))


def assert_close(actual, expected):
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
    else:
        assert actual.tolist() == expected.tolist()


def assert_like(module, result, *arrays):
    (actual,) = run(result, *arrays).values()
    assert_close(actual, in_eval_mode(module, *arrays))


def dense():
    """As a training loop leaves it: in training mode, with running statistics."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(6, 8), torch.nn.BatchNorm1d(8), torch.nn.ReLU(), torch.nn.Dropout(), torch.nn.Linear(8, 3)
    module = torch.nn.Sequential(*layers)
    module(torch.randn(64, 6) * 4 + 2)
    return module
