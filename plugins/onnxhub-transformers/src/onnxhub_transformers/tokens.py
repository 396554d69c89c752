"""A tokenizer that traced code calls, as a model of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from onnxhub import UnsupportedError
from onnxhub.ir import STRING, Builder, TensorType, Value
from onnxhub.plugins import Reference, Scope
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.texts import Tokenizing, padded


@dataclass(frozen=True)
class Tokens:
    """Unless they are padded to a fixed length, the rows that share a call of the file are padded to its longest."""

    tokenizing: Tokenizing
    length: int | None


def tokens_for(tokenizer: Any, options: Mapping[str, Any], is_one_text: bool) -> Tokens:
    """For a call with these keywords."""
    tokenizing, padding = Tokenizing.called_with(tokenizer, options), options.get("padding", False)
    tokenizing = replace(tokenizing, is_one_by_one=is_one_text)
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
    encoding = tokens.tokenizing.encode(tokenizer, *(op.Reshape(x, [-1]) for x in columns))
    if tokens.length is not None:
        encoding = padded(tokenizer, encoding, tokens.length)
    made = {"input_ids": encoding.ids, "token_type_ids": encoding.type_ids, "attention_mask": encoding.mask}
    wanted = {"input_ids", *tokens.tokenizing.source.model_input_names}
    shape = op.vector(op.Shape(columns[0]), op.size(encoding.ids, 1))
    dims = (*columns[0].dims, tokens.length or "tokens")
    return {name: op.Reshape(x, shape, allowzero=1).refine(dims) for name, x in made.items() if name in wanted}
