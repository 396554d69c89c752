"""External data, damaged files and the reader's limits."""

import numpy as np
import onnx
import pytest

import onnxhub
from onnxhub import OnnxHubError, UsageError
from tests.core.onnx_files.oracle import ML, assert_kept, assert_same, dense, floats, run, saved, written, zipped
from tests.mutations import assert_survives_mutation

FEEDS = {"x": floats(4, 6)}


def split(folder):
    folder.mkdir(exist_ok=True)
    return saved(dense(), folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)


def with_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(item for item in tensor.external_data if item.key == key).value = value
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("options", [{"opset": 9}, {"inputs": "x[2,6]", "outputs": "y,a"}], ids=str)
def test_external_data_is_read_compared_and_never_replaced(tmp_path, options):
    result = onnxhub.convert(split(tmp_path), **options)
    feeds = {"x": floats(2, 6)}
    assert_same({"y": run(result.model, feeds)["y"]}, run(dense(), feeds))
    assert result.report.verification.status == "same"
    for name in ("model.onnx", "weights"):
        with pytest.raises(UsageError, match="it is an input too"):
            result.save(tmp_path / name)


@pytest.mark.parametrize("way", ["up", "absolute", "link"])
def test_external_data_never_reaches_outside_the_folder(tmp_path, way):
    path = split(tmp_path / "inner")
    outside = (tmp_path / "inner" / "weights").rename(tmp_path / "weights")
    if way == "link":
        (tmp_path / "inner" / "weights").symlink_to(outside)
    else:
        with_entry(path, "location", "../weights" if way == "up" else str(outside))
    with pytest.raises(OnnxHubError, match="outside its folder"):
        onnxhub.convert(path, verify=False)


