"""MLflow's model folders: the file of a flavour that a plugin reads, with the signature and the input example."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from onnxhub.errors import OnnxHubError
from onnxhub.limits import read_description, read_json
from onnxhub.loading.lfs import refuse_pointer

# For each flavour, the keys that may name its file, then the names that it has by default.
_FLAVOURS = {
    "sklearn": (["pickled_model"], ["model.pkl", "model.skops"]),
    "xgboost": (["data"], ["model.ubj", "model.xgb", "model.json"]),
    "lightgbm": (["data"], ["model.lgb", "model.pkl"]),
    "catboost": (["data"], ["model.cb"]),
    "keras": ([], ["data/model.keras", "data/model.h5", "data/model"]),
    "tensorflow": (["saved_model_dir"], ["data/model.keras", "data/model.h5", "data/model", "tf2model"]),
    "spark": (["model_data"], ["sparkml"]),
}
_TYPES = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32", "boolean": "bool"}
_TYPES |= {"string": "object", "datetime": "datetime64[us]"}


@dataclass(frozen=True)
class MlflowFolder:
    model: Path
    example: Any
    """A sample, or None."""
    dtypes: Mapping[str, str]
    """From the signature: the type of each named column, or of the one tensor under the empty name."""
    artifacts: Mapping[str, str] | None = None
    """For a pyfunc model of the user's own code: the files that it loads, by name."""
    config: object = None


def read_mlflow(folder: Path) -> MlflowFolder:
    try:
        described = yaml.safe_load(_text(folder, "MLmodel"))
        dtypes = _signature(read_json((described.get("signature") or {}).get("inputs") or "[]", "the signature"))
        flavours, example = described["flavors"], _example(folder, described, dtypes)
        pyfunc = flavours.get("python_function") or {}
        if "python_model" not in pyfunc or flavours.keys() & _FLAVOURS.keys():
            return MlflowFolder(_model_file(folder, flavours), example, dtypes)
        artifacts = {name: str(_inside(folder, item["path"])) for name, item in pyfunc.get("artifacts", {}).items()}
        return MlflowFolder(_inside(folder, pyfunc["python_model"]), example, dtypes, artifacts, pyfunc.get("config"))
    except (
        yaml.YAMLError,
        ValueError,
        TypeError,
        KeyError,
        IndexError,
        AttributeError,
        RecursionError,
        OverflowError,
        OSError,
    ) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise OnnxHubError(
            f"{folder} is a damaged MLflow model ({reason}): save it again, or give the model's own file"
        ) from error


def _inside(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise OnnxHubError(f"{folder / 'MLmodel'} names {name}, which lies outside its folder")
    return folder / name


def _text(folder: Path, name: str) -> str:
    refuse_pointer(_inside(folder, name))
    return read_description(_inside(folder, name)).decode()


def _model_file(folder: Path, flavours: Mapping[str, Any]) -> Path:
    for flavour, (keys, defaults) in _FLAVOURS.items():
        if flavour in flavours:
            names = [flavours[flavour][key] for key in keys if key in flavours[flavour]] or defaults
            if found := next((path for name in names if (path := _inside(folder, name)).exists()), None):
                return found
            raise OnnxHubError(
                f"{folder} lacks {names[0]}, the file of its {flavour} flavour: download the whole folder"
            )
    raise OnnxHubError(f"{folder} has the flavours {', '.join(flavours)}, and onnxhub reads {', '.join(_FLAVOURS)}")


def _signature(inputs: list[dict[str, Any]]) -> dict[str, str]:
    dtypes = {}
    for item in inputs:
        dtype = item["tensor-spec"]["dtype"] if item["type"] == "tensor" else _TYPES.get(item["type"])
        if dtype:
            found = np.dtype(object if dtype == "str" else dtype)
            # A column that may be missing is a float.
            dtypes[str(item.get("name") or "")] = (
                "float64" if found.kind in "bi" and not item.get("required", True) else found.name
            )
    return dtypes


def _example(folder: Path, described: Mapping[str, Any], dtypes: Mapping[str, str]) -> Any:
    info = described.get("saved_input_example_info")
    if not info or not _inside(folder, info["artifact_path"]).is_file() or info["type"].startswith("sparse"):
        return None
    content = read_json(_text(folder, info["artifact_path"]), "the input example")
    if info.get("params"):
        content = content["inputs"]
    if isinstance(content, dict) and set(content) == {"inputs"}:
        content = content["inputs"]
    if info["type"] == "dataframe":
        names = content.get("columns") or range(len(content["data"][0]))
        content = {str(name): [row[i] for row in content["data"]] for i, name in enumerate(names)}
    if isinstance(content, dict):
        return {name: _typed(values, dtypes.get(name)) for name, values in content.items()}
    return _typed(content, dtypes.get("")) if info["type"] == "ndarray" else content


def _typed(values: Any, dtype: str | None) -> Any:
    """An example may be one row of scalars. JSON holds null where the frame held NaN."""
    if not isinstance(values, list):
        values = [values]
    if dtype in (None, "object"):
        return [np.nan if value is None else value for value in values]
    if np.dtype(dtype).kind in "biu" and None in values:
        dtype = "float64"
    return np.array(values, dtype)
