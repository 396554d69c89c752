"""The part of a source between the chosen inputs and outputs, as one plain graph."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from onnxhub import OnnxHubError
from onnxhub_tf.formats.values import DType, Shape
from onnxhub_tf.graph.asserts import effects_for
from onnxhub_tf.graph.endpoints import BATCH_SOURCES, find_outputs
from onnxhub_tf.graph.inlining import Inliner, pick, short_name
from onnxhub_tf.graph.library import split_name
from onnxhub_tf.graph.nodes import Block, Node, Tensor, all_nodes, origin, schedule
from onnxhub_tf.graph.pruning import prune
from onnxhub_tf.graph.state import State, given_cuts
from onnxhub_tf.sources.source import DEFAULT_SIGNATURE, Signature, Source, choose_signature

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
    name: str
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
    if selection.signature is None and selection.outputs and len(names) != 1 and DEFAULT_SIGNATURE not in names:
        return Signature({}, {})
    # A TF2 SavedModel with no signature has only the calls that save and restore it.
    is_tf2 = any(name.startswith("StatefulPartitionedCall") for name in source.setup)
    if selection.signature is None and not names and not is_tf2:
        return Signature({}, {name: name for name in find_outputs(source)})
    return names[choose_signature(names, selection.signature, source.name)]


def _tensor(source: Source, names: Mapping[str, str], name: str) -> str:
    """The tensor that a name stands for. tf2onnx calls a signature's `x` by the name `x:0`."""
    if name not in names and split_name(name)[0] not in source.library.node_defs:
        name = name.removesuffix(":0") if name.removesuffix(":0") in names else name
    return _full(names.get(name, name))


def select(source: Source, selection: Selection) -> Program:
    signature = _signature(source, selection)
    outputs = {name: _tensor(source, signature.outputs, name) for name in selection.outputs or signature.outputs}
    if not outputs:
        raise OnnxHubError(f"the signature of {source.name} has no outputs: choose another, or give --outputs")
    feeds = _feeds(source, selection, signature)
    inliner, inputs, results = _inline(source, signature, feeds, list(outputs.values()))
    for node in inliner.copies:
        _drop_seeds(node)
    graph, state = Block([], results), State(source)
    # A signature's inputs stay even when unused, unless only a part of the model was asked for.
    is_whole = not selection.outputs and set(feeds.values()) <= set(map(_full, signature.inputs.values()))
    staying = [Tensor(inputs[name].node) for name in signature.inputs if is_whole and name in inputs]
    graph.effects = effects_for(inliner.assertions, [*results, *staying], inliner.copies)
    prune(graph, state.substitute)

    live = set(graph.nodes)
    named = [name for name in feeds if name in selection.inputs or name in signature.inputs]
    chosen = {name: inputs[name] for name in named if is_whole or name in selection.inputs or inputs[name].node in live}
    # Any others follow in the graph's order.
    others = {entry.node: entry for entry in inputs.values()}
    others |= {
        n: _input(f"{n.name}:0", f"{n.name}:0", Tensor(n), n) for n in live - others.keys() if n.op == "Placeholder"
    }
    order = {name: place for place, name in enumerate(source.library.node_defs)}
    for entry in sorted(others.values(), key=lambda entry: (order.get(split_name(entry.tensor)[0], -1), entry.tensor)):
        if entry.node in live:
            chosen.setdefault(entry.name, entry)
    graph.parameters = [entry.node for entry in chosen.values()]
    schedule(graph)
    return Program(source, graph, chosen, outputs, state.changes(inliner.copies))


