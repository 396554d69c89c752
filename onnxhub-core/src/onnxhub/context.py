"""What every part of one conversion shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

from onnxhub.interface import Interface
from onnxhub.options import Options

if TYPE_CHECKING:
    import onnx

    from onnxhub.data.samples import Sample


@dataclass
class SavedFile:
    """The file or folder that a model was read from."""

    path: Path
    releases: dict[str, str] = field(default_factory=dict)
    """The releases that saved it, by package name, as far as it states them."""
    checked_pickle: Callable[[Callable[[object], object]], bytes] | None = None
    """For a pickle: writes what passes the check for another Python, given a way to take arrays apart."""
    source_modules: Mapping[str, str] | None = None
    """The versions of the modules in the other Python, once the model is open there."""


@dataclass
class UsersCode:
    """The values that matter to the traced code. Verification tries them, whatever the graph has kept."""

    texts: dict[str, None] = field(default_factory=dict)
    numbers: dict[float, None] = field(default_factory=dict)
    functions: dict[int, CodeType] = field(default_factory=dict)
    has_open_loop: bool = False
    """Whether it has a while loop that only the data ends, so that Python may never come back from a probe."""


@dataclass
class OriginalFile:
    """What the new file takes over from a source that is ONNX itself, beyond its nodes."""

    opsets: dict[str, int] = field(default_factory=dict)
    """The version of each other domain whose ops stay as they are."""
    header: onnx.ModelProto | None = None
    """Its description and version. None unless the whole source is one ONNX model."""
    metadata: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, Sequence[int | str | None] | None] = field(default_factory=dict)
    """What it states of each output."""
    maps: dict[str, Sequence[Any]] = field(default_factory=dict)
    """The keys of each output that gave one map for each row."""
    keeps_int8: bool = False
    """Whether its int8 weights stay as they are stored, so that each processor gives the original's answers."""
    has_settled_strings: bool = False
    """Whether the graph already reads the spellings that the interface states."""


@dataclass(frozen=True)
class Explainer:
    """The arguments of `onnxhub.ml.explained_by`."""

    ask: Callable[[Any, Any], object]
    lack: str


@dataclass
class ConversionContext:
    """What the user gave, and what the conversion has to tell. Plugins reach it through a `Scope` or a `Builder`."""

    options: Options = field(default_factory=Options)
    sample: Sample | None = None
    input_dtypes: Mapping[str, str] = field(default_factory=dict)
    """The input types that were saved with the model, as in an MLflow signature."""
    notices: list[str] = field(default_factory=list)
    """Lines for the summary."""
    metadata: dict[str, str] = field(default_factory=dict)
    """The plugins' entries for the file's metadata. Those that the interface knows are read into it."""
    interface: Interface = field(default_factory=Interface)
    code: UsersCode = field(default_factory=UsersCode)
    more_samples: list[Sample] = field(default_factory=list)
    """The further calls of a function, one in each, where they differ in size."""
    must_verify: bool = False
    """Whether some part can only be shown right by a comparison. It overrules `verify=False`."""
    convert_part: Callable[..., object] | None = None
    """Parses and converts `(model, input, path, **attributes)`, for a model that turns up during conversion."""
    saved_file: SavedFile | None = None
    """None for a model in memory."""
    original: OriginalFile = field(default_factory=OriginalFile)
    opset: int | None = None
    """The opset that the graph will be lowered to, if that is known. Only core's own functions go by it."""
    explainer: Explainer | None = None
    most_probe_rows: int | None = None
    """Set where the source is so slow that verification takes only so many rows of each batch."""

    @property
    def takes_sparse(self) -> bool:
        """Whether the model is given a sparse matrix."""
        return self.options.sparse_input or (self.sample is not None and self.sample.sparse)

    def notice(self, text: str) -> None:
        """Adds a line to the summary, once."""
        if text not in self.notices:
            self.notices.append(text)
