"""TensorFlow's checkpoints: an index, and shards of raw tensors that are mapped into memory and never copied."""

import math
import mmap
from pathlib import Path

import google_crc32c
import numpy as np

from onnxhub import OnnxHubError
from onnxhub_tf.formats import protos
from onnxhub_tf.formats.protos import Message
from onnxhub_tf.formats.sstable import DamageError, masked, read_table, varint
from onnxhub_tf.formats.values import Array, dtype_of, fixed_shape, is_opaque, type_name


class Checkpoint:
    """The tensors under a prefix such as `variables/variables`. Each is held to its checksum when it is read."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self._index = Path(f"{prefix}.index")
        self._shards: dict[int, Array] = {}
        try:
            self._entries = read_table(self._index.read_bytes())
        except OSError as error:
            hint = "it has the format of TensorFlow 0.11: save it again" if prefix.is_file() else "copy it too"
            raise OnnxHubError(f"cannot read the checkpoint's {self._index} ({error.strerror}): {hint}") from None
        except DamageError as error:
            raise _damaged(self._index, error) from None
        self._header = protos.parse("BundleHeaderProto", self._entries.get(b"", b""), self._index)
        if self._header.endianness:
            raise OnnxHubError(f"{prefix} is big-endian: save it again on a little-endian machine")

    def names(self) -> list[str]:
        # The header has the empty key, and the key of a partitioned variable's part begins with a zero.
        return [key.decode(errors="replace") for key in self._entries if key[:1] not in (b"", b"\0")]

    def read(self, name: str) -> Array:
        entry = self._entry(name.encode(errors="surrogateescape"), name)
        try:
            return self._joined(name, entry) if entry.slices else self._tensor(name, entry)
        except DamageError as error:
            raise _damaged(self.prefix, f"{name}: {error}") from None

    def _entry(self, key: bytes, name: str) -> Message:
        if key not in self._entries:
            raise OnnxHubError(f"the checkpoint {self.prefix} has no {name}: use the one saved with this graph")
        return protos.parse("BundleEntryProto", self._entries[key], self._index)

    def _shard(self, number: int) -> Array:
        if number not in self._shards:
            path = Path(f"{self.prefix}.data-{number:05d}-of-{self._header.num_shards:05d}")
            try:
                with path.open("rb") as file:
                    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
            except OSError as error:
                raise OnnxHubError(f"cannot read the checkpoint's {path} ({error.strerror}): copy it too") from None
            self._shards[number] = np.frombuffer(content, np.uint8)
        return self._shards[number]

    def _tensor(self, name: str, entry: Message) -> Array:
        dtype, shape = dtype_of(entry.dtype), fixed_shape(entry.shape, name)
        if is_opaque(dtype):
            raise OnnxHubError(f"{name} is a {type_name(dtype)} tensor, which ONNX cannot hold")
        data = self._shard(entry.shard_id)[entry.offset : entry.offset + entry.size]
        if entry.offset < 0 or len(data) != entry.size:
            raise DamageError("the data file is cut short")
        if dtype.kind == "O":
            return _strings(data.tobytes(), math.prod(shape), entry.crc32c).reshape(shape)
        if entry.size != math.prod(shape) * dtype.itemsize:
            raise DamageError("its size does not fit its shape")
        if masked(google_crc32c.value(data)) != entry.crc32c:
            raise DamageError("it fails its checksum")
        return data.view(dtype).reshape(shape)

    def _joined(self, name: str, entry: Message) -> Array:
        """A partitioned variable, whose parts are entries of their own."""
        shape = fixed_shape(entry.shape, name)
        parts = []
        for part in entry.slices:
            extents = [(e.start, e.length if e.HasField("length") else -1) for e in part.extent]
            region = tuple(slice(start, None if length < 0 else start + length) for start, length in extents)
            parts.append((region, self._tensor(name, self._entry(_part_key(name, extents), name))))
        if sum(values.size for _, values in parts) != math.prod(shape):
            raise DamageError("its parts do not make a whole")
        whole = np.zeros(shape, parts[0][1].dtype)
        for region, values in parts:
            if len(region) != len(shape) or whole[region].shape != values.shape:
                raise DamageError("a part lies outside it")
            whole[region] = values
        return whole


def _strings(data: bytes, count: int, expected: int) -> Array:
    """All the lengths, their checksum, then all the bytes. The checksums take each length as four bytes."""
    lengths, at = [], 0
    for _ in range(count):
        length, at = varint(data, at)
        lengths.append(length)
    if at + 4 + sum(lengths) != len(data):
        raise DamageError("its size does not fit its strings")
    if masked(google_crc32c.extend(google_crc32c.value(np.array(lengths, "<u4").tobytes()), data[at:])) != expected:
        raise DamageError("it fails its checksum")
    ends = np.cumsum(lengths, dtype=np.int64) + at + 4
    return np.array([data[end - length : end] for end, length in zip(ends, lengths, strict=True)], object)


def _part_key(name: str, extents: list[tuple[int, int]]) -> bytes:
    """In TensorFlow's order-preserving code: zero, the name, the rank, then each start and length."""
    numbers = b"".join(_ordered(number) for extent in extents for number in extent)
    return b"\0" + name.encode() + b"\0\1" + bytes([1, len(extents) % 256]) + numbers


def _ordered(number: int) -> bytes:
    """The byte count in unary, then the number in two's complement."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    return ((number ^ ((1 << size) - 1) << 7 * size) % (1 << 8 * size)).to_bytes(size, "big")


def _damaged(path: Path, cause: object) -> OnnxHubError:
    return OnnxHubError(f"the checkpoint {path} is damaged ({cause}): save or copy it again")
