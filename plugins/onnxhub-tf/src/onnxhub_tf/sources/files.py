"""Reads SavedModels, GraphDefs and TF1 checkpoints."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from onnxhub import OnnxHubError
from onnxhub_tf.formats import protos
from onnxhub_tf.formats.protos import Message
from onnxhub_tf.graph.library import Library, split_name
from onnxhub_tf.graph.state import FILLS, FILLS_FROM_FILE
from onnxhub_tf.sources import standalone
from onnxhub_tf.sources.sessions import Loader
from onnxhub_tf.sources.source import Signature, Source

INIT_SIGNATURE = "__saved_model_init_op"


def read_saved_model(path: Path, tags: Sequence[str] | None = None) -> Source:
    folder = path.parent if path.is_file() else path
    file = next((f for f in (folder / "saved_model.pb", folder / "saved_model.pbtxt") if f.is_file()), None)
    if file is None:
        raise OnnxHubError(f"{path} is not a SavedModel: name the folder that holds saved_model.pb")
    meta = _tagged(protos.read("SavedModel", file).meta_graphs, tags, file)
    library = _library(meta.graph_def, file, meta.meta_info_def.stripped_op_list.op)
    starter = meta.signature_def.get(INIT_SIGNATURE)
    init = [] if starter is None else [info.name for info in starter.outputs.values()]
    init = init or _collection(meta, "saved_model_main_op") or _collection(meta, "legacy_init_op")
    restore = [meta.saver_def.restore_op_name] if meta.saver_def.restore_op_name else []
    packed = meta.collection_def["saved_model_assets"].any_list.value
    assets = list(meta.asset_file_def) or [protos.parse("AssetFileDef", item.value, file) for item in packed]
    names = sorted(name for name in meta.signature_def if not name.startswith("__saved_model_"))
    copies = _saved_copies(library)
    return Source(
        str(folder),
        library,
        Loader(standalone.saved_model, (folder, list(meta.meta_info_def.tags), copies)),
        signatures={name: _signature(meta.signature_def[name], library) for name in names},
        version=meta.meta_info_def.tensorflow_version,
        checkpoint=folder / "variables" / "variables",
        setup=(*restore, *(init or table_initialisers(library))),
        given={split_name(a.tensor_info.name)[0]: np.array(a.filename.encode(), object) for a in assets},
        folder=folder,
        copies=copies,
    )


def read_graph_def(path: Path) -> Source:
    library = _library(protos.read("GraphDef", path), path)
    setup = table_initialisers(library)
    with path.open("rb") as file:
        is_text = protos.looks_like_text(file.read(4096))
    return Source(
        str(path), library, Loader(standalone.graph_file, (path, is_text, setup)), setup=setup, folder=path.parent
    )


def read_checkpoint(path: Path) -> Source:
    """`path` is the .meta file, the prefix, another of the checkpoint's files, or their folder."""
    prefix = checkpoint_prefix(path)
    file = Path(f"{prefix}.meta")
    if not file.is_file():
        raise OnnxHubError(
            f"{path} has no graph, since {file.name} is missing. A TF2 checkpoint holds only weights: "
            "restore it into its model, and convert that or its SavedModel"
        )
    meta = protos.read("MetaGraphDef", file)
    library = _library(meta.graph_def, file, meta.meta_info_def.stripped_op_list.op)
    restore = [meta.saver_def.restore_op_name] if meta.saver_def.restore_op_name else []
    tables = table_initialisers(library)
    return Source(
        str(file),
        library,
        Loader(standalone.checkpoint, (prefix, tables)),
        version=meta.meta_info_def.tensorflow_version,
        checkpoint=prefix,
        setup=(*restore, *tables),
        folder=prefix.parent,
    )


def checkpoint_prefix(path: Path) -> Path:
    if not path.is_dir():
        return path.with_name(re.sub(r"\.(meta|index|data-\d+-of-\d+)$", "", path.name))
    state = path / "checkpoint"
    text = state.read_text(errors="replace") if state.is_file() else ""
    if latest := re.search(r'^model_checkpoint_path: "(?:.*[/\\])?([^/\\\0"\n]+)"', text, re.MULTILINE):
        return path / latest[1]
    graphs = sorted(path.glob("*.meta"))
    graphs = graphs or sorted(path.glob("*.index"))[:1]
    if len(graphs) != 1:
        raise OnnxHubError(f"{path} holds {len(graphs)} checkpoints with a graph: name one .meta file")
    return graphs[0].with_suffix("")


