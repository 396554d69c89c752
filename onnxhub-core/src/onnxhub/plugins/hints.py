"""Install commands. Our packages are on no public index, so each names them by the path or URL that core came from."""

import importlib.metadata
import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from onnxhub.shell import shell_command

_PLUGINS = {"sklearn": "sklearn", "imblearn": "sklearn", "xgboost": "xgboost", "lightgbm": "lightgbm", "keras": "keras"}
_PLUGINS |= {"tf_keras": "keras", "tensorflow": "tf", "pyspark": "spark", "catboost": "catboost", "nltk": "nltk"}
_PLUGINS |= {"category_encoders": "category-encoders", "feature_engine": "feature-engine", "skrub": "skrub"}
_PLUGINS |= {"flask": "web", "fastapi": "web", "PIL": "media", "cv2": "media", "librosa": "media"}
_PLUGINS |= {"libsvm": "libsvm", "h2o": "h2o", "statsmodels": "statsmodels", "coremltools": "coreml"}
_PLUGINS |= {
    "torch": "torch",
    "skorch": "torch",
    "transformers": "transformers",
    "sentence_transformers": "transformers",
}
_NEEDED_BESIDE = {"transformers": ("torch", "transformers[sentences]")}

# What shows whose file this is, when that plugin is not there to say so.
_FOLDER_MARKS = {
    "saved_model.pb": "tensorflow",
    "saved_model.pbtxt": "tensorflow",
    "model.ini": "h2o",
    "Data/com.apple.CoreML": "coremltools",
    "modules.json": "transformers",
    "tokenizer_config.json": "transformers",
    "model.safetensors": "transformers",
    "pytorch_model.bin": "transformers",
    "metadata/": "pyspark",
    "config.json": "keras",
}
_ARCHIVE_MARKS = {"/data.pkl": "torch", "/archive_format": "torch"} | _FOLDER_MARKS
_SUFFIXES = {".pb": "tensorflow", ".pbtxt": "tensorflow", ".meta": "tensorflow", ".keras": "keras", ".ubj": "xgboost"}
_SUFFIXES |= {".mlmodel": "coremltools"}
_CONTENT_MARKS = {b"\x89HDF": "keras", b"learner": "xgboost", b"class_name": "keras", b"tree\nversion": "lightgbm"}
_CONTENT_MARKS |= dict.fromkeys((b"TFL3", b"graph-model"), "tensorflow") | {b"layers-model": "keras"}
_CONTENT_MARKS |= dict.fromkeys((b"CBM1", b'"features_info"', b'"ctr_data"'), "catboost") | {b"svm_type ": "libsvm"}
_CONTENT_MARKS |= {b'"data_offsets"': "torch"}

# Not every index tells pip that later releases of these need a newer Python.
_FOR_PYTHON_3_7 = ("pandas", "joblib<1.4", "threadpoolctl<3.2")
_OLD_STACK = ("numpy<2", "scipy<1.12", "pandas<2.2")
_ENVIRONMENTS: dict[str, list[tuple[tuple[int, ...], tuple[int, int], tuple[str, ...]]]] = {
    "scikit-learn": [
        ((0,), (3, 7), _FOR_PYTHON_3_7),
        ((1, 1), (3, 10), _OLD_STACK),
        ((1, 1, 3), (3, 11), _OLD_STACK),
        ((1, 5), (3, 11), ("pandas<3",)),
        ((1, 10), (3, 12), ("pandas",)),
    ],
    "xgboost": [((0,), (3, 7), (*_FOR_PYTHON_3_7, "scikit-learn")), ((1, 6), (3, 11), ("pandas", "scikit-learn"))],
    "lightgbm": [((0,), (3, 7), (*_FOR_PYTHON_3_7, "scikit-learn")), ((4,), (3, 11), ("pandas", "scikit-learn"))],
    "keras": [
        ((2,), (3, 7), ("tensorflow=={minor}.*", "protobuf<3.21", "h5py<3")),
        ((2, 5), (3, 7), ("tensorflow=={minor}.*", "protobuf<3.21")),
        ((2, 8), (3, 10), ("tensorflow=={minor}.*", "numpy<2")),
        ((2, 12), (3, 11), ("tensorflow=={minor}.*",)),
        ((3,), (3, 11), ("tensorflow",)),
    ],
    "pyspark": [((0,), (3, 7), ("pandas",)), ((3, 4), (3, 11), ("pandas<3", "setuptools"))],
    "tensorflow": [((0,), (3, 7), ("protobuf<3.21",)), ((2, 8), (3, 10), ("numpy<2",)), ((2, 12), (3, 11), ())],
}
"""For each package, from which release on its wheels need which Python, and what beside them."""


