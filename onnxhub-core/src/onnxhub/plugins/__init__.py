"""What a plugin is written with. Light to import: `Scope` alone brings in the IR, when it is first named."""

from typing import TYPE_CHECKING, Any

from onnxhub.limits import NESTING, check_unpacked
from onnxhub.options import InputSpec, Options
from onnxhub.plugins.discovery import register, unregister
from onnxhub.plugins.hints import install_hint
from onnxhub.plugins.hookspecs import API_VERSION, Claim, Description, Lowering, Option, Reference, hookimpl
from onnxhub.plugins.registry import Registry

if TYPE_CHECKING:
    from onnxhub.plugins.scope import Scope

__all__ = [
    "API_VERSION",
    "NESTING",
    "Claim",
    "Description",
    "InputSpec",
    "Lowering",
    "Option",
    "Options",
    "Reference",
    "Registry",
    "Scope",
    "check_unpacked",
    "hookimpl",
    "install_hint",
    "register",
    "unregister",
]


def __getattr__(name: str) -> Any:
    if name != "Scope":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from onnxhub.plugins.scope import Scope

    return Scope
