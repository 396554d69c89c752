"""From texts to a network's answers. Texts of one length go through it together, so nothing is padded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError
from onnxhub.ir import Builder, Step, TensorType, Value
from onnxhub.ml import lookup
from onnxhub.ml.text import Encoding, Tokenizer

_GROUP_TOKENS = 1_024
"""The most that go through the network at once, unless one text has more. Larger groups outgrow the caches."""
_NO_LIMIT = 10**9
"""A tokenizer that has no longest length states a huge one."""
_AS_BY_DEFAULT = (("add_special_tokens", True), ("return_attention_mask", True), ("verbose", False))


@dataclass(frozen=True)
class Tokenizing:
    """A tokenizer of transformers, as it is called."""

    source: Any
    truncation: str | None = "longest_first"
    max_length: int | None = None
    """None stands for the tokenizer's own."""
    prompt: str = ""
    is_one_by_one: bool = False
    """Whether each text has a call of its own. There, an empty second text counts as none."""

    @classmethod
    def called_with(cls, source: Any, options: Mapping[str, Any], prompt: str = "") -> "Tokenizing":
        """From the keywords of a call. What becomes of `padding` is the caller's to say."""
        for name, value in options.items():
            if name not in ("truncation", "max_length", "padding") and (name, value) not in _AS_BY_DEFAULT:
                raise UnsupportedError(f"the tokenizer's option {name}={value!r} cannot be converted")
        truncation, max_length = options.get("truncation"), options.get("max_length")
        if truncation is None:  # a length alone cuts too, unless it is one to pad to
            truncation = max_length is not None and not options.get("padding")
        strategies: dict[object, str | None] = {True: "longest_first", False: None, "do_not_truncate": None}
        return cls(source, strategies.get(truncation, str(truncation)), max_length, prompt)

    @property
    def limit(self) -> int | None:
        """The most tokens that are kept of a text, if it is cut."""
        limit = self.max_length or self.source.model_max_length
        return limit if self.truncation and limit < _NO_LIMIT else None

    def read(self) -> Tokenizer:
        """Core's tokenizer for it."""
        source = self.source
        if not hasattr(source, "backend_tokenizer"):
            raise UnsupportedError(f"{type(source).__name__} is written in Python: save a tokenizer.json for the model")
        if source.split_special_tokens:
            raise UnsupportedError("a tokenizer with split_special_tokens cannot be converted")
        return replace(
            Tokenizer.from_json(source.backend_tokenizer.to_str()),
            max_length=self.limit,
            truncation=self.truncation or "longest_first",
            truncation_side=source.truncation_side,
            pad_id=source.pad_token_id,
            pad_type_id=source.pad_token_type_id,
            padding_side=source.padding_side,
        )

    def encode(self, tokenizer: Tokenizer, texts: Value, pairs: Value | None = None) -> Encoding:
        """`tokenizer` is what `read` gave."""
        op = texts.op
        if self.prompt:
            texts = op.StringConcat(np.array(self.prompt, object), texts)
        encoding = tokenizer.encode(op, texts, pairs)
        if pairs is None or not self.is_one_by_one:
            return encoding
        alone, is_alone = tokenizer.encode(op, texts), lookup(op, pairs, [""], [1], 0).astype(bool)[:, None]
        width = op.Max(op.size(alone.ids, 1), op.size(encoding.ids, 1))
        both = zip(padded(tokenizer, alone, width), padded(tokenizer, encoding, width), strict=True)
        return Encoding(*(op.Where(is_alone, single, paired) for single, paired in both))

    @property
    def gives_types(self) -> bool:
        """Whether the network is told which text of a pair each token is from."""
        return "token_type_ids" in self.source.model_input_names


def padded(tokenizer: Tokenizer, encoding: Encoding, width: Value | int) -> Encoding:
    """With more padding, up to this width."""
    op = encoding.ids.op
    lack = width - op.size(encoding.ids, 1)
    pads = op.vector(0, lack, 0, 0) if tokenizer.padding_side == "left" else op.vector(0, 0, 0, lack)
    return Encoding(
        op.Pad(encoding.ids, pads, tokenizer.pad_id or 0),
        op.Pad(encoding.mask, pads),
        op.Pad(encoding.type_ids, pads, tokenizer.pad_type_id),
    )


