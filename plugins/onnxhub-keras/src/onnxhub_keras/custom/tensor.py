"""What custom code holds in place of a backend's tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Array, Value
from onnxhub_keras.masks import Masked

_OPERATORS = {
    "add": "add",
    "and": "bitwise_and",
    "floordiv": "floor_divide",
    "matmul": "matmul",
    "mod": "mod",
    "mul": "multiply",
    "or": "bitwise_or",
    "pow": "power",
    "sub": "subtract",
    "truediv": "divide",
    "xor": "bitwise_xor",
}
_ONE_WAY = {
    "abs": "abs",
    "eq": "equal",
    "ge": "greater_equal",
    "getitem": "get_item",
    "gt": "greater",
    "invert": "bitwise_not",
    "le": "less_equal",
    "lt": "less",
    "ne": "not_equal",
    "neg": "negative",
    "pos": "copy",
}


class Recorder(Protocol):
    """What a tensor needs of the tracer that made it."""

    def apply(self, name: str, *args: Any) -> Any:
        """Applies the function of `keras.ops` that has this name."""

    def to_values(self, tree: Any) -> Any:
        """The same nesting, with the builder's values in place of tensors."""


class Shape(tuple[int | None, ...]):
    """A tuple that also answers as TensorFlow's shapes do."""

    @property
    def rank(self) -> int:
        return len(self)

    def as_list(self) -> list[int | None]:
        return list(self)


class Tensor:
    __array_ufunc__ = None  # So that `array * tensor` comes here.

    def __init__(self, tracer: Recorder, value: Value) -> None:
        self.tracer = tracer
        self.traced = value if isinstance(value, Masked) else Masked(value)

    @property
    def shape(self) -> Shape:
        return Shape(dim if isinstance(dim, int) else None for dim in self.traced.dims)

    @property
    def ndim(self) -> int:
        return self.traced.rank

    @property
    def dtype(self) -> str:
        return "string" if self.traced.dtype == STRING else self.traced.dtype.name

    @property
    def T(self) -> Any:
        return self.tracer.apply("transpose", self)

    def astype(self, dtype: Any) -> Any:
        return self.tracer.apply("cast", self, dtype)

    def reshape(self, *shape: Any) -> Any:
        return self.tracer.apply("reshape", self, shape[0] if isinstance(shape[0], list | tuple) else shape)

    @property
    def _keras_mask(self) -> Tensor | None:
        return None if self.traced.mask is None else Tensor(self.tracer, self.traced.mask)

    @_keras_mask.setter
    def _keras_mask(self, mask: Any) -> None:
        self.traced.mask = self.tracer.to_values(mask)

    def numpy(self) -> Array:
        if self.traced.const is None:
            raise UnsupportedError(
                "its code needs the content of a tensor, or the size of a free axis, before the model runs:"
                " keep to keras.ops (ops.cond in place of `if`), or fix the size with --inputs"
            )
        return self.traced.const

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __index__(self) -> int:
        return self.numpy().__index__()

    def __float__(self) -> float:
        return float(self.numpy())

    def __iter__(self) -> Iterator[Any]:
        yield from self.tracer.apply("unstack", self)

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<traced tensor {self.traced.type}>"


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Tensor, *others: Any) -> Any:
        if name in ("equal", "not_equal") and others[0] is None:
            return NotImplemented
        return self.tracer.apply(name, *others, self) if reflected else self.tracer.apply(name, self, *others)

    return apply


for _method_name, _name in (_OPERATORS | _ONE_WAY).items():
    setattr(Tensor, f"__{_method_name}__", _method(_name))
    if _method_name in _OPERATORS:
        setattr(Tensor, f"__r{_method_name}__", _method(_name, reflected=True))
