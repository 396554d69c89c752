"""Has Keras itself load a saved model: to compare answers, and to reach the custom code that a file only names."""

import contextlib
import importlib
import importlib.metadata
import importlib.util
import json
import math
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxhub import OnnxHubError
from onnxhub.plugins import Options, import_file, install_hint, quiet_stderr
from onnxhub_keras.network import parse_version
from onnxhub_keras.releases import RENAMED_CLASSES, drop_saved_training_defaults
from onnxhub_keras.sources.files import SavedModel
from onnxhub_keras.trust import foreign_modules, why_untrusted

_BACKENDS = ("tensorflow", "jax", "torch")


def _has(package: str) -> bool:
    return sys.modules[package] is not None if package in sys.modules else importlib.util.find_spec(package) is not None


def installed_version(package: str) -> tuple[int, ...]:
    if version := getattr(sys.modules.get(package), "__version__", None):
        return parse_version(version)
    try:
        return parse_version(importlib.metadata.version(package))
    except importlib.metadata.PackageNotFoundError:
        return ()


def package_for(saved: SavedModel) -> str:
    """Keras 3 reads few of Keras 2's files, and gives some of their options another meaning."""
    is_legacy = parse_version(saved.version) < (3,)
    return "tf_keras" if is_legacy and installed_version("keras")[:1] != (2,) else "keras"


def why_not_loadable(saved: SavedModel, options: Options) -> str | None:
    """Why Keras cannot or may not load this file here."""
    if saved.tfjs_weights is not None:
        return "TF.js does not run in Python: record its answers for a sample, and give them with --expected"
    if found := why_untrusted(saved.config, options):
        return found
    if package_for(saved) == "tf_keras":
        return None if _has("tf_keras") else f"Keras 2 is not installed: {install_hint('keras[keras2]')}"
    if not _has("keras") or not any(map(_has, _BACKENDS)):
        return f"Keras is not installed with a backend: {install_hint('keras[verify]')}"
    if parse_version(saved.version) >= (3,) > installed_version("keras"):
        return f"it needs Keras 3: {install_hint('keras[verify]')}"
    return None


@contextlib.contextmanager
def _environment(**values: str) -> Iterator[None]:
    added = {name: value for name, value in values.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


def _imported(package: str) -> Any:
    if package in sys.modules:
        return sys.modules[package]
    # Keras would insist on TensorFlow, even where another backend is at hand.
    backend = {} if _has("tensorflow") else {"KERAS_BACKEND": next(filter(_has, _BACKENDS))}
    with _environment(TF_CPP_MIN_LOG_LEVEL="3", **backend), quiet_stderr():
        module = importlib.import_module(package)
        if tensorflow := sys.modules.get("tensorflow"):
            tensorflow.constant(0)  # It looks for devices, and talks about it, on first use.
        return module


def user_objects(options: Options) -> dict[str, Any]:
    """The classes and functions that the files given with --import define."""
    return {
        name: value
        for module in map(import_file, options.imports)
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    }


def _lambda_globals(keras: Any, options: Options) -> dict[str, Any]:
    """A file holds a Lambda's code without the globals that it reads. Modules go by their usual names."""
    usual = {"keras": keras, "K": keras.backend, "ops": getattr(keras, "ops", None), "np": np, "math": math}
    usual["tf"] = sys.modules.get("tensorflow")
    own = {name: value for module in map(import_file, options.imports) for name, value in vars(module).items()}
    return {name: value for name, value in (usual | own).items() if value is not None and not name.startswith("__")}


@contextlib.contextmanager
def _lambdas_see(keras: Any, names: dict[str, Any]) -> Iterator[None]:
    """Keras 2 and Keras 3 each rebuild a Lambda through one function."""
    utilities = (f"{keras.__name__}.src.utils.{name}" for name in ("python_utils", "generic_utils"))
    owner: Any = next((sys.modules[name] for name in utilities if hasattr(sys.modules.get(name), "func_load")), None)
    if owner is None:
        yield
        return
    real = owner.func_load

    def func_load(code: Any, defaults: Any = None, closure: Any = None, globs: Any = None) -> Any:
        return real(code, defaults, closure, (globs or {}) | names)

    owner.func_load = func_load
    try:
        yield
    finally:
        owner.func_load = real


def load_for_a_chain(saved: SavedModel, options: Options) -> Any:
    if obstacle := why_not_loadable(saved, options):
        raise OnnxHubError(f"in a chain or with --labels, Keras must load {saved.path.name}, but {obstacle}")
    return load_with_keras(saved, options)


def load_with_keras(saved: SavedModel, options: Options) -> Any:
    """The caller has checked that there is nothing in `why_not_loadable`."""
    try:
        keras = _imported(package_for(saved))
        for module in foreign_modules(saved.config) - {"__main__"}:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        with warnings.catch_warnings(action="ignore"), _lambdas_see(keras, _lambda_globals(keras, options)):
            return _load(keras, saved, user_objects(options), options.trust_all)
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ or cause.__context__:
            cause = cause.__cause__ or cause.__context__ or cause
        text = (str(cause).strip() or type(cause).__name__).splitlines()[0]
        raise OnnxHubError(f"Keras cannot load {saved.path.name}: {text[:200]}") from error


def _load(keras: Any, saved: SavedModel, objects: dict[str, Any], trusted: bool) -> Any:
    renamed = {old: getattr(keras.layers, new) for old, new in RENAMED_CLASSES.items() if hasattr(keras.layers, new)}
    objects = renamed | objects
    if saved.is_json:
        if parse_version(saved.version) < (3,):
            model = keras.models.model_from_json(json.dumps(saved.config), objects)
        else:
            model = keras.saving.deserialize_keras_object(saved.config, objects, safe_mode=not trusted)
    else:
        model = keras.models.load_model(str(saved.path), objects, compile=False, safe_mode=not trusted)
    if saved.weights_path:
        model.load_weights(str(saved.weights_path))
    for layer in getattr(model, "submodules", ()):
        if type(layer).__name__ == "Discretization":
            layer.finalize_state()  # Keras 2 forgets this for a .keras file, and then has no boundaries.
    drop_saved_training_defaults(model, parse_version(saved.version))
    return model
