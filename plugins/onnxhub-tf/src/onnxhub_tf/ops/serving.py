"""What stands in for parsers and image decoders. `onnxhub_tf.serving` writes these ops."""

import numpy as np

from onnxhub.ir import STRING, Builder, Value
from onnxhub_tf.formats.values import DType
from onnxhub_tf.ops.operands import arange, largest, long, product, reshape, sizes, summed
from onnxhub_tf.ops.ragged import splits_of
from onnxhub_tf.ops.table import converts


@converts("_Unpadded")
def unpadded(op: Builder, x: Value, *, padding: str | float, split_type: DType) -> list[Value]:
    """Padded lists along the last axis as a sparse tensor's indices, values and shape, and then as row splits."""
    present = ~op.IsNaN(x) if x.dtype.kind == "f" else ~op.Equal(x, padding)
    found = op.Transpose(op.NonZero(present), perm=[1, 0]).refine((None, x.rank))
    columns = op.GatherND(op.CumSum(long(present), x.rank - 1) - 1, found)
    indices = op.Concat(found[:, :-1], columns[:, None], axis=1)
    lengths = op.Reshape(summed(long(present), [x.rank - 1]), [-1])
    shape = op.vector(*sizes(x)[:-1], largest(lengths, 0))
    return [indices, op.GatherND(x, found), shape, splits_of(op, lengths).astype(split_type)]


@converts("_ImageNumbers")
def image_numbers(op: Builder, pixels: Value) -> Value:
    """As text, since the ops on the way to the decoder were written for strings."""
    batch = sizes(pixels)[:-3]
    return reshape(arange(op, product(batch)), batch).astype(STRING)


@converts("_Image")
def image(op: Builder, pixels: Value, number: Value) -> Value:
    op.hint(pixels, bounds=(0, 255))
    if pixels.rank == 3:
        return pixels
    if pixels.rank > 4:
        pixels = reshape(pixels, [-1, *sizes(pixels)[-3:]])
    return op.Gather(pixels, op.Reshape(number.astype(np.int64), []))
