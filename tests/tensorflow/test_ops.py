"""Every op against TensorFlow. The cases are in tables under cases/."""

import pytest

from tests.tensorflow import regenerate, test_frames, test_random
from tests.tensorflow.cases import arrays, control, images, mathematics, networks, text
from tests.tensorflow.parity import by_type, check, live_ops, traced

CASES = by_type(
    {n: c for table in (arrays, control, images, mathematics, networks, text) for n, c in table.CASES.items()}
)
# In test_gpu_ops.py and test_text_ops.py.
ELSEWHERE = {
    *("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", "CudnnRNNCanonicalToParams", "FFTND", "IFFTND", "RFFTND", "IRFFTND"),
    "CTCLossV2",
    *regenerate.TEXT,
}
# The ops of each case that has run, so that the last test need not trace it again.
MET = {}


def stem(name):
    return name.rpartition("-")[0]


@pytest.mark.parametrize("name", CASES)
def test_op_matches_tensorflow(name):
    function = check(CASES[name])
    if stem(name) not in MET:
        MET[stem(name)] = live_ops(function)


def test_every_op_has_a_parity_case():
    cases = {stem(name): given for name, given in reversed(CASES.items())}
    tested = [MET[name] if name in MET else live_ops(traced(given, True)) for name, given in cases.items()]
    tested += [live_ops(*test_frames.as_tf1_graph(name)[:2]) for name in test_frames.CASES]
    tested += [live_ops(*test_frames.old_graph())]
    tested += [live_ops(test_random.traced_draw(name)) for name in test_random.DRAWS]
    assert sorted(set(regenerate.CONVERTED).difference(ELSEWHERE, *tested)) == []
    assert len(regenerate.CONVERTED) >= 350
