"""Many checks in a row are written as one table. A row must still fail with the first error that Python raises."""

import collections

import numpy as np
import pytest

import onnxhub
from tests.core.trace.oracle import session_of


def checked(a, b):
    for limit in range(9, 1, -1):
        if a > limit:
            raise ValueError(f"a is over {limit}")
    if b > 0:
        if a < -5:
            raise ValueError("a is too low for this b")
        return a
    if b < -8 or a == 0:
        raise KeyError("b")
    return a * b


@pytest.mark.parametrize("options", [{}, {"opset": 9}, {"opset": 12}], ids=str)
def test_each_row_fails_with_its_first_error(options):
    conversion = onnxhub.convert(checked, calls=[{"a": 1.5, "b": 2.5}], **options)
    session, rows = session_of(conversion), []
    for a, b in np.random.default_rng(0).integers(-10, 12, (200, 2)).astype(float):
        try:
            rows.append((a, b, checked(a, b)))
        except (ValueError, KeyError) as error:
            with pytest.raises(Exception, match=f"{type(error).__name__}: {error.args[0]}"):
                session.run(None, {"a": np.array([[1], [a]]), "b": np.array([[1], [b]])})
    table = np.array(rows)
    for part in (table, table[:0]):
        np.testing.assert_array_equal(session.run(None, {"a": part[:, :1], "b": part[:, 1:2]})[0], part[:, 2])
    counts = collections.Counter(node.op_type for node in conversion.model.graph.node)
    assert options or counts["ArgMax"] == counts["Transpose"] == 1
