"""sentence-transformers' encoders and rerankers."""

import functools
from typing import Any

import sentence_transformers
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.base.modules import Transformer
from sentence_transformers.sentence_transformer.modules import Pooling

from onnxhub import UnsupportedError
from onnxhub.plugins import Reference, Scope
from onnxhub_transformers.folders import GENERATION
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.tasks import TextTask, in_float32, parse_texts
from onnxhub_transformers.texts import Tokenizing, Unpadded

_LIBRARY = "sentence-transformers"


@registry.front_end(SentenceTransformer, CrossEncoder)
def from_model(scope: Scope, model: Any) -> Reference:
    model = in_float32(model, lambda source: source, scope.notices)
    scope.metadata["source"] = f"{_LIBRARY} {sentence_transformers.__version__}"
    return parse_texts(scope, reranking(model) if isinstance(model, CrossEncoder) else embedding(model))


def embedding(
    model: Any,
    prompt_name: str | None = None,
    prompt: str | None = None,
    normalize_embeddings: bool = False,
    truncate_dim: int | None = None,
) -> TextTask:
    """What `encode` gives with these options."""
    tokenizing = _tokenizing(model, "encode", prompt_name, prompt)
    width = truncate_dim or model.truncate_dim
    constants = _constant_features(model, tokenizing.prompt)

    def embed(encoder: Any, features: dict[str, Any]) -> Any:
        vectors = _through_modules(encoder, features | constants)["sentence_embedding"][:, :width]
        return torch.nn.functional.normalize(vectors, dim=1) if normalize_embeddings else vectors

    options = {"prompt": tokenizing.prompt, "normalize_embeddings": normalize_embeddings, "truncate_dim": width}
    encode = functools.partial(model.encode, show_progress_bar=False, **options)
    network = Unpadded(model, embed, model.tokenizer.pad_token_id)
    return TextTask(
        _LIBRARY, tokenizing, network, lambda op, x: {"embeddings": x}, lambda texts: {"embeddings": encode(texts)}
    )


def _through_modules(encoder: Any, features: dict[str, Any]) -> dict[str, Any]:
    """As `forward`. Pooling's own way of leaving the prompt out branches on the padding, and so cannot be exported."""
    prompt_length = int(features.pop("prompt_length", 0))
    for module in encoder.children():
        if isinstance(module, Pooling) and prompt_length and not module.include_prompt:
            places = torch.ones_like(features["input_ids"]).cumsum(1)
            features["attention_mask"] = (places > prompt_length).long()
        features = module(features)
    return features


def reranking(
    model: Any,
    prompt_name: str | None = None,
    prompt: str | None = None,
    activation_fn: Any = None,
    apply_softmax: bool | None = False,
) -> TextTask:
    """What `predict` gives with these options."""
    tokenizing = _tokenizing(model, "predict", prompt_name, prompt)
    activation = activation_fn or model.activation_fn
    constants = _constant_features(model, tokenizing.prompt)

    def score(reranker: Any, features: dict[str, Any]) -> Any:
        scores = reranker(features | constants)["scores"]
        if activation is not None:
            scores = activation(scores)
        if model.num_labels == 1:
            return scores.reshape(-1)
        return scores.softmax(1) if apply_softmax else scores

    def run(texts: list[str], pairs: list[str]) -> dict[str, Any]:
        options = {"prompt": tokenizing.prompt, "activation_fn": activation, "apply_softmax": apply_softmax}
        return {"scores": model.predict(list(zip(texts, pairs, strict=True)), show_progress_bar=False, **options)}

    network = Unpadded(model, score, model.tokenizer.pad_token_id)
    return TextTask(_LIBRARY, tokenizing, network, lambda op, x: {"scores": x}, run, counts=(2,))


def _tokenizing(model: Any, method: str, prompt_name: str | None, prompt: str | None) -> Tokenizing:
    """Refuses whatever would make other tokens than the tokenizer does."""
    base = CrossEncoder if isinstance(model, CrossEncoder) else SentenceTransformer
    for name in (method, "preprocess", "forward"):
        if getattr(type(model), name) is not getattr(base, name):
            raise UnsupportedError(f"{type(model).__name__} redefines {name}: convert a function that does its work")
    first = model[0]
    if not isinstance(first, Transformer) or type(first).preprocess is not Transformer.preprocess:
        raise UnsupportedError(f"a model that starts with {type(first).__name__} cannot be converted: only Transformer")
    if first.backend != "torch":
        raise UnsupportedError(f"the backend {first.backend} cannot be converted: load the model with backend='torch'")
    if first.transformer_task in ("text-generation", "any-to-any"):
        raise UnsupportedError(f"its network {GENERATION}")
    if list(first.modality_config) != ["text"]:
        kinds = ", ".join(map(str, first.modality_config))
        raise UnsupportedError(f"it takes {kinds}: only a model of plain texts can be converted")
    if unhandled := [name for name in first.processing_kwargs or () if name != "text"]:
        raise UnsupportedError(f"its processing_kwargs for {unhandled[0]} cannot be converted")
    options = {"truncation": "longest_first"} | (first.processing_kwargs or {}).get("text", {})
    return Tokenizing.called_with(first.tokenizer, options, model._resolve_prompt(prompt, prompt_name) or "")


def _constant_features(model: Any, prompt: str) -> dict[str, Any]:
    """What the modules get beside the tokens, such as the prompt's length."""
    row = ("a", "b") if isinstance(model, CrossEncoder) else "a"
    features = model.preprocess([row], prompt=prompt)
    return {name: x for name, x in features.items() if not isinstance(x, torch.Tensor)}
