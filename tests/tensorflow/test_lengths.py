import numpy as np
import pytest
import tensorflow as tf

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.tensorflow.graphs import floats, save_module


def test_inputs_of_different_lengths_are_never_silently_taken_for_equal():
    signature = [tf.TensorSpec([None], name=name) for name in "ab"]
    head = tf.function(lambda a, b: a[: tf.shape(b)[0]] + 1, input_signature=signature)
    with pytest.raises(onnxhub.MismatchError, match="name their first dims apart"):
        onnxhub.convert(tf.function(lambda a, b: head(b, a), input_signature=signature))
    model = assert_same_answers(head, inputs="a[N],b[M]").model
    (result,) = onnxhub.run(model, {"a": np.zeros(5), "b": np.zeros(2)}).values()
    assert result.tolist() == [1, 1]


HEADS = {
    "apart": (lambda a, b: (a, b), "b_dim0"),
    "all pairs": (lambda a, b: tf.matmul(a, b, transpose_b=True), "b_dim0"),
    "all pairs, transposed": (lambda a, b: a @ tf.transpose(b), "b_dim0"),
    "all pairs by einsum": (lambda a, b: tf.einsum("qd,id->qi", a, b), "b_dim0"),
    "row by row": (lambda a, b: tf.concat([a, b], 1), "N"),
}


@pytest.mark.parametrize("name", HEADS)
def test_first_axes_are_tied_only_when_the_graph_pairs_rows(name, tmp_path):
    head, axis = HEADS[name]

    def towers(a, b):
        return head(*(tf.nn.relu(x @ floats(4, 8)) @ floats(8, 8) for x in (a, b)))

    save_module(tmp_path, towers, tf.TensorSpec([None, 4]), tf.TensorSpec([None, 4]))
    result = assert_same_answers(tmp_path)
    assert [port.shape[0] for port in result.report.inputs] == ["N", axis]
    rows = {"a": floats(9 if axis == "N" else 1, 4), "b": floats(9, 4)}
    for actual, expected in zip(onnxhub.run(result.model, rows).values(), tf.nest.flatten(towers(**rows)), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
