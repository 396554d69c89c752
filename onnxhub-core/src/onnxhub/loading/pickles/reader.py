"""Step 1: turns a pickle's stream into arrays, containers and inert records."""

import _compat_pickle
import collections
import io
import math
import os
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np

from onnxhub import limits
from onnxhub.errors import OnnxHubError
from onnxhub.loading.pickles import arrays
from onnxhub.loading.pickles.allow_list import current_name
from onnxhub.loading.pickles.records import Pickled, Record


def _latin1(text: str, encoding: str = "latin1") -> bytes:
    """The oldest protocols save bytes as text."""
    if encoding not in ("latin1", "latin-1"):
        raise ValueError(f"bytes are encoded as {encoding}")
    return text.encode("latin1")


def _bytes(data: object = b"", *encoding: str) -> bytes:
    if isinstance(data, str) and encoding:
        return _latin1(data, *encoding)
    return arrays.as_bytes(data)


# The only functions that reading calls. Each makes plain data from plain data.
_PLAIN_DATA: dict[str, Callable[..., object]] = {
    "_codecs.encode": _latin1,
    "builtins.bytearray": lambda *args: bytearray(_bytes(*args)),
    "builtins.bytes": _bytes,
    "builtins.complex": complex,
    "builtins.frozenset": frozenset,
    "builtins.range": range,
    "builtins.set": set,
    "builtins.slice": slice,
    "collections.OrderedDict": collections.OrderedDict,
    "numpy._core.multiarray.scalar": arrays.make_scalar,
    "numpy._core.numeric._frombuffer": arrays.from_buffer,
}
_ARRAY_CLASSES = {"numpy.ndarray": np.ndarray, "numpy.memmap": np.ndarray, "numpy.matrix": np.matrix}
_RANGE = re.compile(r"range\((-?\d+), (-?\d+)(?:, (-?\d+))?\)")
_RANDOM_CONSTRUCTORS = ("numpy.random._pickle.__randomstate_ctor", "numpy.random._pickle.__generator_ctor")


def read_pickle(path: Path, file: IO[bytes]) -> Pickled:
    """The first object in an unpacked pickle or joblib file."""
    stream = _BoundedStream(file, os.fstat(file.fileno()).st_size)
    pickled = Pickled(path, None)
    pickled.read_inner = lambda content: _Reader(_BoundedStream(io.BytesIO(content), len(content)), pickled).load()
    pickled.root = _Reader(stream, pickled).load()
    if stream.left:
        pickled.notices.append(f"{path} holds more after its first object, which is the only one that was read")
    return pickled


