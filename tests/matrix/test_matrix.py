"""Each file is right on every onnxruntime release that its summary names, and on any other that it was made for."""

import numpy as np
import onnx
import onnx_ir
import pytest

import onnxhub
from onnxhub.runtime.onnx_files import OpenFile
from onnxhub.targets.releases import parse_release
from onnxhub.verify import Sample
from onnxhub.verify.comparison import compare, tied, working_precision
from tests.matrix.corpus import entries
from tests.matrix.releases import RUNTIMES
from tests.runtimes import run_feeds


def names_release(result, release):
    return parse_release(result.report.runtime) <= parse_release(release)


def file_for(release, entry, default):
    """The default file if its summary names the release, else one made for it, or None if that is refused."""
    if names_release(default, release):
        return default
    try:
        result = onnxhub.convert(
            entry.model, entry.rows, target=f"onnxruntime:{release}", verify=False, **entry.options
        )
    except onnxhub.UnsupportedError as error:
        assert "with no such target" in str(error)
        return None
    assert names_release(result, release), f"a file made for {release} asks for {result.report.runtime}"
    return result


def as_in_javascript(array):
    """The browser build takes and gives each string only as far as its first NUL."""
    if array.dtype != object:
        return array
    return np.array([text.partition("\0")[0] for text in array.flat], object).reshape(array.shape)


def precisions(model):
    """For each output, the coarsest float type that it is computed in."""
    graph = onnx_ir.from_proto(onnx.shape_inference.infer_shapes(model)).graph
    return {output.name: working_precision(output) for output in graph.outputs}


def differences(runtime, model, actual, expected):
    """By verification's rules."""
    for name, precision in precisions(model).items():
        ours, theirs = actual[name], expected[name]
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            yield f"{runtime}: {name} is {ours.dtype}{ours.shape}, and not {theirs.dtype}{theirs.shape}"
            continue
        if runtime == "web":
            theirs = as_in_javascript(theirs)
        difference = compare(ours, theirs, precision)
        bad = difference.differs
        if name == "label" and "probabilities" in expected:
            bad = bad & ~tied(expected["probabilities"], precision)
        if bad.any():
            yield f"{runtime}: {name} differs in {bad.sum()} of {len(bad)} rows, by up to {difference.gaps.max():.2g}"


@pytest.mark.old_runtime
@pytest.mark.parametrize("make", list(entries()))
def test_file_is_right_on_every_runtime(make):
    entry = make()
    default = onnxhub.convert(entry.model, entry.rows, verify=entry.verify, **entry.options)
    assert default.report.verification.status == "same" or not entry.verify
    assert entry.has_op.encode() in default.model.SerializeToString()
    opened = OpenFile(default.model)
    feeds = opened.feeds(Sample(entry.rows, whole=True))
    native = opened.session.run(feeds)
    in_javascript = opened.session.run({name: as_in_javascript(array) for name, array in feeds.items()})
    faults = []
    for runtime, release in RUNTIMES.items():
        if (result := file_for(release, entry, default)) is None:
            continue
        try:
            actual = run_feeds(runtime, result.model, feeds)
        except RuntimeError as error:
            faults.append(str(error))
        else:
            expected = in_javascript if runtime == "web" else native
            faults += differences(runtime, result.model, actual, expected)
    assert not faults, "\n".join(faults)
