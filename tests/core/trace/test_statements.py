import pytest

import onnxhub
from tests.core.trace.oracle import SAMPLE, assert_matches_python, by_row
from tests.core.trace.statements import CASES


@pytest.mark.parametrize("name", CASES)
def test_function_matches_python(name):
    assert_matches_python(by_row(CASES[name]))


def test_the_cause_of_an_exception_is_refused():
    source = """
    def rule(r):
        try:
            raise ValueError from KeyError(r.n)
        except ValueError as error:
            return r.n if error.__cause__ else 0
    """
    with pytest.raises(onnxhub.UnsupportedError, match="line 6: it reads the cause of an exception"):
        onnxhub.convert(by_row(source), SAMPLE)
