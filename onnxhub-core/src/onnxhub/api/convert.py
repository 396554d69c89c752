"""The function `convert`."""

from __future__ import annotations

from collections.abc import Sequence

from onnxhub.opsets.plan import make_plan
from onnxhub.options import make_options
from onnxhub.pipeline.conversion import Conversion, convert_loaded
from onnxhub.pipeline.load import load_model
from onnxhub.plugins.discovery import plugins
from onnxhub.process import warning_filters_restored


def convert(
    model: object,
    sample: object = None,
    *,
    inputs: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] | None = None,
    opset: int | None = None,
    target: str | Sequence[str] | None = None,
    verify: bool = True,
    **options: object,
) -> Conversion:
    """Converts a model, given as an object or a path, and compares the result's answers with the source's.

    `model` may also be a list (a chain), `"FILE:KEY"` (an item of a pickled dict or tuple) or a plain function.
    `sample` is a frame, an array, a list of texts, a dict of arrays or a path. A function of one request takes
    `calls=[{parameter: value}, ...]` in its place. Each option of the command line is a keyword here, with underscores.
    Raises `MismatchError` if the answers differ, and another `OnnxHubError` if the model or an option is refused.
    """
    given = {"inputs": inputs, "outputs": outputs, "opset": opset, "target": target, "verify": verify, **options}
    with warning_filters_restored():
        checked = make_options(given, plugins().options())
        make_plan(checked)  # a wrong request is refused before a long load
        return convert_loaded(load_model(model, sample, checked), checked)
