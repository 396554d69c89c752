"""What the plugins of boosting libraries share: a model that we read ourselves, and its library as the reference."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from onnxhub.errors import OnnxHubError, UnsupportedError
from onnxhub.ir.shapes import width_of
from onnxhub.ir.types import TableType, TensorType
from onnxhub.plugins import install_hint
from onnxhub.runtime.isolation import survives

# Leaving out scikit-learn and pandas makes a library's import several times faster.
_PREAMBLE = """
import sys
sys.modules.update(sklearn=None, pandas=None)
content = sys.stdin.buffer.read()
"""
_MALFORMED = (OnnxHubError, ValueError, TypeError, IndexError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class BoosterLibrary:
    """A library whose native code may crash on a damaged model, or on a sound one from another release."""

    name: str
    """As in `XGBoost`."""
    package: str
    """The name of its module, of its plugin, and of that plugin's extra which installs it."""
    trial: str
    """Python statements that have the library load the bytes `content`."""

    @property
    def module(self) -> ModuleType:
        """The library itself, imported when it is first asked for."""
        return importlib.import_module(self.package)

    def why_absent(self) -> str:
        """How to install the library, or nothing if it is installed."""
        if importlib.util.find_spec(self.package):
            return ""
        return f"{self.name} is not installed: {install_hint(f'{self.package}[{self.package}]')}"

    def can_load(self, content: bytes) -> bool:
        """Tries a model in another process, where a crash does no harm."""
        return survives(_PREAMBLE + self.trial, content)

    @contextlib.contextmanager
    def reading(self, title: object) -> Iterator[None]:
        """Around a plugin's own reader. Whatever it stumbles over becomes a message that calls the model damaged."""
        try:
            yield
        except UnsupportedError:
            raise
        except KeyError as error:
            raise self._damaged(title, f"it lacks {error}") from error
        except _MALFORMED as error:
            raise self._damaged(title, str(error)) from error

    def _damaged(self, title: object, reason: str) -> OnnxHubError:
        return OnnxHubError(f"{title} is a damaged {self.name} model: {reason}. Save or copy it again")


class CheckedBooster:
    """Stands in for a library's booster, which is loaded only when it is first used and has passed a trial.

    A subclass implements `why_not_loadable` and `load`. Any attribute that it lacks is that of the real booster.
    """

    def why_not_loadable(self) -> str:
        """Why the installed library cannot give this model's answers, or nothing if it can."""
        raise NotImplementedError

    def load(self) -> Any:
        """The library's own booster."""
        raise NotImplementedError

    @functools.cached_property
    def obstacle(self) -> str:
        """What `why_not_loadable` gave, which is asked once."""
        return self.why_not_loadable()

    @functools.cached_property
    def native(self) -> Any:
        """What `load` gave. Raises `UnsupportedError` if there is an obstacle, so that verification can name it."""
        if self.obstacle:
            raise UnsupportedError(self.obstacle)
        return self.load()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(type(self), name):
            raise AttributeError(name)
        return getattr(self.native, name)


def check_feature_count(trained_on: int, given: TensorType | TableType | int | None) -> None:
    """Refuses an input, given by its type or its width, that has other columns than the model was trained on."""
    width = given if isinstance(given, int) else width_of(given)
    if width is not None and width != trained_on:
        raise UnsupportedError(f"it was trained on {trained_on} features, and gets {width}")
