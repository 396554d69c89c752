"""A Keras model, told the same way whatever it came from: layers, their options and weights, and how they are wired."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxhub import UnsupportedError

Array = NDArray[Any]


class FinalError(UnsupportedError):
    """A refusal that no other way of converting the same code would get round."""


@dataclass(frozen=True)
class Ref:
    """A result of an earlier call: its `index`-th tensor, or the whole result as it came."""

    call: int
    index: int | None = None


@dataclass(frozen=True, eq=False)
class Call:
    """One use of a layer. The arguments are nested lists and dicts, with a `Ref` in place of each tensor."""

    layer: Layer
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Network:
    """The calls of a functional or sequential model, in the order in which they run. Inputs refer to InputLayers."""

    calls: list[Call]
    inputs: Any
    outputs: Any


@dataclass(eq=False)
class Layer:
    """A layer, a model, or an operation from `keras.ops`."""

    kind: str
    """`Dense`, `ops.reshape`, `tf.math.add`, `Model`; for custom code, the class with its module."""
    name: str
    config: dict[str, Any]
    version: tuple[int, ...]
    """Of the Keras that made it. Some names mean one thing in Keras 2 and another in Keras 3."""
    weights: dict[str, Array] = field(default_factory=dict)
    parts: dict[str, Layer] = field(default_factory=dict)
    """The layers inside: a wrapper's `layer`, an RNN's `cell`, the layers of a model."""
    network: Network | None = None
    source: Any = None
    """The object itself, when the model is in memory."""
    may_be_custom: bool = False
    """Whether its file names the class without a module, as `.h5` files do."""

    @property
    def custom_class_hint(self) -> str:
        return f"if {self.kind} is a class of your own, give its code with --import FILE.py"

    @property
    def legacy(self) -> bool:
        return self.version < (3,)

    @property
    def policy(self) -> str:
        """The name of the dtype policy, such as `float32`, `mixed_float16` or `int8_from_float32`."""
        policy = self.config.get("dtype") or "float32"
        if isinstance(policy, dict):
            inner = policy["config"]
            if "mode" in inner:
                return f"{inner['mode']}_from_{inner['source_name']}"
            return str(inner.get("name") or inner.get("default_policy") or "float32")
        return str(policy)

    @property
    def quantisation(self) -> str | None:
        """Such as `int8`, or `int4` whatever the size of its blocks."""
        return self.policy.partition("_from_")[0].partition("/")[0] if "_from_" in self.policy else None

    @property
    def has_known_weights(self) -> bool:
        """Releases before 3.16 packed int4 in other ways."""
        return self.quantisation in (None, "int8", "float8") or (
            self.quantisation == "int4" and self.version >= (3, 16)
        )

    @property
    def dtype(self) -> np.dtype[Any]:
        """What the graph computes this layer in. Few runtimes have 16-bit kernels, so those run in float32."""
        name = self.policy.rpartition("_from_")[2].removeprefix("mixed_")
        return np.dtype("float64" if name == "float64" else "float32")

    @property
    def input_shape(self) -> Any:
        """Of an InputLayer, with the batch. None if it is not known."""
        return self.config.get("batch_shape") or self.config.get("batch_input_shape")

    def walk(self) -> Iterator[Layer]:
        """This layer and all those inside it, each once."""
        seen, pending = set(), [self]
        while pending:
            layer = pending.pop()
            if layer not in seen:
                seen.add(layer)
                yield layer
                pending.extend(reversed(layer.parts.values()))


def chain(entry: Layer, layers: list[Layer]) -> Network:
    """The network of a sequential model."""
    calls = [Call(entry), *(Call(layer, (Ref(place),)) for place, layer in enumerate(layers))]
    return Network(calls, Ref(0, 0), Ref(len(layers)))


def leaves(tree: Any) -> list[Any]:
    """The items of nested lists and dicts, in Keras's order, which sorts the keys."""
    if isinstance(tree, dict):
        tree = [tree[key] for key in sorted(tree)]
    return [leaf for item in tree for leaf in leaves(item)] if isinstance(tree, list | tuple) else [tree]


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting with `function` applied to each item, in the order of `leaves`. It looks inside slices too."""
    if isinstance(tree, dict):
        mapped = {key: map_leaves(function, tree[key]) for key in sorted(tree)}
        return {key: mapped[key] for key in tree}
    if isinstance(tree, slice):
        return slice(*map_leaves(function, [tree.start, tree.stop, tree.step]))
    if isinstance(tree, list | tuple):
        items = [map_leaves(function, item) for item in tree]
        return items if isinstance(tree, list) else tuple(items)
    return function(tree)


def find(kind: type, tree: Any) -> list[Any]:
    """The instances of `kind` in a tree, those in slices included."""
    found: list[Any] = []
    map_leaves(lambda leaf: found.append(leaf) if isinstance(leaf, kind) else None, tree)
    return found


def resolve(tree: Any, results: Mapping[int, Any]) -> Any:
    """Puts the results of earlier calls in place of the references to them."""

    def look_up(leaf: Any) -> Any:
        if not isinstance(leaf, Ref):
            return leaf
        return results[leaf.call] if leaf.index is None else leaves(results[leaf.call])[leaf.index]

    return map_leaves(look_up, tree)


def snake_case(name: str) -> str:
    """A class name as Keras writes it in a weights file: LeakyReLU is `leaky_re_lu`."""
    return re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)).lower()


def parse_version(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", text)[:3])
