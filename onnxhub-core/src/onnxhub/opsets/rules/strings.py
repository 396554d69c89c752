"""Matching strings before opset 20, with onnxruntime's own tokeniser. Nothing there can join two strings."""

import functools

import numpy as np
import onnx
import onnxruntime

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ir.schemas import MICROSOFT
from onnxhub.ml.text.pieces import pieces_and_an_empty_row
from onnxhub.opsets.lowerer import Lowerer
from onnxhub.opsets.table import Result, lowering


@lowering("RegexFullMatch", below=20)
def regex_full_match(op: Lowerer, x: Value, pattern: str = "") -> Result:
    if not op.plan.is_for_onnxruntime or not op.plan.version(MICROSOFT):
        return None
    texts = op.Reshape(x, [-1])
    # Both ops use RE2. A text that matches is its own one token, and any other has none.
    tokens = pieces_and_an_empty_row(texts, rf"\A(?:{pattern})\z")
    blanks = op.full([op.size(tokens, 0), 1], "", tokens.dtype)
    firsts = op.Reshape(op.Concat(tokens, blanks, axis=1)[:, :1], [-1])[:-1]
    found = ~op.Equal(firsts, "")
    if _matches_the_empty_text(pattern):
        found = found | op.Equal(texts, "")
    return found if x.shape is not None and x.rank == 1 else op.Reshape(found, op.Shape(x))


@functools.lru_cache(maxsize=256)
def _matches_the_empty_text(pattern: str) -> bool:
    """The tokeniser cannot tell, since it gives no empty token. Python does not read RE2's syntax."""
    if r"\Q" in pattern:
        raise UnsupportedError(r"RegexFullMatch with \Q is not available")  # it may quote the closing bracket too
    header = '<ir_version: 9, opset_import: ["" : 20]>'
    model = onnx.parser.parse_model(f"{header} g (string[1] x) => (bool[1] y) {{ y = RegexFullMatch(x) }}")
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("pattern", pattern))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return bool(session.run(None, {"x": np.array([""], object)})[0].item())
