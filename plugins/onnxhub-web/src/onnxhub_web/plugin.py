"""The entry point. Every onnxhub command imports it, so it imports no framework."""

import importlib
import sys
from collections.abc import Callable, Collection
from typing import Any

from onnxhub.plugins import Registry

_MODULES = {"flask": "onnxhub_web.flask_views", "fastapi": "onnxhub_web.fastapi_endpoints"}

registry = Registry("web", api=1, lazy_rules=_MODULES)


@registry.handler
def handler(function: Callable[..., Any], names: Collection[str]) -> Any:
    modules = [importlib.import_module(module) for package, module in _MODULES.items() if package in sys.modules]
    return next((found for module in modules if (found := module.handler_for(function, names))), None)
