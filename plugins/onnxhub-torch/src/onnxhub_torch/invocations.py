"""A call that traced code makes of a module or of one of PyTorch's functions, as a model of its own.

The file answers many rows or requests at once. So a call is built for the whole batch only if that gives each row the
answer that it gets alone. One request's call can also be built for each row in turn.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError
from onnxhub.ir import Array, Builder, Step, TensorType, Value
from onnxhub.plugins import Reference, Scope
from onnxhub.verify import differing_rows
from onnxhub_torch.calls import Call, for_inference, named_tensors, parts_of
from onnxhub_torch.examples import Examples
from onnxhub_torch.messages import quiet
from onnxhub_torch.networks import build_call, random_outputs
from onnxhub_torch.plugin import registry

_LIVE_IN_TRAINING = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


@dataclass(frozen=True)
class Group:
    """A container within a result. A part is another group, the name of an output, or None."""

    kind: str
    """`list`, `tuple`, `dict`, `record` for one with fields in order, or `mapping` for a dict with fields."""
    parts: Mapping[Any, Any]


@dataclass(eq=False)
class Invocation:
    """With `is_of_one_row`, each input has one more axis in front than the code's own tensor."""

    function: Any
    arguments: tuple[Sequence[Any], Mapping[str, Any]]
    is_of_one_row: bool
    structure: Any = None
    """Once it is converted: the result's `Group`, or the name of its only output."""


class _Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*arguments, **options)


@registry.front_end(Invocation)
def from_invocation(scope: Scope, invocation: Invocation) -> Reference:
    inputs = [scope.input(spec.name, TensorType(spec.dtype, spec.shape)) for spec in scope.options.inputs]
    scope.output("", scope.apply(lambda op, *given: _convert(op, invocation, given), *inputs))
    return Reference("PyTorch", None)


def _convert(op: Builder, invocation: Invocation, inputs: Sequence[Value]) -> dict[str, Value]:
    is_module = isinstance(invocation.function, torch.nn.Module)
    module = _in_eval_mode(op, invocation.function) if is_module else _Function(invocation.function)
    call = Call(module, invocation.arguments, is_one_op=not is_module)
    own = _own_examples(invocation, inputs)
    with quiet(), torch.no_grad():
        result = call.result(*map(torch.from_numpy, own.of_sizes(own.sizes_for(call))))
    invocation.structure = _structure(result, {id(x): name for name, x in named_tensors(result).items()})
    if random_outputs(call, own):
        raise UnsupportedError("it draws at random, so no file can give the same answers: leave that step out")

    if not invocation.is_of_one_row:
        if not _answers_each_row(call, own, lambda row: row[None], np.concatenate):
            raise UnsupportedError("it mixes the rows of a batch, or does not give one answer for each")
        return build_call(op, call, inputs)
    if all(x.dims[1:2] == (1,) for x in inputs):
        batches = [x[:, 0] for x in inputs]
        if _answers_each_row(call, Examples([x.type for x in batches]), lambda row: row[None], np.concatenate):
            return {name: x[:, None] for name, x in build_call(op, call, batches).items()}
    if _answers_each_row(call, Examples([x.type for x in inputs]), lambda row: row, np.stack):
        return build_call(op, call, inputs)
    return _row_by_row(op, call, inputs)


def _own_examples(invocation: Invocation, inputs: Sequence[Value]) -> Examples:
    """Of the tensors as the code has them."""
    first = int(invocation.is_of_one_row)
    return Examples([TensorType(x.dtype, x.dims[first:]) for x in inputs])


def _in_eval_mode(op: Builder, module: torch.nn.Module) -> torch.nn.Module:
    """The function is the source, and its answers in training mode are not those that anyone wants to serve."""
    for part in module.modules():
        if isinstance(part, _LIVE_IN_TRAINING) and part.training:
            title = f"{type(module).__name__} is in training mode, in which {type(part).__name__}"
            raise UnsupportedError(f"{title} answers differently at each call: call .eval() on it first")
    return for_inference(module, op.notice)


def _structure(result: Any, names: Mapping[int, str]) -> Any:
    parts = parts_of(result)
    if parts is None:
        return names.get(id(result))
    if isinstance(result, Mapping):
        kind = "mapping" if hasattr(result, "to_tuple") else "dict"
    elif type(result) in (list, tuple):
        kind = type(result).__name__
    else:
        kind = "record"
    return Group(kind, {key: _structure(part, names) for key, part in parts.items()})


def _answers_each_row(
    call: Call, examples: Examples, alone: Callable[[Array], Array], joined: Callable[[list[Array]], Array]
) -> bool:
    """Whether a batch gets the answers that its rows get `alone`, once those are `joined`."""
    try:
        sizes = examples.sizes_for(call)
        # Two counts of rows, since one may happen to equal another size.
        for count in (2, 5):
            batch = examples.of_sizes(sizes | {free[0]: count for free in examples.axes}, varied=True)
            with quiet():
                whole = call.answers(batch)
                single = [call.answers([alone(x[row]) for x in batch]) for row in range(count)]
            for name, x in whole.items():
                expected = joined([answers[name] for answers in single])
                if x.shape != expected.shape or differing_rows(x, expected)[0].any():
                    return False
    except Exception:
        return False
    return True


def _row_by_row(op: Builder, call: Call, inputs: Sequence[Value]) -> dict[str, Value]:
    outputs: dict[str, Value] = {}

    def one_row(*row: Value) -> Step:
        outputs.update(build_call(op, call, row))
        return Step(scanned=list(outputs.values()))

    stacked = op.scan(one_row, [], inputs)
    return dict(zip(outputs, stacked, strict=True))
