"""Verdicts, refusals, limits and damage."""

import json
import platform
import shutil
import subprocess
import sys

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC
from torch import nn

import onnxhub
from onnxhub_coreml import reference
from onnxhub_coreml.reader import parse_spec
from tests.coreml import networks
from tests.coreml.classic import FRESH, GRADE, VALUE, YES, X, forest, linear, machine, pipeline, spec_of, written
from tests.coreml.make_fixture import EXAMPLE, FIXTURE, tiny
from tests.coreml.test_classic import table_pipeline
from tests.mutations import assert_survives_mutation


@pytest.fixture(scope="module")
def original_package(tmp_path_factory):
    return networks.saved(networks.to_core_ml(tiny(), EXAMPLE, "mlprogram"), tmp_path_factory.mktemp("package"))


@pytest.fixture
def package(original_package, tmp_path):
    return shutil.copytree(original_package, tmp_path / "model.mlpackage")


def test_fixture_is_the_network_of_its_script():
    networks.assert_matches(FIXTURE, tiny(), EXAMPLE)


@pytest.mark.skipif(platform.system() == "Darwin", reason="Core ML runs here")
def test_verdict_is_not_compared_off_macos():
    summary = onnxhub.convert(FIXTURE).report.summary("tiny")
    assert "not compared" in summary
    assert "Core ML runs only on macOS" in summary


def test_expected_answers_are_compared(tmp_path):
    path = written(linear(fitted := Ridge().fit(X, VALUE)), tmp_path)
    expected = fitted.predict(FRESH)
    assert "same answers" in onnxhub.convert(path, FRESH, expected=expected).report.summary("ridge")
    with pytest.raises(onnxhub.MismatchError):
        onnxhub.convert(path, FRESH, expected=expected + 0.01)


def test_expected_answers_of_a_network_that_takes_one_example():
    x = networks.numbers(*EXAMPLE.shape, seed=5)
    summary = onnxhub.convert(FIXTURE, x, expected=networks.torch_answer(tiny(), x)).report.summary("tiny")
    assert "same answers as those recorded" in summary


def test_rows_become_the_arguments_and_results_of_predict():
    spec = spec_of({"city": "string", "x": [2], "photo": "image"}, {"chances": "dictionary"})
    spec.description.input[2].type.imageType.colorSpace = 30  # BGR
    spec.identity.SetInParent()
    spec = parse_spec(spec.SerializeToString())
    pixels = np.arange(12, dtype=np.float32).reshape(2, 3, 1, 2)
    _, second = reference.examples(spec, {"city": np.array([["a"], ["b"]], object), "x": np.eye(2), "photo": pixels})
    assert (second["city"], second["x"].tolist(), second["photo"].getpixel((1, 0))) == ("b", [0, 1], (11, 9, 7))
    answers = [{"chances": {"no": 0.25, "yes": 0.75}}]
    assert reference.joined(spec, spec.description.output[0], answers, np.array(["yes", "no"])).tolist() == [
        [0.75, 0.25]
    ]


def test_every_unsupported_step_is_named(tmp_path):
    tagger, neighbours = spec_of({"x": [4]}, {"a": [4]}), spec_of({"a": [4]}, {"label": "string"})
    tagger.wordTagger.SetInParent()
    neighbours.kNearestNeighborsClassifier.SetInParent()
    with pytest.raises(onnxhub.OnnxHubError, match=r"(?s)wordTagger.*kNearestNeighborsClassifier"):
        onnxhub.convert(written(pipeline({"x": [4]}, {"label": "string"}, tagger, neighbours), tmp_path))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda layers: layers[1].custom.SetInParent(), "custom"),
        (lambda layers: layers[0].convolution.MergeFromString(b"\xc0\x3e\x01"), "parameter number 1000"),
        (lambda layers: setattr(layers[-1].innerProduct, "int8DynamicQuantize", True), "int8DynamicQuantize"),
    ],
)
def test_unsupported_layer_or_parameter_is_named(change, named, tmp_path):
    spec = ct.utils.load_spec(str(FIXTURE))
    change(spec.neuralNetwork.layers)
    with pytest.raises(onnxhub.OnnxHubError, match=named):
        onnxhub.convert(written(spec, tmp_path))


