"""The part of a source between the chosen inputs and outputs, as one plain graph."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field

from onnxhub import OnnxHubError
from onnxhub_tf.formats.values import DType, Shape
from onnxhub_tf.graph.endpoints import BATCH_SOURCES, find_outputs
from onnxhub_tf.graph.inlining import Cut, Inliner, pick, short_name
from onnxhub_tf.graph.nodes import Block, Node, Tensor, all_nodes, schedule
from onnxhub_tf.graph.pruning import prune
from onnxhub_tf.graph.state import State, given_cuts
from onnxhub_tf.graph.wiring import split_name
from onnxhub_tf.sources.source import Signature, Source, choose_signature

_SEEDS = ("seed", "key", "counter", "alg", "resource", "algorithm")


@dataclass(frozen=True)
class Selection:
    """Names are a signature's, or tensors'."""

    signature: str | None = None
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    use_default: Sequence[str] = ()
    ignore_default: Sequence[str] = ()


@dataclass(frozen=True)
class Input:
    node: Node
    tensor: str
    dtype: DType | None
    shape: Shape


@dataclass(frozen=True)
class Program:
    source: Source
    graph: Block
    inputs: dict[str, Input]
    outputs: dict[str, str]  # the tensor behind each of the graph's results
    changes: list[Node] = field(default_factory=list)  # writes to state that the results read


def _full(name: str) -> str:
    node, port = split_name(name)
    return f"{node}:{port}"


def _signature(source: Source, selection: Selection) -> Signature:
    names = source.signatures
    if selection.signature is None and selection.outputs:
        if len(names) != 1 and "serving_default" not in names:
            return Signature({}, {})
    elif selection.signature is None and not names and not any(node.op.endswith("Call") for node in _nodes(source)):
        return Signature({}, {name: name for name in find_outputs(source)})
    return names[choose_signature(names, selection.signature, source.name)]


def _nodes(source: Source) -> list[Node]:
    # A TF2 SavedModel with no signature has only the calls that save and restore it.
    return list(source.library.node_defs.values()) if source.checkpoint else []


def select(source: Source, selection: Selection) -> Program:
    signature = _signature(source, selection)
    nodes = source.library.node_defs
    outputs = {name: _full(signature.outputs.get(name, name)) for name in selection.outputs or signature.outputs}
    if not outputs:
        raise OnnxHubError(f"the signature of {source.name} has no outputs: choose another, or give --outputs")
    feeds = _feeds(source, selection, signature)
    batches = {name: name for name in _batches(source) if name not in feeds.values()}
    inputs: dict[str, Input] = {}

    def cut(name: str) -> Cut:
        def placeholder(written: Tensor) -> Tensor:
            inputs.setdefault(name, _input(name, feeds[name], written))
            return Tensor(inputs[name].node)

        return placeholder

    wanted = [*outputs.values(), *feeds.values()]
    feeds |= batches
    cuts = given_cuts(source)
    for name, tensor in feeds.items():
        cuts.setdefault(_path(source, tensor), {})[split_name(tensor)[1]] = cut(name)
    roots = [split_name(tensor)[0] for tensor in wanted if split_name(tensor)[0] in nodes]
    if len(roots) < len(wanted):
        roots += signature.outputs.values()
    inliner = Inliner(source.library, cuts)
    inliner.inline(source.library.graph([], roots))

    for node in inliner.copies:
        _drop_seeds(node)
    results = [_find(source, inliner, tensor) for tensor in wanted][: len(outputs)]
    graph, state = Block([], results), State(source)
    prune(graph, state.substitute)

    # Inputs come in the order asked for. The signature's stay even when unused, unless only a part was asked for.
    live = set(graph.nodes)
    whole = not selection.outputs and set(feeds.values()) <= {_full(tensor) for tensor in signature.inputs.values()}
    used = {name for name, entry in inputs.items() if entry.node in live}
    chosen = {name: inputs[name] for name in feeds if whole or name in selection.inputs or name in used}
    late = set(feeds) - {*selection.inputs, *signature.inputs}
    known = {entry.node for entry in chosen.values()}
    order = {name: place for place, name in enumerate(nodes)}
    for node in sorted((n for n in graph.nodes if n.op == "Placeholder"), key=lambda n: order.get(n.name, 0)):
        if node not in known:
            chosen[f"{node.name}:0"] = Input(node, f"{node.name}:0", node.attrs["dtype"], _shape(Tensor(node)))
    for name in [name for name in chosen if name in late]:
        chosen[name] = chosen.pop(name)
    graph.parameters = [entry.node for entry in chosen.values()]
    schedule(graph)
    return Program(source, graph, chosen, outputs, state.changes(inliner.copies))


def _drop_seeds(node: Node) -> None:
    """ONNX's random ops take no seed, so the variables that hold one are no state of the file."""
    if (
        node.op.startswith(("Stateless", "Stateful"))
        and node.definition
        and not node.op.startswith("StatelessRandomGet")
    ):
        names = [argument.name for argument in node.definition.inputs]
        node.inputs = [tensor for name, tensor in zip(names, node.inputs, strict=False) if name not in _SEEDS]


