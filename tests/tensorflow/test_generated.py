"""What is generated is current."""

from onnxhub_tf.formats import op_defs, protos
from tests.tensorflow import regenerate


def test_message_schemas_are_tensorflows():
    assert protos.DESCRIPTOR_SET.read_bytes() == regenerate.descriptor_set(), regenerate.__doc__


def test_op_definitions_are_tensorflows():
    assert op_defs.TABLE.read_text() == regenerate.op_table(), regenerate.__doc__


def test_manual_lists_the_ops():
    assert regenerate.PAGE.read_text() == regenerate.page(), regenerate.__doc__
