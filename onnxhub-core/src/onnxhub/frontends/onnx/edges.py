"""Where the new file starts and ends: at the original's inputs and outputs, or where the user cuts it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnxhub.errors import OnnxHubError, UnsupportedError, UsageError
from onnxhub.frontends.onnx.graph import Graph, Node, OnnxModel
from onnxhub.frontends.onnx.replay import Frame
from onnxhub.ir import STRING, Builder, Dim, TensorType
from onnxhub.ir.schemas import ML
from onnxhub.ir.types import DType, as_dtype, dtype_name
from onnxhub.opsets.plan import Plan
from onnxhub.options import InputSpec, Options

MAP_READERS = (f"{ML}.DictVectorizer", f"{ML}.CastMap")


@dataclass(frozen=True)
class Edges:
    graph: Graph
    """Only what lies between them."""
    inputs: dict[str, TensorType]
    is_cut: bool
    """Whether the original has other inputs or outputs."""
    guarded: Sequence[str]
    """The original's outputs, if guards may hang on them. They are computed even where they are not wanted."""
    map_keys: dict[str, Sequence[Any] | None]
    """For each input that was a map: the key of each of its columns, or None if they are numbered."""


def find_edges(model: OnnxModel, options: Options, plan: Plan) -> Edges:
    whole = model.graph
    specs = {spec.name: spec for spec in options.inputs}
    outputs = list(dict.fromkeys(options.outputs or whole.outputs))
    _check_names(whole, specs, "--inputs")
    _check_names(whole, outputs, "--outputs")
    inner = [name for name in specs if name not in whole.inputs]
    guarded = whole.outputs if model.is_ours and not inner else []
    graph = replace(whole.between([*whole.inputs, *inner], [*outputs, *guarded]), outputs=outputs)
    is_cut = bool(inner) or outputs != list(whole.outputs)

    read = {*outputs, *(name for node in graph.nodes for name in node.reads)}
    if idle := [name for name in inner if name not in read]:
        raise UsageError(f"--inputs names {idle[0]}, and no output depends on it")
    names = [name for name in graph.inputs if name in read or name in specs or not is_cut]
    if specs.keys() == set(names):
        names = list(specs)

    inputs = {}
    map_keys = {}
    for name in names:
        if name in inner:
            own = _inner_type(model, name, specs[name], options, plan)
        elif (reader := _map_reader(graph, name)) is not None:
            own, map_keys[name] = _in_place_of_a_map(model, reader)
        else:
            own = _stated_type(whole, name)
        inputs[name] = _as_asked(name, own, specs.get(name))
    return Edges(replace(graph, inputs=names), inputs, is_cut, guarded, map_keys)


def _check_names(graph: Graph, names: Iterable[str], flag: str) -> None:
    for name in names:
        if name not in graph.names:
            close = difflib.get_close_matches(name, graph.names, 3)
            advice = f"did you mean {' or '.join(close)}?" if close else "`onnxhub inspect` lists them"
            raise UsageError(f"{flag} names {name!r}, and the model has no such value: {advice}")


def _stated_type(graph: Graph, name: str) -> TensorType:
    given = graph.types.get(name)
    if given is None:
        raise UnsupportedError(f"the input {name} is no tensor or sequence of tensors: cut after it with --inputs")
    if not is_plain(given.dtype):
        raise UnsupportedError(f"the input {name} is {dtype_name(given.dtype)}: cut after its first Cast with --inputs")
    return TensorType(given.dtype, given.shape and _told_apart(given.shape), sequence=given.sequence)


def is_plain(dtype: DType) -> bool:
    """Whether NumPy itself has this type, so that rows of it can be made and compared."""
    return dtype == STRING or (dtype.isbuiltin == 1 and dtype.kind in "biuf")


def _told_apart(shape: Sequence[Dim]) -> list[Dim]:
    """Some writers give one name to all free dims of an input, and runtimes do not hold them to be equal."""
    dims: list[Dim] = []
    for axis, dim in enumerate(shape):
        dims.append(f"{dim}_{axis}" if isinstance(dim, str) and dim in dims else dim)
    return dims


def _inner_type(model: OnnxModel, name: str, spec: InputSpec, options: Options, plan: Plan) -> TensorType:
    """What the nodes before it give, unless the user states it all."""
    whole = model.graph
    if spec.dtype and spec.shape is not None:
        return TensorType(spec.dtype)
    before = whole.between(whole.inputs, [name])
    op = Builder(options)
    try:
        (x,) = Frame(op, model, plan, before).run([op.input(key, _stated_type(whole, key)) for key in whole.inputs])
    except OnnxHubError as error:
        if name in whole.types:
            return whole.types[name]
        raise UsageError(f"the type of {name} is not known ({error}): state it, as in {name}=float32[N,4]") from error
    return x.type


def _as_asked(name: str, own: TensorType, spec: InputSpec | None) -> TensorType:
    """A shape may fix a free dim. It may free a fixed one too, and verification shows whether the nodes bear that."""
    if spec is None:
        return own
    if spec.dtype and as_dtype(spec.dtype) != own.dtype:
        raise UsageError(f"--inputs makes {name} {spec.dtype}, and the model takes {own}: drop the type")
    if spec.shape is None:
        return own
    if own.shape is not None and len(own.shape) != len(spec.shape):
        raise UsageError(f"--inputs gives {name} {len(spec.shape)} dims, and the model takes {own}")
    return TensorType(own.dtype, spec.shape, sequence=own.sequence)


def _map_reader(graph: Graph, name: str) -> Node | None:
    readers = [node for node in graph.nodes if name in node.reads]
    is_only_read_so = len(readers) == 1 and readers[0].title in MAP_READERS and name not in graph.outputs
    return readers[0] if is_only_read_so and name in graph.map_values else None


def _in_place_of_a_map(model: OnnxModel, reader: Node) -> tuple[TensorType, Sequence[Any] | None]:
    """One row with a column for each key, as the op that reads the map gives it."""
    dtype = model.graph.map_values[reader.inputs[0]]
    attributes = reader.attributes
    if reader.op_type == "CastMap":
        width = attributes.get("max_map", 1) if attributes.get("map_form") == "SPARSE" else None
        return TensorType(dtype, (1, width)), None
    keys = list(attributes.get("string_vocabulary", attributes.get("int64_vocabulary", ())))
    return TensorType(dtype, (1, len(keys))), [key if isinstance(key, str) else int(key) for key in keys]
