"""Makes a module from its class and a file of weights."""

import copy
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from onnxhub import OnnxHubError, UsageError
from onnxhub.plugins import Options
from onnxhub_torch.files import read_checkpoint
from onnxhub_torch.messages import first_line
from onnxhub_torch.plugin import format_of

_WRAPPERS = ("module.", "_orig_mod.")
"""What DataParallel and `torch.compile` put before each name."""
_MOST_SHOWN = 4


def with_weights(given: Any, options: Options) -> torch.nn.Module | None:
    """`given` is a module's class, a function that makes one, or a module. None for anything else."""
    is_class = isinstance(given, type) and issubclass(given, torch.nn.Module)
    if not options.plugin.get("weights"):
        if is_class:
            raise UsageError(f"{given.__name__} is a class, which has no weights: give them with --weights FILE")
        return None
    if isinstance(given, torch.nn.Module):
        module = copy.deepcopy(given)
    elif is_class or inspect.isfunction(given):
        module = _made_by(given)
    else:
        return None
    path = Path(options.plugin["weights"])
    _load(module, _state_in(path, module, options), path)
    return module


def _made_by(maker: Any) -> torch.nn.Module:
    try:
        module = maker()
    except Exception as error:
        raise OnnxHubError(
            f"{maker.__name__}() fails ({first_line(error)}): if it needs arguments, "
            f"write `model = {maker.__name__}(...)` in that file, and name `model`"
        ) from error
    if not isinstance(module, torch.nn.Module):
        raise UsageError(f"--weights is for a module, and {maker.__name__}() gives a {type(module).__name__}")
    return module


def _state_in(path: Path, module: torch.nn.Module, options: Options) -> Mapping[str, torch.Tensor]:
    """The file's state dict. A training checkpoint holds it under a key, beside the optimizer's."""
    if not path.is_file():
        raise OnnxHubError(f"--weights {path}: no such file")
    kind = format_of(path)
    if kind not in ("checkpoint", "safetensors"):
        raise OnnxHubError(f"--weights {path} is no state dict: save it with torch.save or as safetensors")
    content = read_checkpoint(path, kind, options)
    if _is_state(content):
        return _unwrapped(content, module)
    items = content.items() if isinstance(content, Mapping) else ()
    states = {key: _unwrapped(item, module) for key, item in items if _is_state(item)}
    fitting = [key for key, state in states.items() if state.keys() == module.state_dict().keys()] or list(states)
    if len(fitting) > 1:
        listed = " and ".join(map(str, fitting))
        raise OnnxHubError(
            f"{path} holds several state dicts, {listed}: save the one that you serve in a file of its own"
        )
    if not fitting:
        raise OnnxHubError(f"--weights {path} holds no state dict: save `model.state_dict()`")
    return states[fitting[0]]


def _is_state(x: object) -> bool:
    if not isinstance(x, Mapping) or not x:
        return False
    return all(isinstance(name, str) and isinstance(item, torch.Tensor) for name, item in x.items())


def _unwrapped(state: Mapping[str, torch.Tensor], module: torch.nn.Module) -> Mapping[str, torch.Tensor]:
    own = module.state_dict().keys()
    for wrapper in _WRAPPERS * 2:
        if own.isdisjoint(state) and all(name.startswith(wrapper) for name in state):
            state = {name.removeprefix(wrapper): x for name, x in state.items()}
    return state


def _load(module: torch.nn.Module, state: Mapping[str, torch.Tensor], path: Path) -> None:
    """A weight that is left as it was made would be random."""
    title = f"{path} does not fit {type(module).__name__}"
    try:
        lacking, unused = module.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise OnnxHubError(f"{title}: {str(error).splitlines()[-1].strip()}") from error
    # safetensors stores a weight once, however many layers share it.
    own = module.state_dict(keep_vars=True)
    loaded = {id(own[name]) for name in state if name in own}
    lacking = [name for name in lacking if id(own[name]) not in loaded]
    faults = [f"it lacks {_some(lacking)}"] * bool(lacking) + [f"it also has {_some(unused)}"] * bool(unused)
    if faults:
        raise OnnxHubError(
            f"{title}: {', and '.join(faults)}. Name the class that was trained, with the same arguments"
        )


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_SHOWN])
    if len(names) > _MOST_SHOWN:
        return f"{shown} and {len(names) - _MOST_SHOWN} more"
    return shown
