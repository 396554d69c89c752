"""Runs a library's function on constants, and freezes nothing into the file that would differ later."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import io
import os
import random
import sys
import tempfile
import traceback
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from onnxhub.trace.flow.state import running
from onnxhub.trace.interpreter.arguments import is_users, package_of
from onnxhub.trace.values.unknown import Unknown, unknown

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_SEEDED = ("default_rng", "RandomState", "Random", "SeedSequence", "PCG64", "MT19937", "Philox", "SFC64")
_RANDOM_MODULES = ("random", "numpy.random", "secrets")
_CHANGING = {
    **dict.fromkeys(("uuid1", "uuid4", "uuid7", "urandom"), "draws at random"),
    **dict.fromkeys(("now", "today", "utcnow", "time", "time_ns"), "reads the clock"),
    **dict.fromkeys(
        ("perf_counter", "perf_counter_ns", "monotonic", "monotonic_ns", "process_time"), "reads the clock"
    ),
}
_CHANGING_MODULES = ("time", "datetime", "uuid", "os", "posix", "nt")
_SERVICES = """sqlite3 _sqlite3 psycopg psycopg2 pymysql MySQLdb mysql pymongo redis sqlalchemy duckdb cassandra
elasticsearch requests httpx aiohttp urllib3 socket http smtplib boto3 botocore grpc kafka subprocess jinja2"""
_EVENTS = {
    **dict.fromkeys(("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"), "uses the network"),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), "starts a program"),
    **dict.fromkeys(("os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.truncate"), "changes files"),
    "sqlite3.connect": "uses a database",
    "builtins.input": "asks for input",
}
_WRITING = os.O_WRONLY | os.O_RDWR
_KNOWN_PURE = ("builtins", "numpy", "pandas", "polars", "scipy", "re", "math", "json", "collections", "os", "posixpath")

_WATCHED = contextvars.ContextVar[list[str] | None]("effects", default=None)


class Effect(BaseException):
    """Stops a call that reaches outside. No library's `except Exception` catches it."""


def title_of(function: object) -> str:
    """Such as `numpy.where` or `str.swapcase`."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, types.MethodDescriptorType):
        return f"{function.__objclass__.__name__}.{name}"
    if owner is not None and not isinstance(owner, types.ModuleType):
        return f"{(owner if isinstance(owner, type) else type(owner)).__name__}.{name}"
    package = package_of(function).lstrip("_")
    if package in ("", "None", "builtins"):
        return name
    return f"{package}.{name}"


def smaller_function() -> str:
    """For a refusal: names a function of the user's that the running ones call, and that itself calls a model."""
    running_now = [getattr(activation, "function", None) for activation in running().activations]
    for caller in filter(is_users, reversed(running_now)):
        known = inspect.getclosurevars(caller)
        for helper in filter(is_users, (*known.nonlocals.values(), *known.globals.values())):
            if helper not in running_now and any(name.startswith("predict") for name in helper.__code__.co_names):
                return f", such as {helper.__name__}"
    return ""


def is_loader(function: object) -> bool:
    """What it gives is a constant of the file. It may time itself, and unpack into a folder of its own."""
    return getattr(function, "__name__", "").startswith(("load", "read_", "from_pretrained", "__import__"))


def service_of(function: object) -> str | None:
    """The package, if it is the client of a database, a network or a template engine."""
    owner = getattr(function, "__self__", None)
    is_method = owner is not None and not isinstance(owner, types.ModuleType)
    package = package_of(type(owner) if is_method else function)
    return package if package in _SERVICES.split() else None


def writes_to_file(function: Any) -> bool:
    """Whether it is `write` or `writelines` of a real file."""
    owner = getattr(function, "__self__", None)
    is_file = isinstance(owner, io.IOBase) and not isinstance(owner, io.StringIO | io.BytesIO)
    return is_file and function.__name__.startswith("write")


def changing_result(function: object, arguments: tuple[object, ...], options: dict[str, object]) -> Unknown | None:
    """What a call gives whose result differs from one time to the next."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    module = str(getattr(function, "__module__", "") or "")
    if isinstance(owner, _GENERATORS):
        # A generator that the code seeds in each call gives the same numbers in each.
        if running().heap.is_new(owner) and not running().is_in_row:
            return None
        is_global = owner is getattr(random.random, "__self__", None) or owner is np.random.rand.__self__  # type: ignore[attr-defined]
        prefix = type(owner).__name__
        if is_global:
            prefix = "random" if isinstance(owner, random.Random) else "numpy.random"
        return _draw(f"{prefix}.{name}")
    if module.startswith(_RANDOM_MODULES) and name in _SEEDED:
        is_seeded = any(seed is not None for seed in (*arguments, *options.values()))
        if is_seeded:
            return None
        return _draw(f"{module.removesuffix('._generator')}.{name} without a seed")
    if module in _RANDOM_MODULES and not isinstance(function, type):
        return _draw(f"{module}.{name}")
    if name in _CHANGING and (module in _CHANGING_MODULES or isinstance(owner, type)):
        if "random" in _CHANGING[name]:
            return _draw(title_of(function))
        return _clock(title_of(function))
    return None


def _draw(title: str) -> Unknown:
    return unknown(f"{title} draws at random, so no file can give the same answers: draw in fit, or not at all")


def _clock(title: str) -> Unknown:
    return unknown(f"{title} reads the clock in a way that cannot be traced: use datetime.now() or time.time()")


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    """Python's audit hook. It does nothing outside `effects_stopped`."""
    allowed = _WATCHED.get()
    if allowed is None:
        return
    effect = _EVENTS.get(event)
    if event == "open" and arguments[2] & _WRITING and arguments[0] != os.devnull:
        effect = "changes files"
    if effect is not None and effect not in allowed and not _is_importing():
        raise Effect(effect)


def _is_importing() -> bool:
    """A module that is imported on first use may write its bytecode, or ask the system about itself."""
    return any(frame.filename.startswith("<frozen importlib") for frame in traceback.extract_stack())


@functools.cache
def _listen() -> None:
    """Adds the audit hook, once, since none can be taken off again."""
    # The first call writes a file to try each folder. Libraries make it on their way to reading.
    with contextlib.suppress(OSError):
        tempfile.gettempdir()
    sys.addaudithook(_audit)


@contextlib.contextmanager
def effects_stopped(function: object) -> Iterator[None]:
    """Raises `Effect` from within the call, before it has written or sent anything."""
    _listen()
    allowed = ["changes files", "starts a program"] if is_loader(function) else []
    token = _WATCHED.set(allowed)
    try:
        yield
    finally:
        _WATCHED.reset(token)


def watched(function: object, call: Callable[[], object]) -> object:
    """The result of a call, unless another package's Python code has read the clock or drawn at random for it."""
    inner = getattr(function, "__func__", function)
    if not isinstance(inner, types.FunctionType) or package_of(inner) in _KNOWN_PURE or is_loader(function):
        return call()
    found: list[Unknown] = []

    def watch(frame: types.FrameType, event: str, called: object) -> None:
        if event == "c_call" and not found and not frame.f_globals.get("__name__", "").startswith("logging"):
            found.extend(filter(None, [changing_result(called, (), {})]))

    earlier = sys.getprofile()
    sys.setprofile(watch)
    try:
        result = call()
    finally:
        sys.setprofile(earlier)
    if found and result is not None and not hasattr(result, "predict") and not _is_importing():
        return unknown(f"{title_of(function)} gives another result each time: {found[0].cause}")
    return result
