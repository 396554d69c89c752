"""The hooks that a plugin may implement, and what they return. A `Registry` implements them all."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pluggy

if TYPE_CHECKING:
    from onnxhub.ir.topology import Takes, Variable
    from onnxhub.ir.types import Array
    from onnxhub.loading.pickles.records import Pickled
    from onnxhub.options import Options

API_VERSION = 1

hookspec = pluggy.HookspecMarker("onnxhub")
hookimpl = pluggy.HookimplMarker("onnxhub")

Kind = type | str


@dataclass(frozen=True)
class Option:
    """A plugin's option: `name` in Python, and `--name` with dashes on the command line, unless `flags` says otherwise.

    A `source` option stands for MODEL. Its path is loaded as usual, and the loader finds it in `options.plugin`.
    """

    name: str
    help: str
    kind: Literal["text", "path", "int", "flag", "list"] = "text"
    flags: Sequence[str] = ()
    source: bool = False


@dataclass(frozen=True)
class Description:
    """What a plugin says of itself."""

    name: str
    api: int
    """The API version that the plugin was written for."""
    options: Sequence[Option] = ()
    count_converters: Callable[[], int] = int


@dataclass(frozen=True)
class Claim:
    """A plugin's function for one kind of operator."""

    function: Callable[..., Any]
    takes: Takes = "values"
    override: bool = False
    """Whether it wins over another plugin's claim."""
    opsets: range | None = None
    """The requested opsets for which it replaces the general function."""
    fallback: bool = False
    """Whether it counts only when nothing else converts the kind."""


@dataclass(frozen=True)
class Lowering:
    """A rule that rewrites one op for every version of its domain below `below`."""

    name: str
    below: int
    function: Callable[..., Any]


@dataclass(frozen=True)
class Reference:
    """What a front end tells core of the source model, above all how to run it.

    Feeds are arrays as the graph takes them, by input name, with strings as `str` objects.
    """

    framework: str
    run: Callable[[Mapping[str, Array]], Mapping[str, Any]] | None
    """Gives the source's answers by output name, and raises where the source does. None if it cannot run here.

    If that shows only when it is tried, it raises `UnsupportedError` with the reason.
    """
    absent: str = ""
    """If `run` is None: why, and what to install."""
    steps: Callable[[Mapping[str, Array]], Mapping[Variable, Any]] | None = None
    """Gives as many of the operators' results as it can. Asked after a mismatch, to name the first that diverges."""
    scores: Mapping[str, str] = field(default_factory=dict)
    """For each output that is a label, the output with its scores. Labels may differ where the best two are tied."""
    tabular: bool = False
    """Whether the inputs are a table's rows. They are then probed in numbers, and with missing and unseen values."""
    uncompared: Sequence[str] = ()
    """Outputs whose values are random."""
    partial: str | None = None
    """Why the file is incomplete, if the user asked for one all the same. It is marked, and not checked or run."""
    run_sample: Callable[[slice], Mapping[str, Any]] | None = None
    """Like `run`, for some rows of the sample as the user gave it. Without it, `run` gets the sample's feeds."""
    is_guard: Callable[[Exception], bool] | None = None
    """Whether an error of `run` is the source's rejection of a row. The file must then fail, or give NaN in it."""
    tolerance: Callable[[str, Array], float] | None = None
    """For integer or float16 kernels: how far an output may be off, given its name and the source's answer."""
    by_row: bool = False
    """Whether `run` and `run_sample` take only one row at a time."""


@hookspec
def onnxhub_describe() -> Description:  # type: ignore[empty-body]
    """The plugin's name, API version and options. Required."""


@hookspec
def onnxhub_load(path: Path, options: Options) -> object | None:
    """The model in a file or folder, or None if its content is not this plugin's."""


@hookspec
def onnxhub_instantiate(given: object, options: Options) -> object | None:
    """The model for an object that the user has named and that is none yet, such as a class without its weights.

    None if the object is not this plugin's, or is whole already.
    """


@hookspec
def onnxhub_vouch(module: str, name: str) -> bool | None:
    """Whether a pickle may use exactly this class or function.

    The file chooses an instance's state and a function's arguments. A class's `__init__` is run only if the class
    defines `__reduce__`.
    """


@hookspec
def onnxhub_upgrade(pickled: Pickled) -> None:
    """Rewrites a pickle's inert records for the installed release, before any name is checked or any object built."""


@hookspec
def onnxhub_variants(model: object, options: Options) -> Mapping[str, Mapping[str, Any]] | None:
    """For a command that writes several files: a suffix for each file's name, and the plugin options that make it."""


@hookspec
def onnxhub_front_end(kind: type) -> Sequence[Claim] | None:
    """`function(scope, model) -> Reference` declares a whole model's inputs and outputs, and parses the rest."""


@hookspec
def onnxhub_parse(kind: Kind) -> Sequence[Claim] | None:
    """`function(scope, source, *inputs)` adds a compound's operators, and returns its output variable or variables."""


@hookspec
def onnxhub_calculate_shapes(kind: Kind) -> Sequence[Claim] | None:
    """`function(source, *input_types)` checks the inputs and returns the output type, or a list of them."""


@hookspec
def onnxhub_convert(kind: Kind) -> Sequence[Claim] | None:
    """`function(op, source, *inputs)` builds the operator's nodes and returns its output, or a list of them."""


@hookspec
def onnxhub_rules(imported: Container[str]) -> Mapping[str, Callable[..., Any]] | None:
    """What stands for a function or a method in traced code, by its dotted name. `imported` has the modules' names."""


@hookspec
def onnxhub_handler(function: Callable[..., Any], names: Collection[str]) -> Callable[..., Any] | None:
    """For a web framework's view: a plain function that takes the request by parameter, and gives plain data.

    It raises where the view answers with an error. `names` are the keys of the user's calls.
    """


@hookspec
def onnxhub_lowerings() -> Sequence[Lowering] | None:
    """Rules for ops that core cannot lower. They are tried before core's."""


@hookspec
def onnxhub_targets() -> Sequence[Any] | None:
    """More `onnxhub.targets.Target` objects."""
