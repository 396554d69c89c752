"""What an MLflow folder holds beside the Python client."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from collections.abc import Collection, Sequence

import yaml

from onnxhub.data.feeds import GraphInputs
from onnxhub.report import Port
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.serving.file_hints import file_hints
from onnxhub.verify.hints import categories_by_column

_PYTHON = "3.11"
_EXAMPLE = "input_example.json"
_SERVING_EXAMPLE = "serving_input_example.json"
_TYPES = {"string": "string", "bool": "boolean", "float": "double", "": "long"}


def descriptions(outputs: Sequence[Port], examples: list[dict[str, object]]) -> dict[str, str]:
    """`MLmodel`, the environments and the input example.

    The signature has no inputs, or MLflow would refuse integers for a float.
    """
    flavour = {
        "loader_module": "onnxhub_pyfunc",
        "code": "code",
        "data": "data",
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
    }
    columns = [{"name": port.name, **_column_type(port), "required": True} for port in outputs]
    signature = {"inputs": None, "outputs": json.dumps(columns)}
    requirements = ["-r requirements.txt"]
    virtualenv = {"python": _PYTHON, "build_dependencies": ["pip"], "dependencies": requirements}
    conda = {
        "name": "model",
        "channels": ["conda-forge"],
        "dependencies": [f"python={_PYTHON}", "pip", {"pip": requirements}],
    }
    example = {"type": "json_object", "artifact_path": _EXAMPLE, "serving_input_path": _SERVING_EXAMPLE}
    model = {"flavors": {"python_function": flavour}, "signature": signature, "saved_input_example_info": example}
    return {
        "MLmodel": yaml.safe_dump(model),
        _EXAMPLE: json.dumps(examples) + "\n",
        _SERVING_EXAMPLE: json.dumps({"dataframe_records": examples}) + "\n",
        "python_env.yaml": yaml.safe_dump(virtualenv),
        "conda.yaml": yaml.safe_dump(conda),
    }


def _column_type(port: Port) -> dict[str, object]:
    kind: dict[str, object] = {"type": next(name for start, name in _TYPES.items() if port.dtype.startswith(start))}
    for _ in (port.shape or [])[1:]:
        kind = {"type": "array", "items": kind}
    return kind


def numeric_codes(file: OpenFile) -> dict[str, list[str]]:
    """For each column, the categories that a whole number can stand for: "30", unless "030" or "30.0" is one too."""
    graph = GraphInputs(file.inputs, file.interface)
    categories = categories_by_column(graph, file_hints(file, with_trees=False))
    return {key: codes for key, known in categories.items() if isinstance(key, str) and (codes := _codes(known))}


def _codes(categories: Collection[object]) -> list[str]:
    values = {}
    for text in categories:
        if isinstance(text, str):
            with contextlib.suppress(ValueError):
                values[text] = float(text)
    spellings = Counter(values.values())
    return sorted(text for text, value in values.items() if spellings[value] == 1 and text == f"{value:.0f}")
