"""TensorFlow's functions for the runtime matrix: the cases of the op tests."""

from functools import partial

from tests.matrix.corpus import Entry, split
from tests.tensorflow.parity import traced
from tests.tensorflow.test_ops import CASES


def function(case):
    return Entry(traced(case, case.free[-1]), case.arrays, case.options, verify=False)


def has_rows(case):
    """A sample cannot be empty, and the matrix installs no onnxruntime-extensions."""
    return case.arrays and all(array.size for array in case.arrays) and "extra_opset" not in case.options


MODELS, MORE = split({name: partial(function, case) for name, case in CASES.items() if has_rows(case)}, every=15)
