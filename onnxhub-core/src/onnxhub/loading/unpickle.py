"""Reads pickle, joblib and skops files without running code that nobody vouches for."""

import _compat_pickle
import contextlib
import math
import os
import pickle
import pickletools
import struct
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np

from onnxhub.errors import OnnxHubError
from onnxhub.loading.admitted import is_left_out
from onnxhub.loading.compressed import first_bytes, is_compressed, unpacked
from onnxhub.loading.skops_files import is_skops, load_skops
from onnxhub.loading.trust import Trust, import_file

_LZ4 = b"\x04\x22\x4d\x18"
_PLAIN: dict[int, Callable[[Any], None]] = pickle._Unpickler.dispatch
_JOBLIB_ARRAY = ("joblib.numpy_pickle", "NumpyArrayWrapper")


def is_pickle(path: Path) -> bool:
    """Whether the file's content is a pickle, a joblib file or a skops file."""
    if not path.is_file():
        return False
    head = first_bytes(path, 512)
    if head.startswith(b"PK"):
        return is_skops(path)
    if head.startswith(_LZ4) or (head[:1] == pickle.PROTO and head[1:2] in (b"\2", b"\3", b"\4", b"\5")):
        return True
    if not head:
        return is_compressed(path)
    # The oldest protocols have no signature, but start with a name or a container, and then memoise it.
    with contextlib.suppress(ValueError):
        for count, (code, argument, _) in enumerate(pickletools.genops(head)):
            if code.name in ("PUT", "BINPUT"):
                return count > 0 and argument in (0, 1)
            if code.name not in ("GLOBAL", "MARK", "DICT", "LIST", "EMPTY_DICT", "EMPTY_LIST"):
                break
    return False


def load_pickle(
    path: Path,
    *,
    vouched: Callable[[str, str], bool],
    trust: Sequence[str] = (),
    trust_all: bool = False,
    imports: Sequence[Path] = (),
) -> tuple[object, list[str]]:
    """The object in the file, and notices.

    A name is admitted if core lists it, `vouched(module, name)` holds, its module is in `trust`, or one of the
    files in `imports` defines it. All others are refused together, and none of them is imported or called.
    """
    policy = Trust(vouched, trust, trust_all, [import_file(Path(file)) for file in imports])
    notices: list[str] = []
    try:
        model = load_skops(path, policy) if is_skops(path) else _load_stream(path, policy, notices)
    except Exception as error:
        # A refused name is the cause of whatever went wrong after it.
        policy.raise_refusals(path)
        if isinstance(error, OnnxHubError):
            raise
        raise OnnxHubError(_explain(path, error)) from error
    policy.raise_refusals(path)
    return model, notices


