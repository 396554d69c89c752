"""Text files: a delimited table, JSON, or one text on each line."""

from __future__ import annotations

import csv
import dataclasses
import io
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import IO

import chardet
import numpy as np

from onnxhub.data.readers.batches import Request, RowBatch
from onnxhub.data.readers.cells import is_number_or_missing
from onnxhub.data.readers.dialect import HEAD_LINES, Dialect, count_names, find_dialect, first_row
from onnxhub.data.readers.grid import Numbered, read_grid
from onnxhub.data.readers.json_records import read_json_records
from onnxhub.errors import OnnxHubError
from onnxhub.limits import DOCUMENT_CHARACTERS, LINE_CHARACTERS
from onnxhub.loading.lfs import refuse_pointer_content

FORMATS = "CSV, TSV, JSON Lines, Parquet, .xlsx, .npy, .npz or plain text"

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BLOCK_CHARACTERS = 1 << 16
_MARKS = "\ufeff\x1a"


def read_text(file: IO[bytes], head: bytes, source: str, request: Request) -> Iterator[RowBatch]:
    """`head` is the start of the file, up to the end of a line."""
    refuse_pointer_content(head, source)
    encoding = request.format.encoding or _encoding(head.rstrip(b"\x1a"))
    notes = []
    if encoding == "cp1252" and not request.format.encoding:
        notes.append(f"{source} is not UTF-8, and was read as Windows-1252: give --encoding if it is another")
    try:
        for batch in _read_lines(_lines(io.TextIOWrapper(file, encoding, newline=""), source), source, request):
            yield dataclasses.replace(batch, notes=notes)
    except UnicodeError as error:
        raise OnnxHubError(
            f"{source} is not a sample in {encoding} ({error}): name its encoding with --encoding, or give {FORMATS}"
        ) from error


def _encoding(head: bytes) -> str:
    found = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=sys.maxsize, compat_names=False)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)  # the rest of the file need not be ASCII


def _lines(text: IO[str], source: str) -> Iterator[str]:
    """Without a byte-order mark, and without the end-of-file mark of DOS."""
    return itertools.chain.from_iterable(_blocks_of_lines(text, source))


def _blocks_of_lines(text: IO[str], source: str) -> Iterator[list[str]]:
    before = 0
    block = text.read(_BLOCK_CHARACTERS)
    is_one_array = block.lstrip(f"{_MARKS} \t\r\n").startswith(("[{", "[[", '["'))
    longest = DOCUMENT_CHARACTERS if is_one_array else LINE_CHARACTERS
    while block:
        rest = text.readline(longest)
        block += rest
        if "\0" in block:
            number = before + block.count("\n", 0, block.index("\0")) + 1
            raise OnnxHubError(f"{source} is not a sample, as line {number} holds a NUL byte: give {FORMATS}")
        lines = io.StringIO(block, newline="").readlines()
        before += len(lines)
        if len(rest) == longest:
            raise OnnxHubError(
                f"{source}, line {before} has over {longest:,} characters, the limit for a line: "
                "write one row on each line, or use Parquet"
            )
        if any(mark in block for mark in _MARKS):
            lines = [stripped for line in lines if (stripped := line.strip(_MARKS))]
        yield lines
        block = text.read(_BLOCK_CHARACTERS)


def _read_lines(lines: Iterator[str], source: str, request: Request) -> Iterator[RowBatch]:
    head = list(itertools.islice(lines, HEAD_LINES))
    start = "".join(head).lstrip()
    if not start:
        raise OnnxHubError(f"{source} is empty")
    lines = itertools.chain(head, lines)
    suffixes = {suffix.lower() for suffix in PurePath(source).suffixes}
    if suffixes & {".json", ".jsonl", ".ndjson"} or start.startswith(('{"', "[{")):
        return read_json_records(lines, source, request)
    csv.field_size_limit(max(csv.field_size_limit(), LINE_CHARACTERS))
    dialect = find_dialect(head, {*request.names, *request.keep}, request.format.delimiter)
    if suffixes & {".csv", ".tsv", ".tab"} or _is_table(dialect, head, request):
        batches = read_grid(_numbered_rows(dialect, lines, source), source, request)
        return (dataclasses.replace(batch, delimiter=dialect.delimiter) for batch in batches)
    return _read_texts(lines, request)


def _is_table(dialect: Dialect, head: Sequence[str], request: Request) -> bool:
    if len(request.names) > 1 or request.keep or request.format.delimiter:
        return True
    rows = [row for row in dialect.head_rows(head) if row]
    if not rows:
        return False
    first, *body = rows[first_row(rows, request.names) :]
    cells = [cell for row in body or [first] for cell in row]
    if count_names(first, request.names):
        return True
    if request.texts:  # one text for each row, or else several under their positions
        return 1 in request.texts
    return sum(map(is_number_or_missing, cells)) * 2 > len(cells)


def _numbered_rows(dialect: Dialect, lines: Iterator[str], source: str) -> Iterator[Numbered]:
    reader = dialect.reader(lines)
    line, has_started = 1, False
    try:
        for row in reader:
            if row or has_started:
                has_started = True
                yield line, row
            line = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        cause = "a quotation mark is not closed, or not doubled inside a cell"
        if "field limit" in str(error):
            cause = f"a cell has over {LINE_CHARACTERS:,} characters, the limit: a quotation mark may not be closed"
        raise OnnxHubError(f"{source}, line {line}: {cause}") from error


def _read_texts(lines: Iterator[str], request: Request) -> Iterator[RowBatch]:
    """Each line is a row, and a blank one is the empty text. A sample does without those."""
    numbered = (
        (number, line.rstrip("\r\n")) for number, line in enumerate(lines, 1) if request.streams or line.strip()
    )
    if request.format.header:
        next(numbered, None)
    while batch := list(itertools.islice(numbered, request.batch_rows(1))):
        numbers, texts = zip(*batch, strict=True)
        blank = [place for place, text in enumerate(texts) if not text.strip()]
        yield RowBatch({0: np.array(texts, object)}, lines=numbers, empty_rows=blank)
