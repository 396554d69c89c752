"""The runtime's own tokeniser."""

from typing import Any

import numpy as np

from onnxhub.ir import STRING, TensorType, Value


def pieces(texts: Value, pattern: str | None) -> Value:
    """The longest matches of a pattern in the runtime's syntax, or else the characters: `[N, k]`, padded with ""."""
    return pieces_and_an_empty_row(texts, pattern)[:-1].refine((texts.dims[0], None))


def pieces_and_an_empty_row(texts: Value, pattern: str | None) -> Value:
    """`[N + 1, k]`. With no rows at all the kernel would give a vector, so it gets one more."""
    op = texts.op
    how: dict[str, Any] = {"separators": [""]} if pattern is None else {"tokenexp": pattern}
    (found,) = op.node(
        "Tokenizer",
        op.Concat(texts, np.array([""], object), axis=0),
        domain="com.microsoft",
        outputs=[TensorType(STRING, (None, None))],
        mark=0,
        mincharnum=1,
        pad_value="",
        **how,
    )
    return found
