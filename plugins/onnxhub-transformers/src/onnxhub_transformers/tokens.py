"""A tokenizer that traced code calls, as a model of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, TensorType, Value
from onnxhub.plugins import Reference, Scope
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.texts import Tokenizing


@dataclass(frozen=True)
class Tokens:
    """Unless they are padded to a fixed length, the rows that share a call of the file are padded to its longest."""

    tokenizing: Tokenizing
    length: int | None


def tokens_for(tokenizer: Any, options: Mapping[str, Any], is_one_text: bool) -> Tokens:
    """For a call with these keywords."""
    tokenizing, padding = Tokenizing.called_with(tokenizer, options), options.get("padding", False)
    if padding == "max_length":
        if tokenizing.limit is None:
            raise UnsupportedError("padding='max_length' can be traced with truncation=True and a max_length")
        return Tokens(tokenizing, tokenizing.limit)
    if padding in (False, "do_not_pad") and not is_one_text:
        raise UnsupportedError("a tokenizer can be traced on several texts with padding=True")
    if tokenizer.padding_side == "left":
        raise UnsupportedError("padding on the left moves a text's tokens by its neighbours: use padding='max_length'")
    return Tokens(tokenizing, None)


@registry.front_end(Tokens)
def from_tokens(scope: Scope, tokens: Tokens) -> Reference:
    inputs = [scope.input(spec.name, TensorType(STRING, spec.shape)) for spec in scope.options.inputs]
    scope.output("", scope.apply(lambda op, *columns: _convert(op, tokens, columns), *inputs))
    return Reference("transformers", None)


def _convert(op: Builder, tokens: Tokens, columns: tuple[Value, ...]) -> dict[str, Value]:
    tokenizer = tokens.tokenizing.read()
    encoding = tokenizer.encode(op, *(op.Reshape(x, [-1]) for x in columns))
    made = {
        "input_ids": (encoding.ids, tokenizer.pad_id or 0),
        "token_type_ids": (encoding.type_ids, tokenizer.pad_type_id),
        "attention_mask": (encoding.mask, 0),
    }
    outputs = {}
    for name, (x, fill) in made.items():
        if name != "input_ids" and name not in tokens.tokenizing.source.model_input_names:
            continue
        if tokens.length is not None:
            lack = tokens.length - op.size(x, 1)
            pads = (0, lack, 0, 0) if tokenizer.padding_side == "left" else (0, 0, 0, lack)
            x = op.Pad(x, op.vector(*pads), fill)
        shaped = op.Reshape(x, op.vector(op.Shape(columns[0]), op.size(x, 1)), allowzero=1)
        outputs[name] = shaped.refine((*columns[0].dims, tokens.length or "tokens"))
    return outputs
