"""`series.str`."""

from __future__ import annotations

import functools
import re
from dataclasses import replace
from typing import Any

from onnxhub.columns.strings import STR_METHODS, as_regex, constant, count_matches, decomposed, literal
from onnxhub.ir import STRING, Value
from onnxhub.ir.columns import LogicalType
from onnxhub.ml import is_missing_value, missing_string, text
from onnxhub.ml.lookups import is_missing_text
from onnxhub.ml.text import Regex, Tokens, cases, strings
from onnxhub.ml.text.patterns import re2_reads
from onnxhub.ml.text.regex import Mode
from onnxhub.trace.flow.state import refuse
from onnxhub.trace.libraries.numpy.elementwise import where
from onnxhub.trace.libraries.pandas import installed
from onnxhub.trace.libraries.pandas.dummies import tag_dummies
from onnxhub.trace.libraries.pandas.frames import Frame, data_frame
from onnxhub.trace.libraries.pandas.series import Accessor, Series
from onnxhub.trace.libraries.parameters import Pattern
from onnxhub.trace.rules import rule
from onnxhub.trace.values.arrays import WHOLE, Array, gaps_of, with_gaps
from onnxhub.trace.values.cells import lists_of, tokens_of
from onnxhub.trace.values.symbolic import mixes_rows

_OBJECTS = LogicalType(storage="object")


@rule("pandas.Series.str", is_attribute=True)
def _accessor(series: Series) -> Strings | Lists:
    if series.values.logical.items is None:
        return Strings(series)
    return Lists(series)


def _or(gaps: Value | None, more: Value) -> Value:
    return more if gaps is None else gaps | more


