"""The types of a model's inputs: what the graph states, refined by `--inputs` and by the sample."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from onnxhub import OnnxHubError, nn
from onnxhub.ir import Array, Dim, TensorType
from onnxhub.plugins import InputSpec, Scope
from onnxhub_tf.formats.values import DType, Shape, is_opaque, type_name
from onnxhub_tf.graph.nodes import Tensor, all_nodes
from onnxhub_tf.graph.pairing import paired_inputs
from onnxhub_tf.graph.program import Input, Program, forget_shapes


def input_types(scope: Scope, program: Program) -> dict[str, TensorType]:
    specs = {spec.name: spec for spec in scope.options.inputs}
    sample = _sample(scope, list(program.inputs))
    parts = _parts(program)
    types: dict[str, TensorType] = {}
    batched = []
    for name, entry in program.inputs.items():
        spec, array = specs.get(name, InputSpec(name)), sample.get(name)
        shape = _shape(entry, spec, array)
        dtype = _dtype(name, _type_read(program, entry) if entry.dtype is None else entry.dtype, spec)
        if shape is None:  # an op that needs the rank asks for it
            types[name] = TensorType(dtype, None)
            continue
        if entry.shape is not None and not _implies(shape, entry.shape):
            forget_shapes(program)
        stem = re.sub(r"\W", "_", name.removesuffix(":0"))
        dims: list[Dim] = [f"{stem}_dim{axis}" if dim is None else dim for axis, dim in enumerate(shape)]
        if shape and shape[0] is None and name not in parts:
            batched.append(name)
        types[name] = TensorType(dtype, dims)
    sample_rows = {name: len(array) for name, array in sample.items() if array.ndim}
    for name, axis in nn.name_batch_axes(batched, paired_inputs(program), sample_rows).items():
        types[name] = TensorType(types[name].dtype, (axis, *(types[name].shape or ())[1:]))
    return types


def _parts(program: Program) -> set[str]:
    """The inputs that are, going by their names, parts of a ragged or sparse tensor: `x`, `x_1`, `x_values`."""
    stems = {name: re.sub(r"_(\d|indices|values|dense_shape)$", "", name) for name in program.inputs}
    indexed = {
        stems[name]
        for name, entry in program.inputs.items()
        if stems[name] != name and entry.dtype == np.int64 and len(entry.shape or ()) == 1
    }
    counts = Counter(stems.values())
    return {name for name, stem in stems.items() if stem in indexed and counts[stem] > 1}


def _sample(scope: Scope, names: list[str]) -> Mapping[str, Array]:
    arrays = {} if scope.sample is None else scope.sample.arrays
    return dict(zip(names, arrays.values(), strict=True)) if list(arrays) == list(range(len(names))) else arrays


def _implies(shape: tuple[Dim, ...], stated: Shape) -> bool:
    return (
        stated is not None
        and len(shape) == len(stated)
        and all(b in (None, a) for a, b in zip(shape, stated, strict=True))
    )


def _shape(entry: Input, spec: InputSpec, array: Array | None) -> tuple[Dim, ...] | None:
    if spec.shape is not None:
        return spec.shape
    if entry.shape is not None:
        return entry.shape
    if array is None:
        return None
    return (None, *array.shape[1:])[: array.ndim]


def _type_read(program: Program, entry: Input) -> DType | None:
    """Where we do not know the op that makes a tensor, one that reads it tells its type."""
    for node in all_nodes(program.graph):
        if node.definition and Tensor(entry.node) in node.inputs:
            return node.definition.input_type(node.inputs.index(Tensor(entry.node)), node.attrs)
    return None


def _dtype(name: str, stated: DType | None, spec: InputSpec) -> DType:
    dtype = TensorType(spec.dtype).dtype if spec.dtype else stated
    if dtype is None:
        raise OnnxHubError(f"the graph does not give the type of {name}: add it, as in --inputs '{name}=float32[-1,4]'")
    if stated is not None and dtype != stated:
        raise OnnxHubError(f"the input {name} is {type_name(stated)}, not {spec.dtype}: drop the type from --inputs")
    if is_opaque(dtype) or dtype.kind == "c":
        way = "take its real and imaginary parts instead" if dtype.kind == "c" else "choose another with --inputs"
        raise OnnxHubError(f"the input {name} is a {type_name(dtype)} tensor, which no runtime takes: {way}")
    return dtype
