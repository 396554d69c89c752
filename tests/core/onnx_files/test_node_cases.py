"""onnx's own node cases as sources: none may come out wrong, and most must come out."""

from collections import Counter

import pytest

from benchmarks.node_cases import counts_for, ours, plain_cases


def outcomes(cases, opset):
    found = {case.name: ours(case, opset) for case in cases if counts_for(case, opset)}
    assert {name: kind for name, kind in found.items() if kind not in ("right", "refused")} == {}
    return Counter(found.values())["right"] / len(found)


@pytest.mark.parametrize(("opset", "start", "share"), [(13, 0, 0.7), (9, 6, 0.6)])
def test_a_slice_of_the_cases(opset, start, share):
    assert outcomes(plain_cases()[start::13], opset) >= share


@pytest.mark.slow
@pytest.mark.parametrize(("opset", "share"), [(21, 0.9), (17, 0.8), (13, 0.8), (9, 0.75), (7, 0.7)])
def test_all_cases(opset, share):
    assert outcomes(plain_cases(), opset) >= share
