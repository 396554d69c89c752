"""Writes a pickle again for another Python, with only the records that passed the check.

The file itself is never handed over, since what an upgrade dropped or left out was never held to the allow-list.
"""

import io
import pickle
from collections.abc import Callable, Collection
from typing import Any, ClassVar

from onnxhub.loading.pickles.records import Pickled, Record

Use = tuple[tuple[str, str], str]
"""A module and name as the file has them, and the kind of the record."""
TakeApart = Callable[[object], object]


def use_of(record: Record) -> Use:
    """How a record that no upgrade has touched uses its name."""
    return record.saved_name, record.kind


def rewrite(pickled: Pickled, passed: Collection[Use], take_apart: TakeApart) -> bytes:
    """`pickled` is as it was read. Records that have not passed become None. Arrays go through `take_apart`."""
    content = io.BytesIO()
    _Writer(content, passed, take_apart).dump(_AfterEffects([*pickled.effects, pickled.root]))
    return content.getvalue()


class _AfterEffects(list[object]):
    """Of these, only the last is kept."""


class _Writer(pickle._Pickler):
    """Python's own pickler, which also writes the opcodes that a record was read from."""

    dispatch: ClassVar[dict[type, Callable[[Any, Any], None]]] = dict(pickle._Pickler.dispatch)
    memo: dict[int, Any]
    write: Callable[[bytes], object]
    save: Callable[[object], None]
    memoize: Callable[[object], None]

    def __init__(self, file: io.BytesIO, passed: Collection[Use], take_apart: TakeApart) -> None:
        super().__init__(file, 4)
        self.passed = passed
        self.take_apart = take_apart

    def persistent_id(self, value: object) -> object:
        return self.take_apart(value)

    def _save_last(self, values: _AfterEffects) -> None:
        for effect in values[:-1]:
            self.save(effect)
            self.write(pickle.POP)
        self.save(values[-1])

    def _save_record(self, record: Record) -> None:
        if record.replaced or use_of(record) not in self.passed:
            self.save(record.replacement)
            return
        self._save_maker(record)
        if record.kind == "call":
            self.save(record.args)
            self.write(pickle.REDUCE)
        elif record.kind == "instance":
            self.save(record.args)
            self.save(record.keywords)
            self.write(pickle.NEWOBJ_EX)
        self.memoize(record)
        self._save_content(record)

    def _save_maker(self, record: Record) -> None:
        if record.callee is not None:
            self.save(record.callee)
            return
        for part in record.saved_name:
            self.save(part)
        self.write(pickle.STACK_GLOBAL)

    def _save_content(self, record: Record) -> None:
        for item in record.items:
            self.save(item)
            self.write(pickle.APPEND)
        for key, item in record.entries.items():
            self.save(key)
            self.save(item)
            self.write(pickle.SETITEM)
        if record.state is not None:
            self.save(record.state)
            self.write(pickle.BUILD)

    dispatch[Record] = _save_record
    dispatch[_AfterEffects] = _save_last
