"""Makes an input of image files an input of pixels.

On their way to the decoder, the files may be sliced, reshaped or mapped over. Each file's number travels that way
instead, and the decoder becomes a lookup of that number among the pixels.
"""

import base64
import functools
import struct
import zlib
from collections.abc import Mapping

import numpy as np

from onnxhub_tf.formats.values import Array
from onnxhub_tf.graph.nodes import Node, Tensor, all_nodes
from onnxhub_tf.graph.program import Program
from onnxhub_tf.serving.replacement import Replacement, new_input

DECODERS = ("DecodeImage", "DecodeJpeg", "DecodePng")
"""Each of them reads PNG too, which loses nothing."""
BASE64 = "DecodeBase64"
_MOVES = (
    *("ExpandDims", "GatherV2", "Reshape", "Slice", "Squeeze", "StridedSlice", "Unpack", "EnsureShape", BASE64),
    *("TensorArrayReadV3", "TensorArrayScatterV3", "TensorListFromTensor", "TensorListGetItem"),
)
_MEASURES = ("Shape", "Size", "TensorArraySizeV3", "TensorListLength")
_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def take_pixels(program: Program, name: str) -> Replacement | None:
    """None unless the files only go to decoders, which all give the same pixels."""
    files = program.inputs[name]
    way = _way_to_decoders(program, files.node)
    decoders = [node for node in way if node.op in DECODERS]
    if not decoders or not all(map(_gives_plain_pixels, decoders)):
        return None
    channel_counts = {node.attrs["channels"] for node in decoders}
    unwrappers = [node for node in way if node.op == BASE64]
    if len(channel_counts) > 1 or len(unwrappers) > 1:
        return None

    shape = files.shape
    if shape is None:
        is_direct = all(node.op in (*DECODERS, BASE64) for node in way)
        shape = () if is_direct else (None,)
    pixels = new_input(name, files, np.dtype(np.uint8), (*shape, None, None, channel_counts.pop() or 3))
    files.node.op, files.node.inputs, files.node.attrs = "_ImageNumbers", [Tensor(pixels.node)], {}
    for node in unwrappers:
        node.become(node.inputs[0])
    for node in decoders:
        node.op, node.inputs, node.attrs, node.definition = "_Image", [Tensor(pixels.node), node.inputs[0]], {}, None
    notice = f"{name} takes image files, so the file takes their pixels instead: uint8, and of one size in a batch"
    return Replacement(name, [pixels], functools.partial(_encode, name, bool(unwrappers)), notice)


def _way_to_decoders(program: Program, start: Node) -> list[Node]:
    """The nodes that move or decode the files. It is empty if any other looks at their bytes."""
    nodes = all_nodes(program.graph)
    holders = {start}
    way: list[Node] = []
    pending = [start]
    for holder in pending:
        for node in nodes:
            if node in way or node.op in _MEASURES or all(tensor.node is not holder for tensor in node.inputs):
                continue
            if node.op not in (*_MOVES, *DECODERS):
                return []
            way.append(node)
            if node.op in _MOVES:
                holders.add(node)
                pending.append(node)
    blocks = [program.graph, *(block for node in nodes for block in node.blocks)]
    if any(tensor.node in holders for block in blocks for tensor in block.results):
        return []
    return way


def _gives_plain_pixels(decoder: Node) -> bool:
    attrs = decoder.attrs
    return attrs.get("ratio", 1) == 1 and attrs.get("dtype", np.uint8) == np.uint8 and attrs["channels"] in (0, 1, 3, 4)


def _encode(name: str, as_base64: bool, arrays: Mapping[str, Array]) -> Array:
    pixels = arrays[name]
    files = np.empty(pixels.shape[:-3], object)
    for place in np.ndindex(files.shape):
        content = _png(pixels[place])
        files[place] = base64.urlsafe_b64encode(content) if as_base64 else content
    return files


def _png(image: Array) -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    height, width, channels = image.shape
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[channels], 0, 0, 0)
    lines = b"".join(b"\0" + line.tobytes() for line in image)  # each starts with its filter, which is none
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(lines, 1)) + chunk(b"IEND", b"")
