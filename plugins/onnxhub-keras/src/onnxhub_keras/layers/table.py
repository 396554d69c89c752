"""The table of layers.

A converter is `function(op, *what the layer is called with, *, options)`. Its keyword-only parameters are filled by
name from the layer's config and weights. `activation` comes as a function, and `layer`, `caller` and `rules` are on
offer too. An option that the converter does not name is refused, unless it cannot matter at inference.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from onnxhub_keras.network import Layer

F = TypeVar("F", bound=Callable[..., Any])
Activation = Callable[[Any], Any]

# These shape the training, or say what the weights' shapes say too.
_IRRELEVANT_OPTIONS = re.compile(
    r"\w+_(initializer|regularizer|constraint)|name|trainable|dtype|autocast|seed|rng_type|force_generator"
    r"|batch_input_shape|batch_shape|dynamic|(recurrent_)?dropout|lora_(rank|alpha)|units|filters|kernel_size|use_bias"
    r"|bounding_box_format|sparse"
)


@dataclass(frozen=True)
class LayerConverter:
    function: Callable[..., Any]
    masks: Literal["drop", "keep", "own"]
    """Whether the result has no mask, the input's, or the one that the converter gave it."""
    ignores: frozenset[str] | None
    """More options that cannot matter. None is all of them."""
    augments: bool
    """Whether it changes its input in training only."""
    parameters: tuple[str, ...]
    """What the layer is called with."""
    options: frozenset[str]


LAYERS: dict[str, LayerConverter] = {}


def converts(
    *kinds: str,
    masks: Literal["drop", "keep", "own"] = "drop",
    ignores: str | None = "",
    augments: bool = False,
) -> Callable[[F], F]:
    """A `#` in a kind stands for 1, 2 and 3."""

    def add(function: F) -> F:
        parameters = inspect.signature(function).parameters
        options = frozenset(name for name, given in parameters.items() if given.kind == given.KEYWORD_ONLY)
        ignored = None if ignores is None else frozenset(ignores.split())
        converter = LayerConverter(
            function,
            masks,
            ignored,
            augments,
            tuple(name for name in parameters if name not in options)[1:],
            options,
        )
        LAYERS.update({kind.replace("#", rank): converter for kind in kinds for rank in "123"})
        return function

    return add


def unknown_options(layer: Layer) -> list[str]:
    """What is set in a built-in layer's config that its converter would not honour."""
    converter = LAYERS[layer.kind]
    faults = []
    if not layer.has_known_weights:
        faults.append(f"its dtype policy {layer.policy} has no converter: use int8, float8, or the int4 of Keras 3.16")
    if converter.ignores is not None:
        faults += [
            f"its option {name}={value!r} has no converter"
            for name, value in layer.config.items()
            if value is not None and value is not False
            if not (name in converter.options or name in converter.ignores or _IRRELEVANT_OPTIONS.fullmatch(name))
        ]
    return faults
