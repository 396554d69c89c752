"""The documentation is current, and no layer of Keras has been overlooked."""

from tests.keras.support_table import HEADING, PAGE, layers_without_a_converter, table


def test_the_support_table_is_current():
    assert PAGE.read_text("utf-8").partition(HEADING)[2] == table(), "run python -m tests.keras.support_table"


def test_only_bridges_to_other_frameworks_are_left():
    assert layers_without_a_converter() == ["DenseFeatures", "FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper"]
