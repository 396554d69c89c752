"""Gives variables and tables the content that restoring and initialising the model would give them.

The model's own restore and init ops are inlined and read, never run. That is one way for TF1 and TF2 alike.
"""

from functools import cached_property

import numpy as np

from onnxhub import OnnxHubError
from onnxhub_tf.formats.checkpoint import Checkpoint
from onnxhub_tf.formats.values import Array, text_of
from onnxhub_tf.formats.vocabulary import locate, read_vocabulary
from onnxhub_tf.graph.inlining import Cut, Inliner
from onnxhub_tf.graph.nodes import Node, Tensor, constant, damaged, origin
from onnxhub_tf.sources.source import LiveResource, Source

VARIABLES = {"VarHandleOp", "VariableV2", "Variable"}
TABLES = {
    *("HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2"),
    *("MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"),
}
FILLS = {"InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2"}
FILLS_FROM_FILE = {"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"}
_WRITE_PREFIXES = (
    *("Assign", "ResourceScatter", "ResourceApply", "ResourceSparseApply", "ResourceStridedSliceAssign", "Apply"),
    *("SparseApply", "Scatter", "StridedSliceAssign", "CountUpTo", "ResourceCountUpTo", "RngReadAndSkip"),
    *("LookupTableInsert", "LookupTableRemove", "LookupTableImport", "InitializeTable"),
)
_PURE = ("ScatterNd", "ScatterNdNonAliasingAdd")
_TYPE_ATTRIBUTES = (("Tin", "Tkeys"), ("Tout", "Tvalues"))
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def given_cuts(source: Source) -> dict[str, dict[int, Cut]]:
    """Cuts that put a source's captures and asset paths in their placeholders' place."""

    def cut(name: str, value: Array | LiveResource) -> Cut:
        if isinstance(value, np.ndarray):
            tensor = constant(name, value)
        else:
            tensor = Tensor(Node("LiveResource", name, attrs={"resource": value}))
        return lambda written: tensor

    return {name: {0: cut(name, value)} for name, value in source.given.items()}


def _key(node: Node) -> str:
    shared = node.attrs.get("shared_name", "")
    return f"{node.attrs.get('container', '')}/{shared if shared and shared != _ANONYMOUS else node.name}"


class State:
    """What `prune` substitutes: a variable becomes its value, and a table a `_Table` of keys and values."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.read: set[str] = set()

    def substitute(self, tensor: Tensor) -> Tensor | None:
        node = tensor.node
        if node.op == "RestoreV2":
            return self._restored(node, tensor.port)
        if node.op.startswith("LookupTable") and node.inputs and origin(node.inputs[0]).op == "LiveResource":
            self._export(node, origin(node.inputs[0]).node)
        if node.op not in VARIABLES and node.op not in TABLES and node.op != "LiveResource":
            return None
        self.read.add(_key(node))
        if node.op in TABLES:
            return Tensor(Node("_Table", node.name, self._items(node)))
        if node.op == "LiveResource":
            return constant(node.name, node.attrs["resource"].value())
        if self.source.live:
            return constant(node.name, self.source.live(node.name))
        write = self._writes.get(_key(node))
        if write is None and node.name in self.source.copies:
            write = self._writes.get(_key(self.source.library.graph([self.source.copies[node.name]]).results[0].node))
        if write is None or write.op not in ("Assign", "AssignVariableOp"):
            raise OnnxHubError(
                f"{self.source.name} holds no value for the variable {node.name}: convert the SavedModel, "
                "checkpoint or session that has the values, or freeze the graph"
            )
        value = origin(write.inputs[1])
        value = self._restored(value.node, value.port) if value.op == "RestoreV2" else value
        return value if value.constant is None else constant(node.name, value.constant)

    def changes(self, nodes: list[Node]) -> list[Node]:
        """Those of the nodes that write to a variable or table that the results depend on."""

        def matters(target: Node) -> bool:
            if target.op in VARIABLES or target.op in TABLES or target.op == "LiveResource":
                return _key(target) in self.read
            return target.op in ("If", "Case", "While", "Parameter", "_Table")

        writes = [node for node in nodes if node.op.startswith(_WRITE_PREFIXES) and node.op not in _PURE]
        return [node for node in writes if node.inputs and matters(origin(node.inputs[0]).node)]

    @cached_property
    def _writes(self) -> dict[str, Node]:
        """The last thing that the setup does to each variable and table."""
        inliner = Inliner(self.source.library, given_cuts(self.source))
        for name in self.source.setup:
            inliner.inline(self.source.library.graph([], [name]))
        ops = {"Assign", "AssignVariableOp", *FILLS, *FILLS_FROM_FILE}
        return {_key(origin(n.inputs[0]).node): n for n in inliner.copies if n.op in ops and n.depth == 0}

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        if self.source.checkpoint is None:
            raise OnnxHubError(f"{self.source.name} restores from a checkpoint: convert that checkpoint instead")
        return Checkpoint(self.source.checkpoint)

    def _restored(self, restore: Node, port: int) -> Tensor:
        names, regions = (origin(tensor).constant for tensor in restore.inputs[1:])
        if names is None or regions is None or any(a.dtype.kind != "O" or a.size <= port for a in (names, regions)):
            raise damaged(restore, "does not name its tensors")
        name = text_of(names.flat[port])
        value = self._checkpoint.read(name)
        if region := text_of(regions.flat[port]):
            # A part of a partitioned variable: the whole shape, then "start,length" or "-" for each axis.
            try:
                extents = [[] if e == "-" else list(map(int, e.split(","))) for e in region.split()[-1].split(":")]
                value = value[tuple(slice(e[0], e[0] + e[1]) if e else slice(None) for e in extents)]
            except (ValueError, IndexError):
                raise damaged(restore, f"asks for the part {region!r} of {name}") from None
        if value.dtype != restore.attrs["dtypes"][port]:
            raise OnnxHubError(f"the checkpoint's {name} has another type: use the one saved with this graph")
        return constant(name, value)

    def _export(self, reader: Node, table: Node) -> None:
        """A live table tells its items only to one who knows their types, as the op that reads it does."""
        key_type, value_type = (reader.attrs.get(a, reader.attrs.get(b)) for a, b in _TYPE_ATTRIBUTES)
        self.read.add(_key(table))
        items = table.attrs["resource"].items(key_type, value_type)
        table.op, table.inputs, table.attrs = "_Table", [constant(table.name, part) for part in items], {}

    def _items(self, table: Node) -> list[Tensor]:
        types = table.attrs["key_dtype"], table.attrs["value_dtype"]
        fill = self._writes.get(_key(table))
        if fill is not None and fill.op in FILLS:
            # A dense table saves its empty buckets too, under the keys that it was made with.
            return [*fill.inputs[1:], *table.inputs]
        if fill is None or fill.op not in FILLS_FROM_FILE:
            raise OnnxHubError(f"nothing in {self.source.name} fills the table {table.name}: keep its initialiser")
        name = origin(fill.inputs[1])
        name = (self.substitute(name) or name) if name.op in VARIABLES else name
        if name.constant is None or name.constant.dtype.kind != "O" or name.constant.size != 1:
            raise OnnxHubError(f"the name of {table.name}'s file is computed: save the file as an asset")
        path = locate(text_of(name.constant.item()), self.source.folder)
        return [constant(table.name, part) for part in read_vocabulary(path, *types, fill.attrs)]
