"""Finds code that another version of Python pickled. Running its bytecode could crash the process."""

import opcode
import sys
from typing import Any

from onnxhub.errors import OnnxHubError
from onnxhub.loading.pickles.records import Pickled, Record

_OLD_LAYOUTS = {15: "Python 3.7 or earlier", 16: "Python 3.8, 3.9 or 3.10"}
"""By the number of arguments that a code object takes."""


def check_bytecode(pickled: Pickled) -> None:
    """Refuses a file with a function that cloudpickle or dill saved under another Python."""
    for record in pickled.records():
        arguments = _code_arguments(record)
        if arguments is None:
            continue
        instructions = next(argument for argument in arguments if isinstance(argument, bytes))
        if len(arguments) in _OLD_LAYOUTS or not _is_this_pythons(instructions):
            other = _OLD_LAYOUTS.get(len(arguments), "another version of Python")
            raise OnnxHubError(
                f"{pickled.path} holds code that {other} pickled, and Python {sys.version_info.major}."
                f"{sys.version_info.minor} cannot run it: in the environment that saved it, put that code into a file "
                "as named functions, save the model with joblib, and convert it with --import FILE.py"
            )


def _code_arguments(record: Record) -> tuple[Any, ...] | None:
    """The arguments of a code object, if the record is one."""
    if record.dotted == "dill._dill._create_code":
        # Newer releases of dill put a table of line numbers first.
        return record.args if isinstance(record.args[0], int) else record.args[1:]
    if record.dotted == "types.CodeType" and record.kind == "call":
        return record.args
    if record.callee is not None and any(isinstance(name, str) and name == "CodeType" for name in record.callee.args):
        return record.args
    return None


def _is_this_pythons(instructions: bytes) -> bool:
    """Each version numbers its operations in its own way, and follows them with its own counts of empty words."""
    caches = opcode._inline_cache_entries  # type: ignore[attr-defined]
    if isinstance(caches, list):
        caches = dict(zip(opcode.opname, caches, strict=False))
    names = [opcode.opname[number] for number in instructions[::2]]
    expected: list[str] = []
    for name in names:
        if name != "CACHE":
            expected += [name] + ["CACHE"] * caches.get(name, 0)
    return names == expected and "RESUME" in names and not any(name.startswith("<") for name in names)
