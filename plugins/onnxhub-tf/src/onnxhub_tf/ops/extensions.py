"""Ops that stock onnxruntime has no kernel for, and onnxruntime-extensions has."""

import ctypes
import importlib.util
import logging
import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, TensorType, Value
from onnxhub.ml import text
from onnxhub_tf.formats.values import DType
from onnxhub_tf.graph.nodes import Node
from onnxhub_tf.ops.operands import flat, known, long, shaped_like
from onnxhub_tf.ops.strings import for_each, plain_class
from onnxhub_tf.ops.table import converts

DOMAIN = "ai.onnx.contrib"
NOTE = "needs onnxruntime-extensions"
HINT = f"add --extra-opset {DOMAIN}:1, and run the file with onnxruntime-extensions"
_KERNELS = {
    "StaticRegexReplace": "replacing by this regular expression",
    "RegexReplace": "replacing by a regular expression",
    "SentencepieceTokenizeOp": "SentencePiece",
    "RegexSplitWithOffsets": "splitting by a regular expression",
}


def _letters_replaced(pattern: str, rewrite: str, everywhere: bool) -> list[str] | None:
    """Replacing each character of a class needs no regular expression. Keras strips punctuation so."""
    return plain_class(pattern) if everywhere and "\\" not in rewrite else None


def _is_in_our_subset(pattern: str) -> bool:
    try:
        return text.Regex(pattern, dialect="re2").nodes is not None
    except UnsupportedError:
        return False


def _in_python_syntax(rewrite: str) -> str:
    """In RE2 a group's number is one digit, and 0 is the whole match."""
    return re.sub(r"\\(\d)|\\\\", lambda found: rf"\g<{found[1]}>" if found[1] else found[0], rewrite)


def missing_kernel(node: Node) -> str | None:
    """What the node needs that stock onnxruntime lacks."""
    attrs = node.attrs
    if node.op == "StaticRegexReplace" and _is_in_our_subset(attrs["pattern"]):
        return None
    return _KERNELS.get(node.op)


def _contrib(op: Builder, name: str, *inputs: Any, gives: Any, **attributes: Any) -> Value:
    return op.node(name, *inputs, domain=DOMAIN, outputs=[TensorType(gives, (None,))], **attributes)[0]


@converts("RegexReplace", note=NOTE)
def regex_replace(op: Builder, x: Value, pattern: Value, rewrite: Value, *, replace_global: bool) -> Value:
    inputs = flat(x), flat(pattern), flat(rewrite)
    return shaped_like(_contrib(op, "StringRegexReplace", *inputs, gives=STRING, global_replace=int(replace_global)), x)


@converts("StaticRegexReplace", note=f"{NOTE}, unless the pattern is within the subset that text functions take")
def static_regex_replace(op: Builder, x: Value, *, pattern: str, rewrite: str, replace_global: bool) -> Value:
    if letters := _letters_replaced(pattern, rewrite, replace_global):
        return for_each(x, lambda part: text.replace_characters(part, dict.fromkeys(letters, rewrite)))
    if _is_in_our_subset(pattern):
        regex, count = text.Regex(pattern, dialect="re2"), 0 if replace_global else 1
        return for_each(x, lambda part: text.regex_replace(part, regex, _in_python_syntax(rewrite), count))
    return regex_replace(op, x, op.constant(pattern), op.constant(rewrite), replace_global=replace_global)


class Pieces(NamedTuple):
    """A SentencePiece model, serialised."""

    model: bytes


def _is_worth_saying(record: logging.LogRecord) -> bool:
    return "'model' should be a string" not in record.getMessage()


def _load_apart_from_tensorflow() -> None:
    """Loaded after TensorFlow, the extensions would take TensorFlow's protobuf for their own, and crash."""
    spec = importlib.util.find_spec("onnxruntime_extensions")
    if spec and spec.origin and "tensorflow" in sys.modules and hasattr(os, "RTLD_DEEPBIND"):
        for library in Path(spec.origin).parent.glob("*.so"):
            ctypes.CDLL(str(library), os.RTLD_DEEPBIND | os.RTLD_NOW)


@converts("SentencepieceOp", note=NOTE)
def sentencepiece(
    op: Builder, *, model: str, container: str = "", shared_name: str = "", use_node_name_sharing: bool = False
) -> Pieces:
    _load_apart_from_tensorflow()
    # The kernel wants the model's bytes in a string attribute, and onnx-ir warns of that at every export.
    logging.getLogger("onnx_ir.serde").addFilter(_is_worth_saying)
    return Pieces(model.encode(errors="surrogateescape"))


@converts("SentencepieceTokenizeOp", anything=True, note=f"{NOTE}; gives ids, without sampling")
def tokenize(
    op: Builder,
    pieces: Pieces,
    x: Value,
    choices: Value,
    alpha: Value,
    add_start: Value,
    add_end: Value,
    reverse: Value,
    *,
    out_type: DType | None = None,
    Tsplits: DType | None = None,
) -> list[Value]:
    if out_type == STRING or not np.isin(known(choices, "nbest_size"), (0, 1)).all():
        raise UnsupportedError("SentencePiece converts only with out_type=tf.int32 and without sampling")
    inputs = flat(x), np.zeros(1, np.int64), flat(alpha), flat(add_start), flat(add_end), flat(reverse)
    types = [TensorType(dtype, (None,)) for dtype in (np.int32, np.int64)]
    ids, splits = op.node("SentencepieceTokenizer", *inputs, domain=DOMAIN, outputs=types, model=pieces.model)
    return [ids, long(splits) if Tsplits is None else splits.astype(Tsplits)]


@converts("RegexSplitWithOffsets", note=NOTE)
def regex_split(op: Builder, x: Value, delimiter: Value, kept: Value) -> list[Value]:
    types = [TensorType(dtype, (None,)) for dtype in (STRING, np.int64, np.int64, np.int64)]
    # The kernel finds only patterns that are one group, as TensorFlow Text makes them.
    patterns = [known(given, "pattern").item() for given in (delimiter, kept)]
    groups = [np.array([pattern and f"({pattern})"], object) for pattern in patterns]
    return op.node("StringRegexSplitWithOffsets", flat(x), *groups, domain=DOMAIN, outputs=types)
