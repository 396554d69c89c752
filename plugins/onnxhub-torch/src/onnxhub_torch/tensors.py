"""PyTorch's tensors in traced code. NumPy holds and moves their values, and PyTorch exports what computes."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError
from onnxhub.trace import call_whole_model, is_data, is_of_one_row
from onnxhub_torch.calls import Slot
from onnxhub_torch.invocations import Group, Invocation

_CASTS = {"float": "float32", "double": "float64", "long": "int64", "int": "int32", "byte": "uint8", "bool": "bool"}
_OF_AUTOGRAD = ("cpu", "detach", "contiguous")
"""Methods that leave the values as they are."""


class Tensor:
    """Stands for a `torch.Tensor`."""

    class_in_code = torch.Tensor
    device = torch.device("cpu")
    is_cuda = False
    is_sparse = False

    def __init__(self, array: Any) -> None:
        self.array = np.asarray(array)

    def __symbolic_array__(self) -> Any:
        return self.array

    numpy = __symbolic_array__

    @property
    def shape(self) -> Any:
        return self.array.shape

    @property
    def ndim(self) -> Any:
        return self.array.ndim

    @property
    def dtype(self) -> Any:
        return getattr(torch, self.array.dtype.name)

    @property
    def data(self) -> "Tensor":
        return self

    def dim(self) -> Any:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def item(self) -> Any:
        return self.array.item()

    def tolist(self) -> Any:
        return self.array.tolist()

    def clone(self) -> "Tensor":
        return Tensor(self.array.copy())

    def to(self, *arguments: Any, dtype: Any = None, device: Any = None, non_blocking: bool = False) -> "Tensor":
        for argument in arguments:
            if isinstance(argument, torch.Tensor):
                dtype = argument.dtype
            elif isinstance(argument, torch.dtype):
                dtype = argument
        if dtype is None or dtype == self.dtype:
            return self
        return Tensor(self.array.astype(numpy_dtype(dtype)))

    type = to

    def unsqueeze(self, dim: int) -> "Tensor":
        return Tensor(np.expand_dims(self.array, dim))

    def squeeze(self, dim: int | None = None) -> "Tensor":
        if dim is not None and (not self.ndim or self.shape[dim] != 1):
            return self
        return Tensor(np.squeeze(self.array, dim))

    def reshape(self, *shape: Any) -> "Tensor":
        return Tensor(self.array.reshape(*shape))

    view = reshape

    def permute(self, *dims: Any) -> "Tensor":
        return Tensor(self.array.transpose(*dims))

    def __getitem__(self, key: Any) -> "Tensor":
        return Tensor(self.array[_as_index(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[_as_index(key)] = values_of(value)

    def __len__(self) -> Any:
        return len(self.array)

    def __iter__(self) -> Iterator["Tensor"]:
        return iter([Tensor(part) for part in self.array])

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    __index__ = __int__

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, specification: str) -> str:
        if self.ndim:
            raise UnsupportedError("writing a tensor as a text cannot be traced: write its .tolist()")
        return format(self.item(), specification)

    def __str__(self) -> str:
        raise UnsupportedError("writing a tensor as a text cannot be traced: write its .item()")

    __repr__ = __str__

    def __neg__(self) -> "Tensor":
        return Tensor(-self.array)

    def __abs__(self) -> "Tensor":
        return Tensor(abs(self.array))

    def __invert__(self) -> "Tensor":
        return Tensor(~self.array)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(torch.Tensor, name):
            raise AttributeError(name)
        if name in _OF_AUTOGRAD:
            return lambda: self
        if name in _CASTS:
            return functools.partial(self.to, getattr(torch, _CASTS[name]))
        if name == "T":
            return invoke(torch.t, self)
        if not callable(getattr(torch.Tensor, name)):
            raise UnsupportedError(f"Tensor.{name} cannot be traced")
        if name.endswith("_"):
            raise UnsupportedError(f"Tensor.{name} cannot be traced: use the form that returns a new tensor")
        return functools.partial(invoke, getattr(torch.Tensor, name), self)


def numpy_dtype(dtype: Any) -> Any:
    """For one of PyTorch's types."""
    if dtype in (torch.float16, torch.bfloat16):
        raise UnsupportedError(f"{dtype} cannot be traced: compute in float32, and use --precision float16")
    return torch.empty(0, dtype=dtype).numpy().dtype


