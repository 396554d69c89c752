"""Finds the installed plugins and calls their hooks, so that a broken one harms no other."""

from __future__ import annotations

import dataclasses
import functools
import importlib.metadata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pluggy

from onnxhub.errors import OnnxHubError
from onnxhub.options import Options
from onnxhub.plugins import hookspecs
from onnxhub.plugins.hookspecs import API_VERSION, Description, Option
from onnxhub.progress import log

_CORE_OPTIONS = frozenset(item.name for item in dataclasses.fields(Options))


@dataclass
class Plugin:
    """One installed plugin. `fault` says why it cannot be used, if so."""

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
    """All plugins of this process."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("onnxhub")
        self._manager.add_hookspecs(hookspecs)
        self.found: dict[str, Plugin] = {}

    def discover(self) -> None:
        """Loads every installed plugin, and notes the fault of each that cannot be used."""
        for point in sorted(importlib.metadata.entry_points(group="onnxhub"), key=lambda point: point.name):
            plugin = Plugin(point.dist.name, point.dist.version) if point.dist else Plugin(point.name, "")
            key = f"{plugin.package}:{point.name}"
            self.found[key] = plugin
            try:
                plugin.fault = _core_conflict(point)
                if not plugin.fault:
                    self._admit(key, point.load())
            except (Exception, SystemExit) as error:
                _break(plugin, error)

    def add(self, implementation: object) -> None:
        key = f"script:{id(implementation)}"
        if key in self.found:
            return
        plugin = self.found[key] = Plugin("a script", "")
        self._admit(key, implementation)
        plugin.package = plugin.name
        if plugin.fault:
            del self.found[key]
            raise OnnxHubError(f"the plugin {plugin.name} is {plugin.fault}")

    def remove(self, implementation: object) -> None:
        self._manager.unregister(implementation)
        del self.found[f"script:{id(implementation)}"]

    def _admit(self, key: str, implementation: Any) -> None:
        plugin = self.found[key]
        description = implementation.onnxhub_describe()
        if description.api != API_VERSION:
            plugin.fault = f"built for API {description.api}, and this core has API {API_VERSION}"
        else:
            plugin.fault = self._option_clash(description)
        plugin.description = description
        if not plugin.fault:
            self._manager.register(implementation, key)

    def _option_clash(self, newcomer: Description) -> str | None:
        """Plugins may share an option if they take it in the same way. Only its help may differ."""
        for option in newcomer.options:
            if option.name in _CORE_OPTIONS:
                return f"in conflict with core over the option {option.name}"
            for description in self._descriptions():
                for other in description.options:
                    is_shared = dataclasses.replace(option, help=other.help) == other
                    if not is_shared and (option.name == other.name or set(flags_of(option)) & set(flags_of(other))):
                        return f"in conflict with the plugin {description.name} over the option {option.name}"
        return None

    def _descriptions(self) -> list[Description]:
        """Of the plugins that are in use."""
        in_use = (plugin for key, plugin in self.found.items() if self._manager.has_plugin(key))
        return [plugin.description for plugin in in_use if plugin.description]

    def ask(
        self, hook: str, crashes: list[tuple[Plugin, Exception]] | None = None, **arguments: Any
    ) -> Iterator[tuple[Plugin, Any]]:
        """Each plugin's answer, if it has one. The rest go on after one crashes.

        That one is marked as broken, unless `crashes` is there to take the error, whose cause may be the input.
        """
        for implementation in sorted(getattr(self._manager.hook, hook).get_hookimpls(), key=_turn):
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
        """The plugins' options by name. One that several share has the help of each."""
        options: dict[str, Option] = {}
        for description in self._descriptions():
            for option in description.options:
                earlier = options.setdefault(option.name, option)
                if option.help not in earlier.help:
                    options[option.name] = dataclasses.replace(option, help=f"{earlier.help} {option.help}")
        return options

    def faults(self) -> str:
        """An addition to a message that says nothing could do the job."""
        return "".join(f" (the plugin {p.name} is {p.fault})" for p in self.found.values() if p.fault)


def flags_of(option: Option) -> list[str]:
    """How the command line spells a plugin's option."""
    return list(option.flags) or [f"--{option.name.replace('_', '-')}"]


def _turn(implementation: pluggy.HookImpl) -> tuple[bool, bool]:
    """Between `tryfirst` and `trylast` hooks, plugins answer in the order in which they were found."""
    return not implementation.tryfirst, implementation.trylast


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
    """Removes a plugin that `register` has added."""
    plugins().remove(registry)
