"""Opens a model's folder with its own library. Nothing is downloaded, and its code runs only under `--trust-all`."""

import contextlib
import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnxhub import OnnxHubError, UnsupportedError, UsageError
from onnxhub.plugins import Options, install_hint, quiet_stderr
from onnxhub_transformers.plugin import read_settings

GENERATION = "generates text, a token at a time, which one call of a file cannot do: use onnxruntime-genai"
_GENERATING = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "EncoderDecoderModel")
_RERANKER_KEYS = ("sbert_ce_default_activation_function", "sentence_transformers")
_LONGEST_CAUSE = 300


def read_folder(path: Path, options: Options) -> object:
    """A sentence encoder, a reranker, or else the network that the folder's config names."""
    if options.plugin.get("weights"):
        raise UsageError(f"--weights goes with a class, and {path} holds its own: drop it")
    config = read_settings(path / "config.json")
    (architecture,) = (config.get("architectures") or [""])[:1]
    if (path / "modules.json").is_file():
        kind = read_settings(path / "config_sentence_transformers.json").get("model_type", "SentenceTransformer")
        return _sentence_model(path, kind, options)
    if architecture.endswith(_GENERATING):
        raise UnsupportedError(f"{path} holds a {architecture}, which {GENERATION}")
    if architecture.endswith("ForSequenceClassification") and any(key in config for key in _RERANKER_KEYS):
        _network(path, config, architecture, options)  # only this shows whether the weights are complete
        return _sentence_model(path, "CrossEncoder", options)
    return _network(path, config, architecture, options)


def local(options: Options) -> dict[str, Any]:
    """The keywords for every `from_pretrained`."""
    return {"local_files_only": True, "trust_remote_code": options.trust_all}


def _network(path: Path, config: dict[str, Any], architecture: str, options: Options) -> object:
    import torch
    import transformers

    kind = getattr(transformers, architecture, None) if architecture else transformers.AutoModel
    own_classes = [name for name, code in config.get("auto_map", {}).items() if str(code).endswith(f".{architecture}")]
    if own_classes and not options.trust_all:
        raise OnnxHubError(f"{path} brings its own code, which must be run: if you trust it, use --trust-all")
    if own_classes:
        kind = getattr(transformers, own_classes[0], None)
    elif architecture and not (isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)):
        kind = None
    if kind is None:
        raise OnnxHubError(
            f"{path} holds a {architecture}, which transformers {transformers.__version__} lacks: upgrade it"
        )
    with reading(path):
        model, found = kind.from_pretrained(
            path, dtype=torch.float32, attn_implementation="eager", output_loading_info=True, **local(options)
        )
    if lacking := sorted(found["missing_keys"]):
        raise OnnxHubError(f"{path} lacks weights such as {lacking[0]}, which would be random: save the trained model")
    return model


def _sentence_model(path: Path, kind: str, options: Options) -> object:
    if kind not in ("SentenceTransformer", "CrossEncoder"):
        raise UnsupportedError(f"{path} holds a {kind}: only a SentenceTransformer and a CrossEncoder are converted")
    if importlib.util.find_spec("sentence_transformers") is None:
        raise OnnxHubError(f"{path} needs sentence-transformers: {install_hint('torch', 'transformers[sentences]')}")
    import sentence_transformers
    import torch

    settings = {"dtype": torch.float32, "attn_implementation": "eager"}
    with reading(path):
        return getattr(sentence_transformers, kind)(str(path), device="cpu", model_kwargs=settings, **local(options))


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Without the libraries' logs and progress bars."""
    earlier = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with quiet_stderr():
            yield
    finally:
        logging.disable(earlier)


@contextlib.contextmanager
def reading(path: object) -> Iterator[None]:
    """Around the libraries' own readers, whose errors advise on their keywords and on the hub."""
    try:
        with quiet():
            yield
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise OnnxHubError(
                f"{path} brings its own code, which must be run: if you trust it, use --trust-all"
            ) from error
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE] or type(error).__name__
        raise OnnxHubError(f"cannot load {path} ({cause}): give the whole folder that save_pretrained wrote") from error