class _BoundedStream:
    """Never asks for more than the file holds, so that a damaged length allocates nothing."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file = file
        self.left = size

    def read(self, count: int) -> bytes:
        self._take(count)
        return self.file.read(count)

    def read_writable(self, count: int) -> bytearray:
        self._take(count)
        data = bytearray(count)
        self.file.readinto(data)  # type: ignore[attr-defined]
        return data

    def readline(self) -> bytes:
        line = self.file.readline()
        self._take(len(line))
        return line

    def _take(self, count: int) -> None:
        if not 0 <= count <= self.left:
            raise EOFError
        self.left -= count


def _name(module: str, name: str) -> Record:
    record = Record(module, name, "name")
    record.module, record.name = current_name(module, name)
    return record


def _apply(callee: object, kind: Any, args: tuple[Any, ...]) -> Record:
    """The record of a call, or of a new instance."""
    if not isinstance(callee, Record) or not isinstance(args, tuple):
        raise TypeError(f"a {type(callee).__name__} is called")
    if callee.kind != "name":
        return Record("", "", kind, args, callee=callee)
    record = Record(callee.module, callee.name, kind, args)
    record.saved_name = callee.saved_name
    return record


def _call(callee: object, args: tuple[Any, ...]) -> object:
    """What a call in the stream stands for. Picklers spell the same few things in many ways."""
    record = _apply(callee, "call", args)
    if record.dotted in _PLAIN_DATA:
        return _PLAIN_DATA[record.dotted](*args)
    match record.dotted, args:
        case "copyreg.__newobj__", (cls, *rest):
            return _apply(cls, "instance", tuple(rest))
        case "copyreg._reconstructor", (cls, _, content):
            return _reconstructed(cls, content)
        case (("builtins.getattr" | "dill._dill._get_attr"), (Record(kind="name") as owner, str(attribute))):
            return _name(owner.module, f"{owner.name}.{attribute}")
        case "numpy.core._ufunc_reconstruct", (str(module), str(name)):
            return _name(module, name)
        case "dill._dill._load_type", (str(name),) if not name.endswith("Type"):
            return _name("builtins", name)
        case "dill._dill._load_type", ("PartialType",):
            return _name("functools", "partial")
        case "dill._dill._load_type", ("ItemGetterType",):
            return _name("operator", "itemgetter")
        case "dill._dill._load_type", ("SliceType",):
            return _name("builtins", "slice")
        case "dill._dill._eval_repr", (str(text),) if found := _RANGE.fullmatch(text):
            return range(*map(int, filter(None, found.groups())))
        case "dill._dill._create_namedtuple", (str(name), _, str(module), *_) if module != "__main__":
            return _name(module, name)
        case "dill._dill._create_array", (function, tuple(arguments), state, None):
            array = _apply(function, "call", arguments)
            array.state = state
            return _as_numpy(array)
    if record.dotted in _RANDOM_CONSTRUCTORS:
        record.args = args[:1]  # NumPy would call the second argument
    return record


def _reconstructed(cls: object, content: object) -> Record:
    """An instance as protocols 0 and 1 save it, with its content if it derives from a built-in class."""
    record = _apply(cls, "instance", ())
    if isinstance(content, dict):
        record.entries = content
    elif isinstance(content, list):
        record.items = content
    elif isinstance(content, tuple):
        record.args = content
    elif content is not None:
        record.args = (content,)
    return record


def _as_numpy(record: Record) -> object:
    """The dtype or array that a record with its state stands for, or else the record."""
    match record.dotted, record.args:
        case "numpy.dtype", (str(code), *_):
            return arrays.make_dtype(code, record.state)
        case "numpy._core.multiarray._reconstruct", (Record(dotted=subclass), *_) if subclass in _ARRAY_CLASSES:
            return arrays.make_array(*record.state[-4:]).view(_ARRAY_CLASSES[subclass])
        case "numpy.ma.core._mareconstruct", _:
            return arrays.make_masked_array(record.state)
    return record


class _Reader(pickle._Unpickler):
    """Python's own unpickler, with each opcode replaced that would import, call or change an object."""

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    memo: dict[int, Any]
    read: Callable[[int], bytes]
    pop_mark: Callable[[], list[Any]]

    def __init__(self, stream: _BoundedStream, pickled: Pickled) -> None:
        super().__init__(stream, encoding="utf-8", errors="surrogateescape")
        self.stream = stream
        self.pickled = pickled
        self.tuple_depths: dict[int, tuple[object, int]] = {}

    def find_class(self, module: str, name: str) -> Record:
        if (module, name) in _compat_pickle.NAME_MAPPING:
            module, name = _compat_pickle.NAME_MAPPING[module, name]
        elif module in ("__builtin__", "copy_reg"):
            module = _compat_pickle.IMPORT_MAPPING[module]
        return _name(module, name)

    def get_extension(self, code: int) -> None:
        raise ValueError(f"the extension code {code} stands for a name")

    def persistent_load(self, identifier: object) -> Record:
        """PyTorch and a few others keep parts of an object outside the pickle."""
        raise OnnxHubError(
            f"{self.pickled.path} refers to data outside itself, which only the library that saved it can find: "
            "load it with that library"
        )

    def _instantiate(self, cls: object, args: list[Any]) -> None:
        self.stack.append(_apply(cls, "instance", tuple(args)))

    def _reduce(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = _call(self.stack[-1], args)

    def _new(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = _apply(self.stack[-1], "instance", args)

    def _new_with_keywords(self) -> None:
        keywords = dict(self.stack.pop())
        self._new()
        self.stack[-1].keywords = keywords

    def _set_state(self) -> None:
        state = self.stack.pop()
        record = self.stack[-1]
        if not isinstance(record, Record) or record.state is not None:
            raise TypeError(f"a {type(record).__name__} is given a state")
        record.state = state
        if record.module.endswith("joblib.numpy_pickle") and record.name == "NumpyArrayWrapper":
            self._swap(record, self._joblib_array(state))
        elif (value := _as_numpy(record)) is not record:
            self._swap(record, value)

    def _swap(self, record: Record, value: object) -> None:
        """Puts a finished value in a record's place, also for later references to it."""
        self.stack[-1] = value
        record.replace(value)
        for key in reversed(self.memo):
            if self.memo[key] is record:
                self.memo[key] = value
                break

    def _joblib_array(self, header: dict[str, Any]) -> object:
        """joblib writes an array's bytes straight after its header, or a pickle of its own if it holds objects."""
        dtype, shape = header["dtype"], header["shape"]
        if dtype.hasobject:
            return _Reader(self.stream, self.pickled).load()
        if header.get("numpy_array_alignment_bytes") is not None:
            padding = self.stream.read(1)[0]
            self.stream.read(padding)
        data = self.stream.read_writable(math.prod(shape) * dtype.itemsize)
        return arrays.from_buffer(data, dtype, shape, header["order"])

    def _extend(self, items: list[Any]) -> None:
        target = self.stack[-1]
        if isinstance(target, Record):
            target = target.items
        list.extend(target, items)

    def _update(self, keys_and_values: list[Any]) -> None:
        target = self.stack[-1]
        if isinstance(target, Record):
            target = target.entries
        if not isinstance(target, dict):
            raise TypeError(f"a {type(target).__name__} is given entries")
        target.update(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))

    def _take(self, count: int) -> list[Any]:
        """Removes the top of the stack, and returns it in its order."""
        return [self.stack.pop() for _ in range(count)][::-1]

    def _tuple(self, items: list[Any]) -> None:
        """Depth is checked here already, since hashing a very deep tuple overflows Python's own stack."""
        made = tuple(items)
        inner = [self.tuple_depths.get(id(item), (item, 1))[1] for item in items if type(item) is tuple]
        if inner:
            limits.check_nesting(self.pickled.path, max(inner) + 1)
            self.tuple_depths[id(made)] = (made, max(inner) + 1)
        self.stack.append(made)

    def _discard(self) -> None:
        if not self.stack:
            self.pop_mark()
        elif isinstance(top := self.stack.pop(), Record) and top.kind == "call":
            self.pickled.effects.append(top)

    def _bytearray(self) -> None:
        size = int.from_bytes(self.read(8), "little")
        self.stack.append(bytearray(self.read(size)))

    dispatch[pickle.REDUCE[0]] = _reduce
    dispatch[pickle.NEWOBJ[0]] = _new
    dispatch[pickle.NEWOBJ_EX[0]] = _new_with_keywords
    dispatch[pickle.BUILD[0]] = _set_state
    dispatch[pickle.APPEND[0]] = lambda self: self._extend(self._take(1))
    dispatch[pickle.APPENDS[0]] = lambda self: self._extend(self.pop_mark())
    dispatch[pickle.SETITEM[0]] = lambda self: self._update(self._take(2))
    dispatch[pickle.SETITEMS[0]] = lambda self: self._update(self.pop_mark())
    dispatch[pickle.TUPLE[0]] = lambda self: self._tuple(self.pop_mark())
    dispatch[pickle.TUPLE1[0]] = lambda self: self._tuple(self._take(1))
    dispatch[pickle.TUPLE2[0]] = lambda self: self._tuple(self._take(2))
    dispatch[pickle.TUPLE3[0]] = lambda self: self._tuple(self._take(3))
    dispatch[pickle.POP[0]] = _discard
    dispatch[pickle.BYTEARRAY8[0]] = _bytearray