def table_initialisers(library: Library) -> tuple[str, ...]:
    """The nodes that fill tables, other than from a checkpoint."""
    nodes = library.node_defs
    fills = [node for node in nodes.values() if node.op in FILLS or node.op in FILLS_FROM_FILE]
    stems = {node.name: [split_name(name)[0] for name in node.input] for node in fills}
    return tuple(n for n, read in stems.items() if not any(s in nodes and nodes[s].op == "RestoreV2" for s in read))


def _library(graph_def: Message, file: Path, listed_ops: Sequence[Message] = ()) -> Library:
    if not any(node.op for node in graph_def.node):
        raise OnnxHubError(f"{file} holds no TensorFlow graph: it is empty, or a file of another kind")
    return Library(graph_def, listed_ops)


def _saved_copies(library: Library) -> dict[str, str]:
    """`tf.saved_model.save` restores a copy of each Keras 3 variable, and never the one that the signatures read."""
    nodes, copies = library.node_defs, {}
    for node in nodes.values():
        read = nodes.get(node.input[1]) if node.op == "AssignVariableOp" and len(node.input) > 1 else None
        if read is not None and read.name.endswith("/Initializer/ReadVariableOp") and read.input:
            pair = read.input[0], node.input[0]
            if all(name in nodes and nodes[name].op == "VarHandleOp" for name in pair):
                copies[pair[0]] = pair[1]
    return copies


def _collection(meta: Message, name: str) -> list[str]:
    return list(meta.collection_def[name].node_list.value)


def _tagged(metas: Sequence[Message], tags: Sequence[str] | None, file: Path) -> Message:
    if not metas:
        raise OnnxHubError(f"{file} holds no graph: it is empty, or not a SavedModel. Save the model again")
    if tags is None and len(metas) == 1:
        return metas[0]
    wanted = {"serve"} if tags is None else set(tags)
    for meta in metas:
        if set(meta.meta_info_def.tags) == wanted:
            return meta
    choices = " or ".join(f"--tag {','.join(meta.meta_info_def.tags) or repr('')}" for meta in metas)
    raise OnnxHubError(f"{file} has no graph with the tags {sorted(wanted)}: use {choices}")


def _signature(signature: Message, library: Library) -> Signature:
    inputs, outputs = _tensors(signature.inputs), _tensors(signature.outputs)
    places = _argument_places(next(iter(outputs.values()), ""), library)
    return Signature(dict(sorted(inputs.items(), key=lambda item: places.get(split_name(item[1])[0], 0))), outputs)


def _tensors(infos: Mapping[str, Message]) -> dict[str, str]:
    """Sparse and ragged tensors are split into their parts. `output_2` comes before `output_10`."""
    tensors = {}
    for name in sorted(infos, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)):
        info = infos[name]
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                tensors[f"{name}_{part}"] = getattr(info.coo_sparse, f"{part}_tensor_name")
        elif info.HasField("composite_tensor"):
            tensors |= {f"{name}_{i}": part.name for i, part in enumerate(info.composite_tensor.components)}
        else:
            tensors[name] = info.name
    return tensors


def _argument_places(output: str, library: Library) -> dict[str, int]:
    """A TF2 signature sorts its inputs by name, then hands them to the user's function in that function's order."""
    call = library.node_defs.get(split_name(output)[0])
    wrapper = library.functions.get(call.attr["f"].func.name) if call is not None and "f" in call.attr else None
    if call is None or wrapper is None:
        return {}
    inner = next((list(node.input) for node in wrapper.node_def if node.op.endswith("PartitionedCall")), [])
    places = {name: place for place, name in enumerate(inner)}
    arguments = zip(call.input, wrapper.signature.input_arg, strict=False)
    return {split_name(name)[0]: places.get(arg.name, len(places)) for name, arg in arguments}
