"""Decides which names a pickle may use, and finds the objects behind them."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from onnxhub.errors import OnnxHubError, listing
from onnxhub.loading.admitted import is_admitted
from onnxhub.plugins.hints import missing_plugin


@dataclass
class Trust:
    """What one load may use, and the names that it has refused so far."""

    vouched: Callable[[str, str], bool]
    modules: Sequence[str]
    everything: bool
    own: Sequence[ModuleType]
    refused: dict[tuple[str, str], None] = field(default_factory=dict)

    def admits(self, module: str, name: str) -> bool:
        """Whether the name may be used. A refusal is recorded, and imports nothing."""
        if self.trusts(module, name) or is_admitted(module, name) or self.vouched(module, name):
            return True
        self.refused[module, name] = None
        return False

    def trusts(self, module: str, name: str) -> bool:
        """Whether the user has admitted the name."""
        named = any(f"{module}.".startswith(f"{trusted}.") for trusted in self.modules)
        return self.everything or named or self.own_module(module, name) is not None

    def own_module(self, module: str, name: str) -> ModuleType | None:
        """The user's file that defines the name. What a file merely imports does not count."""
        for file in self.own:
            if module == "__main__" or module.rpartition(".")[2] == Path(str(file.__file__)).stem:
                found = vars(file).get(name.partition(".")[0])
                if getattr(found, "__module__", None) == file.__name__:
                    return file
        return None

    def find(self, module: str, name: str) -> Any:
        """The object behind an admitted name."""
        found: Any = self.own_module(module, name) or importlib.import_module(module)
        for depth, part in enumerate(name.split(".")):
            # A dotted name is a nested class or a method. Through anything else it could reach any module.
            if depth and not self.everything and (not isinstance(found, type) or part.startswith("__")):
                raise OnnxHubError(f"the file reaches through {module}.{name}, which no saved model does")
            if module == "__main__" and not depth and not hasattr(found, part):
                raise OnnxHubError(f"{name} was defined in the training script: give its code with --import FILE.py")
            found = getattr(found, part)
        return found

    def raise_refusals(self, path: Path) -> None:
        """Raises one error for all the names that were refused, if any."""
        for module, _ in self.refused:
            if hint := missing_plugin(module):
                raise OnnxHubError(f"{path} {hint}")
        if self.refused:
            rows = [(f"{module}.{name}", _way_out(module)) for module, name in self.refused]
            raise OnnxHubError(listing(f"{path} would run code that no installed plugin vouches for", rows))


def _way_out(module: str) -> str:
    package = module.partition(".")[0]
    if module == "__main__":
        return "defined in the training script: give its code with --import FILE.py"
    if package in sys.stdlib_module_names or package in ("cloudpickle", "dill"):
        return "if you trust whoever made the file, use --trust-all"
    return f"if you trust it, use --trust {package}, or --import FILE.py for your own code"


def import_file(path: Path) -> ModuleType:
    """Runs a file of the user's as a module, as an import beside it would."""
    if not path.is_file():
        raise OnnxHubError(f"--import {path}: no such file")
    path = path.resolve()
    name = path.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        loaded = sys.modules.get(name)
        if loaded is not None and getattr(loaded, "__file__", None) == str(path):
            return loaded
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise OnnxHubError(f"--import {path}: not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise OnnxHubError(
            f"--import {path} failed with {type(error).__name__}: {error}. "
            'The whole file is run, so keep any training under `if __name__ == "__main__":`'
        ) from error
    finally:
        sys.path.remove(str(path.parent))
    return module
