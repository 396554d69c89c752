import pytest

from onnxhub import OnnxHubError
from onnxhub.plugins import NESTING, read_json


def nested(depth):
    return '{"a": ' + "[" * (depth - 1) + '"[[{"' + "]" * (depth - 1) + "}"


def test_json_at_the_limit_is_read():
    assert "a" in read_json(nested(NESTING), "model.json")


@pytest.mark.parametrize("depth", [NESTING + 1, 100_000])
def test_json_past_the_limit_is_refused(depth):
    with pytest.raises(OnnxHubError, match=r"model\.json is nested over 100 deep"):
        read_json(nested(depth), "model.json")
