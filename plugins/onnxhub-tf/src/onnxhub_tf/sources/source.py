"""What every source of a model is read into."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from onnxhub import OnnxHubError
from onnxhub.plugins import Reference
from onnxhub_tf.formats.values import Array, DType
from onnxhub_tf.graph.library import Library

DEFAULT_SIGNATURE = "serving_default"

# Takes arrays by their tensors' names, and gives the named tensors as TensorFlow computes them.
Fetcher = Callable[[Mapping[str, Array], Sequence[str]], list[Array]]


class LiveResource(Protocol):
    """A variable or table of a running TensorFlow."""

    def value(self) -> Array: ...

    def items(self, key_type: DType, value_type: DType) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Signature:
    """The tensors behind a model's named inputs and outputs, in order."""

    inputs: dict[str, str]
    outputs: dict[str, str]


@dataclass(frozen=True)
class Labels:
    """The names of an output's classes."""

    names: list[str]
    of_values: bool = False
    """Whether the output holds the numbers of classes. Otherwise it holds a score for each."""


@dataclass(frozen=True)
class Source:
    name: str
    library: Library
    start: Callable[[], Fetcher] | None  # loads the model into TensorFlow, for verification only
    signatures: dict[str, Signature] = field(default_factory=dict)
    version: str = ""
    checkpoint: Path | None = None
    setup: tuple[str, ...] = ()  # the nodes that restore variables and fill tables, in order
    given: dict[str, Array | LiveResource] = field(default_factory=dict)  # by node: captures, and paths of assets
    folder: Path | None = None  # no file is read from outside it; None for a model in memory
    live: Callable[[str], Array] | None = None  # the value of a session's variable, by node
    copies: dict[str, str] = field(default_factory=dict)  # by node: the variable that is restored in its place
    labels: dict[str, Labels] = field(default_factory=dict)  # by node
    # For a format that TensorFlow does not run. It takes the scope, the program and the outputs that are random.
    reference: Callable[..., Reference] | None = None

    def with_graph_names(self) -> "Source":
        """The same model, with inputs and outputs that are named after their tensors."""
        signatures = {
            key: Signature({name: name for name in old.inputs.values()}, {name: name for name in old.outputs.values()})
            for key, old in self.signatures.items()
        }
        return replace(self, signatures=signatures)


def choose_signature(names: Collection[str], wanted: str | None, model: str) -> str:
    if wanted is None and (DEFAULT_SIGNATURE in names or len(names) == 1):
        return DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in names else next(iter(names))
    if wanted is not None and wanted in names:
        return wanted
    if not names:
        raise OnnxHubError(f"{model} has no signature: save it with `signatures=`, or give --inputs and --outputs")
    missing = wanted or DEFAULT_SIGNATURE
    raise OnnxHubError(
        f"{model} has no signature {missing}: choose one of {', '.join(names)} with --signature_def, "
        "or use --all-signatures"
    )
