"""Finds the installed plugins and calls their hooks, so that a broken one harms no other."""

from __future__ import annotations

import functools
import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pluggy

from onnxhub.errors import OnnxHubError
from onnxhub.plugins import hookspecs
from onnxhub.plugins.hookspecs import API_VERSION, Description, Option
from onnxhub.progress import log


@dataclass
class Plugin:
    package: str
    version: str
    description: Description | None = None
    fault: str | None = None

    @property
    def name(self) -> str:
        return self.description.name if self.description else self.package

    def count_converters(self) -> int:
        """Imports all of the plugin, which shows whether it is broken further in."""
        try:
            return self.description.count_converters() if self.description and not self.fault else 0
        except Exception as error:
            _break(self, error)
            return 0


class Plugins:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("onnxhub")
        self._manager.add_hookspecs(hookspecs)
        self.found: dict[str, Plugin] = {}

    def discover(self) -> None:
        for point in sorted(importlib.metadata.entry_points(group="onnxhub"), key=lambda point: point.name):
            plugin = Plugin(*((point.dist.name, point.dist.version) if point.dist else (point.name, "")))
            self.found[key := f"{plugin.package}:{point.name}"] = plugin
            try:
                plugin.fault = _core_conflict(point)
                if not plugin.fault:
                    self._admit(key, point.load())
            except (Exception, SystemExit) as error:
                _break(plugin, error)

    def add(self, implementation: object) -> None:
        key = f"script:{id(implementation)}"
        if key not in self.found:
            self.found[key] = plugin = Plugin("a script", "")
            self._admit(key, implementation)
            plugin.package = plugin.name
            if plugin.fault:
                raise OnnxHubError(f"the plugin {plugin.name} is {plugin.fault}")

    def remove(self, implementation: object) -> None:
        self._manager.unregister(implementation)
        del self.found[f"script:{id(implementation)}"]

    def _admit(self, key: str, implementation: Any) -> None:
        plugin = self.found[key]
        description = implementation.onnxhub_describe()
        if description.api == API_VERSION:
            self._manager.register(implementation, key)
        else:
            plugin.fault = f"built for API {description.api}, and this core has API {API_VERSION}"
        plugin.description = description

    def ask(
        self, hook: str, crashes: list[tuple[Plugin, Exception]] | None = None, **arguments: Any
    ) -> Iterator[tuple[Plugin, Any]]:
        """Each plugin's answer, if it has one. The rest go on after one crashes.

        That one is marked as broken, unless `crashes` is there to take the error, whose cause may be the input.
        """
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            plugin = self.found[implementation.plugin_name]
            try:
                answer = implementation.function(*(arguments[name] for name in implementation.argnames))
            except OnnxHubError:
                raise
            except Exception as error:
                if crashes is None:
                    _break(plugin, error)
                else:
                    crashes.append((plugin, error))
            else:
                if answer is not None:
                    yield plugin, answer

    def options(self) -> dict[str, Option]:
        working = (plugin.description for key, plugin in self.found.items() if self._manager.has_plugin(key))
        return {option.name: option for description in working if description for option in description.options}

    def faults(self) -> str:
        """An addition to a message that says nothing could do the job."""
        return "".join(f" (the plugin {p.name} is {p.fault})" for p in self.found.values() if p.fault)


def _break(plugin: Plugin, error: BaseException) -> None:
    plugin.fault = f"broken: {type(error).__name__}: {error}"
    log.debug("the plugin %s failed", plugin.package, exc_info=error)


def _core_conflict(point: importlib.metadata.EntryPoint) -> str | None:
    from packaging.requirements import Requirement

    core = importlib.metadata.version("onnxhub-core")
    texts = (point.dist.requires if point.dist else None) or ()
    for wanted in (Requirement(text) for text in texts if text.startswith("onnxhub")):
        if wanted.name.replace("_", "-") == "onnxhub-core" and not wanted.specifier.contains(core, prereleases=True):
            return f"built for core {wanted.specifier}, and this is core {core}"
    return None


@functools.cache
def plugins() -> Plugins:
    found = Plugins()
    found.discover()
    return found


def register(registry: object) -> None:
    """Adds a plugin from a script, with no package."""
    plugins().add(registry)


def unregister(registry: object) -> None:
    plugins().remove(registry)
