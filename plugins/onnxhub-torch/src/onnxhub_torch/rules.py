"""What traced code may call of PyTorch: its modules, its functions, and what makes tensors."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError
from onnxhub_torch.plugin import registry
from onnxhub_torch.tensors import ARITHMETIC, COMPARISONS, Tensor, combined, invoke, numpy_dtype, values_of

_FUNCTIONS = """abs all amax amin any argmax argmin argsort bmm cat cdist ceil chunk clamp clip concat concatenate cos
cosine_similarity cumsum dot einsum eq exp expm1 flatten flip floor gather ge gt hstack index_select isnan le log log10
log1p log2 log_softmax logsumexp lt matmul max maximum mean median min minimum mm nan_to_num ne norm ones_like pow prod
relu round sigmoid sign sin softmax sort split sqrt square stack std sum tanh topk transpose var where zeros_like
linalg.norm linalg.vector_norm special.expit"""
_TYPED = {"Tensor": "float32", "FloatTensor": "float32", "DoubleTensor": "float64", "LongTensor": "int64"}


@registry.rule("torch.nn.Module.__call__")
def call_module(module: Any, /, *arguments: Any, **options: Any) -> Any:
    return invoke(module, *arguments, **options)


@registry.rule("torch.as_tensor")
def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    array = np.asarray(_nested_values(data))
    if array.dtype.kind not in "biuf":
        raise UnsupportedError(f"PyTorch makes no tensor of {array.dtype}: pick the numeric columns, or use astype")
    if dtype is None and array.dtype == np.float64 and _has_python_floats(data):
        dtype = torch.float32
    return Tensor(array).to(dtype=dtype)


@registry.rule("torch.tensor")
def tensor(data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    return as_tensor(data, dtype).clone()


@registry.rule("torch.from_numpy")
def from_numpy(ndarray: Any) -> Tensor:
    return as_tensor(ndarray)


def _nested_values(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return [_nested_values(part) for part in data]
    return values_of(data)


def _has_python_floats(data: Any) -> bool:
    """Those become float32, where NumPy's own stay float64."""
    if isinstance(data, list | tuple):
        return _has_python_floats(data[0])
    return isinstance(data, int | float) and not isinstance(data, np.generic)


def _typed(dtype: Any) -> Callable[[Any], Tensor]:
    def rule(data: Any) -> Tensor:
        if isinstance(data, int):
            raise UnsupportedError("a tensor of a size that depends on the data cannot be traced")
        return Tensor(np.asarray(_nested_values(data)).astype(numpy_dtype(dtype)))

    return rule


for _name, _dtype in _TYPED.items():
    registry.rule(f"torch.{_name}")(_typed(getattr(torch, _dtype)))

registry.rule("torch.unsqueeze")(lambda input, dim: input.unsqueeze(dim))
registry.rule("torch.squeeze")(lambda input, dim=None: input.squeeze(dim))
registry.rule("torch.reshape")(lambda input, shape: input.reshape(shape))
registry.rule("torch.permute")(lambda input, dims: input.permute(dims))
registry.rule("torch.is_tensor")(lambda obj: isinstance(obj, torch.Tensor))


def _exported(function: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: invoke(function, *arguments, **options)


def _operator(operation: Any) -> Callable[[Any, Any], Tensor]:
    return lambda a, b: combined(operation, a, b)


for _name in _FUNCTIONS.split():
    registry.rule(f"torch.{_name}")(_exported(functools.reduce(getattr, _name.split("."), torch)))
for _name, _function in inspect.getmembers(torch.nn.functional, inspect.isroutine):
    if not _name.startswith(("_", "has_", "handle_")) and not _name.endswith("_"):
        registry.rule(f"torch.nn.functional.{_name}")(_exported(_function))
# For a constant tensor on the left.
for _name in (*ARITHMETIC, *COMPARISONS):
    registry.rule(f"torch.Tensor.__{_name}__")(_operator(getattr(operator, f"__{_name}__")))


@registry.rule("torch.Tensor.__getitem__")
def pick_from_constant(table: Any, key: Any) -> Tensor:
    return Tensor(values_of(table))[key]
