"""The ways a model is put together and saved, and what is said of a file that holds less than a model."""

import json
import shutil
import subprocess
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.keras.models import check_saved, functional, randomised
from tests.keras.tables import OTHER, SEQUENCE, TEXT, TOKENS, WORDS, floats
from tests.mutations import is_refused

FORMATS = [(keras, ".keras"), (keras, ".h5"), (tf_keras, ".h5"), (tf_keras, ".keras")]
each_format = pytest.mark.parametrize(
    ("library", "suffix"), FORMATS, ids=[library.__name__ + suffix for library, suffix in FORMATS]
)


def small(library):
    layers = library.layers
    stack = [layers.Conv1D(3, 2), layers.BatchNormalization(), layers.LSTM(2), layers.Dense(2, "softmax")]
    return randomised(library.Sequential([library.Input((5, 4), name="x"), *stack]))


def names(ports):
    return [port.name for port in ports]


@each_format
def test_nested_shared_and_frozen_models(library, suffix, tmp_path):
    layers = library.layers
    shared = layers.Dense(4)
    stack = [layers.BatchNormalization(), layers.Dense(4), layers.BatchNormalization(), layers.Dense(4)]
    tower = library.Sequential([library.Input((5, 4)), *stack])
    inner = functional(
        lambda _, x, y: [layers.Add()([layers.Dense(4)(x), y]), layers.ReLU()(y)], (SEQUENCE, OTHER), library
    )

    def body(_, x, y):
        first, second = inner([tower(shared(shared(x))), tower(shared(y))])
        return inner([second, first])[0]

    model = functional(body, (SEQUENCE, OTHER), library)
    stack[0].trainable = stack[1].trainable = False
    if (library, suffix) == (keras, ".h5"):  # Keras cannot load this one back, so the model in memory is the oracle.
        model.save(tmp_path / "model.h5")
        (actual,) = onnxhub.run(onnxhub.convert(tmp_path / "model.h5", verify=False).model, (SEQUENCE, OTHER)).values()
        np.testing.assert_allclose(actual, model([SEQUENCE, OTHER]), rtol=1e-4, atol=1e-5)
        return
    result = check_saved(model, tmp_path / f"model{suffix}")
    assert_same_answers(model)
    assert sum(len(tensor.dims) == 2 for tensor in result.model.graph.initializer) == 4


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_frozen_models_list_their_weights_in_another_order(library, tmp_path):
    def block(*inner):
        layers = library.layers
        return library.Sequential([library.Input((5, 4)), layers.BatchNormalization(), *inner, layers.Dense(4)])

    frozen, thawed, inside = block(), block(), block()
    model = functional(lambda _, x: block(inside, block())(thawed(frozen(x))), (SEQUENCE,), library)
    frozen.trainable = thawed.trainable = inside.trainable = False
    thawed.layers[-1].trainable = True
    model.save(tmp_path / "model.h5")
    (actual,) = onnxhub.run(onnxhub.convert(tmp_path / "model.h5", verify=False).model, SEQUENCE).values()
    np.testing.assert_allclose(actual, model(SEQUENCE), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_nested_model_fits_its_inputs_and_keeps_its_mask_to_itself(library):
    column, number, steps = (
        functional(body, (x,), library)
        for body, x in [
            (lambda layers, x: layers.Dense(2)(x), floats(1)),
            (lambda layers, x: layers.Identity()(x), floats()),
            (lambda layers, x: layers.GRU(2)(x), SEQUENCE),
        ]
    )
    arrays = SEQUENCE, TOKENS > 0
    model = functional(
        lambda _, x, mask: [column(x[:, 0, 0]), number(x[:, 0, :1]), steps(x, mask=mask), steps(x)], arrays, library
    )
    assert_same_answers(model, arrays)


def test_a_feature_space(tmp_path):
    rows = {"city": WORDS[:, :1], "age": floats(1), "visits": TOKENS[:, :1].astype("int64")}
    features = {"city": "string_categorical", "age": "float_discretized", "visits": "integer_hashed"}
    space = keras.utils.FeatureSpace(features, crosses=[("city", "visits")], num_discretization_bins=3)
    with pytest.raises(onnxhub.OnnxHubError, match=r"not ready.*adapt"):
        onnxhub.convert(space)
    space.adapt(tf.data.Dataset.from_tensors(rows))
    assert_same_answers(space, rows)
    check_saved(space, tmp_path / "space.keras")


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_keras_2_saves_quantiles_in_place_of_boundaries(suffix, tmp_path):
    (bins := tf_keras.layers.Discretization(num_bins=4)).adapt(floats(9))
    model = functional(lambda _, x: bins(x), (SEQUENCE,), tf_keras)
    (actual,) = onnxhub.run(check_saved(model, tmp_path / f"model{suffix}").model, SEQUENCE).values()
    np.testing.assert_array_equal(actual, model(SEQUENCE))


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_layer_that_two_nested_models_share(library, tmp_path):
    shared = library.layers.Dense(4)
    towers = [library.Sequential([library.Input((5, 4)), shared, library.layers.Dense(4)]) for _ in range(2)]
    model = functional(lambda _, x: towers[1](towers[0](x)), (SEQUENCE,), library)
    model.save(tmp_path / "model.keras")
    (actual,) = onnxhub.run(onnxhub.convert(tmp_path / "model.keras", verify=False).model, SEQUENCE).values()
    np.testing.assert_allclose(actual, model(SEQUENCE), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("library", "suffix"), [FORMATS[0], FORMATS[2]])
def test_dicts_name_the_inputs_and_outputs(library, suffix, tmp_path):
    inputs = {name: library.Input((3,), name=name) for name in ("right", "left")}
    gap = library.layers.Subtract()([inputs["right"], inputs["left"]])
    model = library.Model(inputs, {"score": library.layers.Dense(1)(gap), "gap": gap})
    for result in (check_saved(model, tmp_path / f"model{suffix}"), assert_same_answers(model)):
        assert sorted(names(result.report.inputs)) == ["left", "right"]
        assert sorted(names(result.report.outputs)) == ["gap", "score"]


@pytest.mark.parametrize(("library", "weights"), [(keras, "w.weights.h5"), (tf_keras, "w.h5")])
def test_json_with_weights(library, weights, tmp_path):
    model = small(library)
    (tmp_path / "model.json").write_text(model.to_json())
    model.save_weights(tmp_path / weights)
    assert_same_answers(tmp_path / "model.json", weights=tmp_path / weights)
    with pytest.raises(onnxhub.OnnxHubError, match="the weights are missing: add --weights"):
        onnxhub.convert(tmp_path / "model.json")
    (alone := tmp_path / "alone").mkdir()
    with pytest.raises(onnxhub.OnnxHubError, match="holds weights only, and the layers are missing"):
        onnxhub.convert(shutil.copy(tmp_path / weights, alone))
    library.Sequential([library.Input((4,)), library.layers.Dense(2)]).save_weights(tmp_path / weights)
    with pytest.raises(onnxhub.OnnxHubError, match="belong"):
        onnxhub.convert(tmp_path / "model.json", weights=tmp_path / weights)


def test_the_dialect_of_keras_2_0(tmp_path):
    """A list for a Sequential's config, no InputLayer, fixed-width names, and none of the later options."""
    model, path = small(tf_keras), tmp_path / "old.h5"
    model.save(path)
    with h5py.File(path, "r+") as file:
        layers = json.loads(file.attrs["model_config"])["config"]["layers"][1:]
        layers[0]["config"]["batch_input_shape"] = [None, 5, 4]
        layers[1]["config"]["axis"] = -1
        for layer in layers:
            for later in ("groups", "data_format", "time_major", "return_state"):
                layer["config"].pop(later, None)
        file.attrs["model_config"] = np.bytes_(json.dumps({"class_name": "Sequential", "config": layers}))
        file.attrs["keras_version"] = file["model_weights"].attrs["keras_version"] = np.bytes_("2.0.8")
        for group in (file["model_weights"], *file["model_weights"].values()):
            for key in {"layer_names", "weight_names"} & set(group.attrs):
                group.attrs[key] = np.array(list(group.attrs[key]), "S")
    (actual,) = onnxhub.run(assert_same_answers(path).model, SEQUENCE).values()
    np.testing.assert_allclose(actual, model(SEQUENCE), atol=1e-6)


def test_an_unzipped_model(tmp_path):
    small(keras).save(tmp_path / "folder", zipped=False)
    assert_same_answers(tmp_path / "folder")
    (tmp_path / "folder/metadata.json").rename(tmp_path / "outside.json")
    (tmp_path / "folder/metadata.json").symlink_to(tmp_path / "outside.json")
    with pytest.raises(onnxhub.OnnxHubError, match="outside the model's folder"):
        onnxhub.convert(tmp_path / "folder")


@pytest.mark.parametrize("library", [keras, tf_keras])
@pytest.mark.parametrize("mode", ["int", "tf_idf"])
def test_adapted_layers(library, mode, tmp_path):
    words, scale = library.layers.TextVectorization(output_mode=mode, ngrams=2), library.layers.Normalization()
    words.adapt(["the cat sat", "The dog, the cat", "été"])
    scale.adapt(SEQUENCE)
    model = functional(lambda _, text, x: [words(text), scale(x)], (TEXT, SEQUENCE), library)
    model.save(tmp_path / "model.keras")
    expected = onnxhub.run(assert_same_answers(model, (TEXT, SEQUENCE)).model, (TEXT, SEQUENCE))
    np.testing.assert_equal(onnxhub.run(onnxhub.convert(tmp_path / "model.keras").model, (TEXT, SEQUENCE)), expected)


def test_a_sequential_model_without_an_input():
    model = tf_keras.Sequential([tf_keras.layers.Embedding(5, 3), tf_keras.layers.GRU(2)])
    model(TOKENS)
    assert_same_answers(model, TOKENS)


def test_inputs_and_outputs_can_be_chosen(tmp_path):
    def body(layers, x):
        hidden = layers.Dense(3, name="hidden")(x)
        return layers.Dropout(0.5, name="sampled")(hidden, training=True)

    functional(body, (SEQUENCE,), free=(1,)).save(path := tmp_path / "model.keras")
    with pytest.raises(onnxhub.UnsupportedError, match=r"sampled .*training=True"):
        onnxhub.convert(path)
    result = assert_same_answers(path, inputs=["in0[1,7,4]"], outputs=["hidden"])
    assert [(port.name, port.shape) for port in result.report.outputs] == [("hidden", [1, 7, 3])]
    for options, message in [
        ({"inputs": ["x"]}, "no input x: it has in0"),
        ({"inputs": ["in0[1,7,5]"]}, "cannot be"),
        ({"outputs": ["y"]}, "its outputs are sampled"),
    ]:
        with pytest.raises(onnxhub.UsageError, match=message):
            onnxhub.convert(path, **options)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target := path.with_name("changed.keras"), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return target


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    small(keras).save(folder / "model.keras")
    small(tf_keras).save(folder / "model.h5")
    return folder


def test_every_unknown_option_is_refused_by_name(saved):
    def change(members):
        members["config.json"] = members["config.json"].replace(b'"units":', b'"peepholes": true, "units":')

    with pytest.raises(onnxhub.UnsupportedError, match=r"(?s)2 steps.*lstm.*peepholes=True.*dense.*peepholes=True"):
        onnxhub.convert(rewritten(saved / "model.keras", change))


@pytest.mark.parametrize("member", ["config.json", "model.weights.h5"])
def test_a_missing_member_is_named(saved, member):
    with pytest.raises(onnxhub.OnnxHubError, match=f"has no {member}, which holds"):
        onnxhub.convert(rewritten(saved / "model.keras", lambda members: members.pop(member)))


@pytest.mark.parametrize(
    ("name", "message"), [("model.keras", "damaged or cut-off archive"), ("model.h5", "damaged HDF5")]
)
def test_a_file_that_is_cut_short(saved, name, message, tmp_path):
    (tmp_path / name).write_bytes((saved / name).read_bytes()[:-500])
    with pytest.raises(onnxhub.OnnxHubError, match=message):
        onnxhub.convert(tmp_path / name)


def test_hdf5_of_something_else(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = floats(3)
    with pytest.raises(onnxhub.OnnxHubError, match="no Keras model in it"):
        onnxhub.convert(tmp_path / "data.h5")


def outcome(path):
    return "refused" if is_refused(lambda: onnxhub.convert(path, verify=False)) else "converted"


def test_damaged_bytes(saved, tmp_path):
    rng, seen = np.random.default_rng(0), set()
    for name in ["model.keras"] * 20 + ["model.h5"] * 12:
        data = np.frombuffer((saved / name).read_bytes(), np.uint8).copy()
        data[rng.integers(len(data), size=4)] = rng.integers(256, size=4)
        (tmp_path / name).write_bytes(data.tobytes())
        seen.add(outcome(tmp_path / name))
    assert seen == {"refused", "converted"}


def test_damaged_configs(saved):
    rng, seen = np.random.default_rng(0), set()
    oddities = [None, -1, 0, 10**9, 1.5, "x", [], [0], {}, [[1, "a"]], True]

    def change(members):
        config = json.loads(members["config.json"])
        places, pending = [], [config]
        for item in pending:
            keys = [key for key in item if "ializer" not in key] if isinstance(item, dict) else range(len(item))
            places += [(item, key) for key in keys]
            pending += [item[key] for key in keys if isinstance(item[key], dict | list)]
        item, key = places[rng.integers(len(places))]
        item[key] = oddities[rng.integers(len(oddities))]
        members["config.json"] = json.dumps(config)

    for _ in range(300):
        seen.add(outcome(rewritten(saved / "model.keras", change)))
    assert seen == {"refused", "converted"}


def test_files_convert_with_no_framework(saved):
    script = """
import sys
sys.modules.update(dict.fromkeys(["keras", "tf_keras", "tensorflow", "jax", "torch"]))
import onnxhub
for name in ("model.keras", "model.h5"):
    found = onnxhub.convert(f"{sys.argv[1]}/{name}").report.verification
    print(found.status, found.reason)
"""
    printed = subprocess.run([sys.executable, "-c", script, saved], capture_output=True, text=True, check=True).stdout
    assert [line.startswith("not compared") and "pip install" in line for line in printed.splitlines()] == [True, True]
