"""Puts the preprocessor of a KerasHub text task in front of its network."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnxhub_keras.hub_tokenizers import BytePairs, HubTokenizer, SentencePieces
from onnxhub_keras.network import Call, Layer, Network, Ref, leaves, map_leaves
from onnxhub_keras.ops.table import dtype_of
from onnxhub_keras.word_pieces import WordPieces

_CLASSIFIERS = ("Albert", "Bert", "DebertaV3", "DistilBert", "FNet", "Roberta", "XLMRoberta")
_CAUSAL = ("GPT2CausalLMPreprocessor",)
_PREPROCESSORS = (*(f"{family}TextClassifierPreprocessor" for family in _CLASSIFIERS), *_CAUSAL)
_WORD_PIECES = ("BertTokenizer", "DistilBertTokenizer")
_BYTE_PAIRS = ("GPT2Tokenizer", "RobertaTokenizer")
_SENTENCE_PIECES = ("AlbertTokenizer", "DebertaV3Tokenizer", "FNetTokenizer", "XLMRobertaTokenizer")
_RESULTS = {"token_ids", "padding_mask", "segment_ids"}


def _is_one_of(instance: object, names: tuple[str, ...]) -> bool:
    """A subclass may do anything, so only KerasHub's own classes count."""
    return type(instance).__module__.startswith("keras_hub.") and type(instance).__name__ in names


def _case_folding() -> Any:
    """KerasHub's own function, which it keeps in step with TensorFlow Text. Older releases have none."""
    return getattr(sys.modules.get("keras_hub.src.utils.tensor_utils"), "casefold_utf8", None)


def _predicts_in_python(tokenizer: Any) -> bool:
    """Where Grain is installed, `predict` uses it in place of `tf.data`."""
    pipeline = sys.modules.get("keras_hub.src.utils.pipeline_model")
    return getattr(pipeline, "grain", None) is not None and getattr(tokenizer, "_allow_python_workflow", False)


def _described(tokenizer: Any) -> HubTokenizer | None:
    """None if the tokenizer's class or one of its settings is not handled."""
    if not _is_one_of(tokenizer, _WORD_PIECES + _BYTE_PAIRS + _SENTENCE_PIECES) or tokenizer.sequence_length:
        return None
    if _is_one_of(tokenizer, _WORD_PIECES):
        fold = _case_folding() if tokenizer.lowercase else None
        if not tokenizer.split or tokenizer.special_tokens_in_strings or (tokenizer.lowercase and fold is None):
            return None
        names = ("strip_accents", "split_on_cjk", "suffix_indicator", "oov_token")
        return WordPieces(list(tokenizer.get_vocabulary()), fold=fold, **{x: getattr(tokenizer, x) for x in names})
    if _predicts_in_python(tokenizer):
        return None
    if _is_one_of(tokenizer, _BYTE_PAIRS):
        special = list(tokenizer.unsplittable_tokens)
        if not set(special) <= set(tokenizer.special_tokens):
            return None
        return BytePairs(dict(tokenizer.vocabulary), list(tokenizer.merges), special, tokenizer.add_prefix_space)
    if tokenizer.add_bos or tokenizer.add_eos:
        return None
    return SentencePieces(tokenizer.proto, as_in_fairseq=_is_one_of(tokenizer, ("XLMRobertaTokenizer",)))


def is_text_preprocessor(preprocessor: Any, network: Network) -> bool:
    """Whether it is a preprocessor of texts that converts."""
    if not _is_one_of(preprocessor, _PREPROCESSORS) or _described(preprocessor.tokenizer) is None:
        return False
    return isinstance(network.inputs, dict) and set(network.inputs) <= _RESULTS


def is_causal(preprocessor: Any) -> bool:
    return _is_one_of(preprocessor, _CAUSAL)


def as_in_predict(preprocessor: Any) -> Callable[[Any], Any] | None:
    """The preprocessor within a `tf.function`, if it gives other tokens when it is called directly."""
    if not _is_one_of(preprocessor, _PREPROCESSORS) or _is_one_of(preprocessor.tokenizer, _WORD_PIECES):
        return None
    tf = sys.modules["tensorflow"]

    def features(texts: Any) -> Any:
        return preprocessor(texts)[0] if is_causal(preprocessor) else preprocessor(texts)

    traced: Callable[[Any], Any] = tf.function(features, input_signature=[tf.TensorSpec([None], tf.string)])
    return traced


def with_tokenizer(model: Layer, preprocessor: Any) -> Layer:
    """The model with one input, `text`."""
    network, tokenizer = model.network, preprocessor.tokenizer
    assert network is not None
    config = {
        "tokenizer": _described(tokenizer),
        "start_ids": [tokenizer.start_token_id] * getattr(preprocessor, "add_start_token", True),
        "end_ids": [tokenizer.end_token_id] * getattr(preprocessor, "add_end_token", True),
        "pad_id": tokenizer.pad_token_id,
        "sequence_length": preprocessor.sequence_length,
        "is_causal": is_causal(preprocessor),
        "dtypes": {key: dtype_of(network.calls[ref.call].layer.config["dtype"]) for key, ref in network.inputs.items()},
    }
    source = as_in_predict(preprocessor) or preprocessor
    layer = Layer("TextPreprocessor", preprocessor.name, config, model.version, source=source)
    entry = Layer("InputLayer", "text", {"batch_shape": [None], "dtype": "string"}, model.version)

    # A network's first calls are its Inputs. The preprocessor's results take their places.
    results = {ref.call: Ref(1, index) for index, ref in enumerate(leaves(network.inputs))}

    def moved(leaf: Any) -> Any:
        if not isinstance(leaf, Ref):
            return leaf
        return results.get(leaf.call, Ref(leaf.call - len(results) + 2, leaf.index))

    calls = [Call(entry), Call(layer, (Ref(0, 0),))]
    calls += [Call(call.layer, *map_leaves(moved, (call.args, call.kwargs))) for call in network.calls[len(results) :]]
    joined = Network(calls, Ref(0, 0), map_leaves(moved, network.outputs))
    return replace(model, parts=model.parts | {"preprocessor": layer}, network=joined)