class Strings(Accessor):
    """What it does not define itself is the method of `str`."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._texts = series.values.read(STRING)
        if self._texts.dtype != STRING:
            refuse(f"it takes strings and gets {series.values.dtype}")
        self._gaps = gaps_of(series.values)
        if series.values.given.is_free_text and not missing_string(self._texts.op):
            self._gaps = is_missing_text(self._texts.op, self._texts)
        self._storage = installed.string_storage(series.values)

    def __getattr__(self, name: str) -> Any:
        if name not in STR_METHODS:
            refuse(f"str.{name} cannot be traced")
        return functools.partial(self._call, name)

    def _call(self, name: str, *arguments: object, na: object = None, **options: object) -> Series:
        """The method of `str`, on each string."""
        result = STR_METHODS[name](self._texts, *arguments, **options)
        if isinstance(result, Value) and result.dtype == bool:
            return self._answer(name, result, na)
        return self._result(result)

    def _result(self, result: Value | Tokens, absent: Value | None = None) -> Series:
        """A Series that is missing where the strings are, and where `absent` says."""
        gaps = self._gaps if absent is None else _or(self._gaps, absent)
        if isinstance(result, Tokens):
            return self._series.changed(lists_of(result, gaps))
        logical = LogicalType(storage=self._storage) if result.dtype == STRING else WHOLE
        return self._series.changed(with_gaps(result, gaps, logical))

    def _answer(self, method: str, holds: Value, na: object) -> Series:
        """A Series of booleans. A missing string gets `na`, or what the installed pandas gives it."""
        if self._gaps is None:
            return self._series.changed(Array(holds))
        if na is None:
            na = installed.missing_answer(self._storage, method)
        if is_missing_value(na):
            storage = "boolean" if self._storage == "string" else "object"
            return self._series.changed(with_gaps(holds, self._gaps, LogicalType(storage=storage)))
        return self._series.changed(where(Array(self._gaps), bool(na), Array(holds)))

    def _regex(self, method: str, pat: Pattern, case: bool | None, flags: int) -> Regex:
        """The pattern, in the dialect that the installed pandas runs it in."""
        regex = as_regex(pat, flags | (re.IGNORECASE if case is False else 0))
        needs_python = flags or not isinstance(pat, str) or not re2_reads(regex)
        if needs_python:
            return regex
        return replace(regex, dialect=installed.dialect(self._storage, method))

    def _matches(self, method: str, mode: Mode, pat: Pattern, case: bool, flags: int, na: object) -> Series:
        return self._answer(method, text.regex_search(self._texts, self._regex(method, pat, case, flags), mode), na)

    def _in_case(self, method: str) -> Series:
        """`lower` or `upper`, by Arrow's tables where pandas uses those."""
        table = installed.case_table(self._storage, method)
        if table is None:
            return self._call(method)
        return self._result(cases.translate(self._texts, table))

    def _titled(self, first_only: bool) -> Series:
        capitals, small = (installed.case_table(self._storage, method) for method in ("upper", "lower"))
        tables = (capitals, small) if capitals and small else None
        return self._result(cases.title(self._texts, first_only, tables))

    def lower(self) -> Series:
        return self._in_case("lower")

    def upper(self) -> Series:
        return self._in_case("upper")

    def title(self) -> Series:
        return self._titled(first_only=False)

    def capitalize(self) -> Series:
        return self._titled(first_only=True)

    def len(self) -> Series:
        return self._result(text.lengths(self._texts))

    def contains(
        self, pat: Pattern, case: bool = True, flags: int = 0, na: object = None, regex: bool = True
    ) -> Series:
        if not regex:
            pat = re.escape(constant(pat))
        return self._matches("contains", "search", pat, case, flags, na)

    def match(self, pat: Pattern, case: bool = True, flags: int = 0, na: object = None) -> Series:
        return self._matches("match", "match", pat, case, flags, na)

    def fullmatch(self, pat: Pattern, case: bool = True, flags: int = 0, na: object = None) -> Series:
        return self._matches("fullmatch", "fullmatch", pat, case, flags, na)

    def count(self, pat: Pattern, flags: int = 0) -> Series:
        return self._result(count_matches(self._texts, self._regex("count", pat, None, flags)))

    def findall(self, pat: Pattern, flags: int = 0) -> Series:
        return self._result(text.regex_findall(self._texts, as_regex(pat, flags)))

    def replace(
        self, pat: Pattern, repl: str, n: int = -1, case: bool | None = None, flags: int = 0, regex: bool = False
    ) -> Series:
        if callable(repl):
            refuse("str.replace can be traced with a string as its replacement, and not with a function")
        if n == 0:
            refuse("str.replace cannot be traced with n=0, which means none or all by the type of the column")
        if not regex:
            pat, repl = re.escape(constant(pat)), constant(repl).replace("\\", r"\\")
        pattern = self._regex("replace", pat, case, flags)
        return self._result(text.regex_replace(self._texts, pattern, constant(repl), max(n, 0)))

    def extract(self, pat: Pattern, flags: int = 0, expand: bool = True) -> Series | Frame:
        regex = as_regex(pat, flags)
        names = {number: name for name, number in regex.compiled.groupindex.items()}
        columns = {}
        for group in range(1, regex.compiled.groups + 1):
            part, found = text.regex_extract(self._texts, regex, group)
            columns[names.get(group, group - 1)] = self._result(part, ~found)
        if len(columns) == 1 and not expand:
            return next(iter(columns.values()))
        return data_frame(columns)

    def split(self, pat: object = None, n: int = -1, *, expand: bool = False, regex: bool | None = None) -> object:
        if regex is None:
            regex = pat is not None and (not isinstance(pat, str) or len(pat) > 1)
        if regex:
            pieces = self._result(text.regex_split(self._texts, as_regex(pat), max(n, 0)))
        else:
            pieces = self._call("split", pat, n or -1)
        return _expanded(pieces, n) if expand else pieces

    def rsplit(self, pat: str | None = None, n: int = -1, *, expand: bool = False) -> object:
        pieces = self._call("rsplit", pat, n or -1)
        return _expanded(pieces, n) if expand else pieces

    def partition(self, sep: str = " ") -> Frame:
        pattern = literal(sep)
        before = text.regex_replace(self._texts, f"{pattern}(?s:.*)", "")
        start = text.lengths(before)
        stop = start + len(sep)
        after = text.substring(self._texts, stop)
        between = text.substring(self._texts, start, stop)
        return data_frame(dict(enumerate(map(self._result, (before, between, after)))))

    def get_dummies(self, sep: str = "|", dtype: object = None) -> Frame:
        return tag_dummies(self._series, constant(sep), dtype or "int64")

    def normalize(self, form: str) -> Series:
        return self._result(decomposed(self._texts, form))

    def slice(self, start: int | None = None, stop: int | None = None, step: int | None = None) -> Series:
        if step not in (None, 1):
            refuse("a slice of a string can be traced only without a step")
        return self._result(text.substring(self._texts, start, stop))

    def get(self, i: int) -> Series:
        letters = text.substring(self._texts, i, i + 1 or None)
        return self._result(letters, text.lengths(letters) < 1)

    def __getitem__(self, key: Any) -> Series:
        if isinstance(key, int):
            return self.get(key)
        return self.slice(key.start, key.stop, key.step)

    def pad(self, width: int, side: strings.Side = "left", fillchar: str = " ") -> Series:
        return self._result(strings.pad(self._texts, width, side, fillchar))

    def cat(self, others: Any = None, sep: str = "", na_rep: str | None = None) -> object:
        if others is None:
            mixes_rows("str.cat without other columns")
        if isinstance(others, Series):
            others = [others]
        elif not isinstance(others, list):
            others = [column for _, column in others.items()]
        columns = [self._series, *others]
        if na_rep is not None:
            columns = [column.fillna(na_rep) for column in columns]
        return functools.reduce(lambda left, right: left + sep + right, columns).rename(self._series.name)


class Lists(Accessor):
    """`series.str`, for a column of lists."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._tokens = tokens_of(series.values)
        self._gaps = gaps_of(series.values)

    def __getattr__(self, name: str) -> Any:
        refuse(f"str.{name} cannot be traced on a column of lists")

    def len(self) -> Series:
        return self._series.changed(with_gaps(self._series.any_value(), self._gaps, WHOLE))

    def get(self, i: int) -> Series:
        item, present = strings.token_at(self._tokens, i)
        return self._series.changed(with_gaps(item, _or(self._gaps, ~present), _OBJECTS))

    def __getitem__(self, key: int | slice) -> Series:
        if isinstance(key, int):
            return self.get(key)
        if key.step is not None:
            refuse("a slice of a list can be traced only without a step")
        return self._series.changed(lists_of(strings.sliced_tokens(self._tokens, key.start, key.stop), self._gaps))

    def join(self, sep: str) -> Series:
        return self._series.changed(with_gaps(text.join_tokens(self._tokens, sep), self._gaps, _OBJECTS))


class Pieces(Accessor):
    """The result of `split(expand=True)`, whose width the batch decides. Its columns can be picked or assigned."""

    def __init__(self, lists: Series) -> None:
        self._lists = Lists(lists)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int):
            return self._lists.get(key)
        return data_frame({place: self[place] for place in key})


def _expanded(lists: Series, most_splits: int) -> object:
    """`expand=True`. A limit on the splits fixes the number of columns."""
    if most_splits > 0:
        return Pieces(lists)[range(most_splits + 1)]
    return Pieces(lists)
