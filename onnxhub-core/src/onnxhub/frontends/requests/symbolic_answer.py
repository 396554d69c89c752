"""Gathers the leaves of a traced answer from all its paths, and makes an output of each."""

from __future__ import annotations

import enum
import functools
import json
import operator
from collections import defaultdict
from typing import Any

import numpy as np

from onnxhub import ml
from onnxhub.frontends.requests.inference import is_json
from onnxhub.frontends.requests.names import Path
from onnxhub.ir import STRING, Value
from onnxhub.ir.annotations import BEYOND_THE_FILE, ERROR_ANSWER
from onnxhub.ml.text import Tokens
from onnxhub.trace.flow.conditions import Condition
from onnxhub.trace.flow.state import DeadEnd, Failure, refuse, running
from onnxhub.trace.interpreter.arguments import holds_symbolic
from onnxhub.trace.interpreter.calls import call
from onnxhub.trace.libraries.guards import StatedError
from onnxhub.trace.libraries.python.json_texts import JsonText
from onnxhub.trace.rules import Native
from onnxhub.trace.values.cells import column_of, is_gap
from onnxhub.trace.values.choices import Case, cases_of, narrowed, one_of
from onnxhub.trace.values.entries import Maybe, Run, are_plain, present
from onnxhub.trace.values.lists import count_of, flattened
from onnxhub.trace.values.local import Local, as_local, current
from onnxhub.trace.values.merging import by_value, for_each_case
from onnxhub.trace.values.one_row import OneRow
from onnxhub.trace.values.records import Row, fields_of
from onnxhub.trace.values.scalars import Scalar, Text, scalar_kind
from onnxhub.trace.values.unknown import Unknown


class TracedAnswer:
    """The sink of `open_answer` in a trace. Its methods are rules, which get the interpreter's own values."""

    def __init__(self) -> None:
        self.json_paths: set[Path] = set()
        self._cases: dict[Path, list[Case]] = defaultdict(list)
        self._nulls: set[Path] = set()
        self._errors: list[tuple[Path, Condition, str]] = []
        self.content = Native(lambda path, x: for_each_case(x, lambda one: self._content(path, one)), raw=True)
        self.spellings = Native(_spellings, raw=True)
        self.is_mixed = Native(lambda x: for_each_case(x, _is_mixed), raw=True)
        self.add = Native(lambda path, x: for_each_case(x, lambda one: self._add(path, one)), raw=True)

    def _content(self, path: Path, given: Any) -> Any:
        value = current(given)
        if isinstance(value, Unknown):
            if not value.is_error_text:
                value.refuse()
            self._errors.append((path, running().reach, value.outline))
            raise DeadEnd
        if isinstance(value, JsonText) or is_json(value):
            self.json_paths.add(path)
            return call(json.loads, value)
        if isinstance(value, OneRow) and value.stands_for == "pandas.Series":
            return value.values
        if isinstance(value, Row):
            return running().heap.adopt(fields_of(value))
        if type(value).__name__ == "Series":
            return value.tolist() if type(value.index).__name__ == "RangeIndex" else value.to_dict()
        return value.value if isinstance(value, enum.Enum) else given

    def _add(self, path: Path, given: Any) -> None:
        value = current(given)
        if value is None:
            self._nulls.add(path)
            return
        if isinstance(value, Local | np.ndarray) and not value.ndim:
            value = value.item()
        is_data = isinstance(value, list | Local) or hasattr(value, "__array__") or is_gap(value)
        if not is_data and scalar_kind(value) is None:
            refuse(f"its answer holds a {type(value).__name__}: give numbers, texts, and lists and dicts of them")
        self._cases[path].append(Case(running().reach, value))

    def outputs(self) -> dict[Path, Value]:
        """A leaf that some paths leave out has gaps there."""
        outputs = {path: _output(cases) for path, cases in self._cases.items()}
        self._write_errors(outputs)
        if not outputs:
            refuse("it answers with no number and no text")
        return outputs

    def described(self, path: Path) -> dict[str, Any]:
        """What a leaf's tensor does not show: what its gaps stand for, and the class that it has in Python."""
        cases = self._cases[path]
        has_gaps = running().reach.meets(_rest(cases)) or any(_has_any_length(case.value) for case in cases)
        stated: dict[str, Any] = {"gap": "null" if path in self._nulls else "absent" if has_gaps else None}
        kinds = _item_classes(cases)
        if len(kinds) == 1 and (kind := kinds.pop()) in ("int", "bool", "date", "datetime"):
            stated["type"] = kind
        return stated

    def _write_errors(self, outputs: dict[Path, Value]) -> None:
        trace = running()
        for path, reach, text in self._errors:
            # Where other rows have a text too, verification cannot tell an error's from an answer.
            prefix = BEYOND_THE_FILE if path in outputs and outputs[path].dtype == STRING else ""
            trace.failures.append(Failure(reach, StatedError(f"{prefix}{ERROR_ANSWER}{text}"), "", ""))

    @property
    def only_error(self) -> str | None:
        """The text of the last error, if no path has any other answer."""
        return self._errors[-1][2] if self._errors else None


