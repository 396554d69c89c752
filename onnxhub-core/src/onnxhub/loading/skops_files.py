"""Reads skops files, against the same allow-list as pickles."""

import contextlib
import json
import sys
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from onnxhub.errors import OnnxHubError
from onnxhub.limits import check_archive
from onnxhub.loading.trust import Trust
from onnxhub.plugins.hints import install_hint


def is_skops(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                return False
            with zipfile.ZipFile(file) as archive:
                return "schema.json" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return False


def load_skops(path: Path, policy: Trust) -> object:
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        homes = _skops_homes(json.loads(archive.read("schema.json")))
    try:
        import skops.io
    except ImportError as error:
        raise OnnxHubError(f"{path} is a skops file, which needs: {install_hint('onnxhub-sklearn[skops]')}") from error
    untrusted = skops.io.get_untrusted_types(file=path)
    names = [homes.get(name) or (name.rpartition(".")[0], name.rpartition(".")[2]) for name in untrusted]
    if not all([policy.admits(*name) for name in names]):  # noqa: C419 - every refusal is to be recorded
        return None
    with _own_names_visible(policy, names):
        return skops.io.load(path, trusted=untrusted)


def _skops_homes(schema: object) -> dict[str, tuple[str, str]]:
    """The module and name behind each dotted path that skops may report."""
    homes = {}
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            module, name = node.get("__module__"), node.get("__class__")
            if node.get("__loader__") == "MethodNode":
                name = f"{name}.{node['content']['func']}"
            if isinstance(module, str) and isinstance(name, str):
                homes[f"{module}.{name}"] = (module, name)
            pending += node.values()
        elif isinstance(node, list):
            pending += node
    return homes


@contextlib.contextmanager
def _own_names_visible(policy: Trust, names: Sequence[tuple[str, str]]) -> Iterator[None]:
    """skops imports for itself, so the user's files must stand under the module names that it will ask for."""
    stand_ins: dict[str, Any] = {}
    for module, name in names:
        if own := policy.own_module(module, name):
            vars(stand_ins.setdefault(module, type(sys)(module))).update(vars(own))
    before = {module: sys.modules[module] for module in stand_ins if module in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for module in stand_ins:
            del sys.modules[module]
        sys.modules.update(before)
