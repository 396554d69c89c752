"""Reads PyTorch's files. A checkpoint is read as data, with the names that we or the user admit."""

import argparse
import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from onnxhub import OnnxHubError, UsageError
from onnxhub.plugins import Options, find_trusted
from onnxhub_torch.messages import first_line, quiet
from onnxhub_torch.pickles import layers_and_activations
from onnxhub_torch.plugin import Format, weights_alone

_OLD_MODULE = b"(X\x06\0\0\0moduleq"
"""How the old format starts the record of a module's class."""


def read_model(path: Path, kind: Format, options: Options) -> object:
    """A module, an exported program, or a checkpoint's dict that holds a module."""
    if options.plugin.get("weights"):
        raise UsageError(f"--weights goes with a class, as in net.py:Net, and {path} is a saved model: drop it")
    if kind == "checkpoint":
        content = read_checkpoint(path, kind, options)
        if isinstance(content, Mapping) and not any(isinstance(x, torch.nn.Module) for x in content.values()):
            raise weights_alone(path)
        return content
    if kind == "program" and path.suffix != ".pt2" and not options.trust_all:
        raise OnnxHubError(
            f"{path} is an exported program, which can run code when it is loaded: "
            "if you trust it, give it the suffix .pt2, or use --trust-all"
        )
    with _reading(path), path.open("rb") as file:
        if kind == "script":
            return torch.jit.load(file, map_location="cpu")
        return torch.export.load(file)


def read_checkpoint(path: Path, kind: Format, options: Options) -> Any:
    """What `torch.save` or safetensors has written."""
    with _reading(path):
        if kind == "safetensors":
            return safetensors.torch.load_file(path)
        admitted = layers_and_activations() | _plain_data()
        if zipfile.is_zipfile(path):
            used = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            admitted |= find_trusted(path, set(used) - admitted.keys(), options)
        elif options.trust_all:  # the old format does not list what it uses
            return torch.load(path, map_location="cpu", weights_only=False)
        elif _OLD_MODULE in path.read_bytes():
            raise OnnxHubError(
                f"{path} is a whole module in the format before PyTorch 1.6, which can run code: "
                "if you trust it, use --trust-all"
            )
        with torch.serialization.safe_globals([(found, name) for name, found in admitted.items()]):
            return torch.load(path, map_location="cpu", weights_only=True)


def _plain_data() -> dict[str, Any]:
    """What training scripts save beside the weights, such as the best score and their arguments."""
    scalar = np.float64(0).__reduce__()[0]
    found: dict[str, Any] = {"argparse.Namespace": argparse.Namespace, "numpy.dtype": np.dtype}
    found |= {f"numpy.{core}.multiarray.scalar": scalar for core in ("core", "_core")}
    for code in "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]:
        kind = type(np.dtype(code))
        found[f"numpy.dtypes.{kind.__name__}"] = kind
    return found


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with quiet():
            yield
    except OnnxHubError:
        raise
    except Exception as error:
        raise OnnxHubError(
            f"PyTorch {torch.__version__} cannot read {path} ({first_line(error)}): "
            "copy it again, or save it with this release"
        ) from error
