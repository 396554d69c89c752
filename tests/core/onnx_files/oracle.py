"""Writes small ONNX models, and holds their conversions to what onnxruntime gives for the originals."""

import numpy as np
import onnx
import onnxruntime

import onnxhub

ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def written(opset, text, domains=None, **weights):
    """From ONNX's text form. A weight is an array, or the shape of a random one."""
    imports = ", ".join(f'"{domain}": {version}' for domain, version in {"": opset, **(domains or {})}.items())
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")
    for seed, (name, given) in enumerate(weights.items()):
        array = floats(*given, seed=seed) / 2 if isinstance(given, tuple) else np.asarray(given)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def one_node(title, inputs, outputs=1, opset=21, version=1, fed=1, **attributes):
    """A model of one node, and its feeds: the first `fed` inputs, whose first dim is free. The others are weights."""
    domain, _, name = title.rpartition(".")
    names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
    results = [f"y{place}" for place in range(outputs)] if isinstance(outputs, int) else outputs
    arrays = {key: np.asarray(x) for key, x in zip(names, inputs, strict=True) if key}
    feeds = {key: arrays.pop(key) for key in list(arrays)[:fed]}
    ports = [
        onnx.helper.make_tensor_value_info(key, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), ["N", *x.shape[1:]])
        for key, x in feeds.items()
    ]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(name, names, results, domain=domain, **attributes)],
        "g",
        ports,
        [onnx.ValueInfoProto(name=key) for key in results if key],
        [onnx.numpy_helper.from_array(x, key) for key, x in arrays.items()],
    )
    imports = [onnx.helper.make_opsetid(*item) for item in {domain: version, "": opset}.items()]
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(model, feeds):
    session = session_of(model)
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feeds), strict=True))


def op_types(model):
    return [f"{node.domain}.{node.op_type}".lstrip(".") for node in model.graph.node]


def opsets(model):
    return {item.domain: item.version for item in model.opset_import}


def assert_same(actual, expected, atol=1e-5):
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        assert (actual[name].shape, actual[name].dtype) == (wanted.shape, wanted.dtype), name
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual[name], wanted, rtol=1e-4, atol=atol, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], wanted, err_msg=name)


def assert_kept(model, feeds, atol=1e-5, **options):
    """Converts with no sample, compares on these feeds, and gives the new model."""
    converted = onnxhub.convert(model, **options).model
    assert_same(run(converted, feeds), run(model, feeds), atol)
    assert opsets(converted)[""] == options.get("opset", opsets(converted)[""])
    return converted


def saved(model, path, **options):
    onnx.save(onnx.ModelProto.FromString(model.SerializeToString()), path, **options)
    return path


def dense(opset=17):
    text = """g (float[batch,6] x) => (float[batch,3] y) {
        a = Gemm(x, w, b)  hidden = Relu(a)  c = MatMul(hidden, v)  y = Softmax(c) }"""
    return written(opset, text, w=(6, 64), b=(64,), v=(64, 3))


def zipped():
    text = """g (float[?,4] x) => (string[?] label, seq(map(string, float)) chances) {
        label, p = ai.onnx.ml.LinearClassifier<classlabels_strings=["b","c","a"], post_transform="SOFTMAX",
            coefficients=[1.0,0.0,2.0,1.0, 0.0,1.0,0.5,1.0, -1.0,0.5,0.0,0.0], intercepts=[0.1,0.2,0.3]>(x)
        chances = ai.onnx.ml.ZipMap<classlabels_strings=["b","c","a"]>(p) }"""
    return written(16, text, {ML: 1})
