"""skorch's nets, as estimators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import skorch
import torch
from skorch.dataset import Dataset

from onnxhub import UnsupportedError
from onnxhub.ir import Answers, Builder, Table, TensorType, Value
from onnxhub.ml import Layout, parse_estimator
from onnxhub.plugins import Reference, Scope
from onnxhub_torch.calls import Call, Slot, for_inference
from onnxhub_torch.front_end import as_tensor
from onnxhub_torch.networks import build_call
from onnxhub_torch.plugin import registry
from onnxhub_torch.signature import float_dtype

_NETS = (skorch.NeuralNet, skorch.NeuralNetClassifier, skorch.NeuralNetBinaryClassifier, skorch.NeuralNetRegressor)
_HARMLESS = ("batch_size", "num_workers", "pin_memory", "persistent_workers", "prefetch_factor")
"""Of the loader's options."""


class _Probabilities(torch.nn.Module):  # type: ignore[misc]
    """What `predict_proba` computes for a batch."""

    def __init__(self, module: torch.nn.Module, nonlinearity: Callable[[Any], Any], is_binary: bool) -> None:
        super().__init__()
        self.module = module
        self.nonlinearity = nonlinearity
        self.is_binary = is_binary

    def forward(self, x: torch.Tensor) -> Any:
        y = self.module(x)
        if isinstance(y, tuple):
            y = y[0]
        if self.is_binary:
            y = y.reshape(-1)
        return self.nonlinearity(y)


@registry.front_end(skorch.NeuralNet)
def from_net(scope: Scope, net: Any) -> Reference:
    """Unlike other estimators, it may take images or sequences."""
    _check(net)
    arrays = [] if scope.sample is None else list(scope.sample.arrays.values())
    dtype = float_dtype(net.module_)
    if len(arrays) == 1 and (arrays[0].ndim > 2 or arrays[0].dtype.kind in "iu"):
        (x,) = arrays
        layout = Layout(tensor=TensorType(dtype if x.dtype.kind == "f" else x.dtype, ("N", *x.shape[1:])))
    else:
        layout = Layout(names=(), native=lambda rows: np.asarray(rows, dtype))
    return parse_estimator(scope, net, package="skorch", layout=layout)


@registry.converter(*_NETS, takes="anything")
def convert_net(op: Builder, net: Any, given: Answers | Table | Value) -> Answers:
    _check(net)
    module = for_inference(net.module_, op.notice)
    x = as_tensor(given)
    if x.dtype.kind == "f":
        # What a network makes of NaN depends on its framework's kernels.
        op.hint(x, bounds=(-math.inf, math.inf))
        x = x.astype(float_dtype(module))
    is_binary = isinstance(net, skorch.NeuralNetBinaryClassifier)
    call = Call(_Probabilities(module, net._get_predict_nonlinearity(), is_binary).eval(), ([Slot(0)], {}))
    (scores,) = build_call(op, call, [x]).values()
    if is_binary:
        return Answers(predict=(scores[:, 1] > net.threshold).astype(np.uint8), predict_proba=scores)
    if isinstance(net, skorch.NeuralNetClassifier):
        # It gives a class's number, whatever `classes` says.
        return Answers(predict=op.ArgMax(scores, axis=1, keepdims=0), predict_proba=scores)
    return Answers(predict=scores, predict_proba=scores)


def _check(net: Any) -> None:
    if not getattr(net, "initialized_", False):
        raise UnsupportedError("the net is not fitted: call fit, or initialize and load_params")
    if net.dataset is not Dataset or net.iterator_valid is not torch.utils.data.DataLoader:
        raise UnsupportedError(
            "a dataset or iterator_valid of your own cannot be converted: do that work in the module"
        )
    for name, value in vars(net).items():
        owner, _, option = name.partition("__")
        if option and owner in ("dataset", "iterator_valid") and option not in _HARMLESS and value:
            raise UnsupportedError(f"{name} cannot be converted: drop it")