def test_unsupported_ops_of_a_program_are_named():
    @mb.program([mb.TensorSpec((2, 1, 3))])
    def program(x):
        state, weights = np.zeros((1, 1), np.float32), np.ones((4, 3), np.float32)
        cell = mb.lstm(x=x, initial_h=state, initial_c=state, weight_ih=weights, weight_hh=weights[:, :1], clip=2.0)
        return mb.argsort(x=cell[0])

    with pytest.raises(onnxhub.OnnxHubError, match=r"(?s)parameter clip.*argsort"):
        onnxhub.convert(ct.convert(program, skip_model_load=True))


def test_options_choose_among_the_models_own_names(tmp_path):
    path = written(linear(LogisticRegression().fit(X, YES)), tmp_path)
    assert [port.name for port in onnxhub.convert(path, outputs="label").report.outputs] == ["label"]
    with pytest.raises(onnxhub.UsageError, match="has label, chances"):
        onnxhub.convert(path, outputs="scores")
    with pytest.raises(onnxhub.OnnxHubError, match="only fix its free sizes"):
        onnxhub.convert(path, inputs="x[N,5]")


def test_package_reads_nothing_outside_its_folder(package):
    manifest = json.loads((package / "Manifest.json").read_text())
    weights = next(package.rglob("weight.bin"))
    weights.symlink_to(weights.rename(package.parent / "weight.bin"))
    with pytest.raises(onnxhub.OnnxHubError, match="outside its folder"):
        onnxhub.convert(package)
    manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"] = "../../other.mlmodel"
    (package / "Manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(onnxhub.OnnxHubError, match="outside its folder"):
        onnxhub.convert(package)


def test_command_names_the_file_after_the_package(package):
    subprocess.run([sys.executable, "-m", "onnxhub", "convert", package], check=True, capture_output=True)
    assert package.with_name("model.onnx").is_file()


def test_compiled_model_names_the_way_out(tmp_path):
    (tmp_path / "coremldata.bin").write_bytes(b"\0")
    with pytest.raises(onnxhub.OnnxHubError, match="compiled Core ML model: give the"):
        onnxhub.convert(tmp_path)


def test_limits_refuse_at_once(package, tmp_path):
    spec = machine(SVC().fit(X, YES))
    spec.supportVectorClassifier.int64ClassLabels.vector.extend(range(2, 257))
    with pytest.raises(onnxhub.OnnxHubError, match="257 classes, and the limit is 256"):
        onnxhub.convert(written(spec, tmp_path))

    spec = machine(SVC().fit(X, YES), sparse=True)
    spec.description.input[0].type.multiArrayType.shape[0] = 1 << 24
    with pytest.raises(onnxhub.OnnxHubError, match="the limit is 134,217,728"):
        onnxhub.convert(written(spec, tmp_path))

    spec = ct.utils.load_spec(str(package))
    (block,) = spec.mlProgram.functions["main"].block_specializations.values()
    block.operations[0].attributes["val"].type.tensorType.dimensions.add().constant.size = 1 << 40
    written(spec, package / "Data" / "com.apple.CoreML")
    with pytest.raises(onnxhub.OnnxHubError, match="the limit for a file of its size"):
        onnxhub.convert(package)


SPECS = {
    "network": lambda: ct.utils.load_spec(str(FIXTURE)),
    "lstm": lambda: networks.to_core_ml(
        networks.built(lambda: networks.text_model(nn.LSTM)), networks.tokens(1, 3), "neuralnetwork"
    ).get_spec(),
    "forest": lambda: forest(RandomForestClassifier(2, max_depth=2, random_state=0).fit(X, GRADE)),
    "machine": lambda: machine(SVC().fit(X[:8], GRADE[:8]), sparse=True),
    "pipeline": lambda: table_pipeline("error")[1],
}
COUNTS = [40, pytest.param(400, marks=pytest.mark.slow)]
ALPHABET = bytes([0, 1, 2, 3, 5, 8, 10, 18, 97, 127, 128, 255])


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("name", SPECS)
def test_mutated_file_converts_or_is_refused(name, count, tmp_path):
    assert_survives_mutation(written(SPECS[name](), tmp_path), count, alphabet=ALPHABET)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("part", ["Manifest.json", "model.mlmodel", "weight.bin"])
def test_mutated_package_converts_or_is_refused(part, count, package):
    file = next(package.rglob(part))
    assert_survives_mutation(file, count, lambda: onnxhub.convert(package, verify=False), alphabet=ALPHABET)
