"""Rewrites the generated files: `python -m tests.tensorflow.regenerate`."""

import json

from onnxhub_tf.formats import op_defs, protos


def op_table(names):
    """The definitions of these ops, from TensorFlow's registry."""
    from tensorflow.python.framework import op_def_registry

    rows = {}
    for name in sorted(names):
        if definition := op_def_registry.get(name):
            rows[name] = op_defs.row_of(protos.parse("OpDef", definition.SerializeToString(), name))
    lines = [f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}" for name, row in rows.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    import tensorflow as tf

    op_defs.TABLE.write_text(op_table([*dir(tf.raw_ops), "HostConst"]))
