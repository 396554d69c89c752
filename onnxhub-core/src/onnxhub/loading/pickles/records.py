"""What a pickle holds, as inert data that a plugin can read and rewrite."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np


@dataclass(eq=False, repr=False)
class Record:
    """An object, class or function of a pickle, before anything is imported or built.

    Its arguments and state hold plain values, NumPy arrays, containers and other records. An upgrade changes them in
    place, and may also put finished objects there.
    """

    module: str
    name: str
    kind: Literal["instance", "call", "name"] = "instance"
    """An `instance` of the named class, the result of a `call` of the name, or the class or function itself."""
    args: tuple[Any, ...] = ()
    """What the class's `__new__`, or the call, is given."""
    state: Any = None
    """Usually the object's attributes, as a dict."""
    keywords: dict[str, Any] = field(default_factory=dict)
    items: list[Any] = field(default_factory=list)
    """The content of an object that is a list."""
    entries: dict[Any, Any] = field(default_factory=dict)
    """The content of an object that is a dict."""
    callee: Record | None = None
    """What is called, where that is itself an object of the pickle and so has no name."""
    replaced: bool = False
    replacement: Any = None
    saved_name: tuple[str, str] = field(init=False)
    """The module and name in the file, whatever an upgrade makes of them."""

    def __post_init__(self) -> None:
        self.saved_name = (self.module, self.name)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.dotted}>"

    @property
    def dotted(self) -> str:
        """The module and the name, as in `sklearn.tree._tree.Tree`."""
        return f"{self.module}.{self.name}"

    def rename(self, dotted: str) -> None:
        """Points the record at another class or function, which must be admitted in its turn."""
        self.module, _, self.name = dotted.rpartition(".")

    def replace(self, value: object) -> None:
        """Puts a value, which may hold other records, wherever the pickle has this record.

        Do so only for names that you know: with `--source-python`, the other environment restores the original.
        """
        self.replaced = True
        self.replacement = value

    def leave_out(self) -> None:
        """Drops an object that only training needs, or that is unsafe to restore, with all that it holds."""
        self.replace(LeftOut(self.dotted))


@dataclass(frozen=True)
class LeftOut:
    """Stands where an object was left out. Unlike None, it cannot pass for a default."""

    name: str


@dataclass
class Pickled:
    """The content of one pickle, joblib or skops file."""

    path: Path
    root: Any
    effects: list[Record] = field(default_factory=list)
    """Calls whose results the file discards. That is how cloudpickle and dill finish a function or class."""
    notices: list[str] = field(default_factory=list)
    releases: dict[str, str] = field(default_factory=dict)
    """The release that saved the file, by package name, as in `{"scikit-learn": "0.22.2"}`. Upgrades fill it in."""
    find: Callable[[Record], Any] = field(default=lambda record: None, repr=False)
    """Gives the class or function that a record names, or None unless it is admitted and installed."""

    read_inner: Callable[[bytes], Any] = field(default=lambda content: None, repr=False)
    """Reads a pickle that the file holds as bytes. Put the result in their place, and it is checked like all else."""

    def records(self, package: str = "") -> list[Record]:
        """The records of one top-level package, or all of them. Each comes after those that it holds."""
        found = [node for node in walk([*self.effects, self.root]) if isinstance(node, Record) and not node.replaced]
        if not package:
            return found
        return [record for record in found if record.module.partition(".")[0] == package]


_HOLDERS = (Record, dict, list, tuple, set, frozenset, slice, np.ndarray)


def children(node: object) -> list[Any]:
    """The records and containers directly within a record or container."""
    parts: Iterable[Any] = ()
    if isinstance(node, Record):
        if node.replaced:
            parts = [node.replacement]
        else:
            parts = [node.callee, *node.args, *node.keywords.values(), node.state, *node.items]
            parts += [*node.entries, *node.entries.values()]
    elif isinstance(node, dict):
        parts = [*node, *node.values()]
    elif isinstance(node, list | tuple | set | frozenset):
        parts = node
    elif isinstance(node, slice):
        parts = [node.start, node.stop, node.step]
    elif isinstance(node, np.ndarray) and node.dtype == object:
        parts = np.asarray(node).flat
    return [part for part in parts if isinstance(part, _HOLDERS)]


def walk(root: object) -> Iterator[Any]:
    """Each record and container once, after those that it holds. It does not recurse, so any depth is safe."""
    seen = {id(root)}
    path = [(root, iter(children(root)))]
    while path:
        node, remaining = path[-1]
        child = next((child for child in remaining if id(child) not in seen), None)
        if child is None:
            path.pop()
            yield node
        else:
            seen.add(id(child))
            path.append((child, iter(children(child))))
