"""What the user asked for, in one object."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from onnxhub.errors import UsageError

_INPUT = re.compile(r"(?P<name>.+?)(?:=(?P<dtype>[a-z]+\d*))?(?:\[(?P<dims>[^\[\]]*)\])?", re.DOTALL)
_DTYPES = (
    *("float16", "float32", "float64", "bool", "string"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_CHOICES = {
    "precision": ("float32", "float16", "mixed_float16"),
    "quantize": ("int8",),
    "optimize_for": ("latency", "throughput", "batches"),
}


@dataclass(frozen=True)
class InputSpec:
    """One item of `inputs`: `NAME`, `NAME[1,224,224,3]` or `NAME=float32[N,4]`. A dim of -1 or `?` is None."""

    name: str
    dtype: str | None = None
    shape: tuple[int | str | None, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> InputSpec:
        """Reads one item, or raises `UsageError`."""
        match = _INPUT.fullmatch(text)
        if not match or (match["dims"] is None and text.count("[") != text.count("]")):
            raise UsageError(f"cannot read the input {text!r}: write NAME, NAME[1,4] or NAME=float32[N,4]")
        if match["dtype"] and match["dtype"] not in _DTYPES:
            raise UsageError(f"the input {text!r} has an unknown type: use one of {', '.join(_DTYPES)}")
        dims = match["dims"]
        shape = None if dims is None else tuple(_dim(dim.strip(), text) for dim in dims.split(",") if dims)
        return cls(match["name"], match["dtype"], shape)


def _dim(word: str, text: str) -> int | str | None:
    if word in ("-1", "?", "None"):
        return None
    if word.isdecimal():
        return int(word)
    if word.isidentifier():
        return word
    raise UsageError(f"the input {text!r} has the dim {word!r}: use a size, a name, or -1 for a free one")


@dataclass(frozen=True)
class TableFormat:
    """What settles a text file that could be read in two ways. Each is found from the file if it is None."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na_values: tuple[str, ...] | None = None
    header: bool | None = None

    @classmethod
    def only(cls, given: Mapping[str, Any]) -> TableFormat:
        """Like `of`, but any other name is an error."""
        _check_names(given, {item.name for item in dataclasses.fields(cls)})
        return cls.of(given)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> TableFormat:
        """Checks the keyword arguments of these names, and passes over all others."""
        delimiter, decimal, encoding, na_values, header = (given.get(item.name) for item in dataclasses.fields(cls))
        if delimiter in ("tab", "\\t"):
            delimiter = "\t"
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise UsageError(f"the delimiter is {delimiter!r}: give one character, or tab")
        if decimal not in (None, ".", ","):
            raise UsageError(f"the decimal mark is {decimal!r}: use . or ,")
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise UsageError(f"unknown encoding {encoding!r}: use one such as utf-8, cp1251 or shift_jis") from None
        if header not in (None, True, False):
            raise UsageError(f"header is {header!r}: give True or False")
        return cls(delimiter, decimal, encoding, None if na_values is None else split_list(na_values), header)


@dataclass(frozen=True)
class Options:
    """The options of one conversion. A plugin's own are in `plugin`, under their Python names."""

    inputs: tuple[InputSpec, ...] = ()
    outputs: tuple[str, ...] = ()
    opset: int | None = None
    extra_opset: Mapping[str, int] = field(default_factory=dict)
    target: tuple[str, ...] = ()
    verify: bool = True
    require_verify: bool = False
    precision: Literal["float32", "float16", "mixed_float16"] | None = None
    optimize_for: Literal["latency", "throughput", "batches"] | None = None
    zipmap: bool = False
    pack_inputs: bool = False
    missing_string: str | None = None
    """None unless the user chose one. The graph then reads "" as missing."""
    sparse_input: bool = False
    rename_inputs: tuple[str, ...] = ()
    rename_outputs: tuple[str, ...] = ()
    inputs_as_nchw: tuple[str, ...] = ()
    outputs_as_nchw: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    trust_all: bool = False
    imports: tuple[Path, ...] = ()
    plugin: Mapping[str, Any] = field(default_factory=dict)
    expected: object = None
    """The answers that were recorded for the sample, in any form that a sample may have."""
    table_format: TableFormat = field(default_factory=TableFormat)
    """How to read a sample that is a text file."""
    labels: object = None
    """The names of the classes: a label encoder, a list, or a file that holds one."""
    quantize: Literal["int8"] | None = None
    max_loss: float | None = None
    source_python: Path | None = None
    """Another environment's Python, in which verification runs the source."""
    calls: object = None
    """For a function of one request: dicts of arguments by parameter, a table of them, or a file that holds either."""


