"""Takes onnx's own node cases down to older opsets, by onnxhub and by `onnx.version_converter`.

    python -m benchmarks.node_cases

A case counts if it is newer than the opset, its data are plain numbers, and onnxruntime passes it as it is.
"""

import functools
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime

import onnxhub

OPSETS = (17, 13, 9)


def passes(model, case):
    """Whether onnxruntime gives the case's answers with this model. Raises if it cannot run that."""
    inputs, expected = case.data_sets[0]
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    feeds = {port.name: np.asarray(x) for port, x in zip(case.model.graph.input, inputs, strict=True)}
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return all(_is_same(np.asarray(a), np.asarray(b)) for a, b in zip(results, expected, strict=True))


def _is_same(actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    relative, absolute = (1e-2, 1e-2) if expected.dtype == np.float16 else (1e-3, 1e-4)
    return np.allclose(actual, expected, relative, absolute, equal_nan=True)


@functools.cache
def plain_cases():
    from onnx.backend.test.case.node import collect_testcases

    def is_plain(x):
        return isinstance(x, np.ndarray | np.generic) and x.dtype.isbuiltin == 1 and x.dtype.kind in "biuf" and x.size

    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if "expanded" not in case.name]
    return [case for case in cases if all(is_plain(x) for side in case.data_sets[0] for x in side)]


def counts_for(case, opset):
    is_newer = any(not item.domain and item.version > opset for item in case.model.opset_import)
    try:
        return is_newer and passes(case.model, case)
    except Exception:
        return False


def outcome(convert, refusals, case, opset):
    try:
        model = convert(case.model, opset)
    except refusals:
        return "refused"
    try:
        return "right" if passes(model, case) else "wrong"
    except Exception:
        return "does not run"


def ours(case, opset):
    """Verification is off, so that it hides no wrong answer."""

    def convert(model, opset):
        return onnxhub.convert(model, opset=opset, verify=False).model

    return outcome(convert, onnxhub.UnsupportedError, case, opset)


def theirs(case, opset):
    return outcome(onnx.version_converter.convert_version, Exception, case, opset)


def main():
    kinds = ("right", "wrong", "does not run", "refused")
    print(
        f"| Opset | Cases | Converter | {' | '.join(kind.capitalize() for kind in kinds)} |\n|--:|--:|---|{'--:|' * 4}"
    )
    for opset in OPSETS:
        cases = [case for case in plain_cases() if counts_for(case, opset)]
        for title, converter in (("onnxhub", ours), ("`version_converter`", theirs)):
            tally = Counter(converter(case, opset) for case in cases)
            cells = [f"{tally['right']} ({tally['right'] / len(cases):.0%})", *(str(tally[kind]) for kind in kinds[1:])]
            print(f"| {opset} | {len(cases):,} | {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
