"""One way of calling a module, from a list of tensors to another. The exporter and verification share it."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from onnxhub.ir import Array

_NARROW_FLOATS = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Slot:
    """Stands for one of the tensors, among the arguments."""

    place: int


class Call(torch.nn.Module):  # type: ignore[misc]
    """`arguments` is a pair of those by position and those by name, in which each `Slot` is filled in.

    `is_one_op` says that the module just calls a function of PyTorch's, and so has no branch of its own.
    """

    def __init__(
        self, module: Any, arguments: tuple[Sequence[Any], Mapping[str, Any]], is_one_op: bool = False
    ) -> None:
        super().__init__()
        self.is_one_op = is_one_op
        self.module = module
        self.arguments = arguments
        self.training = False

    def result(self, *tensors: torch.Tensor) -> Any:
        """What the module itself returns."""
        by_position, by_name = pytree.tree_map_only(Slot, lambda slot: tensors[slot.place], self.arguments)
        return self.module(*by_position, **by_name)

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(named_tensors(self.result(*tensors)).values())

    def answers(self, arrays: Sequence[Array]) -> dict[str, Array]:
        """PyTorch's own answers. The module gets copies, since it may write into its inputs."""
        with torch.no_grad():
            result = self.result(*(torch.from_numpy(np.array(array)) for array in arrays))
        return {name: x.detach().numpy() for name, x in named_tensors(result).items()}


def parts_of(result: Any) -> Mapping[Any, Any] | None:
    """The members of a dict, a record or a sequence, by key, field or place. None for anything else."""
    if isinstance(result, Mapping):
        return result
    if dataclasses.is_dataclass(result):
        return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    if isinstance(result, list | tuple):
        fields = getattr(result, "_fields", None) or getattr(result, "__match_args__", None)
        return dict(zip(fields or range(len(result)), result, strict=True))
    return None


def leaves(result: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """All that a result holds, each with the keys that lead to it, as in `state_0`."""
    parts = parts_of(result)
    if parts is None:
        yield name or "output", result
        return
    for key, part in parts.items():
        if name:
            yield from leaves(part, f"{name}_{key}")
        else:
            yield from leaves(part, key if isinstance(key, str) else f"output_{key}")


def named_tensors(result: Any) -> dict[str, torch.Tensor]:
    """The tensors of a result, by the names of the file's outputs."""
    named: dict[str, torch.Tensor] = {}
    for name, leaf in leaves(result):
        if isinstance(leaf, torch.Tensor):
            while name in named:
                name += "_"
            named[name] = leaf
    return named


def unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    """The module within `torch.compile` and DataParallel."""
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    if type(module).__name__ == "OptimizedModule":
        return unwrapped(module._orig_mod)
    return module


def for_inference(module: torch.nn.Module, notice: Callable[[str], None]) -> torch.nn.Module:
    """A copy in eval mode, on the processor and in at least 32 bits. It shares the weights that need no change."""
    module = unwrapped(module)
    weights = list(module.parameters())
    is_narrow = any(x.dtype in _NARROW_FLOATS for x in weights)
    shared = []
    if not is_narrow and all(x.device.type == "cpu" for x in weights):
        shared += weights
    # What was computed from a weight, as by `weight_norm`, cannot be copied.
    attributes = [x for part in module.modules() for x in vars(part).values()]
    shared += [x for x in attributes if isinstance(x, torch.Tensor) and not x.is_leaf]
    twin = copy.deepcopy(module, {id(x): x for x in shared}).cpu()
    if is_narrow:
        notice("its 16-bit weights compute in float32, and are compared with PyTorch doing the same")
        twin.float()
    if hasattr(twin, "training"):  # a frozen script has no modes
        twin.eval()
    for part in twin.modules():
        if isinstance(part, torch.nn.EmbeddingBag):
            part.register_forward_pre_hook(_rejecting_bad_offsets, with_kwargs=True)
    return twin


def _rejecting_bad_offsets(bag: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """The answer is undefined unless the offsets ascend from 0. An index past the table makes both sides fail."""
    offsets = arguments[1] if len(arguments) > 1 else options.get("offsets")
    if offsets is None or not arguments:
        return None
    indices = arguments[0]
    earlier = torch.cat([offsets[:1], offsets])[:-1]
    is_sound = (offsets[0] == 0) & ((earlier <= offsets) & (offsets <= indices.shape[0])).all()
    return (torch.where(is_sound, indices, bag.num_embeddings), *arguments[1:]), options
