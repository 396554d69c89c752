"""`onnxhub serve`: runs the very app that `package --for http` writes, from a folder that lasts as long."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
import tempfile
from pathlib import Path

from onnxhub.errors import OnnxHubError
from onnxhub.plugins.hints import install_hint
from onnxhub.serving.packaging import write_package


def serve(path: Path, host: str, port: int) -> None:
    """Until SIGTERM or Ctrl-C."""
    if not all(map(importlib.util.find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise OnnxHubError(f"serving needs Starlette and uvicorn: {install_hint('core[serve]')}")
    # To be stopped is how a service ends, and no error.
    with contextlib.suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="onnxhub-") as parent:
        folder = Path(parent, "service")
        write_package(path, "http", folder)
        sys.path.insert(0, str(folder))
        importlib.import_module("app").serve(host, port)
