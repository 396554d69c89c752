"""Holds a function of tensors to TensorFlow: once with fixed shapes, and once with free ones."""

from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
import tensorflow as tf

import onnxhub
from onnxhub_tf.graph.nodes import all_nodes
from onnxhub_tf.graph.program import Selection, select
from onnxhub_tf.sources.memory import read_object
from onnxhub_tf.sources.sessions import to_numpy

raw = tf.raw_ops
FLOATS = ("float32", "float64", "float16")
WIDE = ("float32", "float64")
SIGNED = (*WIDE, "int32", "int64")
NUMBERS = (*FLOATS, "int32", "int64", "int8", "uint8")
INTEGERS = ("int32", "int64", "int8", "uint8", "int16", "uint32")
ANYTHING = ("float32", "int64", "bool", "string")
TOLERANCES = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-9}


def floats(*shape, low=-3, high=3):
    return np.random.default_rng([*shape, abs(int(low))]).uniform(low, high, shape).astype("float32")


def other(*shape):
    return floats(*shape, low=-4, high=4)


def positive(*shape):
    return floats(*shape, low=1, high=6)


def f32(values):
    return np.array(values, "float32")


def i32(values):
    return np.array(values, "int32")


def i64(values):
    return np.array(values, "int64")


def texts(values):
    return np.array(values, object)


def each(*names, **inputs):
    return [getattr(raw, name)(**inputs) for name in names]


@dataclass(frozen=True, eq=False)
class Case:
    function: object
    arrays: tuple
    types: tuple
    keep: tuple
    tolerance: float
    options: dict
    free: tuple = (False, True)


def case(function, *arrays, types=("float32",), keep=(), tolerance=0, **options):
    """The float32 arrays are cast to each of `types`. The axes in `keep` stay fixed when the others are free."""
    has_free_dims = any(
        axis not in keep and axis - np.ndim(x) not in keep for x in arrays for axis in range(np.ndim(x))
    )
    return Case(function, arrays, types, keep, tolerance, options, (False, True) if has_free_dims else (False,))


def _cast(array, dtype):
    array = np.asarray(array)
    if array.dtype != "float32":
        return array
    if dtype in ("bool", "string"):
        return array > 0 if dtype == "bool" else array.round(1).astype(str).astype(object)
    return (abs(array) if dtype[0] == "u" else array).astype(dtype)


def by_type(cases):
    """One case for each dtype, by name. Fixed shapes are tried with the first dtype only."""
    return {
        f"{name}-{dtype}": replace(
            given,
            arrays=tuple(_cast(array, dtype) for array in given.arrays),
            free=given.free[-1:] if place else given.free,
        )
        for name, given in cases.items()
        for place, dtype in enumerate(given.types)
    }


def traced(given, free):
    def spec(array):
        kept = {axis % array.ndim for axis in given.keep if -array.ndim <= axis < array.ndim}
        dims = [None if free and axis not in kept else dim for axis, dim in enumerate(array.shape)]
        return tf.TensorSpec(dims, tf.as_dtype(array.dtype))

    function = tf.function(lambda *xs: flatten(given.function(*xs)), autograph=False)
    return function.get_concrete_function(*map(spec, given.arrays))


def flatten(results):
    tensors = tf.nest.flatten(results, expand_composites=True)
    return [part for x in tensors for part in ([tf.math.real(x), tf.math.imag(x)] if x.dtype.is_complex else [x])]


def run(model, *arrays):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if any(entry.domain == "ai.onnx.contrib" for entry in model.opset_import):
        import onnxruntime_extensions

        options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {entry.name: np.asarray(x) for entry, x in zip(session.get_inputs(), arrays, strict=True)})


def assert_close(actual, expected, tolerance=0):
    for index, (ours, theirs) in enumerate(zip(actual, map(to_numpy, expected), strict=True)):
        if theirs.dtype.kind == "f":
            allowed = max(tolerance, TOLERANCES[theirs.dtype.name])
            # The largest floats, which fill empty segments, would make any answer close.
            sizes = abs(theirs.astype(float))
            scale = np.median(sizes[sizes < 1e30]) if (sizes < 1e30).any() else 0
            np.testing.assert_allclose(
                ours, theirs, allowed, allowed * max(scale, 0.1), err_msg=f"output {index}", strict=True
            )
        else:
            np.testing.assert_array_equal(ours, theirs, f"output {index}", strict=True)


def assert_shapes_are_true(model, results):
    for entry, result in zip(model.graph.output, results, strict=True):
        if entry.type.tensor_type.HasField("shape"):
            for dim, size in zip(entry.type.tensor_type.shape.dim, result.shape, strict=True):
                assert not dim.HasField("dim_value") or dim.dim_value == size


def live_ops(model, outputs=()):
    """The TensorFlow ops that its outputs need."""
    program = select(read_object(model, None, lambda: None), Selection(outputs=outputs))
    return {node.op for node in all_nodes(program.graph)}


def check(given):
    """Gives the function as it was traced last."""
    expected = [x.numpy() for x in flatten(given.function(*map(tf.constant, given.arrays)))]
    for free in given.free:
        sample = given.arrays if len(given.arrays) > 1 and all(array.size for array in given.arrays) else None
        result = onnxhub.convert(function := traced(given, free), sample, verify=False, **given.options)
        # Where the runtime has no float64 kernel, the summary says so, and float32's tolerance holds.
        narrowed = any("narrowed from float64" in notice for notice in result.report.notices)
        actual = run(result.model, *given.arrays)
        assert_close(actual, expected, max(given.tolerance, TOLERANCES["float32"] * narrowed))
        assert_shapes_are_true(result.model, actual)
    return function


def onnx_ops(graph):
    """The op of every node, bodies included."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [node.op_type for node in graph.node] + [op for body in bodies for op in onnx_ops(body)]
