"""Layouts of TF.js layers models that Teachable Machine and Keras's applications have."""

import json

import numpy as np
import pytest

import onnxhub

X = np.random.default_rng(0).normal(size=(5, 3)).astype("f")
KERNELS = np.random.default_rng(1).normal(size=(2, 3, 3)).astype("f")


def sequential(name, *layers):
    return {"class_name": "Sequential", "config": {"name": name, "layers": list(layers)}}


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("names", [("conv1/conv", "conv1/bn"), ("Conv", "Conv/BatchNorm")], ids=str)
def test_names_with_slashes_and_a_nested_first_model(names, is_nested, tmp_path):
    first, second = ({"class_name": "Dense", "config": {"name": x, "units": 3, "use_bias": False}} for x in names)
    first["config"] |= {"batch_input_shape": [None, 3], "dtype": "float32"}
    topology = sequential("outer", sequential("inner", first) if is_nested else first, second)
    weights = [{"name": f"{name}/kernel", "shape": [3, 3], "dtype": "float32"} for name in names]
    manifest = [{"paths": ["weights.bin"], "weights": weights}]
    (tmp_path / "model.json").write_text(json.dumps({"modelTopology": topology, "weightsManifest": manifest}))
    (tmp_path / "weights.bin").write_bytes(KERNELS.tobytes())
    (ours,) = onnxhub.run(onnxhub.convert(tmp_path / "model.json").model, X).values()
    np.testing.assert_allclose(ours, X @ KERNELS[0] @ KERNELS[1], rtol=1e-5, atol=1e-6)


def saved(folder, layer, weights, tail=b"", groups=None):
    """As TF.js itself saves a model."""
    layer["config"] |= {"name": "layer", "batch_input_shape": [None, 3], "dtype": "float32"}
    topology = sequential("outer", layer) | {"keras_version": "tfjs-layers 4.22.0"}
    listed = [{"name": name, "shape": list(x.shape), "dtype": "float32"} for name, x in weights.items()]
    for entry in listed:
        entry["group"] = (groups or {}).get(entry["name"], "model")
    manifest = [{"paths": ["weights.bin"], "weights": listed}]
    (folder / "model.json").write_text(json.dumps({"modelTopology": topology, "weightsManifest": manifest}))
    (folder / "weights.bin").write_bytes(b"".join(x.tobytes() for x in weights.values()) + tail)
    return folder


def dense(**options):
    return {"class_name": "Dense", "config": {"units": 3, "use_bias": False, **options}}


def answer(folder):
    (ours,) = onnxhub.run(onnxhub.convert(folder).model, X).values()
    return ours


def test_weights_are_found_by_name_in_any_order(tmp_path):
    gamma, beta, mean, variance = np.abs(KERNELS.reshape(6, 3)[:4])
    weights = {"layer/moving_variance": variance, "layer/beta": beta, "layer/moving_mean": mean, "layer/gamma": gamma}
    layer = {"class_name": "BatchNormalization", "config": {"axis": -1, "epsilon": 0.001}}
    expected = (X - mean) / np.sqrt(variance + 0.001) * gamma + beta
    np.testing.assert_allclose(answer(saved(tmp_path, layer, weights)), expected, atol=1e-5)


def test_an_optimizers_weights_and_spare_bytes_are_passed_over(tmp_path):
    weights = {"layer/kernel": KERNELS[0], "layer/kernel/m": KERNELS[1]}
    folder = saved(tmp_path, dense(), weights, bytes(8), {"layer/kernel/m": "optimizer"})
    np.testing.assert_allclose(answer(folder), X @ KERNELS[0], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "gate"), [("swish", lambda x: 1 / (1 + np.exp(-x))), ("mish", lambda x: np.tanh(np.log1p(np.exp(x))))]
)
def test_activations_that_tfjs_has_built_in(tmp_path, name, gate):
    folder = saved(tmp_path, dense(activation=name), {"layer/kernel": KERNELS[0]})
    np.testing.assert_allclose(answer(folder), X @ KERNELS[0] * gate(X @ KERNELS[0]), atol=1e-5)


@pytest.mark.parametrize("key", ["labels", "wordLabels"])
def test_teachable_machines_labels_become_the_classes(tmp_path, key):
    (tmp_path / "metadata.json").write_text(json.dumps({key: ["rock", "paper", "scissors"]}))
    model = onnxhub.convert(saved(tmp_path, dense(), {"layer/kernel": KERNELS[0]})).model
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["classes"]) == ["rock", "paper", "scissors"]
    assert metadata["class_scores"] == model.graph.output[0].name
