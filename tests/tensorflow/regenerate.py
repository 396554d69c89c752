"""Rewrites the generated files: `python -m tests.tensorflow.regenerate`."""

import json
import re
from pathlib import Path

from google.protobuf import descriptor_pb2
from tensorflow.core.example import example_pb2
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2
from tensorflow.python.framework import op_def_registry

from onnxhub_tf.formats import op_defs, protos
from onnxhub_tf.graph import endpoints, inlining, library, state
from onnxhub_tf.ops.table import COMPLEX_OPS, OPS
from onnxhub_tf.serving import examples, images

PAGE = Path(__file__).parents[2] / "docs" / "tensorflow.md"
CONVERTED = sorted(name for name in OPS if not name.startswith("_"))
# The ops that are gone before any converter runs.
RESOLVED = sorted(
    {
        *library.SYNONYMS,
        *inlining.PASSING,
        *endpoints.BATCH_SOURCES,
        *(*state.VARIABLES, *state.TABLES, *state.FILLS, *state.FILLS_FROM_FILE),
        *(
            "Placeholder",
            "PartitionedCall",
            "DeviceIndex",
            "Switch",
            "Merge",
            "Enter",
            "Exit",
            "NextIteration",
            "LoopCond",
        ),
    }
)
# These are read in a model's setup, or give the seeds and handles that are dropped.
READ = [
    "Assign",
    "AssignVariableOp",
    "RestoreV2",
    *(*examples.PARSERS, *images.DECODERS, images.BASE64),
    "RngReadAndSkip",
    "StatelessRandomGetKeyCounter",
    "StatelessRandomGetKeyCounterAlg",
]


# These are TensorFlow Text's, and a SavedModel carries their definitions.
TEXT = {"SentencepieceOp", "SentencepieceTokenizeOp", "RegexSplitWithOffsets", "WordpieceTokenizeWithOffsets"}


def descriptor_set():
    """The schemas of SavedModels, checkpoints and examples, each file after those that it imports."""
    files = {}

    def add(file):
        for imported in file.dependencies:
            add(imported)
        files.setdefault(file.name, descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb))

    add(saved_model_pb2.DESCRIPTOR)
    add(tensor_bundle_pb2.DESCRIPTOR)
    add(example_pb2.DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString(deterministic=True)


def op_table():
    """The definitions of the ops that we know, from TensorFlow's registry."""
    rows = {}
    for name in sorted({*CONVERTED, *RESOLVED, *READ} - TEXT):
        if definition := op_def_registry.get(name):
            rows[name] = op_defs.row_of(protos.parse("OpDef", definition.SerializeToString(), name))
    lines = [f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}" for name, row in rows.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def page():
    """The manual, with its tables of ops brought up to date."""
    families, notes = {}, {}
    for name in CONVERTED:
        entry = OPS[name]
        families.setdefault(entry.family, []).append(name + "†" * (entry.linear or name in COMPLEX_OPS))
        notes.setdefault(entry.note, []).append(name)
    lines = [f"{len(CONVERTED)} ops have a converter. † marks those that also take complex numbers.", ""]
    lines += ["| Family | Ops |", "|---|---|"]
    lines += [f"| {family} | {', '.join(names)} |" for family, names in sorted(families.items())]
    lines += ["", "| Limit | Ops |", "|---|---|"]
    lines += [f"| {note} | {', '.join(names)} |" for note, names in notes.items() if note]
    lines += ["", f"{len(RESOLVED)} more are resolved when the graph is read: {', '.join(RESOLVED)}."]
    return re.sub(r"(?s)(<!-- ops -->).*(<!-- end -->)", lambda m: "\n".join([m[1], *lines, m[2]]), PAGE.read_text())


if __name__ == "__main__":
    protos.DESCRIPTOR_SET.write_bytes(descriptor_set())
    op_defs.TABLE.write_text(op_table())
    PAGE.write_text(page())
