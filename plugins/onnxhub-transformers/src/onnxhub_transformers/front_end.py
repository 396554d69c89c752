"""transformers' pipelines, and its networks that stand for one."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from onnxhub import OnnxHubError, UnsupportedError
from onnxhub.ir import STRING
from onnxhub.plugins import Reference, Scope
from onnxhub_transformers.folders import GENERATION, local, quiet, reading
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.tasks import Classes, TextTask, in_float32, parse_texts
from onnxhub_transformers.texts import Tokenizing, Unpadded

_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_AS_TENSORS = "or give a sample of its tensors to convert the network alone"


@registry.front_end("transformers.pipelines.base.Pipeline")
def from_pipeline(scope: Scope, pipeline: Any) -> Reference:
    pipeline = in_float32(pipeline, lambda source: source.model, scope.notices)
    scope.metadata["source"] = f"transformers {transformers.__version__}"
    if type(pipeline) is transformers.ImageClassificationPipeline:
        from onnxhub_transformers.images import parse_images

        return parse_images(scope, pipeline)
    task = text_classification(pipeline, {"truncation": True} | pipeline._preprocess_params)
    if limit := task.tokenizing.limit:
        scope.notices.append(f"a text is cut to {limit} tokens, as by truncation=True")
    return parse_texts(scope, task)


def text_classification(pipeline: Any, options: Mapping[str, Any], function: Any = None) -> TextTask:
    """`options` are those that the pipeline gives its tokenizer, and `function` is a call's `function_to_apply`."""
    if type(pipeline) is not transformers.TextClassificationPipeline:
        raise UnsupportedError(_why_not(pipeline))
    tokenizing = replace(Tokenizing.called_with(pipeline.tokenizer, options), is_one_by_one=True)
    if options.get("padding") == "max_length" and pipeline.tokenizer.padding_side == "left":
        raise UnsupportedError("padding='max_length' on the left moves the tokens, and cannot be converted: drop it")
    classes = Classes.of(pipeline.model.config, function or pipeline._postprocess_params.get("function_to_apply"))

    def run(texts: list[str], pairs: list[str] | None = None) -> Mapping[str, Any]:
        if pairs is None:
            return classes.answers(pipeline, texts, **options)
        rows = [{"text": text, "text_pair": pair} for text, pair in zip(texts, pairs, strict=True)]
        return classes.answers(pipeline, rows, **options)

    network = Unpadded(_for_batches(pipeline.model), _logits, pipeline.tokenizer.pad_token_id)
    return TextTask("transformers", tokenizing, network, classes.finish, run, (1, 2), classes.metadata)


def _for_batches(model: Any) -> Any:
    """A decoder finds a text's last token by the padding token, and takes no batch without one."""
    if getattr(model.config, "pad_token_id", None) is not None:
        return model
    twin = copy.copy(model)
    twin.config = copy.copy(model.config)
    twin.config.pad_token_id = -1
    return twin


def _logits(model: Any, features: dict[str, Any]) -> Any:
    if model.config.model_type == "bart":
        # Its own search for the last </s> cannot be exported. Without padding, that is the last token.
        return model.classification_head(model.model(**features, use_cache=False)[0][:, -1])
    if "use_cache" in inspect.signature(model.forward).parameters:
        features = features | {"use_cache": False}
    return model(**features, return_dict=True).logits


def _why_not(pipeline: Any) -> str:
    if pipeline.model.can_generate():
        return f"a {type(pipeline).__name__} {GENERATION}"
    return (
        f"a {type(pipeline).__name__} cannot be converted: those of text-classification and image-classification can. "
        "Call its tokenizer and its model in a function, and convert that"
    )


@registry.front_end("transformers.modeling_utils.PreTrainedModel")
def from_network(scope: Scope, model: Any) -> Any:
    """Given tensors, it is a module like any other. Otherwise it gets its folder's tokenizer or processor."""
    name = type(model).__name__
    takes_images = "ForImageClassification" in name
    if _is_given_tensors(scope, takes_images):
        return NotImplemented
    if model.can_generate():
        raise UnsupportedError(f"a {name} {GENERATION}")
    if takes_images:
        processor = _beside(scope, model, transformers.AutoImageProcessor, backend="pil")
        with quiet():
            pipeline = transformers.ImageClassificationPipeline(model, image_processor=processor, device=model.device)
    elif name.endswith("ForSequenceClassification"):
        tokenizer = _beside(scope, model, transformers.AutoTokenizer)
        with quiet():
            pipeline = transformers.TextClassificationPipeline(model=model, tokenizer=tokenizer, device=model.device)
    else:
        raise UnsupportedError(
            f"a {name} is no classifier of texts or images: for embeddings, save it as a SentenceTransformer, "
            f"which says how to pool; {_AS_TENSORS}"
        )
    return from_pipeline(scope, pipeline)


def _is_given_tensors(scope: Scope, takes_images: bool) -> bool:
    """Images of bytes and texts are what a pipeline takes."""
    stated = [spec.dtype for spec in scope.options.inputs if spec.dtype]
    if stated:
        return not {"string", "uint8"} & set(stated)
    if scope.sample is None or (takes_images and scope.sample.path and scope.sample.path.is_dir()):
        return False
    return not any(array.dtype in (STRING, "uint8") for array in scope.sample.arrays.values())


def _beside(scope: Scope, model: Any, kind: Any, **options: Any) -> Any:
    """From the folder that the model was loaded from, or from the hub's local cache."""
    origin = model.name_or_path
    if not origin:
        raise OnnxHubError(f"the {type(model).__name__} was loaded from no folder: give a pipeline, {_AS_TENSORS}")
    # Without its files, AutoTokenizer makes one that knows no word.
    has_tokenizer = any(any(Path(origin).glob(pattern)) for pattern in _TOKENIZER_FILES)
    if kind is transformers.AutoTokenizer and Path(origin).is_dir() and not has_tokenizer:
        raise OnnxHubError(f"{origin} has no tokenizer: add it with tokenizer.save_pretrained, {_AS_TENSORS}")
    with reading(origin):
        return kind.from_pretrained(origin, **options, **local(scope.options))
