"""What a model is asked in service: inputs of different lengths, a cache's step, another plugin's layer."""

import keras
import numpy as np
import pytest
from keras import layers, ops

import onnxhub
from onnxhub.plugins import Registry, register, unregister
from onnxhub.testing import assert_same_answers
from tests.keras.models import randomised


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def tower():
    return keras.Sequential([layers.Dense(8, "relu"), layers.Dense(8), layers.UnitNormalization()])


HEADS = {
    "apart": (lambda a, b: [a, b], "items_dim0"),
    "all pairs": (lambda a, b: ops.matmul(a, ops.transpose(b)), "items_dim0"),
    "all pairs by einsum": (lambda a, b: ops.einsum("qd,id->qi", a, b), "items_dim0"),
    "stacked": (lambda a, b: ops.concatenate([a, b], axis=0), "items_dim0"),
    "row by row": (lambda a, b: layers.Dot(1)([a, b]), "N"),
}


def two_towers(head):
    query, items = keras.Input((4,), name="query"), keras.Input((4,), name="items")
    return randomised(keras.Model([query, items], head(tower()(query), tower()(items))))


@pytest.mark.parametrize("name", HEADS)
def test_first_axes_are_tied_only_when_the_model_pairs_rows(name):
    head, axis = HEADS[name]
    model = two_towers(head)
    result = assert_same_answers(model)
    assert [port.shape[0] for port in result.report.inputs] == ["N", axis]
    rows = {"query": floats(1 if axis != "N" else 9, 4), "items": floats(9, 4)}
    expected = keras.tree.flatten(model(list(rows.values())))
    for actual, wanted in zip(onnxhub.run(result.model, rows).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)


def test_sample_with_one_query_for_many_items_unties_them():
    result = assert_same_answers(two_towers(ops.multiply), {"query": floats(1, 4), "items": floats(9, 4)})
    assert [port.shape[0] for port in result.report.inputs] == ["N", "items_dim0"]


def test_cache_update_past_the_end_is_moved_to_fit():
    class Step(keras.Model):
        def call(self, x):
            return ops.slice_update(x["cache"], [0, x["index"], 0], x["new"])

    rows = {"cache": floats(2, 8, 4), "new": floats(2, 2, 4), "index": np.array(7, "int32")}
    (model := Step())(keras.tree.map_structure(ops.convert_to_tensor, rows))
    assert_same_answers(model, rows, inputs=["cache[N,S,4]", "new[N,T,4]", "index"])


class Opaque(layers.Layer):
    def call(self, x, y):
        return ops.convert_to_tensor(np.sinh(ops.convert_to_numpy(x))) + y

    def compute_output_spec(self, x, y):
        return keras.KerasTensor(x.shape)


class Around(layers.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, x):
        return self.inner(x, x * 2)

    def compute_output_spec(self, x):
        return keras.KerasTensor(x.shape)


@pytest.fixture
def third_party():
    registry = Registry("opaque", api=1)
    registry.converter(Opaque)(lambda op, layer, x, y: op.Sinh(x) + y)
    register(registry)
    yield
    unregister(registry)


def nested():
    x = keras.Input((4,))
    return keras.Model(x, Opaque()(x, layers.Dense(4)(x)))


@pytest.mark.parametrize("inner", [nested, lambda: Around(Opaque())], ids=["nested model", "custom code"])
def test_another_plugin_s_converter_is_used_at_any_depth(third_party, inner):
    result = assert_same_answers(keras.Sequential([keras.Input((4,)), inner(), layers.Dense(2)]))
    assert "Sinh" in [node.op_type for node in result.model.graph.node]


def test_own_predict_step_is_named():
    class Rounding(keras.Sequential):
        def predict_step(self, data):
            return ops.round(self(data))

    result = assert_same_answers(Rounding([keras.Input((4,)), layers.Dense(2)]))
    assert "Rounding.predict_step is left out" in " ".join(result.report.notices)
