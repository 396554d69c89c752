"""Reads a sample file: CSV, TSV, JSON Lines, Parquet, .npy, .npz or plain text, known by its content."""

import codecs
import json
import math
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from onnxhub.data.cells import CellError, as_text, decimal_marks, is_missing, is_number, typed
from onnxhub.data.delimited import Grid, read_grid
from onnxhub.errors import OnnxHubError
from onnxhub.limits import check_archive
from onnxhub.loading.compressed import unpacked
from onnxhub.plugins.hints import install_hint

Content = NDArray[Any] | dict[str, NDArray[Any]]

_FORMATS = "CSV, TSV, JSON Lines, Parquet, .npy, .npz or plain text"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_sample(path: Path, *, text_columns: Collection[str] = (), names: Collection[str] = ()) -> Content:
    """The file's columns by name, or one array where it has no names.

    `names` are the columns that the model reads, and `text_columns` those that stay exactly as written. A column is
    bool, int64, float (NaN is missing), datetime64[us], or an object array of str (None is missing).
    """
    try:
        with unpacked(path) as file:
            head = file.read(8)
            file.seek(0)
            if head.startswith(b"\x93NUMPY"):
                return _from_array(_read_npy(path, file))
            if head.startswith(b"PK\3\4"):
                return _read_npz(path, file)
            if head.startswith(b"PAR1") and not head[4:5].isalnum():
                return _read_parquet(path, file, text_columns)
            text = _decode(path, file.read())
    except OnnxHubError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise OnnxHubError(f"cannot read the sample {path}: {error.strerror}") from error
        raise OnnxHubError(f"{path} is damaged or cut short ({error}): copy or save it again") from error
    return _read_text(path, text, text_columns, {*names, *text_columns})


def _read_npy(path: Path, file: IO[bytes]) -> NDArray[Any]:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    if dtype.hasobject:
        raise OnnxHubError(f"{path} holds pickled objects, which could run code: save it with .astype(str), or as CSV")
    size = math.prod(shape) * dtype.itemsize
    data = bytearray()
    # In pieces, so that a damaged shape allocates no more than the file holds.
    while len(data) < size and (piece := file.read(min(size - len(data), 1 << 24))):
        data += piece
    return np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C")


def _from_array(array: NDArray[Any]) -> Content:
    return {name: _usual(array[name]) for name in array.dtype.names} if array.dtype.names else _usual(array)


