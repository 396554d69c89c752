import pytest

from tests.core.trace.oracle import assert_matches_python, by_row
from tests.core.trace.statements import CASES


@pytest.mark.parametrize("name", CASES)
def test_function_matches_python(name):
    assert_matches_python(by_row(CASES[name]))
