"""Writes a folder that serves an ONNX file, from the templates beside this module.

The model's own names reach the code only as JSON or as escaped literals, so they stay text.
"""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from string import Template

import onnxruntime

from onnxhub.errors import OnnxHubError
from onnxhub.files import staged_folder
from onnxhub.ir.annotations import OUT_OF_DOMAIN
from onnxhub.ir.types import port_of
from onnxhub.report import Port
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.runtime.session import FAILED_GUARD
from onnxhub.serving import mlflow, openapi, triton
from onnxhub.serving.contract import Contract, contract_of, holds_scalars, may_be_missing, takes_sparse_rows
from onnxhub.serving.self_test import SelfTest

Files = dict[str, str]
"""The text of each file, by its path in the folder."""

_PYTHON_TYPES = {"string": "str", "datetime": "Union[datetime.date, str]", "bool": "bool", "float": "float", "": "int"}
_SCRIPT_TYPES = {"string": "string", "datetime": "Date | string", "bool": "boolean", "float": "number", "": "number"}


def write_package(path: Path, host: str, folder: Path) -> list[str]:
    """Gives the commands that test the folder."""
    if folder.exists():
        raise OnnxHubError(f"{folder} exists already: remove it, or choose another folder with -o")
    file = OpenFile(path)
    if foreign := [domain for domain in file.opsets if domain not in ("ai.onnx", "ai.onnx.ml", "com.microsoft")]:
        raise OnnxHubError(f"{path} uses ops of {foreign[0]}, which stock onnxruntime lacks: convert it without them")
    if maps := [port.name for port in file.outputs if port.dtype == "sequence"]:
        raise OnnxHubError(f"the output {maps[0]} is no tensor: convert the model again without --zipmap")
    make_files, model_folder, commands = _HOSTS[host]
    files = make_files(file)
    with staged_folder(folder) as place:
        for name, text in files.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_text(text, encoding="utf-8")
        _copy_model(file, path, place / model_folder)
    return commands


