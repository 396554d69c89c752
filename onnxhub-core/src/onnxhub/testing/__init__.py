"""The parity check that our plugins and third parties both use."""

from typing import Any

from onnxhub.api.convert import convert
from onnxhub.errors import MismatchError
from onnxhub.pipeline.conversion import Conversion

__all__ = ["assert_same_answers"]


def assert_same_answers(model: Any, data: Any = None, **options: Any) -> Conversion:
    """Converts the model, and fails unless the file and the source agree on `data` and on generated probes.

    It also fails if they could not be compared. `options` are those of `onnxhub.convert`.
    """
    __tracebackhide__ = True
    try:
        result = convert(model, data, **options)
    except MismatchError as error:
        raise AssertionError(str(error)) from None
    found = result.report.verification
    if found.status != "same":
        raise AssertionError(f"the answers were not compared: {found.reason or found.status}")
    return result
