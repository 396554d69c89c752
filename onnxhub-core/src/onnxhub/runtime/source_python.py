"""Runs the source model in the Python that `--source-python` names, through the script `worker`."""

from __future__ import annotations

import functools
import inspect
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from onnxhub.context import SavedFile
from onnxhub.errors import OnnxHubError, UsageError
from onnxhub.plugins.hints import environment_command
from onnxhub.plugins.scope import Scope
from onnxhub.progress import step
from onnxhub.runtime import worker


class SourceModel:
    """Stands for a model in another Python. Any method of it takes and gives arrays, frames and plain values."""

    def __init__(self, python: Path) -> None:
        self._python = python
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        try:
            # With -E, this environment's PYTHONPATH does not reach the other.
            command = [str(python), "-E", worker.__file__]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        except OSError as error:
            self._log.close()
            raise UsageError(f"--source-python {python} cannot be run: {error.strerror}") from error
        weakref.finalize(self, _stop, self._process, self._log)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def _call(self, method: str, *arguments: object) -> Any:
        return self.request((method, arguments))

    def request(self, message: object) -> Any:
        """Sends the worker one request, and gives its result or raises its error."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            worker.send(self._process.stdin, message)
            result, error = worker.receive(self._process.stdout)
        except (EOFError, OSError) as lost:
            raise OnnxHubError(f"{self._python} has stopped: {self._last_words()}") from lost
        if error is not None:
            raise OnnxHubError(error)
        return result

    def _last_words(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:300] if lines else f"its exit status is {status}"


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    process.communicate()
    log.close()


def own_contributions(model: object, ask: Callable[[Any, Any], object], rows: object) -> Any:
    """What `ask` gives for the model's last estimator, in whichever Python the model is."""
    if isinstance(model, SourceModel):
        return model.request((worker.EXPLAIN, ((Path(inspect.getfile(ask)), ask.__name__), rows)))
    return worker.explain(model, ask, rows)


def source_model(scope: Scope, opener: Callable[..., object] | None = None, *arguments: object) -> Any:
    """The saved model in the Python that `--source-python` names, or None without that option.

    Calling a method of the result calls it there. With no `opener`, the model is the object in the file's pickle.
    Otherwise it is `opener(saved, *arguments)`, where `saved` is that object or, for any other file, its path.
    The opener's file is run there by itself, so it may import only the framework and NumPy, and must suit Python 3.7.
    """
    saved, python = scope.saved_file, scope.options.source_python
    if python is None or saved is None or (opener is None and saved.checked_pickle is None):
        return None
    step(f"opening {saved.path.name} in {python}")
    model = SourceModel(_program(python))
    request = {
        "own_files": [file.resolve() for file in scope.options.imports],
        "path": saved.path.resolve(),
        "pickle": saved.checked_pickle and saved.checked_pickle(worker.take_apart),
        "opener": opener and (Path(inspect.getfile(opener)), opener.__name__),
        "arguments": arguments,
    }
    try:
        saved.source_modules = model.request(request)
    except OnnxHubError as error:
        raise OnnxHubError(_cannot_open(saved, python, error)) from error
    return model


def _program(python: Path) -> Path:
    """The option may name a program, one on the PATH, or an environment's folder."""
    for candidate in (python / "bin" / "python", python / "Scripts" / "python.exe", python / "python.exe", python):
        if candidate.is_file():
            return candidate.absolute()
    if found := shutil.which(python):
        return Path(found)
    raise UsageError(f"--source-python {python}: no such program. Name an environment's python, or its folder")


def _cannot_open(saved: SavedFile, python: Path, error: OnnxHubError) -> str:
    message = f"{python} cannot open {saved.path.name}: {' '.join(str(error).split())[:300]}"
    if saved.releases:
        message += f"\n  this builds an environment for it: {environment_command(saved.releases)}"
    return message