def _spellings(key: Any) -> list[tuple[str, Any]]:
    options = [x for case in cases_of(narrowed(key)).values() for x in _options(case.value)]
    return [(str(option), call(operator.eq, key, option)) for option in dict.fromkeys(options)]


def _options(key: Any) -> tuple[Any, ...]:
    if isinstance(key, Scalar) and key.options is not None:
        return key.options
    if holds_symbolic(key):
        refuse("the keys of its answer depend on the data: give a list of records, as in [{'name': ..., 'score': ...}]")
    return (key,)


def _is_mixed(value: Any) -> bool:
    value = current(value)
    if not isinstance(value, list) or not are_plain(entries := present(value)):
        return False
    items = [case.value for entry in entries for case in cases_of(entry).values() if case.value is not None]
    return len({str if isinstance(x, str | Text) else float if scalar_kind(x) else object for x in items}) > 1


def _output(cases: list[Case]) -> Value:
    trace = running()
    cases = [case for case in cases if trace.reach.meets(case.condition)] or cases
    rest = [_rest(cases)] if trace.reach.meets(_rest(cases)) else []
    are_many = {_is_many(case.value) for case in cases}
    if are_many == {False}:
        return column_of(one_of([*cases, *(Case(others, None) for others in rest)])).value
    if len(are_many) > 1:
        refuse("one part of its answer is a list on some paths and a single value on others")
    if len(cases) == 1 and not rest and not isinstance(cases[0].value, list):
        return as_local(cases[0].value).array.value
    lists = [
        Case(condition, call(list, x) if isinstance(x, list) else call(call(getattr, x, "tolist")))
        for condition, x in cases
    ]
    return _padded(current(by_value(one_of([*lists, *(Case(others, trace.heap.adopt([])) for others in rest)]))))


def _rest(cases: list[Case]) -> Condition:
    return ~functools.reduce(operator.or_, (case.condition for case in cases))


def _is_many(value: Any) -> bool:
    return isinstance(value, list | Local) or (not holds_symbolic(value) and np.ndim(value) > 0)


def _has_any_length(value: Any) -> bool:
    return isinstance(value, list) and not are_plain(value)


def _class_of(value: Any) -> str:
    example = value.example if isinstance(value, Scalar) else value
    name = type(example.item() if isinstance(example, np.generic) else example).__name__
    return "datetime" if name == "Timestamp" else name


def _item_classes(cases: list[Case]) -> set[str]:
    pending, classes = [case.value for case in cases], set()
    while pending:
        match pending.pop():
            case list(items) | Run(entries=items):
                pending.extend(items)
            case Maybe(entry=item):
                pending.append(item)
            case item:
                classes.add(_class_of(item))
    return classes


def _padded(items: list[Any]) -> Value:
    trace = running()
    entries = present(items)
    if isinstance(count_of(entries, trace.rows), int):
        return as_local(items).array.value
    flat = flattened(entries, trace.rows)
    if any(isinstance(case.value, list | Local) for case in cases_of(flat.item).values()):
        refuse("its answer has a list of lists whose length depends on the data: give a list of records")
    values = column_of(flat.item, flat.lanes).value
    if values.dtype == STRING:
        return Tokens(values, flat.lanes.owners, trace.rows.count).padded(ml.missing_string(trace.op))
    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    return Tokens(values, flat.lanes.owners, trace.rows.count).padded(np.nan)
