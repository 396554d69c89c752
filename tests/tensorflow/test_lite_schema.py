"""The names that the reader gives to slots, held to LiteRT's own schema."""

import pytest
from ai_edge_litert import schema_py_generated as generated

from onnxhub_tf.lite import schema

SHARED_TABLES = {"POOL_2D": "Pool2D", "REDUCE": "Reducer", "MEAN": "Reducer", "CONV_3D": "Conv3D"}
OTHER_TABLES = {"SUM": "Reducer", "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN"}
WRITERS = {name.lower(): writer for name, writer in vars(generated).items()}


class SlotRecorder:
    """Stands for the builder, to which each generated function passes its field's slot."""

    def __getattr__(self, method):
        return lambda slot, *_: setattr(self, "slot", slot)


def options_table(op):
    shared = (table for part, table in SHARED_TABLES.items() if part in op)
    return f"{OTHER_TABLES.get(op) or next(shared, op)}Options"


TABLES = [(name, fields) for name, fields in vars(schema).items() if name[0].isupper() and isinstance(fields, str)]
TABLES += [(options_table(op), fields) for op, fields in schema.OPTIONS.items()]


@pytest.mark.parametrize(("table", "fields"), TABLES, ids=[table for table, _ in TABLES])
def test_each_field_stands_in_its_slot(table, fields):
    for slot, field in enumerate(fields.split()):
        if field != "_":
            recorder = SlotRecorder()
            WRITERS[f"{table}Add{field}".replace("_", "").lower()](recorder, 0)
            assert recorder.slot == slot, field
