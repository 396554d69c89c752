"""TFLite's fused LSTM and RNN ops. The interpreter keeps their state between calls, and here it starts at zero."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxhub import UnsupportedError
from onnxhub_tf.formats.writing import Port
from onnxhub_tf.lite.builtins import rounding_of_rows, translates
from onnxhub_tf.lite.site import ACTIVATIONS, Site
from onnxhub_tf.lite.tensors import Quantisation

_ONNX_ACTIVATIONS = {"TANH": "Tanh", "RELU": "Relu"}


@dataclass(frozen=True)
class _Direction:
    """The places of one direction's operands."""

    weights: int
    states: tuple[int, ...]
    backwards: bool = False


def _activation(site: Site) -> str:
    name = ACTIVATIONS.get(site.option("fused_activation_function", "b"), "unknown")
    if name not in _ONNX_ACTIVATIONS:
        raise UnsupportedError(f"its activation {name} has no converter")
    return _ONNX_ACTIVATIONS[name]


def _refuse_operands(site: Site, places: range, what: str) -> None:
    if any(site.has(place) and 0 not in site.operand(place).shape for place in places):
        raise UnsupportedError(f"{site.operator.name} with {what} has no converter")


def _run(site: Site, x: Port, direction: _Direction, **attributes: Any) -> Port:
    given = [place for place in direction.states if not site.operand(place).is_state]
    state = [site.real(place) for place in direction.states] if given else []
    rounding = rounding_of_rows(site, direction.weights + 1)  # an LSTM may lack its first kernel
    return site.add("_FusedRecurrence", x, *state, backwards=direction.backwards, rounding=rounding, **attributes)


def _hidden_intermediate(site: Site) -> Quantisation | None:
    """The kernel writes its hidden state with the scale of its fifth intermediate, and reads it with the state's."""
    intermediates = site.operator.intermediates
    return site.tensors.stored[intermediates[4]].quantisation if len(intermediates) > 4 else None


def _lstm(site: Site, x: Port, direction: _Direction, time_major: bool) -> Port:
    """From `weights` on: 4 kernels, 4 recurrent kernels, 3 peepholes, 4 biases, and the projection with its bias."""
    first = direction.weights

    def gates(start: int) -> Any:
        """In the order input, forget, cell, output. A coupled input gate is 1 - forget, the sigmoid of its negative."""
        rest = [site.weights(place) for place in range(start + 1, start + 4)]
        input_gate = site.weights(start) if site.has(first) else -rest[0]
        return np.concatenate([input_gate, *rest]).T

    extras = {}
    if site.has(first + 9):
        forget, output = site.weights(first + 9), site.weights(first + 10)
        extras["peepholes"] = np.stack([site.weights(first + 8) if site.has(first) else -forget, forget, output])
    if site.has(first + 15):
        extras["projection"] = site.weights(first + 15).T
    if site.has(first + 16):
        extras["projection_bias"] = site.weights(first + 16)
    # An integer LSTM stores both states as integers after every step, and so saturates them.
    hidden, memory = (site.operand(place).quantisation for place in direction.states)
    clip = site.option("cell_clip", "f", 0.0)
    if hidden is not None and not site.tensors.dequantize:
        written = hidden if "projection" in extras else _hidden_intermediate(site) or hidden
        extras["hidden_scales"] = np.stack([written.scale, hidden.scale])
        extras["hidden_zero_points"] = np.stack([written.zero_point, hidden.zero_point])
    if memory is not None:
        reach = float(memory.scale.max()) * np.iinfo(memory.zero_point.dtype).max
        clip = min(clip or reach, reach)
    return _run(
        site,
        x,
        direction,
        kind="LSTM",
        kernel=gates(first),
        recurrent_kernel=gates(first + 4),
        bias=gates(first + 11),
        activation=_activation(site),
        cell_clip=clip,
        projection_clip=site.option("proj_clip", "f", 0.0),
        time_major=time_major,
        **extras,
    )


def _rnn(site: Site, direction: _Direction) -> Port:
    kernel, recurrent_kernel, bias = (site.weights(direction.weights + place).T for place in range(3))
    return _run(
        site,
        site.real(0),
        direction,
        kind="RNN",
        kernel=kernel,
        recurrent_kernel=recurrent_kernel,
        bias=bias,
        activation=_activation(site),
        time_major=site.option("time_major", "?", False),
    )


def _both(site: Site, forward: Port, backward: Port) -> list[Port]:
    if site.option("merge_outputs", "?"):
        return [site.add("ConcatV2", forward, backward, site.constant(2))]
    return [forward, backward]


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _unidirectional_lstm(site: Site) -> Port:
    _refuse_operands(site, range(20, 24), "layer normalisation")
    if site.option("diagonal_recurrent_tensors", "?"):
        raise UnsupportedError("its diagonal_recurrent_tensors have no converter")
    y = _lstm(site, site.real(0), _Direction(1, (18, 19)), site.option("time_major", "?", False))
    return site.copied(y, site.operand(18), site.result())


@translates("BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional_lstm(site: Site) -> list[Port]:
    _refuse_operands(site, range(39, 48), "an auxiliary input")
    time_major = site.option("time_major", "?", True)
    forward = _lstm(site, site.real(0), _Direction(1, (35, 36)), time_major)
    backward = _lstm(site, site.real(0), _Direction(18, (37, 38), backwards=True), time_major)
    return _both(site, forward, backward)


@translates("UNIDIRECTIONAL_SEQUENCE_RNN")
def _unidirectional_rnn(site: Site) -> Port:
    return _rnn(site, _Direction(1, (4,)))


@translates("BIDIRECTIONAL_SEQUENCE_RNN")
def _bidirectional_rnn(site: Site) -> list[Port]:
    _refuse_operands(site, range(9, 12), "an auxiliary input")
    return _both(site, _rnn(site, _Direction(1, (4,))), _rnn(site, _Direction(5, (8,), backwards=True)))