def install_hint(*plugins: str) -> str:
    """The command that installs core and these plugins, as in `install_hint("keras[backend]")`.

    `"core[parquet]"` asks for one of core's own extras.
    """
    origin = json.loads(importlib.metadata.distribution("onnxhub-core").read_text("direct_url.json") or "{}")
    wanted = {"core": ""} | {
        name: f"[{extra}" if extra else ""
        for name, _, extra in (p.removeprefix("onnxhub-").partition("[") for p in plugins)
    }
    words = [_requirement(origin, name, extra) for name, extra in wanted.items()]
    return shell_command("pip", "install", *words) + (
        "   (in a clone of onnxhub)" if any(w[0] == "." for w in words) else ""
    )


def modules_of(package: str, release: str) -> list[str]:
    """The modules whose version may be that of a package. The first that is imported counts."""
    if package == "keras" and release.startswith("2."):
        return ["tf_keras", "keras", "tensorflow"]
    return ["sklearn" if package == "scikit-learn" else package]


def installed_release(package: str) -> str | None:
    """The version of a package in this environment, or None."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def environment_command(releases: Mapping[str, str]) -> str:
    """The command that builds `source-env`, a new environment with these releases, as in `{"scikit-learn": "1.2.2"}`.

    It leaves the user's own environment as it is.
    """
    pythons: list[tuple[int, int]] = []
    companions: dict[str, None] = {}
    for package, release in releases.items():
        numbers = tuple(map(int, re.findall(r"\d{1,9}", release)))
        if suitable := [row for row in _ENVIRONMENTS.get(package, ()) if row[0] <= numbers]:
            _, python, beside = suitable[-1]
            pythons.append(python)
            companions.update(dict.fromkeys(name.format(minor=".".join(release.split(".")[:2])) for name in beside))
    version = "{}.{}".format(*min(pythons, default=sys.version_info[:2]))
    wanted = [f"{package}=={release}" for package, release in releases.items()]
    wanted += [name for name in companions if name not in releases]
    if sys.platform == "win32":
        create, pip = ["py", f"-{version}"], r"source-env\Scripts\pip"
    else:
        create, pip = [f"python{version}"], "source-env/bin/pip"
    return f"{shell_command(*create, '-m', 'venv', 'source-env')} && {shell_command(pip, 'install', *wanted)}"


def _requirement(origin: dict[str, str], name: str, extra: str) -> str:
    folder = "onnxhub-core" if name == "core" else f"plugins/onnxhub-{name}"
    url = origin.get("url", "")
    if "vcs_info" in origin:
        return f"onnxhub-{name}{extra} @ git+{url}#subdirectory={folder}"
    if url.startswith("file:"):
        beside = Path(url2pathname(urlparse(url).path)).parent
        for path in (*sorted(beside.glob(f"onnxhub_{name.replace('-', '_')}-*.whl"), reverse=True), beside / folder):
            if path.exists():
                return f"{path}{extra}"
    return f"./{folder}{extra}"


def missing_plugin(module: str) -> str | None:
    """What to tell someone whose model comes from this module, if its plugin is ours and is not installed."""
    if name := _PLUGINS.get(module.partition(".")[0]):
        try:
            importlib.metadata.distribution(f"onnxhub-{name}")
        except importlib.metadata.PackageNotFoundError:
            return f"needs the plugin onnxhub-{name}: {install_hint(*_NEEDED_BESIDE.get(name, [name]))}"
    return None


def missing_plugin_for_file(path: Path, zip_members: Sequence[str]) -> str | None:
    """The same for a file or folder that nobody has read, by a guess at whose it is."""
    if path.is_dir():
        modules = [module for mark, module in _FOLDER_MARKS.items() if (path / mark).exists()]
    elif not path.is_file():
        modules = ["pyspark"]  # a URI
    elif zip_members:
        modules = [module for mark, module in _ARCHIVE_MARKS.items() if any(mark in name for name in zip_members)]
    else:
        with path.open("rb") as file:
            head = file.read(512)
        modules = [module for mark, module in _CONTENT_MARKS.items() if mark in head]
        modules.append(_SUFFIXES.get(path.suffix, ""))
    return missing_plugin(modules[0]) if modules else None
