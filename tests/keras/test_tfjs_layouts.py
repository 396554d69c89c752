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
