import numpy as np
import pytest
import tensorflow as tf

import onnxhub
from onnxhub.testing import assert_same_answers


def test_inputs_of_different_lengths_are_never_silently_taken_for_equal():
    signature = [tf.TensorSpec([None], name=name) for name in "ab"]
    head = tf.function(lambda a, b: a[: tf.shape(b)[0]] + 1, input_signature=signature)
    with pytest.raises(onnxhub.MismatchError, match="name their first dims apart"):
        onnxhub.convert(tf.function(lambda a, b: head(b, a), input_signature=signature))
    model = assert_same_answers(head, inputs="a[N],b[M]").model
    (result,) = onnxhub.run(model, {"a": np.zeros(5), "b": np.zeros(2)}).values()
    assert result.tolist() == [1, 1]
