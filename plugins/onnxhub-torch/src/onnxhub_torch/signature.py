"""A module's inputs: names from `forward`, and types from `--inputs`, the sample or the first layer."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from onnxhub import OnnxHubError, UsageError
from onnxhub.ir import STRING, Array, TensorType
from onnxhub.nn import name_batch_axes
from onnxhub.plugins import InputSpec, Scope
from onnxhub_torch.calls import Call, Slot
from onnxhub_torch.messages import quiet

_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_EMBEDDINGS = (torch.nn.Embedding, torch.nn.EmbeddingBag)
_TRIED_ROWS = 3


@dataclass(frozen=True)
class Parameters:
    """Those of `forward`."""

    in_order: list[str]
    """Those that can be given by position."""
    by_name: list[str]
    required: list[str]
    takes_more: bool
    """Whether it has `*args`."""
    takes_any_name: bool

    @classmethod
    def of(cls, module: torch.nn.Module) -> "Parameters":
        """From the code, or from a script's schema."""
        if isinstance(module, torch.jit.ScriptModule):
            own = module.forward.schema.arguments[1:]
            names = [item.name.partition(".")[0] for item in own]
            required = [name for name, item in zip(names, own, strict=True) if not item.has_default_value()]
            return cls(names, names, required, False, False)
        parameters = inspect.signature(module.forward).parameters.values()
        kinds = {item.kind for item in parameters}
        named = [item for item in parameters if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)]
        return cls(
            [item.name for item in named if item.kind in _BY_POSITION],
            [item.name for item in named],
            [item.name for item in named if item.default is item.empty],
            inspect.Parameter.VAR_POSITIONAL in kinds,
            inspect.Parameter.VAR_KEYWORD in kinds,
        )

    def first(self, count: int) -> list[str]:
        """The names of so many inputs that are given by position."""
        if count < len(self.required) or (count > len(self.in_order) and not self.takes_more):
            raise UsageError(f"forward takes {', '.join(self.by_name)}, and is given {count}: give one array for each")
        return [*self.in_order, *(f"x{place}" for place in range(len(self.in_order), count))][:count]

    def fit(self, names: Sequence[str]) -> bool:
        """Whether it can be called with these keywords."""
        return set(self.required) <= set(names) and (self.takes_any_name or set(names) <= set(self.by_name))

    def call(self, module: torch.nn.Module, names: Sequence[str]) -> Call:
        """By name if it can be, and else in order."""
        slots = [Slot(place) for place in range(len(names))]
        if self.fit(names) and list(names) != self.in_order[: len(names)]:
            return Call(module, ((), dict(zip(names, slots, strict=True))))
        return Call(module, (slots, {}))


@dataclass(frozen=True)
class Signature:
    types: dict[str, TensorType]
    call: Call


def find_signature(scope: Scope, module: torch.nn.Module) -> Signature:
    """An input that nothing tells of has no shape. In a chain, it takes that of what the step before gives."""
    parameters = Parameters.of(module)
    specs = {spec.name: spec for spec in scope.options.inputs}
    arrays = {} if scope.sample is None else scope.sample.arrays
    if _is_one_dict(parameters, arrays):
        names = list(arrays)
        call = Call(module, ([{name: Slot(place) for place, name in enumerate(names)}], {}))
    else:
        names = _names(parameters, list(specs), arrays)
        call = parameters.call(module, names)
    sample = _by_input(names, arrays) if arrays else {}
    batches = name_batch_axes(names, [names], {name: len(x) for name, x in sample.items() if x.ndim})

    def types(integers_are_floats: bool) -> dict[str, TensorType]:
        found = {}
        for name in names:
            own = _guessed(module) if name not in sample else _shown(module, sample[name], integers_are_floats)
            if scope.sample is not None:
                own = _freed(own, scope.sample.free_axes)
            found[name] = _as_asked(own, specs.get(name), batches[name])
        return found

    # A table of whole numbers, or an image of bytes, may be meant for float layers.
    usual = types(integers_are_floats=False)
    if sample and not _runs(call, usual, sample) and _runs(call, types(integers_are_floats=True), sample):
        return Signature(types(integers_are_floats=True), call)
    return Signature(usual, call)


