"""What a plugin is written with. Light to import: what needs the IR is imported when it is first named."""

import importlib
from typing import TYPE_CHECKING, Any

from onnxhub.limits import NESTING, check_archive, check_unpacked, read_description, read_json
from onnxhub.options import InputSpec, Options
from onnxhub.plugins.discovery import register, unregister
from onnxhub.plugins.hints import environment_command, install_hint
from onnxhub.plugins.hookspecs import API_VERSION, Claim, Description, Lowering, Option, Reference, hookimpl
from onnxhub.plugins.registry import Registry
from onnxhub.progress import quiet_stderr
from onnxhub.shell import shell_command

if TYPE_CHECKING:
    from onnxhub.loading.flatbuffer import FlatBuffer, FlatTable
    from onnxhub.loading.pickles.records import Pickled, Record
    from onnxhub.loading.trust import find_trusted, import_file
    from onnxhub.loading.weight_shards import read_weight_shards
    from onnxhub.plugins.scope import Scope

__all__ = [
    "API_VERSION",
    "NESTING",
    "Claim",
    "Description",
    "FlatBuffer",
    "FlatTable",
    "InputSpec",
    "Lowering",
    "Option",
    "Options",
    "Pickled",
    "Record",
    "Reference",
    "Registry",
    "Scope",
    "check_archive",
    "check_unpacked",
    "environment_command",
    "find_trusted",
    "hookimpl",
    "import_file",
    "install_hint",
    "quiet_stderr",
    "read_description",
    "read_json",
    "read_weight_shards",
    "register",
    "shell_command",
    "unregister",
]


_HOMES = {
    "FlatBuffer": "onnxhub.loading.flatbuffer",
    "FlatTable": "onnxhub.loading.flatbuffer",
    "Pickled": "onnxhub.loading.pickles.records",
    "Record": "onnxhub.loading.pickles.records",
    "Scope": "onnxhub.plugins.scope",
    "find_trusted": "onnxhub.loading.trust",
    "import_file": "onnxhub.loading.trust",
    "read_weight_shards": "onnxhub.loading.weight_shards",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