def split_list(given: str | Path | Iterable[Any]) -> tuple[str, ...]:
    """Splits a text at commas outside brackets. The items of a list stay whole."""
    if isinstance(given, str):
        return tuple(item.strip() for item in re.split(r",(?![^\[]*\])", given) if item.strip())
    return (str(given),) if isinstance(given, Path) else tuple(map(str, given))


def make_options(given: Mapping[str, Any], plugin_names: Iterable[str] = ()) -> Options:
    """Checks keyword arguments, and sorts them into core's options and the plugins'."""
    own = {item.name: item for item in dataclasses.fields(Options) if item.name not in ("plugin", "table_format")}
    of_tables = {item.name for item in dataclasses.fields(TableFormat)}
    _check_names(given, {*own, *of_tables, *plugin_names})
    stated = {name: value for name, value in given.items() if value is not None and name not in of_tables}
    values = {name: _checked(own[name], value) for name, value in stated.items() if name in own}
    if not values.get("verify", True):
        if values.get("require_verify"):
            raise UsageError("--require-verify and --no-verify contradict each other: drop one")
        for name in ("expected", "max_loss", "source_python"):
            if name in values:
                raise UsageError(f"--{name.replace('_', '-')} and --no-verify contradict each other: drop one")
    if "quantize" in values and values.get("precision", "float32") != "float32":
        raise UsageError(f"--quantize and --precision {values['precision']} both set the weights' type: drop one")
    if "source_python" in values:
        values["source_python"] = Path(values["source_python"])
    values["table_format"] = TableFormat.of(given)
    values["opset"] = values.get("opset") or None
    values["inputs"] = tuple(map(InputSpec.parse, values.get("inputs", ())))
    values["imports"] = tuple(map(Path, values.get("imports", ())))
    values["extra_opset"] = _domains(values.get("extra_opset", {}))
    return Options(**values, plugin={name: value for name, value in stated.items() if name not in own})


def _check_names(names: Iterable[str], known: set[str]) -> None:
    for name in names:
        if name in known:
            continue
        if close := difflib.get_close_matches(name, known, 1):
            raise UsageError(f"unknown option {name!r}: did you mean {close[0]!r}?")
        raise UsageError(f"unknown option {name!r}: the options are {', '.join(sorted(known))}")


def _checked(option: dataclasses.Field[Any], value: Any) -> Any:
    name = option.name
    if option.default == ():
        if not isinstance(value, str | Path | Iterable):
            raise UsageError(f"{name} is {value!r}: give a list of names")
        return split_list(value)
    if name in _CHOICES and value not in _CHOICES[name]:
        raise UsageError(f"{name} is {value!r}: use {' or '.join(_CHOICES[name])}")
    if name == "max_loss" and not (isinstance(value, int | float) and 0 <= value <= 1):
        raise UsageError(f"max_loss is {value!r}: give a share from 0 to 1, such as 0.01")
    if name == "opset" and not isinstance(value, int):
        raise UsageError(f"opset is {value!r}: give a whole number")
    return value


def _domains(given: Mapping[str, int] | str | Iterable[str]) -> dict[str, int]:
    items = [f"{key}:{value}" for key, value in given.items()] if isinstance(given, Mapping) else split_list(given)
    domains = {}
    for item in items:
        domain, _, version = item.rpartition(":")
        if domain in ("", "ai.onnx") or not version.isdecimal() or not int(version):
            raise UsageError(f"cannot read the extra opset {item!r}: write DOMAIN:N, as in ai.onnx.ml:3")
        domains[domain] = int(version)
    return domains
