"""Decides whether a pickle's records may be built, before any of them is.

A name that the user trusts may be used in any way. For the others, the use counts as much as the name:

- An instance is made without its class's `__init__`, which might open a path.
- A call is made only of core's constructors, of a function that a plugin vouches for, or of a class that asks for that
  by defining `__reduce__`. An object of the file is never called.
- A model may hold a function but no class that runs code, since the model could call it when it is verified.
"""

import collections
from typing import Any

import numpy as np

from onnxhub import limits
from onnxhub.errors import OnnxHubError, listing
from onnxhub.loading.pickles import allow_list
from onnxhub.loading.pickles.records import LeftOut, Pickled, Record, children
from onnxhub.loading.trust import Trust, way_out
from onnxhub.plugins.hints import missing_plugin

_CODE_PICKLERS = ("cloudpickle", "dill")


def check_depth(pickled: Pickled) -> None:
    """Refuses objects within objects, or containers within containers, past the limit.

    The shortest way to each counts, so links between neighbours, as in a linked list of a tree's leaves, add nothing.
    """
    roots = [pickled.root, *pickled.effects]
    seen = {id(root) for root in roots}
    pending = collections.deque((root, 0, 0) for root in roots)
    while pending:
        node, objects, containers = pending.popleft()
        if isinstance(node, Record):
            objects, containers = objects + 1, 0
        else:
            containers += 1
        limits.check_nesting(pickled.path, max(objects, containers))
        for child in children(node):
            if id(child) not in seen:
                seen.add(id(child))
                pending.append((child, objects, containers))


def check_names(pickled: Pickled, trust: Trust) -> None:
    """Raises one error for all that the file may not use. A refused name is not imported."""
    if trust.everything:
        return
    refused: dict[str, Record] = {}
    for record, holder in records_with_holders(pickled):
        if use := _forbidden_use(record, holder, trust):
            refused[use] = record
    if not refused:
        return
    for record in refused.values():
        if hint := missing_plugin(record.module):
            raise OnnxHubError(f"{pickled.path} {hint}")
    for record in refused.values():
        if (pickler := record.module.partition(".")[0]) in _CODE_PICKLERS:
            raise OnnxHubError(
                f"{pickled.path} holds Python code, such as a lambda, that {pickler} saved: "
                "if you trust whoever made the file, use --trust-all"
            )
    rows = [(use, way_out(record.module)) for use, record in sorted(refused.items())]
    raise OnnxHubError(listing(f"{pickled.path} would run code that no installed plugin vouches for", rows))


def is_accounted_for(record: Record, holder: Record | None, trust: Trust) -> bool:
    """Whether an upgraded record may be built, or was known to a plugin that put something else in its place."""
    if record.replaced:
        return not isinstance(record.replacement, LeftOut)
    try:
        return trust.everything or _forbidden_use(record, holder, trust) is None
    except (ImportError, AttributeError):
        return True  # A plugin vouches for a name that only the saving release has.


def records_with_holders(pickled: Pickled) -> list[tuple[Record, Record | None]]:
    """Each record that will be built, with each record that holds it."""
    uses: list[tuple[Record, Record | None]] = []
    pending: list[tuple[Any, Record | None]] = [(root, None) for root in (pickled.root, *pickled.effects)]
    seen: set[tuple[int, object]] = set()
    while pending:
        node, holder = pending.pop()
        # Holders of one name and kind have the same rights, so a shared container is visited once for them all.
        key = (id(node), holder and (holder.dotted, holder.kind))
        if key in seen:
            continue
        seen.add(key)
        if isinstance(node, Record) and not node.replaced:
            uses.append((node, holder))
            holder = node
        pending += [(child, holder) for child in children(node)]
    return uses


def _forbidden_use(record: Record, holder: Record | None, trust: Trust) -> str | None:
    """How the record is shown in a refusal, or None if it may be built."""
    if record.callee is not None:
        return f"a call of an object made by {record.callee.dotted}"
    if record.kind == "name" and (record.state is not None or record.items or record.entries):
        return f"a change to {record.dotted}"
    if trust.trusts(record.module, record.name):
        return None
    if record.kind == "instance":
        allowed = _may_instantiate(record, trust)
    elif record.kind == "call":
        allowed = _may_call(record, trust)
    else:
        allowed = _may_hold(record, holder, trust)
    if allowed:
        return None
    if record.kind == "call":
        return f"a call of {_called_name(record)}"
    return record.dotted


def _called_name(record: Record) -> str:
    match record.dotted, record.args:
        case "builtins.getattr", (Record() as owner, str(method)):
            return f"{owner.dotted}.{method}"
    return record.dotted


def _may_instantiate(record: Record, trust: Trust) -> bool:
    if (record.module, record.name) in allow_list.CLASSES:
        return not record.args and not record.keywords
    if not trust.vouched(record.module, record.name):
        return False
    found = trust.find(record.module, record.name)
    # An array's `__new__` takes any bytes for its content, pointers too.
    return isinstance(found, type) and not issubclass(found, np.ndarray)


def _may_call(record: Record, trust: Trust) -> bool:
    if (record.module, record.name) in allow_list.CONSTRUCTORS:
        return True
    match record.dotted, record.args:
        case "builtins.getattr", (Record(kind="instance") as owner, str(method)):
            # This is how a bound method is pickled. It is a name like any other.
            name = f"{owner.name}.{method}"
            admitted = trust.trusts(owner.module, name) or trust.vouched(owner.module, name)
            return admitted and not method.startswith("__")
    if not trust.vouched(record.module, record.name):
        return False
    found = trust.find(record.module, record.name)
    return not isinstance(found, type) or _defines(found, "__reduce__", "__reduce_ex__")


def _may_hold(record: Record, holder: Record | None, trust: Trust) -> bool:
    name = (record.module, record.name)
    if allow_list.is_value(*name):
        return True
    if name in allow_list.CLASSES:
        return _may_hold_class(record, holder, trust)
    if not trust.vouched(*name):
        return False
    found = trust.find(*name)
    runs_code = isinstance(found, type) and _defines(found, "__init__", "__new__")
    return not runs_code or _may_hold_class(record, holder, trust)


def _may_hold_class(record: Record, holder: Record | None, trust: Trust) -> bool:
    """The user's own objects may hold a class, and so may a library's function that restores instances of its own."""
    if holder is None:
        return False
    if trust.trusts(holder.module, holder.name):
        return True
    same_library = holder.module.partition(".")[0] == record.module.partition(".")[0]
    return holder.kind == "call" and same_library


def _defines(cls: type, *methods: str) -> bool:
    return any(getattr(cls, method) is not getattr(object, method) for method in methods)