def _inline(
    source: Source, signature: Signature, feeds: Mapping[str, str], fetches: Sequence[str]
) -> tuple[Inliner, dict[str, Input], list[Tensor]]:
    """Inlines what the fetches need, with a placeholder in the place of each feed."""
    paths = {tensor: split_name(tensor)[0] for tensor in (*fetches, *feeds.values())}
    roots = [path for path in paths.values() if path in source.library.node_defs]
    if len(roots) < len(paths):
        roots += signature.outputs.values()
        (survey := Inliner(source.library, {})).inline(source.library.graph([], roots))
        paths = {tensor: _path(source, survey, tensor) for tensor in paths}
    inputs: dict[str, Input] = {}

    def placeholder(name: str, tensor: str, written: Tensor) -> Tensor:
        return Tensor(inputs.setdefault(name, _input(name, tensor, written, Node("Placeholder", name))).node)

    cuts = given_cuts(source)
    for name, tensor in (*((batch, batch) for batch in _batches(source)), *feeds.items()):
        node, port = split_name(tensor)
        cuts.setdefault(paths.get(tensor, node), {})[port] = partial(placeholder, name, tensor)
    (inliner := Inliner(source.library, cuts)).inline(source.library.graph([], roots))
    found = {}
    for tensor, path in paths.items():
        if (picked := pick(inliner.named.get(path, ()), split_name(tensor)[1])) is None:
            raise OnnxHubError(f"{source.name} has no tensor {tensor}: the node's first output is {path}:0")
        found[tensor] = picked
    return inliner, inputs, [found[tensor] for tensor in fetches]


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
        by_tensor.setdefault(_tensor(source, signature.inputs, name), name)
    return {name: tensor for tensor, name in by_tensor.items() if tensor not in defaults}


def _batches(source: Source) -> list[str]:
    """What a TF1 graph takes from a queue or an iterator is an input too."""
    nodes = [node for node in source.library.node_defs.values() if node.op in BATCH_SOURCES]
    counts = [sum(len(attr.list.type) for attr in node.attr.values()) for node in nodes]
    return [f"{node.name}:{port}" for node, count in zip(nodes, counts, strict=True) for port in range(count)]


def _path(source: Source, survey: Inliner, tensor: str) -> str:
    """A tensor inside a function may be named without the calls on the way to it. The outermost of that name wins."""
    node = split_name(tensor)[0]
    if node in survey.named:
        return node
    short = {path: short_name(path) for path in survey.named}
    alike = sorted((path for path in short if short[path] == short_name(node)), key=lambda path: path.count("/"))
    if len(alike) > 1 and alike[0].count("/") == alike[1].count("/"):
        raise OnnxHubError(f"{tensor} names several tensors: choose one of {', '.join(f'{a}:0' for a in alike[:8])}")
    if alike:
        return alike[0]
    names = [f"{name}:0" for name in [*source.library.node_defs, *short.values()][:20_000]]
    names += [name for signature in source.signatures.values() for name in (*signature.inputs, *signature.outputs)]
    close = difflib.get_close_matches(tensor, sorted(set(names)), 3, 0.4)
    raise OnnxHubError(f"{source.name} has no tensor {tensor}" + (f": is it {' or '.join(close)}?" if close else ""))


def _shape(written: Tensor) -> Shape:
    stated = written.node.attrs.get("shape") if written.op.startswith("Placeholder") else None
    if written.op.startswith("IteratorGetNext") and written.port < len(shapes := written.node.attrs["output_shapes"]):
        stated = shapes[written.port]
    if written.op.startswith("QueueDequeue") and written.op in BATCH_SOURCES:
        # The queue states the shapes of one item.
        shapes = origin(written.node.inputs[0]).node.attrs.get("shapes")
        if isinstance(shapes, list) and written.port < len(shapes) and isinstance(shapes[written.port], tuple):
            stated = (None,) * (len(written.node.inputs) - 1) + shapes[written.port]
    return written.shape if stated is None else stated


def _input(name: str, tensor: str, written: Tensor, placeholder: Node) -> Input:
    node, dtype = written.node, None
    while node.definition is None and node.op in ("Identity", "IdentityN") and len(node.inputs) > written.port:
        written = node.inputs[written.port]
        node = written.node
    if node.definition:
        dtype = node.definition.output_type(written.port, node.attrs)
    return Input(name, placeholder, tensor, dtype, _shape(written))
