"""PyTorch's own exporters, each held to the conditions under which its graph is right for every input."""

import contextlib
import copy
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from onnxhub import UnsupportedError
from onnxhub_torch.calls import Call
from onnxhub_torch.messages import quiet

_OPSET = 20
"""The highest that both exporters write."""
Axes = Sequence[Mapping[int, str]]
"""For each input: the name of each free axis."""


class StatefulError(UnsupportedError):
    """No other exporter would do better."""


@dataclass(frozen=True)
class Exported:
    proto: onnx.ModelProto
    program: Any = None
    """What `torch.export` made of the module, with its assumptions about sizes. TorchScript makes none."""


def by_export(call: Call, examples: Sequence[torch.Tensor], axes: Axes) -> Exported:
    """Fails where the code branches on its data, or fixes a free size."""
    free = tuple(dict.fromkeys(names, torch.export.Dim.DYNAMIC) or None for names in axes)
    return _from_program(call, tuple(examples), dynamic_shapes=(free,) if any(free) else None)


def of_program(program: Any) -> Exported:
    """For a saved program, whose sizes are settled."""
    return _from_program(program, ())


def _from_program(model: Any, examples: tuple[torch.Tensor, ...], **options: Any) -> Exported:
    with quiet():
        made = torch.onnx.export(model, examples, opset_version=_OPSET, optimize=False, verbose=False, **options)
    if changed := list(made.exported_program.graph_signature.buffers_to_mutate.values()):
        raise StatefulError(
            f"each call changes its buffer {changed[0].removeprefix('module.')}: "
            "call .eval() before you export it, or pass that state in as an input and return the next one"
        )
    return Exported(made.model_proto, made.exported_program)


def by_script(call: Call, examples: Sequence[torch.Tensor], axes: Axes) -> Exported:
    """TorchScript compiles the code, so that its branches and loops stay in the graph."""
    with quiet():
        scripted = torch.jit.script(copy.copy(call.module))
    return by_trace(Call(scripted, call.arguments), examples, axes)


def by_trace(call: Call, examples: Sequence[torch.Tensor], axes: Axes) -> Exported:
    """A trace keeps one way through Python code. It warns where that depends on a tensor, and so is refused there."""
    names = [f"input {place}" for place in range(len(examples))]
    content = io.BytesIO()
    torch._C._jit_set_onnx_log_output_stream("stderr")  # a failure prints the whole graph
    with quiet() as caught:
        count = len(call(*(x.clone() for x in examples)))
        unpacking = _Unpacking(call)
        traced = torch.jit.trace(unpacking, tuple(x.clone() for x in examples), check_trace=False, strict=False)
        for warning in caught:
            if warning.category is torch.jit.TracerWarning and not warning.filename.startswith(torch.__path__[0]):
                raise UnsupportedError(f"{warning.filename}, line {warning.lineno} depends on a tensor's values")
        free = {name: dict(given) for name, given in zip(names, axes, strict=True)}
        options = {"opset_version": _OPSET, "input_names": names, "dynamic_axes": free, "dynamo": False}
        torch.onnx.export(traced, tuple(examples), content, **options)
    proto = onnx.load_from_string(content.getvalue())
    del proto.graph.output[count:]
    _restore_inputs(proto.graph, names, examples)
    return Exported(proto)


class _Unpacking(torch.nn.Module):  # type: ignore[misc]
    """Also gives each recurrent layer's packed sequence. The exporter crashes on one that nothing unpacks."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.call = call
        self.training = False

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        sequences = []

        def keep(layer: Any, given: Any, result: Any) -> None:
            if isinstance(result[0], PackedSequence):
                sequences.append(pad_packed_sequence(result[0])[0])

        with contextlib.ExitStack() as hooks:
            for layer in self.call.modules():
                if isinstance(layer, torch.nn.RNNBase):
                    hooks.enter_context(layer.register_forward_hook(keep))
            return (*self.call(*tensors), *sequences)


def _restore_inputs(graph: onnx.GraphProto, names: Sequence[str], examples: Sequence[torch.Tensor]) -> None:
    """That exporter drops an input that nothing reads."""
    kept = {port.name: copy.copy(port) for port in graph.input}
    del graph.input[:]
    for name, x in zip(names, examples, strict=True):
        kind = onnx.helper.np_dtype_to_tensor_dtype(x.numpy().dtype)
        graph.input.append(kept.get(name) or onnx.helper.make_tensor_value_info(name, kind, None))