class Unpadded(torch.nn.Module):  # type: ignore[misc]
    """Calls `answer(model, features)` on texts of one length. A mask of ones is left out if it can be."""

    def __init__(self, model: Any, answer: Callable[[Any, dict[str, Any]], Any], pad_id: int | None) -> None:
        super().__init__()
        self.model = model
        self.answer = answer
        self.pad_id = pad_id or 0
        self.needs_mask = False

    def eval(self) -> "Unpadded":
        """Also finds out whether the model, given no mask, would make one from the padding token."""
        super().eval()
        ids = torch.tensor([[2, self.pad_id, 3, 2]])
        try:
            with torch.no_grad():
                masked = self.answer(self.model, {"input_ids": ids, "attention_mask": torch.ones_like(ids)})
                self.needs_mask = not torch.allclose(masked, self.answer(self.model, {"input_ids": ids}), atol=1e-5)
        except Exception:
            self.needs_mask = True
        return self

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor | None = None) -> Any:
        features = {"input_ids": input_ids}
        if self.needs_mask:
            features["attention_mask"] = torch.ones_like(input_ids)
        if token_type_ids is not None:
            features["token_type_ids"] = token_type_ids
        return self.answer(self.model, features)


def answers_for(op: Builder, tokenizing: Tokenizing, network: Unpadded, columns: Sequence[Value]) -> Value:
    """The network's answer for each text of string `[N]`, or for each pair from two of those."""
    encoding = tokenizing.encode(replace(tokenizing.read(), padding_side="right"), *columns)
    tokens = {"input_ids": encoding.ids}
    if tokenizing.gives_types:
        tokens["token_type_ids"] = encoding.type_ids

    def one_group(group: Mapping[str, Value]) -> Value:
        result: Value = op.convert(network, group, "network")["output"]
        return result

    answers = _by_length(op, tokens, op.ReduceSum(encoding.mask, [1], keepdims=0), one_group)
    return answers.refine((columns[0].dims[0], *[None] * (answers.rank - 1)))


def _by_length(
    op: Builder, tokens: Mapping[str, Value], lengths: Value, function: Callable[[Mapping[str, Value]], Value]
) -> Value:
    """Calls the function on groups of rows of one length, without padding. Its results come in the rows' order."""
    count = op.Shape(lengths)
    ascending, order = op.node("TopK", lengths, count, largest=0, outputs=2)
    places = op.Range(0, count[0], 1)
    changes = ascending > op.Concat([-1], ascending, axis=0)[:-1]
    run_starts = op.Compress(places, changes, axis=0)
    within_run = places - op.Gather(run_starts, op.CumSum(changes.astype(np.int64), 0) - 1)
    most_rows = op.Max(_GROUP_TOKENS / op.Max(ascending, 1), 1)
    starts = op.Compress(places, op.Equal(op.Mod(within_run, most_rows), 0), axis=0)
    stops = op.Concat(starts[1:], count, axis=0)
    sequence = TensorType(np.float32, None, sequence=True)
    made: list[Value] = []

    def turn(index: Value, earlier: Value) -> Step:
        start, stop = op.Gather(starts, index[None]), op.Gather(stops, index[None])
        rows, length = op.Slice(order, start, stop, [0]), op.Gather(ascending, start)
        group = {name: op.Slice(op.Gather(x, rows), [0], length, [1]) for name, x in tokens.items()}
        made[:] = [function({name: x.refine(("texts", "tokens")) for name, x in group.items()}).astype(np.float32)]
        return Step([op.node("SequenceInsert", earlier, made[0], outputs=[sequence])[0]])

    (empty,) = op.node("SequenceEmpty", dtype=np.dtype(np.float32), outputs=[sequence])
    (parts,) = op.loop(turn, [empty], trips=op.size(starts, 0), keeps_shape=True)
    widths = made[0].dims[1:]
    if not all(isinstance(width, int) for width in widths):
        raise UnsupportedError("the size of its answer depends on the text: pool it to one vector for each text")
    # ConcatFromSequence needs one item, even for an empty batch.
    (parts,) = op.node("SequenceInsert", parts, np.zeros((0, *widths), np.float32), outputs=[sequence])
    (in_order,) = op.node("ConcatFromSequence", parts, axis=0, outputs=[TensorType(np.float32, (None, *widths))])
    return op.Gather(in_order, op.ScatterElements(places, order, places))
