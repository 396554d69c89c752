"""What a plain pickle of a module or of a skorch net may hold."""

import functools
import io
import pickle
from typing import Any

import torch

from onnxhub.plugins import Pickled, Record

_ACTIVATIONS = "celu elu gelu hardsigmoid hardswish hardtanh leaky_relu mish relu relu6 selu sigmoid silu softplus tanh"
_BUILDING_TENSORS = ("torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_parameter")
_NETS = (
    "skorch.net.NeuralNet",
    "skorch.classifier.NeuralNetClassifier",
    "skorch.classifier.NeuralNetBinaryClassifier",
    "skorch.regressor.NeuralNetRegressor",
)
_INNER_PICKLE = "__cuda_dependent_attributes__"
_FOR_TRAINING = ("callbacks", "criterion__", "history", "iterator_train", "module__", "optimizer", "train_split")
"""The starts of a net's attributes that no answer depends on."""


@functools.cache
def layers_and_activations() -> dict[str, Any]:
    """PyTorch's own, by the dotted names that a pickle has for them."""
    found = [kind for kind in vars(torch.nn).values() if isinstance(kind, type) and issubclass(kind, torch.nn.Module)]
    found.append(torch.nn.modules.linear.NonDynamicallyQuantizableLinear)
    functions = [getattr(torch.nn.functional, name) for name in _ACTIVATIONS.split()]
    return {f"{item.__module__}.{item.__name__}": item for item in (*found, *functions)}


def is_admitted(module: str, name: str) -> bool:
    """Whether a pickle may use this name of PyTorch's or skorch's."""
    dotted = f"{module}.{name}"
    return dotted in (*_BUILDING_TENSORS, *_NETS) or dotted in layers_and_activations()


def make_safe(pickled: Pickled) -> None:
    """Both libraries keep pickles within the pickle, which they would load unchecked."""
    while nets := [record for record in pickled.records() if _has_inner_pickle(record)]:
        for net in nets:
            _unpack_net(pickled, net)
    for record in pickled.records("torch"):
        if record.dotted == "torch.storage._load_from_bytes" and record.kind == "call":
            (content,) = record.args
            record.replace(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
        elif record.kind == "name" and isinstance(vars(torch).get(record.name), torch.dtype):
            record.replace(vars(torch)[record.name])
        elif record.dotted == "torch.device":
            record.replace(torch.device("cpu"))


_EMPTY = pickle.dumps({})


def _has_inner_pickle(record: Record) -> bool:
    if record.dotted in _NETS and record.state is not None and not isinstance(record.state, dict):
        raise ValueError("the state of a skorch net is no dict")
    return isinstance(record.state, dict) and record.state.get(_INNER_PICKLE, _EMPTY) is not _EMPTY


def _unpack_net(pickled: Pickled, net: Record) -> None:
    from skorch.dataset import Dataset

    state = net.state
    state.update(pickled.read_inner(state[_INNER_PICKLE]))
    state.update({_INNER_PICKLE: _EMPTY, "device": "cpu", "torch_load_kwargs": None})
    state.update({name: None for name in state if name.startswith(_FOR_TRAINING)})
    state.update(virtual_params_={}, module=state.get("module_"), criterion=state.get("criterion_"))
    usual = {"dataset": Dataset, "iterator_valid": torch.utils.data.DataLoader}
    for name, kind in usual.items():
        if isinstance(held := state.get(name), Record) and held.dotted == f"{kind.__module__}.{kind.__name__}":
            state[name] = kind
