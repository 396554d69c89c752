"""Step 3: makes the objects that checked records stand for."""

import collections
import sys
import types
from typing import Any

import numpy as np

from onnxhub.loading.pickles.records import Pickled, Record, children, walk
from onnxhub.loading.trust import Trust


def build(pickled: Pickled, trust: Trust) -> object:
    """The file's object. Its containers are filled in place, so the records are of no use afterwards."""
    builder = _Builder(trust)
    # The list keeps every node alive, as objects are looked up by the ids of their nodes.
    nodes = list(walk([*pickled.effects, pickled.root]))
    for node in nodes:
        builder.fill(node)
    return builder.value(pickled.root)


class _Builder:
    """Makes an object in two steps, `value` and `fill`, so that objects can refer to each other in a circle."""

    def __init__(self, trust: Trust) -> None:
        self.trust = trust
        self.made: dict[int, Any] = {}

    def value(self, node: Any) -> Any:
        """The object for a node, which may not have its content yet."""
        if type(node) not in (Record, tuple, frozenset, slice):
            return node
        if id(node) not in self.made:
            self.made[id(node)] = self._make(node)
        return self.made[id(node)]

    def fill(self, node: Any) -> None:
        """Gives a node's object its content."""
        if isinstance(node, Record):
            self._fill_object(node)
        elif not children(node):
            return
        elif isinstance(node, list):
            node[:] = map(self.value, node)
        elif isinstance(node, dict):
            entries = {self.value(key): self.value(item) for key, item in node.items()}
            node.clear()
            node.update(entries)
        elif isinstance(node, set):
            members = set(map(self.value, node))
            node.clear()
            node.update(members)
        elif isinstance(node, np.ndarray):
            cells = np.asarray(node)
            for index, item in np.ndenumerate(cells):
                cells[index] = self.value(item)

    def _make(self, node: Any) -> Any:
        if isinstance(node, slice):
            return slice(self.value(node.start), self.value(node.stop), self.value(node.step))
        if not isinstance(node, Record):
            return type(node)(map(self.value, node))
        if node.replaced:
            return self.value(node.replacement)
        maker = self._maker(node)
        if node.kind == "name":
            return maker
        args = [self.value(arg) for arg in node.args]
        if node.kind == "call":
            made = maker(*args)
            if node.dotted == "pyarrow.lib._restore_array":
                made.validate(full=True)  # Arrow trusts the offsets, and aborts the process on damaged ones
            return made
        keywords = {key: self.value(item) for key, item in node.keywords.items()}
        return maker.__new__(maker, *args, **keywords)

    def _maker(self, record: Record) -> Any:
        if record.callee is not None:
            return self.value(record.callee)
        return self.trust.find(record.module, record.name)

    def _fill_object(self, record: Record) -> None:
        target = self.value(record)
        if record.replaced:
            return
        is_trusted = self.trust.trusts(record.module, record.name)
        is_container = isinstance(target, list | dict | collections.deque)
        if (record.items or record.entries) and not (is_container or is_trusted):
            raise TypeError(f"{record.dotted} is given items, and is no list or dict")
        for item in record.items:
            target.append(self.value(item))
        for key, item in record.entries.items():
            target[self.value(key)] = self.value(item)
        if record.state is not None:
            _set_state(target, self.value(record.state), is_trusted)


def _set_state(target: Any, state: Any, is_trusted: bool) -> None:
    """As pickle does it, except that a property's setter is run only if the user trusts its class."""
    if hasattr(type(target), "__setstate__"):
        target.__setstate__(state)
        return
    slots: dict[str, Any] = {}
    if isinstance(state, tuple):
        state, slots = state
    if state:
        vars(target).update({sys.intern(name): item for name, item in state.items()})
    for name, item in slots.items():
        is_slot = isinstance(getattr(type(target), name, None), types.MemberDescriptorType)
        if not (is_slot or is_trusted):
            raise TypeError(f"{type(target).__name__} has no slot {name}")
        object.__setattr__(target, name, item)
