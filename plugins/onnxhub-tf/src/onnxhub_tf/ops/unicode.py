"""Between strings and their code points."""

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Value
from onnxhub.ml import text
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import flat, long, positions
from onnxhub_tf.ops.ragged import places_of, splits_of
from onnxhub_tf.ops.table import converts

# The bits that mark a character's first byte, by the count of bytes that follow it.
_LEADS = np.array([0, 0xC0, 0xE0, 0xF0])


def _require_utf8(encoding: str) -> None:
    if encoding.upper().replace("-", "") != "UTF8":
        raise UnsupportedError(f"its encoding is {encoding}, and ONNX strings must be UTF-8")


@converts("UnicodeDecode", "UnicodeDecodeWithOffsets", note="UTF-8")
def decode(
    op: Builder,
    x: Value,
    *,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
    Tsplits: DType,
) -> list[Value]:
    _require_utf8(input_encoding)
    stream, lengths = text.in_groups(flat(x), lambda part, _: text.utf8_bytes(part), [np.int64, np.int64])
    starts = positions((stream < 0x80) | (stream >= 0xC0))
    lead, padded = stream[starts], op.Pad(stream, [0, 3])
    more = long(lead >= 0xC0) + long(lead >= 0xE0) + long(lead >= 0xF0)
    points = lead - op.Gather(_LEADS, more)
    for place in (1, 2, 3):
        points = op.Where(more >= place, points * 64 + padded[starts + place] - 0x80, points)
    if replace_control_characters and errors == "strict":
        op.require(points >= 0x20, "a string holds a control character")
    elif replace_control_characters and errors == "ignore":
        kept = positions(points >= 0x20)
        starts, points = starts[kept], points[kept]
    elif replace_control_characters:
        points = op.Where(points < 0x20, replacement_char, points)
    borders = splits_of(op, lengths)
    marks = op.ScatterElements(op.full([borders[-1]], 0, np.int64), starts, starts * 0 + 1)
    offsets = places_of(op, borders)[1][starts]
    return [splits_of(op, marks)[borders].astype(Tsplits), points.astype(np.int32), offsets]


@converts("UnicodeEncode", note="UTF-8")
def encode(
    op: Builder, points: Value, splits: Value, *, errors: str, output_encoding: str, replacement_char: int
) -> Value:
    """No op makes a string of a number's character, so its bytes are looked up and joined."""
    _require_utf8(output_encoding)
    points = long(points)
    is_valid = (points >= 0) & (points < 0x110000) & ((points < 0xD800) | (points >= 0xE000))
    if errors == "strict":
        op.require(is_valid, "a code point is no character")
    points = op.Where(is_valid, points, replacement_char if errors == "replace" else 0)
    more = long(points >= 0x80) + long(points >= 0x800) + long(points >= 0x10000)
    pieces = np.array([*(bytes([byte]) for byte in range(256)), b""], object)
    letters = op.Gather(pieces, op.Gather(_LEADS, more) + points / op.Gather(64 ** np.arange(4), more))
    for place in (2, 1, 0):
        letters = letters + op.Gather(pieces, op.Where(more > place, op.Mod(points / 64**place, 64) + 0x80, -1))
    tokens = text.Tokens(letters, places_of(op, splits)[0], op.size(splits, 0) - 1)
    return text.join((tokens.where(is_valid) if errors == "ignore" else tokens).padded())
