"""Every op against TensorFlow. The cases are in tables under cases/."""

import pytest

from tests.tensorflow.cases import arrays, control, mathematics, networks, text
from tests.tensorflow.parity import by_type, check

CASES = by_type({n: c for table in (arrays, control, mathematics, networks, text) for n, c in table.CASES.items()})


@pytest.mark.parametrize("name", CASES)
def test_op_matches_tensorflow(name):
    check(CASES[name])
