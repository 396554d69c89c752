"""What the user has admitted with `--trust`, `--trust-all` and `--import`, and the objects behind admitted names."""

import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from onnxhub.errors import OnnxHubError, listing
from onnxhub.options import Options


@dataclass(frozen=True)
class Trust:
    """Who stands behind the names in one file."""

    vouched: Callable[[str, str], bool]
    """Whether a plugin vouches for a module's name."""
    modules: Sequence[str] = ()
    everything: bool = False
    own_files: Sequence[ModuleType] = ()

    def trusts(self, module: str, name: str) -> bool:
        """Whether the user has admitted the name."""
        named = any(f"{module}.".startswith(f"{trusted}.") for trusted in self.modules)
        return self.everything or named or self._own_file(module, name) is not None

    def find(self, module: str, name: str) -> Any:
        """The object behind an admitted name."""
        if (module, name) == ("builtins", "__main__"):
            # This is dill's name for the globals of the training script.
            return {key: value for file in self.own_files for key, value in vars(file).items()}
        found: Any = self._own_file(module, name) or importlib.import_module(module)
        outermost, *inner = name.split(".")
        if module == "__main__" and not hasattr(found, outermost):
            raise OnnxHubError(f"{name} was defined in the training script: give its code with --import FILE.py")
        found = getattr(found, outermost)
        for part in inner:
            # A dotted name is a nested class or a method. Through anything else it could reach any module.
            if not self.everything and (not isinstance(found, type) or part.startswith("__")):
                raise OnnxHubError(f"the file reaches through {module}.{name}, which no saved model does")
            found = getattr(found, part)
        return found

    def find_admitted(self, module: str, name: str) -> Any:
        """The object behind a name, or None if nobody stands behind the name or nothing here has it."""
        if module and (self.trusts(module, name) or self.vouched(module, name)):
            with contextlib.suppress(ImportError, AttributeError, OnnxHubError):
                return self.find(module, name)
        return None

    def _own_file(self, module: str, name: str) -> ModuleType | None:
        """The user's file that defines the name. What a file merely imports does not count."""
        for file in self.own_files:
            if module == "__main__" or module.rpartition(".")[2] == Path(str(file.__file__)).stem:
                found = vars(file).get(name.partition(".")[0])
                if getattr(found, "__module__", None) == file.__name__:
                    return file
        return None


def trust_of(options: Options, vouched: Callable[[str, str], bool]) -> Trust:
    """Runs the files that `--import` names."""
    return Trust(vouched, options.trust, options.trust_all, list(map(import_file, options.imports)))


def find_trusted(path: Path, names: Iterable[str], options: Options) -> dict[str, Any]:
    """The class or function behind each dotted name that a file uses, for a reader that restores objects itself.

    Unless `--import`, `--trust` or `--trust-all` admits them all, it refuses the file and imports none.
    """
    trust = trust_of(options, lambda module, name: False)
    parts = {dotted: dotted.rpartition(".")[::2] for dotted in sorted(names)}
    refused = [(dotted, way_out(module)) for dotted, (module, name) in parts.items() if not trust.trusts(module, name)]
    if refused:
        raise OnnxHubError(listing(f"{path} would run code that no installed plugin vouches for", refused))
    try:
        return {dotted: trust.find(module, name) for dotted, (module, name) in parts.items()}
    except (ImportError, AttributeError) as error:
        raise OnnxHubError(
            f"{path} needs code that is not here ({error}): install it, or use --import FILE.py"
        ) from error


def way_out(module: str) -> str:
    """How the user can admit a module's names."""
    package = module.partition(".")[0]
    if module == "__main__":
        return "defined in the training script: give its code with --import FILE.py"
    if not package or package in sys.stdlib_module_names:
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