def forget_shapes(program: Program) -> None:
    """Shapes recorded for other inputs than ours would mislead."""
    for node in all_nodes(program.graph):
        node.shapes = None


def _feeds(source: Source, selection: Selection, signature: Signature) -> dict[str, str]:
    """The tensor behind each input: those asked for, then the signature's others."""
    for name in (*selection.use_default, *selection.ignore_default):
        node = source.library.node_defs.get(split_name(signature.inputs.get(name, name))[0])
        if node is None or node.op != "PlaceholderWithDefault":
            choices = [n.name for n in source.library.node_defs.values() if n.op == "PlaceholderWithDefault"]
            raise OnnxHubError(f"{name} is no placeholder with a default: the graph has {', '.join(choices) or 'none'}")
    defaults = {_full(signature.inputs.get(name, name)) for name in selection.use_default}
    by_tensor: dict[str, str] = {}
    required = [name if name in signature.inputs else _full(name) for name in selection.ignore_default]
    # Naming some of a signature's inputs, to give their shapes, does not change their order.
    first = list(signature.inputs) if set(selection.inputs) < set(signature.inputs) else []
    for name in (*first, *selection.inputs, *signature.inputs, *required):
        by_tensor.setdefault(_full(signature.inputs.get(name, name)), name)
    return {name: tensor for tensor, name in by_tensor.items() if tensor not in defaults}


def _batches(source: Source) -> list[str]:
    """What a TF1 graph takes from a queue or an iterator is an input too."""
    nodes = [node for node in source.library.node_defs.values() if node.op in BATCH_SOURCES]
    counts = [sum(len(attr.list.type) for attr in node.attr.values()) for node in nodes]
    return [f"{node.name}:{port}" for node, count in zip(nodes, counts, strict=True) for port in range(count)]


def _path(source: Source, tensor: str) -> str:
    node = split_name(tensor)[0]
    return node if node in source.library.node_defs else short_name(node)


def _find(source: Source, inliner: Inliner, tensor: str) -> Tensor:
    path = _path(source, tensor)
    if path in inliner.named and (found := pick(inliner.named[path], split_name(tensor)[1])):
        return found
    if path in inliner.named:
        raise OnnxHubError(f"{path} has no output {tensor}: its first is {path}:0")
    names = [f"{name}:0" for name in list({*source.library.node_defs, *inliner.named})[:20000]]
    names += [name for signature in source.signatures.values() for name in (*signature.inputs, *signature.outputs)]
    close = difflib.get_close_matches(tensor, sorted(names), 3, 0.4)
    raise OnnxHubError(f"{source.name} has no tensor {tensor}" + (f": is it {' or '.join(close)}?" if close else ""))


def _shape(written: Tensor) -> Shape:
    stated = written.node.attrs.get("shape") if written.op.startswith("Placeholder") else None
    if written.op == "IteratorGetNext" and written.port < len(shapes := written.node.attrs["output_shapes"]):
        stated = shapes[written.port]
    return written.shape if stated is None else stated


def _input(name: str, tensor: str, written: Tensor) -> Input:
    node, dtype = written.node, None
    while node.definition is None and node.op in ("Identity", "IdentityN") and len(node.inputs) > written.port:
        written = node.inputs[written.port]
        node = written.node
    if node.definition:
        dtype = node.definition.output_type(written.port, node.attrs)
    return Input(Node("Placeholder", name), tensor, dtype, _shape(written))
