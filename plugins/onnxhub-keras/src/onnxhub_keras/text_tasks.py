"""Puts the WordPiece preprocessor of a KerasHub text classifier in front of its network."""

import sys
from dataclasses import replace
from typing import Any

from onnxhub_keras.network import Call, Layer, Network, Ref, leaves, map_leaves
from onnxhub_keras.ops.table import dtype_of

_PREPROCESSORS = ("BertTextClassifierPreprocessor", "DistilBertTextClassifierPreprocessor")
_TOKENISERS = ("BertTokenizer", "DistilBertTokenizer")
_RESULTS = {"token_ids", "padding_mask", "segment_ids"}


def _is_one_of(instance: object, names: tuple[str, ...]) -> bool:
    """A subclass may do anything, so only KerasHub's own classes count."""
    return type(instance).__module__.startswith("keras_hub.") and type(instance).__name__ in names


def _case_folding() -> Any:
    """KerasHub's own function, which it keeps in step with TensorFlow Text. Older releases have none."""
    return getattr(sys.modules.get("keras_hub.src.utils.tensor_utils"), "casefold_utf8", None)


def is_word_piece_preprocessor(preprocessor: Any, network: Network) -> bool:
    if not (_is_one_of(preprocessor, _PREPROCESSORS) and _is_one_of(preprocessor.tokenizer, _TOKENISERS)):
        return False
    tokeniser = preprocessor.tokenizer
    is_plain = tokeniser.split and not (tokeniser.special_tokens_in_strings or tokeniser.sequence_length)
    can_fold = not tokeniser.lowercase or _case_folding() is not None
    return bool(is_plain and can_fold) and isinstance(network.inputs, dict) and set(network.inputs) <= _RESULTS


def with_word_pieces(model: Layer, preprocessor: Any) -> Layer:
    """The model with one input, `text`."""
    network, tokeniser = model.network, preprocessor.tokenizer
    assert network is not None
    config = {name: getattr(tokeniser, name) for name in ("strip_accents", "split_on_cjk", "suffix_indicator")}
    config |= {f"{role}_id": getattr(tokeniser, f"{role}_token_id") for role in ("start", "end", "pad")}
    config |= {
        "vocabulary": list(tokeniser.get_vocabulary()),
        "oov_token": tokeniser.oov_token,
        "fold": _case_folding() if tokeniser.lowercase else None,
        "sequence_length": preprocessor.sequence_length,
        "dtypes": {key: dtype_of(network.calls[ref.call].layer.config["dtype"]) for key, ref in network.inputs.items()},
    }
    layer = Layer("WordPiecePreprocessor", preprocessor.name, config, model.version, source=preprocessor)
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
