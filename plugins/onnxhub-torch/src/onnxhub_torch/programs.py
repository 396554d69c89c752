"""The inputs of a program that `torch.export` has made."""

import re
from typing import Any

import torch
from torch.utils import _pytree as pytree

from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import Dim, TensorType
from onnxhub.plugins import InputSpec
from onnxhub_torch.calls import Call, Slot
from onnxhub_torch.signature import Signature


def stated_signature(program: Any, *, checks_sizes: bool = True) -> Signature:
    """As it was exported. An argument that is no tensor has the value that it had then."""
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    specs = [spec for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    symbols: dict[str, str] = {}
    types: dict[str, TensorType] = {}
    arguments = []
    for spec in specs:
        name = spec.arg.name
        x = nodes[name].meta["val"]
        if isinstance(x, torch.Tensor):
            arguments.append(Slot(len(types)))
            dims = [
                _dim(size, symbols, f"{name}_dim{axis}" if axis or symbols else "N")
                for axis, size in enumerate(x.shape)
            ]
            types[name] = TensorType(str(x.dtype).removeprefix("torch."), dims)
        elif hasattr(spec.arg, "value"):
            arguments.append(spec.arg.value)
        else:
            raise UnsupportedError(f"its input {name} is a free number: export it with a tensor there")
    structure = pytree.tree_unflatten(arguments, program.call_spec.in_spec)
    return Signature(types, Call(_runnable(program, checks_sizes), structure))


def _dim(size: Any, symbols: dict[str, str], name: str) -> Dim:
    if isinstance(size, int):
        return size
    return symbols.setdefault(str(size), re.sub(r"\W", "_", name))


def _runnable(program: Any, checks_sizes: bool) -> torch.nn.Module:
    module = program.module(check_guards=checks_sizes)
    module.validate_inputs = checks_sizes
    return module


def with_free_batch(types: dict[str, TensorType]) -> dict[str, TensorType]:
    """`torch.export` fixes every size unless it is told otherwise. The batch is the first size of the first input."""
    rows = next(((given.shape or (None,))[0] for given in types.values()), None)
    if not isinstance(rows, int):
        return types
    freed = dict(types)
    for name, given in types.items():
        if given.shape and given.shape[0] == rows:
            freed[name] = TensorType(given.dtype, ("N", *given.shape[1:]))
    return freed


def as_asked(types: dict[str, TensorType], specs: tuple[InputSpec, ...]) -> dict[str, TensorType]:
    """With the shapes of `--inputs`. For a part of a function, those come by position."""
    if len(specs) == len(types) and not {spec.name for spec in specs} & types.keys():
        by_name = dict(zip(types, specs, strict=True))
    else:
        by_name = {spec.name: spec for spec in specs}
    asked = dict(types)
    for name, spec in by_name.items():
        if name not in types:
            raise UsageError(f"--inputs names {name}, and the program takes {', '.join(types)}")
        if spec.dtype not in (None, types[name].dtype.name):
            raise UsageError(f"--inputs makes {name} {spec.dtype}, and the program takes {types[name]}: drop the type")
        if spec.shape is not None:
            asked[name] = TensorType(types[name].dtype, spec.shape)
    return asked