def _usual(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "SU":
        return (np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array).astype(object)
    return array.astype("datetime64[us]" if array.dtype.kind == "M" else array.dtype.newbyteorder("="), copy=False)


def _read_npz(path: Path, file: IO[bytes]) -> Content:
    with zipfile.ZipFile(file) as archive:
        entries = archive.namelist()
        if not entries or not all(entry.endswith(".npy") for entry in entries):
            kind = "a spreadsheet" if "[Content_Types].xml" in entries or "content.xml" in entries else "a zip archive"
            raise OnnxHubError(f"{path} is {kind}: save the sample as {_FORMATS}")
        check_archive(path, archive)
        arrays = {entry.removesuffix(".npy"): _usual(_read_npy(path, archive.open(entry))) for entry in entries}
    if {"format", "shape", "data"} <= set(arrays):
        raise OnnxHubError(f"{path} is a SciPy sparse matrix: save some rows with .toarray(), and use --sparse-input")
    return arrays["arr_0"] if list(arrays) == ["arr_0"] else arrays


def _read_parquet(path: Path, file: IO[bytes], text_columns: Collection[str]) -> Content:
    try:
        import pyarrow as pa
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError as error:
        raise OnnxHubError(f"{path} is a Parquet file, which needs: {install_hint('onnxhub-core[parquet]')}") from error
    table = pyarrow.parquet.ParquetFile(file).read(use_threads=False)
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if name in text_columns and pa.types.is_integer(column.type):
            column = column.cast(pa.string())
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = pyarrow.compute.local_timestamp(column)
        kind = column.type
        nullable = column.null_count and (pa.types.is_boolean(kind) or pa.types.is_integer(kind))
        if nullable or pa.types.is_decimal(kind) or pa.types.is_null(kind):
            column = column.cast(pa.float64(), safe=False)
        if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
            columns[name] = _stacked(column.to_pylist())
        else:
            columns[name] = _usual(column.to_numpy())
    return columns


def _stacked(values: Sequence[object]) -> NDArray[Any]:
    """Lists of one length as a matrix, and anything else as an array of objects."""
    try:
        return _usual(np.array(values))
    except ValueError:
        return np.fromiter(values, object, len(values))


def _decode(path: Path, data: bytes) -> str:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise OnnxHubError(f"{path} is a spreadsheet: save the sample as {_FORMATS}")
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if encoding == "utf-8-sig" and max(even, odd) > 4 * min(even, odd) + len(data[:400]) // 8:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if b"\0" in data and encoding == "utf-8-sig":
            raise OnnxHubError(f"{path} is not a sample: give {_FORMATS}") from error
        line = data.count(b"\n", 0, error.start) + 1
        raise OnnxHubError(f"{path}, line {line}: the text's encoding is not UTF-8. Save it as UTF-8") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise OnnxHubError(f"{path} is not a sample, as line {line} holds a NUL byte: give {_FORMATS}")
    if not text.strip():
        raise OnnxHubError(f"{path} is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def _read_text(path: Path, text: str, text_columns: Collection[str], names: Collection[str]) -> Content:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    is_table = bool(suffixes & {".csv", ".tsv", ".tab"})
    if suffixes & {".json", ".jsonl", ".ndjson"} or text.lstrip().startswith('{"'):
        return _read_json(path, text, text_columns, names)
    try:
        grid = read_grid(text, names, str(path))
    except OnnxHubError:
        if is_table or len(names) > 1:
            raise
    else:
        cells = [cell for row in grid.rows[:200] for cell in row]
        numeric = sum(is_number(cell) or is_missing(cell) for cell in cells) * 2 > len(cells)
        if is_table or numeric or set(grid.header or ()) & set(names):
            return _columns(path, grid, text_columns, names)
    return as_text([line for line in text.split("\n") if line.strip()])


def _columns(path: Path, grid: Grid, text_columns: Collection[str], names: Collection[str]) -> Content:
    cells = list(zip(*grid.rows, strict=True))
    header = grid.header or [str(position + 1) for position in range(len(cells))]
    for name, count in Counter(header).items():
        if count > 1 and name and (name in names or not names):
            raise OnnxHubError(f"{path} has {count} columns named {name!r}: keep one")
    marks = decimal_marks(
        cell for name, part in zip(header, cells, strict=True) if name not in text_columns for cell in part
    )
    columns = {}
    for name, column in zip(header, cells, strict=True):
        needed = name in names or grid.header is None
        try:
            columns[name] = as_text(column) if name in text_columns else typed(column, marks, needed=needed)
        except CellError as error:
            if needed or not names:
                raise OnnxHubError(f"{path}, line {grid.lines[error.row]}, column {name}: {error}") from error
            columns[name] = as_text(column)
    if grid.header is None:
        mixed = any(column.dtype.kind in "OM" for column in columns.values())
        return np.column_stack([column.astype(object) if mixed else column for column in columns.values()])
    # A column with no name is a frame's index.
    return {name: column for name, column in columns.items() if name}


def _read_json(path: Path, text: str, text_columns: Collection[str], names: Collection[str]) -> Content:
    records: list[Any] = []
    lines: list[int] = []
    decoder, position, line = json.JSONDecoder(), 0, 1
    while True:
        start = position
        while position < len(text) and text[position] in " \t\n\ufeff":
            position += 1
        if position == len(text):
            break
        lines.append(line + text.count("\n", start, position))
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise OnnxHubError(f"{path} is not valid JSON Lines: {error}") from error
        line += text.count("\n", start, position)
        records.append(record)
    if len(records) == 1 and isinstance(records[0], list) and records[0] and not isinstance(records[0][0], int | float):
        records, lines = records[0], lines * len(records[0])
    if not any(isinstance(record, dict) for record in records):
        return _json_column(records, is_text=all(isinstance(record, str) for record in records), needed=False)
    for record, line in zip(records, lines, strict=True):
        if not isinstance(record, dict):
            raise OnnxHubError(f"{path}, line {line}: expected an object with one value for each column")
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        try:
            columns[name] = _json_column(values, is_text=name in text_columns, needed=name in names)
        except CellError as error:
            raise OnnxHubError(f"{path}, line {lines[error.row]}, column {name}: {error}") from error
    return columns


def _json_column(values: Sequence[Any], *, is_text: bool, needed: bool) -> NDArray[Any]:
    if any(isinstance(value, list | dict) for value in values):
        array = _stacked(values)
        numbers = array.ndim > 1 and all(isinstance(value, int | float | None) for value in array.flat)
        return array.astype(float) if numbers else array
    cells = ["" if value is None or value != value else str(value) for value in values]
    if is_text:
        return as_text(cells)
    try:
        column = typed(cells, {"."}, needed=needed)
    except CellError:
        if needed:
            raise
        return as_text(cells)
    # JSON has types of its own, so a quoted number is text unless the model needs a number.
    quoted = any(isinstance(value, str) for value in values)
    return as_text(cells) if quoted and not needed and column.dtype.kind != "M" else column