def test_a_download_cache_links_both_files_into_one_folder(tmp_path):
    split(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "weights"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    assert_same(run(onnxhub.convert(tmp_path / "snapshot" / "model.onnx").model, FEEDS), run(dense(), FEEDS))


def test_missing_external_data_is_named(tmp_path):
    path = split(tmp_path)
    with pytest.raises(OnnxHubError, match="give its path"):
        onnxhub.convert(onnx.load(path, load_external_data=False))
    (tmp_path / "weights").write_bytes(b"1234")
    with pytest.raises(OnnxHubError, match="weights is cut short"):
        onnxhub.convert(path)
    (tmp_path / "weights").unlink()
    with pytest.raises(OnnxHubError, match="weights, which is missing"):
        onnxhub.convert(path)


def test_a_sparse_weight_is_read_and_a_huge_one_refused():
    model = written(13, "g (float[N,6] x) => (float[N,6] y) { y = Add(x, w) }")
    values, places = onnx.numpy_helper.from_array(floats(2), "w"), onnx.numpy_helper.from_array(np.array([1, 4]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [6]))
    assert_kept(model, FEEDS)
    model.graph.sparse_initializer[0].dims[0] = 1 << 40
    with pytest.raises(OnnxHubError, match="the limit"):
        onnxhub.convert(model)


def calling(bodies):
    header = '<domain: "own", opset_import: ["": 18, "own": 1]>'
    functions = " ".join(f"{header} F{place} (x) => (y) {{ {body} }}" for place, body in enumerate(bodies))
    return written(18, f"g (float[2] x) => (float[2] y) {{ y = own.F0(x) }} {functions}", {"own": 1})


def graph(nodes, opset=13):
    return written(opset, f"g (float[2] x) => (float[2] y) {{ {nodes} }}")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (calling(["y = own.F0(x)"]), "nested over 100 deep"),
        (calling([*(f"a = own.F{n}(x) y = own.F{n}(a)" for n in range(1, 40)), "y = Neg(x)"]), "over 1,000,000 nodes"),
        (graph("a = Neg(y) y = Neg(a)"), "depends on itself"),
        (graph("y = Neg(z)"), "reads 'z', which it does not define"),
        (graph("y = Neg(x) y = Abs(x)"), "defines 'y' twice"),
        (graph("y = Add(x)"), "Add is not valid here: it has 1 inputs"),
        (graph("y = Relu<slope=1>(x)"), "has no attribute slope"),
        (graph("y = Softmax<axis=0.5>(x)"), "its attribute axis is not of the kind INT"),
        (graph("y = Gelu(x)"), "Gelu is no op of opset 13"),
        (graph("y = Add(x, x)", 6), "reads 7 and later"),
        (graph("y = Neg(x)", 999), "upgrade that"),
        (onnx.ModelProto(), "it has no outputs"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_bad_model_is_refused_with_its_cause(model, message):
    with pytest.raises(OnnxHubError, match=message):
        onnxhub.convert(model)


def test_a_classic_model_may_state_opset_1():
    text = "g (float[N,6] x) => (float[N,6] y) { a = ai.onnx.ml.Normalizer(x)  y = Identity(a) }"
    assert_kept(written(1, text, {ML: 1}), FEEDS)


def test_a_file_is_known_by_its_content(tmp_path):
    content = dense().SerializeToString()
    (tmp_path / "model.bin").write_bytes(content)
    assert_same(run(onnxhub.convert(tmp_path / "model.bin").model, FEEDS), run(dense(), FEEDS))
    for damaged, message in ((content[:-900], "damaged or cut short"), (b"hello", "is no ONNX file")):
        (tmp_path / "model.onnx").write_bytes(damaged)
        with pytest.raises(OnnxHubError, match=message):
            onnxhub.convert(tmp_path / "model.onnx")


def network():
    text = """g (float[N,1,4,4] x) => (float[N,2] y) <int64 two = {2}, int64[2] shape = {0,-1}> {
        a = Conv<pads=[1,1,1,1]>(x, k)  b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)  c = Reshape(b, shape)
        d = Loop(two, , c) <body = turn (int64 i, bool go, float[N,4] h) => (bool again, float[N,4] next) {
            again = Identity(go)  next = own.F<slope=0.1>(h) }>
        e, f = Split<axis=1, split=[2,2]>(d)  g = com.microsoft.BiasGelu(e, s)  y = Softmax<axis=1>(g) }
        <domain: "own", opset_import: ["": 11]> F <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"""
    return written(11, text, {"own": 1, "com.microsoft": 1}, k=(1, 1, 3, 3), s=(2,))


def forest():
    text = """g (float[N,2] x) => (int64[N] label, float[N,3] scores) {
        a = ai.onnx.ml.Scaler<offset=[0.5], scale=[2.0]>(x)
        label, scores = ai.onnx.ml.TreeEnsembleClassifier<classlabels_int64s=[1,2,3], nodes_treeids=[0,0,0,0,0,1],
            nodes_nodeids=[0,1,2,3,4,0], nodes_featureids=[0,1,0,0,0,0], nodes_values=[0.5,1.0,0.0,0.0,0.0,0.0],
            nodes_modes=["BRANCH_LEQ","BRANCH_EQ","LEAF","LEAF","LEAF","LEAF"], nodes_truenodeids=[1,3,0,0,0,0],
            nodes_falsenodeids=[2,4,0,0,0,0], class_treeids=[0,0,0,1], class_nodeids=[2,3,4,0], class_ids=[0,1,2,1],
            class_weights=[0.5,0.4,0.3,0.2]>(a) }"""
    return written(13, text, {ML: 1})


@pytest.mark.parametrize("count", [80, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("make", [network, forest, zipped])
def test_a_damaged_file_converts_or_is_refused(tmp_path, make, count):
    path = saved(make(), tmp_path / "model.onnx")
    onnxhub.convert(path, opset=9)
    assert_survives_mutation(
        path, count, lambda: onnxhub.convert(path, opset=9, verify=False), alphabet=bytes(range(9)) + b"ax\x7f\xff"
    )


@pytest.mark.parametrize("options", [{}, {"opset": 7}, {"precision": "float16"}, {"outputs": "a"}], ids=str)
def test_large_weights_go_from_file_to_file_as_protobuf_would_write_them(tmp_path, options):
    text = "g (float[N,6] x) => (float[N,6] y) { a = MatMul(x, w)  turned = Transpose(v)  y = MatMul(a, turned) }"
    model = written(13, text, w=(6, 5000), v=(6, 5000))
    source = saved(model, tmp_path / "model.onnx")
    onnxhub.convert(source, verify=False, **options).save(tmp_path / "new.onnx")
    compared = onnxhub.convert(source, **options)
    assert compared.report.verification.status == "same"
    assert (tmp_path / "new.onnx").read_bytes() == compared.model.SerializeToString()
    assert compared.model.graph.initializer == onnxhub.convert(model, **options).model.graph.initializer

    source.write_bytes(model.SerializeToString()[:200_000])
    with pytest.raises(OnnxHubError, match="damaged or cut short"):
        onnxhub.convert(source)