def _explain(path: Path, error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{path} needs the module {error.name}, which is not installed: install it, or use --import FILE.py"
    if isinstance(error, EOFError | struct.error):
        return f"{path} is cut short or damaged: copy or save it again"
    cause = f"{type(error).__name__}: {error}"[:300]
    return f"{path} is damaged, or was saved with other versions of its libraries ({cause}): save it again"


def _load_stream(path: Path, policy: Trust, notices: list[str]) -> object:
    if first_bytes(path, 4) == _LZ4:
        raise OnnxHubError(f"{path} is compressed with lz4: save it with joblib.dump(model, path, compress=3)")
    with unpacked(path) as file:
        stream = _Bounded(file)
        model = _Unpickler(stream, policy).load()
        if stream.left:
            notices.append(f"{path} holds more after its first object, which is the only one that was read")
    return model


class _Bounded:
    """A stream that never asks for more than the file holds, so that a damaged length allocates nothing."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.left = os.fstat(file.fileno()).st_size

    def read(self, count: int) -> bytes:
        self.take(count)
        return self.file.read(count)

    def readline(self) -> bytes:
        line = self.file.readline()
        self.take(len(line))
        return line

    def take(self, count: int) -> None:
        if not 0 <= count <= self.left:
            raise EOFError
        self.left -= count


class _Inert:
    """Stands for what is refused or left out, so that reading can go on. It takes any state and does nothing."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _JoblibArray:
    """The header that joblib writes before an array's bytes."""

    shape: tuple[int, ...]
    order: Any
    dtype: np.dtype[Any]
    numpy_array_alignment_bytes: int | None = None


class _Unpickler(pickle._Unpickler):
    """Python's own unpickler, as only that one lets us see each opcode."""

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(_PLAIN)
    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, stream: _Bounded, policy: Trust) -> None:
        super().__init__(stream)
        self.stream = stream
        self.policy = policy
        self.named: dict[int, object] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _compat_pickle.NAME_MAPPING:
            module, name = _compat_pickle.NAME_MAPPING[module, name]
        elif module in ("__builtin__", "copy_reg"):
            module = _compat_pickle.IMPORT_MAPPING[module]
        found = self._find(module, name)
        self.named[id(found)] = found
        return found

    def _find(self, module: str, name: str) -> Any:
        if (module, name) == _JOBLIB_ARRAY:
            return _JoblibArray
        if (module, name) == ("builtins", "getattr") and not self.policy.everything:
            return self._method
        if module == "pathlib" and name in ("WindowsPath", "PosixPath"):
            name = "Path"
        if not self.policy.trusts(module, name) and is_left_out(module, name):
            return _Inert
        if not self.policy.admits(module, name):
            return _Inert
        if module.startswith("numpy.core.") and "numpy._core.numeric" in sys.modules:
            module = module.replace(".core.", "._core.")
        return self.policy.find(module, name)

    def _method(self, owner: object, name: str) -> Any:
        """Pickle saves a method as a call of getattr. It is a name like any other."""
        kind = owner if isinstance(owner, type) else type(owner)
        if kind is _Inert or not self.policy.admits(kind.__module__, f"{kind.__qualname__}.{name}"):
            return _Inert
        if name.startswith("__"):
            raise OnnxHubError(f"the file asks for {kind.__qualname__}.{name}, which no saved model does")
        found = getattr(owner, name)
        self.named[id(found)] = found
        return found

    def _build(self) -> None:
        target = self.stack[-2]
        if id(target) in self.named and not self.policy.everything:
            raise OnnxHubError(f"the file tries to change {target!r}, which no saved model does")
        if isinstance(target, np.dtype):
            _check_dtype_state(target, self.stack[-1])
        elif type(target) is np.ndarray:
            _check_array_state(*self.stack[-1][-4:])
        _PLAIN[pickle.BUILD[0]](self)
        if isinstance(target, _JoblibArray):
            self.stack[-1] = self._joblib_array(target)

    def _joblib_array(self, header: _JoblibArray) -> object:
        if header.dtype.hasobject:
            return _Unpickler(self.stream, self.policy).load()
        if header.numpy_array_alignment_bytes is not None:
            self.stream.read(self.stream.read(1)[0])
        size = math.prod(header.shape) * header.dtype.itemsize
        self.stream.take(size)
        data = np.empty(size, np.uint8)
        self.stream.file.readinto(data)  # type: ignore[attr-defined]
        array = data.view(header.dtype).reshape(header.shape, order=header.order)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))

    def _reduce(self) -> None:
        # Called directly, ndarray would read any bytes as pointers.
        if self.stack[-2] is np.ndarray:
            raise OnnxHubError("the file calls numpy.ndarray directly, which no saved model does")
        _PLAIN[pickle.REDUCE[0]](self)

    def _bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch[pickle.BUILD[0]] = _build
    dispatch[pickle.REDUCE[0]] = _reduce
    dispatch[pickle.BYTEARRAY8[0]] = _bytearray


def _check_dtype_state(dtype: np.dtype[Any], state: Any) -> None:
    """NumPy believes a pickled dtype's size and flags, and crashes on wrong ones."""
    _, _, subarray, names, fields, size, _, flags = state[:8]
    if dtype.kind != "V" and (names is not None or subarray is not None):
        raise ValueError("a plain type has fields")
    if names is None and subarray is None:
        stated = dtype.itemsize if dtype.kind in "SUV" else -1
        sound = fields is None and size == stated and flags == dtype.flags
    elif subarray is not None:
        sound = np.dtype(subarray).itemsize == size and not np.dtype(subarray).hasobject and not flags & 1
    else:
        parts = [fields[name] for name in names]
        inside = all(0 <= part[1] <= size - part[0].itemsize for part in parts)
        sound = inside and bool(flags & 1) == any(part[0].hasobject for part in parts)
    if not sound:
        raise ValueError("an array's type contradicts itself")


def _check_array_state(shape: tuple[int, ...], dtype: np.dtype[Any], _: bool, data: Any) -> None:
    if len(data) != math.prod(shape) * (1 if isinstance(data, list) else dtype.itemsize):
        raise ValueError("an array's shape does not match its data")
