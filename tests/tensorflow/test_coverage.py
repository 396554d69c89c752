"""Every op has a parity test, and what is generated is current."""

from onnxhub_tf.formats import op_defs
from onnxhub_tf.graph.nodes import all_nodes
from onnxhub_tf.graph.program import Selection, select
from onnxhub_tf.sources.memory import read_object
from tests.tensorflow import regenerate, test_frames, test_ops, test_random
from tests.tensorflow.parity import traced

# In test_gpu_ops.py and test_text_ops.py.
ELSEWHERE = {
    *("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", "CudnnRNNCanonicalToParams", "FFTND", "IFFTND", "RFFTND", "IRFFTND"),
    *regenerate.TEXT,
}


def live_ops(model, outputs=()):
    program = select(read_object(model, None, lambda: None), Selection(outputs=outputs))
    return {node.op for node in all_nodes(program.graph)}


def test_every_op_has_a_parity_case():
    cases = {name.rpartition("-")[0]: given for name, given in test_ops.CASES.items()}
    tested = [live_ops(traced(given, True)) for given in cases.values()]
    tested += [live_ops(*test_frames.as_tf1_graph(name)[:2]) for name in test_frames.CASES]
    tested += [live_ops(*test_frames.old_graph())]
    tested += [live_ops(test_random.traced_draw(name)) for name in test_random.DRAWS]
    assert sorted(set(regenerate.CONVERTED).difference(ELSEWHERE, *tested)) == []
    assert len(regenerate.CONVERTED) >= 350


def test_op_definitions_are_tensorflows():
    assert op_defs.TABLE.read_text() == regenerate.op_table(), regenerate.__doc__


def test_manual_lists_the_ops():
    assert regenerate.PAGE.read_text() == regenerate.page(), regenerate.__doc__
