"""What the front ends share: a model of texts with its inputs, and the scores and labels of a classifier."""

import contextlib
import copy
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from onnxhub import UnsupportedError, UsageError
from onnxhub.ir import STRING, Array, Builder, TensorType, Value
from onnxhub.ml import best_label, logistic
from onnxhub.plugins import Reference, Scope
from onnxhub_transformers.folders import quiet
from onnxhub_transformers.plugin import registry
from onnxhub_transformers.texts import Tokenizing, Unpadded, answers_for

Outputs = dict[str, Value]
_INPUTS = ("text", "text_pair")


@dataclass(frozen=True)
class TextTask:
    """A model from texts, or from pairs of them, to answers."""

    library: str
    tokenizing: Tokenizing
    network: Unpadded
    finish: Callable[[Builder, Value], Outputs]
    """Makes the outputs from the network's answer."""
    run: Callable[..., Mapping[str, Any]]
    """The library's own answers, for one list of texts or two."""
    counts: Sequence[int] = (1,)
    """How many texts a row may have. The first is the usual."""
    metadata: Mapping[str, str] = field(default_factory=dict)


@registry.converter("transformers.Texts", takes="anything")
def convert_texts(op: Builder, task: TextTask, *columns: Value) -> Outputs:
    """Traced code may give several texts for each row."""
    if columns[0].rank == 1:
        return task.finish(op, answers_for(op, task.tokenizing, task.network, columns))
    rows, width = columns[0].dims
    outputs = convert_texts(op, task, *(op.Reshape(x, [-1]) for x in columns))
    shapes = {name: (width, *x.dims[1:]) for name, x in outputs.items()}
    return {name: op.Reshape(x, [-1, *shapes[name]]).refine((rows, *shapes[name])) for name, x in outputs.items()}


@registry.front_end(TextTask)
def parse_texts(scope: Scope, task: TextTask) -> Reference:
    types = _input_types(scope, task.counts)
    inputs = [scope.input(name, given) for name, given in types.items()]
    result = scope.add(task, *inputs, kind="transformers.Texts", name=type(task.network.model).__name__)
    # Each string is a text, even an empty one or "NA".
    scope.metadata["string_inputs"] = json.dumps({name: {"missing": None, "empty": ""} for name in types})
    scope.metadata.update(task.metadata)

    def run(feeds: Mapping[str, Array]) -> Mapping[str, Any]:
        with evaluating(task.network.model):
            return chosen(scope, task.run(*(feeds[name].tolist() for name in types)))

    scope.output("", scope.apply(lambda op, outputs: chosen(scope, outputs), result))
    return Reference(task.library, run, scores=label_scores(task.metadata))


def _input_types(scope: Scope, counts: Sequence[int]) -> dict[str, TensorType]:
    """Their names are those of `--inputs` or of the sample's columns, which also tell whether the texts are pairs."""
    specs = scope.options.inputs
    columns = {} if scope.sample is None else scope.sample.arrays
    texts = [key for key, array in columns.items() if isinstance(key, str) and array.dtype == STRING]
    if specs:
        names = [spec.name for spec in specs]
    elif texts:
        names = [name for name in _INPUTS if name in texts] if _INPUTS[0] in texts else texts
        if len(names) > 1 and counts[0] == 1 and _INPUTS[0] not in texts:
            raise UsageError(f"the sample has texts in {', '.join(texts)}: name one with --inputs, or two for pairs")
    else:
        names = list(_INPUTS[: scope.sample.width if columns else counts[0]])
    if len(names) not in counts:
        wanted = " or ".join(("one text", "a pair of texts")[count - 1] for count in counts)
        raise UsageError(f"the model takes {wanted}, and is given {', '.join(names)}: name its own with --inputs")
    if any(spec.dtype not in (None, "string") for spec in specs):
        raise UsageError("the model takes strings: drop the type from --inputs")
    shapes = {spec.name: spec.shape[1:] for spec in specs if spec.shape}
    if not all(isinstance(size, int) for shape in shapes.values() for size in shape):
        raise UnsupportedError("the model can be given a fixed number of texts for each row")
    return {name: TensorType(STRING, ("N", *shapes.get(name, ()))) for name in names}


def chosen(scope: Scope, outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Those that `--outputs` names, or else all."""
    for name in scope.options.outputs:
        if name not in outputs:
            raise UsageError(f"the model has no output {name}: it has {', '.join(outputs)}")
    return {name: outputs[name] for name in scope.options.outputs or outputs}


def label_scores(metadata: Mapping[str, str]) -> dict[str, str]:
    """For verification: the output whose ties excuse another label."""
    return {"label": metadata["class_scores"]} if "class_scores" in metadata else {}


@contextlib.contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """In eval mode, and afterwards as the caller left it."""
    modes = {part: part.training for part in model.modules()}
    model.eval()
    try:
        with quiet():
            yield
    finally:
        for part, is_training in modes.items():
            part.training = is_training


def in_float32(source: Any, model: Callable[[Any], Any], notices: list[str]) -> Any:
    """The source itself, or a copy if its `model` has 16-bit weights."""
    if all(x.dtype not in (torch.float16, torch.bfloat16) for x in model(source).parameters()):
        return source
    notices.append("its 16-bit weights compute in float32, and are compared with the library doing the same")
    twin = copy.deepcopy(source)
    model(twin).float()
    return twin


@dataclass(frozen=True)
class Classes:
    """How a classification pipeline turns logits into scores and a label."""

    names: list[str]
    function: str
    """`softmax`, `sigmoid` or `none`."""

    @classmethod
    def of(cls, config: Any, function: Any = None) -> "Classes":
        """`function` is the pipeline's `function_to_apply`, if it has one."""
        if function is None:
            is_independent = config.problem_type == "multi_label_classification" or config.num_labels == 1
            function = "sigmoid" if is_independent else "softmax"
            if config.problem_type == "regression":
                function = "none"
        names = [str(config.id2label[number]) for number in range(config.num_labels)]
        return cls(names, str(getattr(function, "value", function)).lower())

    @property
    def output(self) -> str:
        """The name of the scores."""
        return "scores" if self.function == "none" else "probabilities"

    @property
    def metadata(self) -> dict[str, str]:
        return {"classes": json.dumps(self.names), "class_scores": self.output}

    def finish(self, op: Builder, logits: Value) -> Outputs:
        scores = logits
        if self.function == "softmax":
            scores = op.Softmax(logits, axis=-1)
        elif self.function == "sigmoid":
            scores = logistic(op, logits)
        return {"label": best_label(op, scores, np.array(self.names, object)), self.output: scores}

    def answers(self, pipeline: Any, rows: Sequence[Any], **options: Any) -> dict[str, Array]:
        """The pipeline's own. It ranks the classes by name, and names may repeat, so a copy of it gets numbers."""
        numbered = copy.copy(pipeline)
        numbered.model = copy.copy(pipeline.model)
        numbered.model.config = copy.copy(pipeline.model.config)
        numbered.model.config.id2label = {number: str(number) for number in range(len(self.names))}
        ranked = numbered(list(rows), top_k=len(self.names), batch_size=1, **options)
        best = [self.names[int(row[0]["label"])] for row in ranked]
        by_number = [sorted(row, key=lambda item: int(item["label"])) for row in ranked]
        scores = [[item["score"] for item in row] for row in by_number]
        return {"label": np.array(best, object), self.output: np.array(scores, np.float32)}
