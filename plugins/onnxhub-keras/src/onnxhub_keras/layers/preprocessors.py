"""The preprocessor of KerasHub's text tasks, as `text_tasks` describes it."""

from typing import Any

import numpy as np

from onnxhub.ir import Builder, Value
from onnxhub_keras.hub_tokenizers import HubTokenizer
from onnxhub_keras.layers.table import converts


@converts("TextPreprocessor")
def text_preprocessor(
    op: Builder,
    texts: Value,
    *,
    tokenizer: HubTokenizer,
    start_ids: list[int],
    end_ids: list[int],
    pad_id: int,
    sequence_length: int,
    is_causal: bool,
    dtypes: dict[str, Any],
) -> dict[str, Value]:
    """One text is one segment: the start, as many tokens as fit, the end, and then padding.

    A causal language model packs one token more, which is only a label.
    """
    rows, columns = op.size(texts, 0), np.arange(sequence_length)
    body, is_token = tokenizer.encode(op, texts, sequence_length + is_causal - len(start_ids) - len(end_ids))
    starts = [op.full([rows, 1], start_id, np.int64) for start_id in start_ids]
    padding = op.full([rows, sequence_length], pad_id, np.int64)
    token_ids = op.Concat(*starts, op.Where(is_token, body, pad_id), padding, axis=1)[:, :sequence_length]
    lengths = op.ReduceSum(op.Concat(is_token.astype(np.int64), padding * 0, axis=1), [1]) + len(start_ids)
    for end_id in end_ids:
        token_ids = op.Where(op.Equal(lengths, columns), end_id, token_ids)
    token_ids = token_ids.refine((texts.dims[0], sequence_length))
    mask = lengths + len(end_ids) > columns if is_causal else ~op.Equal(token_ids, pad_id)
    results = {"token_ids": token_ids, "padding_mask": mask.refine(token_ids.shape), "segment_ids": token_ids * 0}
    return {name: results[name].astype(dtype) for name, dtype in dtypes.items()}
