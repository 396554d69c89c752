"""Finds a bare graph's outputs where there is no doubt, and lists the candidates where there is."""

import re
from collections import defaultdict

from onnxhub import OnnxHubError
from onnxhub_tf.graph.library import split_name
from onnxhub_tf.sources.source import Source

BATCH_SOURCES = (
    *("IteratorGetNext", "IteratorGetNextSync"),
    *(f"QueueDequeue{count}{version}" for count in ("", "Many", "UpTo") for version in ("", "V2")),
)
# Ops whose result nobody fetches from a trained model.
_NO_ANSWER = re.compile(
    r"NoOp|Placeholder.*|Assert|Print.*|.*Summary.*|Save.*|Merge.+|.*Assign.*|.*Apply.*|Switch|InitializeTable.*|Shape"
)
_TRAINING = re.compile(r"(Resource)?(Sparse)?Apply.*")


def find_outputs(source: Source) -> list[str]:
    nodes = source.library.node_defs
    readers: dict[str, list[str]] = defaultdict(list)
    for node in nodes.values():
        for name in node.input:
            readers[split_name(name.removeprefix("^"))[0]].append(node.name)
    fed = [name for name, node in nodes.items() if node.op in ("Placeholder", "PlaceholderV2", *BATCH_SOURCES)]
    fed = fed or [name for name, node in nodes.items() if node.op == "PlaceholderWithDefault"]
    reached = set(fed)
    for name in fed:
        fresh = [reader for reader in dict.fromkeys(readers[name]) if reader not in reached]
        reached.update(fresh)
        fed += fresh

    def is_answer(name: str) -> bool:
        node = nodes[name]
        before = nodes.get(split_name(node.input[0])[0]) if node.input else None
        is_pivot = node.op == "Identity" and before is not None and before.op == "Switch"
        return name in reached and not is_pivot and not _NO_ANSWER.fullmatch(node.op) and "gradients" not in name

    ends = [name for name in nodes if not readers[name] and is_answer(name)]
    # A TF1 loop lets all its variables out, wanted or not.
    ends = [name for name in ends if nodes[name].op != "Exit"] or ends
    trains = any(_TRAINING.fullmatch(node.op) for node in nodes.values())
    if ends and not trains and (len(ends) == 1 or all(re.fullmatch(r"Identity(_\d+)?", name) for name in ends)):
        return [f"{name}:{port}" for name in ends for port in range(_output_count(source, name))]
    if trains:
        # The prediction feeds the loss, so it is no end of the graph.
        ends += [n for n in nodes if nodes[n].op in ("Softmax", "Sigmoid", "ArgMax", "BiasAdd") and is_answer(n)][-8:]
    candidates = ",".join(f"{name}:0" for name in list(dict.fromkeys(ends))[:24])
    hint = f"choose among --outputs {candidates}" if ends else "name them with --outputs"
    raise OnnxHubError(f"{source.name} does not say which tensors are its outputs: {hint}")


def _output_count(source: Source, name: str) -> int:
    node = source.library.graph([name]).results[0].node
    return node.definition.output_count(node.attrs) if node.definition and node.op in _ALL_PORTS else 1


# The further outputs of other ops, such as a batch norm's statistics, are by-products.
_ALL_PORTS = {"TopKV2", "Split", "SplitV", "Unpack", "Unique", "PartitionedCall", "CombinedNonMaxSuppression"}
