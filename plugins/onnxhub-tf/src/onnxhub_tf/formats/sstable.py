"""LevelDB's table format, which a checkpoint's index is written in."""

from collections.abc import Iterator

import cramjam
import google_crc32c

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
FOOTER_SIZE = 48
_PLAIN, _SNAPPY = 0, 1
_SNAPPY_RATIO = 32
"""More than Snappy can pack: its best is 64 bytes in 3."""


class DamageError(Exception):
    """The bytes break the format. The message says how."""


def masked(crc: int) -> int:
    """Stored checksums are rotated and offset, since the checksum of data that holds its own is weak."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    number = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, at + count + 1
    raise DamageError("a number is cut short")


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < FOOTER_SIZE or not data.endswith(MAGIC):
        raise DamageError("it does not end as a checkpoint's index does")
    footer = data[-FOOTER_SIZE:]
    _, _, at = _handle(footer, 0)
    start, size, _ = _handle(footer, at)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(_block(data, start, size)):
        start, size, _ = _handle(handle, 0)
        if start < end:
            raise DamageError("its blocks overlap")
        end = start + size
        table.update(_entries(_block(data, start, size)))
    return table


def _handle(data: bytes, at: int) -> tuple[int, int, int]:
    start, at = varint(data, at)
    return start, *varint(data, at)


def _block(data: bytes, start: int, size: int) -> bytes:
    end = start + size
    if size < 4 or end + 5 > len(data):
        raise DamageError("a block lies outside the file")
    if masked(google_crc32c.value(data[start : end + 1])) != int.from_bytes(data[end + 1 : end + 5], "little"):
        raise DamageError("a block fails its checksum")
    if data[end] == _PLAIN:
        return data[start:end]
    if data[end] == _SNAPPY:
        return _unpacked(data[start:end])
    raise DamageError(f"a block has the unknown compression {data[end]}")


def _unpacked(packed: bytes) -> bytes:
    stated_size, _ = varint(packed, 0)
    if stated_size > _SNAPPY_RATIO * len(packed):
        raise DamageError("a compressed block states a size that it cannot hold")
    try:
        return bytes(cramjam.snappy.decompress_raw(packed))
    except cramjam.DecompressionError as error:
        raise DamageError(f"a compressed block is broken ({error})") from None


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as the length that it shares with the one before, and the rest."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    key, at = b"", 0
    while at < end:
        shared, at = varint(block, at)
        fresh, at = varint(block, at)
        size, at = varint(block, at)
        if shared > len(key) or at + fresh + size > end:
            raise DamageError("an entry lies outside its block")
        key = key[:shared] + block[at : at + fresh]
        at += fresh + size
        yield key, block[at - size : at]