def _is_one_dict(parameters: Parameters, arrays: Mapping[Any, Array]) -> bool:
    """Whether `forward` takes a dict of tensors. Vectors by name are rather the columns of one matrix."""
    are_named = bool(arrays) and all(isinstance(key, str) for key in arrays)
    has_matrices = any(array.ndim > 1 for array in arrays.values())
    return (
        are_named
        and has_matrices
        and len(arrays) > 1
        and len(parameters.required) == 1
        and not parameters.fit([*arrays])
    )


def _names(parameters: Parameters, stated: Sequence[str], arrays: Mapping[Any, Array]) -> list[str]:
    keys = [key for key in arrays if isinstance(key, str)]
    is_by_name = parameters.fit(keys) and (set(keys) & set(parameters.by_name) or not parameters.by_name)
    if keys and is_by_name:
        names = [name for name in parameters.by_name if name in keys]
        names += [key for key in keys if key not in names]
    elif keys and len(parameters.required) > 1:
        raise UsageError(f"forward takes {', '.join(parameters.required)}, and the sample has {', '.join(keys[:20])}")
    elif arrays:
        names = parameters.first(1 if keys or len(parameters.by_name) == 1 else len(arrays))
    elif stated and parameters.fit(stated):
        names = list(stated)
    else:
        names = parameters.first(len(stated) or len(parameters.required) or 1)
    if set(stated) <= set(names):
        return names
    if len(stated) != len(names):
        raise UsageError(f"--inputs names {', '.join(stated)}, and forward is given {', '.join(names)}")
    return list(stated)


def _by_input(names: Sequence[str], arrays: Mapping[Any, Array]) -> dict[str, Array]:
    if texts := [key for key, array in arrays.items() if array.dtype == STRING]:
        raise OnnxHubError(
            f"a module takes numbers, and the sample has strings in {texts[0]}: leave that out, or encode it"
        )
    if set(names) <= set(arrays):
        return {name: arrays[name] for name in names}
    if len(arrays) == len(names):
        return dict(zip(names, arrays.values(), strict=True))
    return {names[0]: np.column_stack(list(arrays.values()))}


def float_dtype(module: torch.nn.Module) -> np.dtype[Any]:
    """The type that its weights compute in."""
    is_double = any(x.dtype == torch.float64 for x in module.parameters())
    return np.dtype(np.float64 if is_double else np.float32)


def _shown(module: torch.nn.Module, array: Array, integers_are_floats: bool) -> TensorType:
    dtype = array.dtype
    has_weights = next(module.parameters(), None) is not None
    if (dtype.kind == "f" and has_weights) or (dtype.kind in "iu" and integers_are_floats):
        dtype = float_dtype(module)
    return TensorType(dtype, (None, *array.shape[1:]) if array.ndim else ())


def _freed(own: TensorType, axes: Sequence[int]) -> TensorType:
    dims = [f"dim{axis}" if axis in axes else dim for axis, dim in enumerate(own.shape or ())]
    return TensorType(own.dtype, dims)


def _guessed(module: torch.nn.Module) -> TensorType:
    """Only in a Sequential is the first layer sure to get the input."""
    first = module
    while isinstance(first, torch.nn.Sequential) and len(first):
        first = first[0]
    if isinstance(first, _EMBEDDINGS):
        return TensorType(np.int64, None)
    if isinstance(first, torch.nn.Linear):
        return TensorType(float_dtype(module), (None, first.in_features))
    return TensorType(float_dtype(module), None)


def _as_asked(own: TensorType, spec: InputSpec | None, batch: str) -> TensorType:
    dtype, shape = own.dtype, own.shape
    if spec is not None and spec.dtype:
        dtype = STRING if spec.dtype == "string" else np.dtype(spec.dtype)
    if spec is not None and spec.shape is not None:
        shape = spec.shape
    if shape and shape[0] is None:
        shape = (batch, *shape[1:])
    return TensorType(dtype, shape)


def _runs(call: Call, types: Mapping[str, TensorType], sample: Mapping[str, Array]) -> bool:
    rows = {name: x[:_TRIED_ROWS] if x.ndim else x for name, x in sample.items()}
    try:
        with quiet():
            call.answers([rows[name].astype(given.dtype) for name, given in types.items()])
    except Exception:
        return False
    return True
