"""What traced code may call of sentence-transformers."""

from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.rules import answers, is_text
from onnxhub_transformers.sentences import embedding, reranking


@registry.rule("sentence_transformers.SentenceTransformer.encode")
def encode(
    model: Any,
    inputs: Any = None,
    prompt_name: str | None = None,
    prompt: str | None = None,
    batch_size: int = 32,
    show_progress_bar: bool | None = None,
    *,
    sentences: Any = None,
    convert_to_numpy: bool = True,
    convert_to_tensor: bool = False,
    device: Any = None,
    normalize_embeddings: bool = False,
    truncate_dim: int | None = None,
) -> Any:
    texts = sentences if inputs is None else inputs
    task = embedding(model, prompt_name, prompt, normalize_embeddings, truncate_dim)
    if is_text(texts):
        return _as_asked(answers(task, [texts])["embeddings"][0], convert_to_numpy, convert_to_tensor)
    return _as_asked(answers(task, texts)["embeddings"], convert_to_numpy, convert_to_tensor)


@registry.rule("sentence_transformers.CrossEncoder.predict")
def predict(
    model: Any,
    inputs: Any,
    prompt_name: str | None = None,
    prompt: str | None = None,
    batch_size: int = 32,
    show_progress_bar: bool | None = None,
    activation_fn: Any = None,
    apply_softmax: bool | None = False,
    convert_to_numpy: bool = True,
    convert_to_tensor: bool = False,
) -> Any:
    task = reranking(model, prompt_name, prompt, activation_fn, apply_softmax)
    is_one_pair = np.ndim(np.array(inputs, object)) == 1
    pairs = [inputs] if is_one_pair else inputs
    scores = answers(task, [_text(first) for first, _ in pairs], [_text(second) for _, second in pairs])["scores"]
    return _as_asked(scores[0] if is_one_pair else scores, convert_to_numpy, convert_to_tensor)


@registry.rule("sentence_transformers.util.dot_score")
def dot_score(a: Any, b: Any) -> Any:
    return _as_rows(a) @ _as_rows(b).T


@registry.rule("sentence_transformers.util.cos_sim")
def cos_sim(a: Any, b: Any) -> Any:
    return dot_score(*(torch.nn.functional.normalize(_as_rows(x), dim=1) for x in (a, b)))


def _as_rows(x: Any) -> Any:
    vectors = torch.as_tensor(x)
    return vectors.unsqueeze(0) if vectors.ndim == 1 else vectors


def _text(x: Any) -> Any:
    if not is_text(x):
        raise UnsupportedError("a reranker can be traced on pairs of texts")
    return x


def _as_asked(array: Any, convert_to_numpy: bool, convert_to_tensor: bool) -> Any:
    if convert_to_tensor:
        return torch.as_tensor(array)
    if not convert_to_numpy:
        raise UnsupportedError("convert_to_numpy=False cannot be traced: use convert_to_tensor=True")
    return array