def _copy_model(file: OpenFile, path: Path, folder: Path) -> None:
    """onnxruntime has loaded the file, so its weights lie within its folder."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(path, folder / "model.onnx")
    for location in file.weight_files:
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path.parent / location, folder / location)


_SERVER = ("httptools", "python-multipart", "starlette", "uvicorn")
_EXAMPLE_ROWS = 2
_DECODERS = {"pillow": ["pillow"], "opencv": ["pillow", "opencv-python-headless"], "librosa": ["librosa"]}


def _template(name: str, **words: str) -> str:
    text = resources.files(__package__).joinpath("templates", f"{name}.in").read_text(encoding="utf-8")
    return Template(text).safe_substitute(words)


def _nesting() -> str:
    return resources.files(__package__).joinpath("nesting.py").read_text(encoding="utf-8")


def _json(data: object) -> str:
    return json.dumps(data, allow_nan=False) + "\n"


def _type_of(dtype: str, types: Mapping[str, str]) -> str:
    return next(name for start, name in types.items() if dtype.startswith(start))


def _rank_of_row(port: Port) -> int:
    return max(len(port.shape or ()) - 1, 0)


def _python_client(file: OpenFile, contract: Contract) -> str:
    fields = []
    for item in contract["inputs"]:
        kind = _type_of(item["dtype"], _PYTHON_TYPES)
        if not holds_scalars(item):
            kind = "Union[ArrayLike, dict[int, float]]" if takes_sparse_rows(item) else "ArrayLike"
        elif may_be_missing(item):
            kind = f"Optional[{kind}]"
        fields += [f"    {column!a}: {kind}," for column in item["columns"]]
    answers = []
    for port in file.outputs:
        rank = _rank_of_row(port)
        answers.append(f"    {port.name!a}: {'list[' * rank}{_type_of(port.dtype, _PYTHON_TYPES)}{']' * rank},")
    return _template("model.py", fields="\n".join(fields), answers="\n".join(answers))


def _script_types(file: OpenFile, contract: Contract) -> str:
    fields = []
    for item in contract["inputs"]:
        kind = "number | bigint" if item["dtype"].endswith("int64") else _type_of(item["dtype"], _SCRIPT_TYPES)
        if not holds_scalars(item):
            kind = f"({kind}){'[]' * len(item['shape'])}"
            kind += " | Record<number, number>" * takes_sparse_rows(item)
        elif may_be_missing(item):
            kind += " | null"
        fields += [f"  {json.dumps(column)}: {kind};" for column in item["columns"]]
    answers = []
    for port in file.outputs:
        answers.append(f"  {json.dumps(port.name)}: {_type_of(port.dtype, _SCRIPT_TYPES)}{'[]' * _rank_of_row(port)};")
    return _template("model.d.ts", fields="\n".join(fields), answers="\n".join(answers))


def _has_float16_ports(file: OpenFile) -> bool:
    inputs = [port_of(name, given) for name, given in (file.ports | file.inputs).items()]
    return any(port.dtype == "float16" for port in (*inputs, *file.outputs))


def _for_python(file: OpenFile) -> Files:
    contract = contract_of(file)
    handler = {"handler.py": _template("handler.py"), "nesting.py": _nesting()}
    decoding = resources.files("onnxhub.data").joinpath("decoding.py").read_text(encoding="utf-8")
    needed = [f"onnxruntime=={onnxruntime.__version__}", *(["tzdata"] if file.interface.zones else [])]
    needed += dict.fromkeys(name for medium in file.interface.media.values() for name in _DECODERS[medium.decoder])
    return {
        **(handler if "request" in contract else {}),
        **({"decoding.py": decoding} if file.interface.media else {}),
        "model.py": _python_client(file, contract),
        "model.json": _json(contract),
        "requirements.txt": "".join(f"{line}\n" for line in needed),
        "self_test.py": _template("self_test.py", same=_template("same.py")),
        "self_test.json": _json(SelfTest(file, with_missing=True).as_records(contract)),
    }


def _for_node(file: OpenFile) -> Files:
    contract = contract_of(file)
    if _has_float16_ports(file):
        raise OnnxHubError("Node has no float16 arrays: convert the model with --precision mixed_float16")
    major, minor = re.findall(r"\d+", onnxruntime.__version__)[:2]
    manifest = {
        "name": "model",
        "private": True,
        "type": "module",
        "main": "model.js",
        "types": "model.d.ts",
        "scripts": {"test": "node self_test.js"},
        "dependencies": {"onnxruntime-node": f"<={major}.{minor}"},
    }
    handler = {name: _template(name) for name in ("handler.js", "handler.d.ts")}
    return {
        **(handler if "request" in contract else {}),
        "model.js": _template("model.js"),
        "model.d.ts": _script_types(file, contract),
        "model.json": _json(contract),
        "package.json": json.dumps(manifest, indent=2) + "\n",
        "self_test.js": _template("self_test.js"),
        "self_test.json": _json(SelfTest(file, with_missing=True).as_records(contract)),
    }


def _for_http(file: OpenFile) -> Files:
    files = _for_python(file)
    words = {"failed_guard": repr(FAILED_GUARD.pattern), "out_of_domain": repr(OUT_OF_DOMAIN)}
    return {
        **files,
        **{name: _template(name, **words) for name in ("app.py", "bodies.py", "scoring.py", "Dockerfile")},
        "nesting.py": _nesting(),
        "openapi.json": _json(openapi.description(contract_of(file), file.outputs)),
        "requirements.txt": files["requirements.txt"] + "".join(f"{name}\n" for name in _SERVER),
    }


def _for_mlflow(file: OpenFile) -> Files:
    files = _for_python(file)
    examples = json.loads(files["self_test.json"])["records"][:_EXAMPLE_ROWS]
    return {
        **mlflow.descriptions(file.outputs, examples),
        "requirements.txt": "mlflow\npandas\n" + files.pop("requirements.txt"),
        "code/onnxhub_pyfunc.py": _template("pyfunc.py"),
        "data/codes.json": _json(mlflow.numeric_codes(file)),
        **{f"data/{name}": text for name, text in files.items()},
    }


def _for_triton(file: OpenFile) -> Files:
    config = triton.config([port_of(name, given) for name, given in file.ports.items()], file.outputs)
    test = SelfTest(file, with_missing=False)  # a request in JSON cannot hold NaN
    exchange = {
        "inputs": triton.tensors(dict(file.packed(test.feeds | test.clock_feeds()))),
        "outputs": triton.tensors(test.answers),
    }
    return {
        "config.pbtxt": config,
        "self_test.py": _template("triton_self_test.py", same=_template("same.py")),
        "self_test.json": _json(exchange),
    }


_HOSTS: dict[str, tuple[Callable[[OpenFile], Files], str, list[str]]] = {
    "python": (_for_python, ".", ["pip install -r requirements.txt", "python self_test.py"]),
    "node": (_for_node, ".", ["npm install", "npm test"]),
    "http": (_for_http, ".", ["pip install -r requirements.txt", "python app.py"]),
    "mlflow": (_for_mlflow, "data", ["pip install -r requirements.txt", "python data/self_test.py"]),
    "triton": (_for_triton, "1", ["python self_test.py http://localhost:8000"]),
}
"""For each host: what makes its files, where the model goes, and the commands that test it."""