def values_of(x: Any) -> Any:
    """The array of a tensor, whether it is data or a constant. Anything else stays as it is."""
    if isinstance(x, torch.Tensor):
        return x.detach().cpu().numpy()
    return x


def _as_index(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(_as_index(part) for part in key)
    if isinstance(key, torch.Tensor) and not key.ndim:
        return key.item()
    return values_of(key)


def _alike(x: Any) -> Any:
    """A constant that PyTorch's rules for types treat as they do this operand."""
    if isinstance(x, torch.Tensor):
        return torch.ones([1] * min(x.ndim, 1), dtype=x.dtype)
    if isinstance(x, np.ndarray):
        return torch.from_numpy(np.ones([1] * min(x.ndim, 1), x.dtype))
    if isinstance(x, bool | np.bool_):
        return True
    return 1 if isinstance(x, int | np.integer) else 1.0


def combined(operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Tensor:
    """An operator of two, in PyTorch's type: unlike NumPy, it keeps float32 beside integers and scalars."""
    dtype = torch.result_type(_alike(a), _alike(b))
    if operation is operator.truediv and not dtype.is_floating_point:
        dtype = torch.float32
    left, right = (np.asarray(values_of(x)).astype(numpy_dtype(dtype)) for x in (a, b))
    return Tensor(operation(left, right))


ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


def _add_operator(name: str) -> None:
    operation = getattr(operator, f"__{name}__")

    def in_place(self: Tensor, other: Any) -> Tensor:
        self.array[...] = combined(operation, self, other).array
        return self

    setattr(Tensor, f"__{name}__", lambda self, other: combined(operation, self, other))
    if name in ARITHMETIC:
        setattr(Tensor, f"__r{name}__", lambda self, other: combined(operation, other, self))
        setattr(Tensor, f"__i{name}__", in_place)


for _name in (*ARITHMETIC, *COMPARISONS):
    _add_operator(_name)


class Fields:
    """Stands for a named tuple or a dataclass, or with `is_mapping` for one of transformers' outputs."""

    def __init__(self, parts: dict[str, Any], is_mapping: bool) -> None:
        self._parts = parts
        self._is_mapping = is_mapping

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._parts:
            raise AttributeError(name)
        return self._parts[name]

    def __getitem__(self, key: Any) -> Any:
        return self._parts[key] if isinstance(key, str) else tuple(self._parts.values())[key]

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._parts if self._is_mapping else self._parts.values()))


def invoke(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """Calls a module or a function of PyTorch's on tensors, some of which are data."""
    arrays: list[Any] = []
    slots = _with_slots((arguments, options), arrays)
    is_one_row = is_of_one_row(arrays[0])
    invocation = Invocation(function, slots, is_one_row)
    if not is_one_row:
        return _rebuilt(call_whole_model(invocation, arrays, states_types=False), invocation.structure)
    outputs = call_whole_model(invocation, [x[None] for x in arrays], states_types=False)
    return _rebuilt({name: x[0] for name, x in outputs.items()}, invocation.structure)


def _with_slots(x: Any, arrays: list[Any]) -> Any:
    """Takes the data out of some arguments, and adds it to `arrays`."""
    if not is_data(x):
        return x
    if isinstance(x, torch.Tensor):
        arrays.append(x.array)
        return Slot(len(arrays) - 1)
    if isinstance(x, dict):
        return {key: _with_slots(part, arrays) for key, part in x.items()}
    if isinstance(x, list | tuple):
        return type(x)([_with_slots(part, arrays) for part in x])
    raise UnsupportedError("PyTorch can be traced with data in tensors only: wrap it in torch.as_tensor")


def _rebuilt(outputs: dict[str, Any], structure: Any) -> Any:
    if not isinstance(structure, Group):
        return None if structure is None else Tensor(outputs[structure])
    parts = {key: _rebuilt(outputs, part) for key, part in structure.parts.items()}
    if structure.kind == "dict":
        return parts
    if structure.kind in ("record", "mapping"):
        return Fields(parts, structure.kind == "mapping")
    return list(parts.values()) if structure.kind == "list" else tuple(parts.values())
