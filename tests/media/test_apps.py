"""Functions from a photo or a sound to a class, and folders of those on the command line."""

import io
import json
import subprocess
import sys

import fastapi
import flask
import keras
import librosa
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from keras.applications import imagenet_utils
from PIL import Image, ImageOps
from sklearn.tree import DecisionTreeClassifier

import onnxhub
from tests.core.trace.oracle import session_of
from tests.media.oracle import IMAGES, converted, pairs, pixels, png

keras.utils.set_random_seed(0)
NETWORK = keras.Sequential(
    [keras.Input((40, 36, 3)), keras.layers.Conv2D(2, 3), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3)]
)


def assert_close(found):
    for ours, theirs in found:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("application", ["vgg16", "mobilenet_v2", "densenet", "efficientnet"])
def test_load_img_and_an_applications_preprocessing(application, tmp_path):
    prepare = getattr(keras.applications, application).preprocess_input

    def as_path(array):
        (path := tmp_path / f"{array.sum()}.png").write_bytes(png(array))
        return str(path)

    def predict(image):
        loaded = keras.utils.load_img(image, target_size=(40, 36), keep_aspect_ratio=application == "densenet")
        return NETWORK(prepare(np.expand_dims(keras.utils.img_to_array(loaded), axis=0))).numpy()[0]

    assert_close(pairs(predict, as_path, images=IMAGES[:3]))


APPLICATIONS = [name for name, module in vars(keras.applications).items() if hasattr(module, "preprocess_input")]


@pytest.mark.parametrize("data_format", [None, pytest.param("channels_first", marks=pytest.mark.slow)])
def test_every_applications_preprocessing(data_format):
    def prepared(image):
        array = keras.utils.img_to_array(Image.open(io.BytesIO(image)), data_format)[None]
        results = {
            name: getattr(keras.applications, name).preprocess_input(array.copy(), data_format) for name in APPLICATIONS
        }
        caffe, torch, by_tf = (
            imagenet_utils.preprocess_input(array.copy(), data_format, mode) for mode in ("caffe", "torch", "tf")
        )
        return {name: result[0] for name, result in (results | {"caffe": caffe, "torch": torch, "tf": by_tf}).items()}

    assert len(APPLICATIONS) >= 16
    session = session_of(converted(prepared))
    for array in IMAGES[:3]:
        expected = prepared(png(array))
        assert_close(
            zip((x[0] for x in session.run(list(expected), {"image": array[None]})), expected.values(), strict=True)
        )


def test_a_buffer_that_is_filled_with_the_image():
    def predict(image):
        data = np.ndarray(shape=(1, 40, 36, 3), dtype=np.float32)
        data[0] = np.asarray(ImageOps.fit(Image.open(io.BytesIO(image)).convert("RGB"), (36, 40))) / 127.5 - 1
        return NETWORK(data).numpy()[0]

    assert_close(pairs(predict, images=IMAGES[:3]))


def test_an_image_that_is_not_resized_must_have_the_networks_size():
    def predict(image):
        return NETWORK(np.array(Image.open(io.BytesIO(image)), np.float32)[None]).numpy()[0]

    session = session_of(onnxhub.convert(predict, calls=[{"image": png(pixels(0, (40, 36)))}]))
    assert_close([(session.run(None, {"image": pixels(2, (40, 36))[None]})[0][0], predict(png(pixels(2, (40, 36)))))])
    with pytest.raises(Exception, match="which the model takes"):
        session.run(None, {"image": pixels(2, (36, 40))[None]})


def wave(seed):
    rng = np.random.default_rng(seed)
    return (
        np.sin(np.arange(rng.integers(2000, 6000)) * rng.random()) / 2 + rng.normal(0, 0.05, 1) * rng.random()
    ).astype("f4")


def wav(samples):
    noise = np.random.default_rng(0).normal(0, 0.01, len(samples))
    soundfile.write(content := io.BytesIO(), samples + noise, 8000, format="WAV")
    return content.getvalue()


SOUNDS = {
    "mfcc": lambda y, sr: np.mean(librosa.feature.mfcc(y=y, sr=sr, n_mfcc=13).T, axis=0),
    "decibels of a fixed length": lambda y, sr: librosa.power_to_db(
        librosa.feature.melspectrogram(y=librosa.util.fix_length(y, size=4000), sr=sr, n_fft=512, n_mels=20), ref=np.max
    ),
    "reflected, and liftered": lambda y, sr: librosa.feature.mfcc(
        y=librosa.util.normalize(y), sr=sr, n_fft=8192, n_mfcc=8, pad_mode="reflect", lifter=22, mel_norm=None
    ),
    "padded or cut by hand": lambda y, sr: np.abs(np.pad(y, (0, 4000 - len(y))) if len(y) < 4000 else y[:4000])[::97],
    "sizes": lambda y, sr: np.abs(librosa.stft(y, n_fft=256, win_length=200, window="hamming", center=False)).max(
        axis=1
    ),
}


@pytest.mark.parametrize("name", [x if x == "mfcc" else pytest.param(x, marks=pytest.mark.slow) for x in SOUNDS])
def test_librosa(name):
    def figures(sound):
        return SOUNDS[name](*librosa.load(io.BytesIO(sound), sr=None))

    session = session_of(onnxhub.convert(figures, calls=[{"sound": wav(wave(seed))} for seed in range(2)]))
    for sound in (wav(wave(seed)) for seed in range(5, 9)):
        (ours,) = session.run(None, {"sound": librosa.load(io.BytesIO(sound), sr=None)[0][None]})
        np.testing.assert_allclose(ours[0], figures(sound), rtol=1e-4, atol=1e-3)


def test_a_sound_is_cut_and_resampled_by_the_decoder():
    def loudness(sound):
        y, _ = librosa.load(io.BytesIO(sound), sr=6000, offset=0.05, duration=0.1, res_type="polyphase")
        return np.abs(y).sum()

    model = onnxhub.convert(loudness, calls=[{"sound": wav(wave(0))}]).model
    assert onnxhub.run(model, wav(wave(5)))["prediction"] == pytest.approx([loudness(wav(wave(5)))])


def test_trees_after_an_image():
    random = np.random.default_rng(0)
    tree = DecisionTreeClassifier(random_state=0).fit(random.uniform(100, 150, (40, 3)), random.integers(0, 3, 40))

    def predict(image):
        return tree.predict_proba([np.asarray(Image.open(io.BytesIO(image))).mean(axis=(0, 1))])[0]

    assert_close(pairs(predict))


@pytest.mark.parametrize("has_sample", [False, True])
def test_labels_name_the_classes_of_an_image_model(has_sample, tmp_path):
    NETWORK.save(tmp_path / "net.keras")
    images = np.float32(np.random.default_rng(0).normal(size=(30, 1, 1, 3)) * np.ones((40, 36, 3)))
    result = onnxhub.convert(tmp_path / "net.keras", images[:4] if has_sample else None, labels="cat,dog,eel")
    expected = np.array(["cat", "dog", "eel"])[NETWORK(images).numpy().argmax(axis=1)]
    assert len(set(expected)) > 1
    assert onnxhub.run(result.model, images)["label"].tolist() == expected.tolist()


APP = """
import io
import numpy as np
from keras.applications import imagenet_utils
from PIL import Image

def tint(upload):
    small = np.asarray(Image.open(io.BytesIO(upload)).convert("RGB").resize((4, 4)))
    return {"tint": ["red", "green", "blue"][small.mean(axis=(0, 1)).argmax()]}
"""


def command(folder, *words):
    return subprocess.run([sys.executable, "-m", "onnxhub", *words], cwd=folder, capture_output=True, text=True)


def test_a_folder_of_photos_from_the_command_line(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (30, 20), "red").save(tmp_path / "photos/a.jpg")
    Image.new("RGBA", (9, 50), "blue").save(tmp_path / "photos/b.png")
    Image.new("RGB", (5, 5), "green").convert("P").save(tmp_path / "photos/c.gif")
    (tmp_path / "photos/notes.txt").write_text("no photo")
    done = command(tmp_path, "convert", "app.py:tint", "--sample", "photos")
    assert done.returncode == 0, done.stderr
    lines = command(tmp_path, "run", "app.onnx", "photos").stdout.split()
    assert lines == ["upload,tint", "photos/a.jpg,red", "photos/b.png,blue", "photos/c.gif,green"]

    (tmp_path / "rows.csv").write_text("id;upload\n7;photos/b.png\n")
    assert command(tmp_path, "run", "app.onnx", "rows.csv", "--keep", "id").stdout.split()[1] == "photos/b.png,7,blue"
    (tmp_path / "photos/d.png").write_bytes(png(pixels(0))[:200])
    done = command(tmp_path, "run", "app.onnx", "photos")
    assert done.returncode
    assert "photos/d.png cannot be decoded" in done.stderr


def test_run_takes_bytes_and_refuses_another_mode_and_too_many_pixels():
    conversion = converted(lambda image: np.asarray(Image.open(io.BytesIO(image))).max())
    metadata = {item.key: item.value for item in conversion.model.metadata_props}
    assert json.loads(metadata["media_inputs"])["image"]["mode"] == "RGB"
    assert onnxhub.run(conversion.model, [png(x) for x in IMAGES[:3]])["prediction"].tolist() == [
        x.max() for x in IMAGES[:3]
    ]
    with pytest.raises(onnxhub.OnnxHubError, match="in the mode L, and the code was converted for RGB"):
        onnxhub.run(conversion.model, png(pixels(0)[..., 0]))
    Image.new("1", (9000, 9000)).save(huge := io.BytesIO(), "PNG")
    with pytest.raises(onnxhub.OnnxHubError, match="the limit is 80,000,000 pixels"):
        onnxhub.run(conversion.model, huge.getvalue())


def brightness(file):
    return float(np.asarray(Image.open(file).convert("L").resize((3, 3))).mean())


def flask_view():
    file = flask.request.files["photo"]
    if file.filename == "":
        return flask.jsonify(error="no file"), 400
    return flask.jsonify(brightness=brightness(file.stream))


async def fastapi_endpoint(photo: fastapi.UploadFile):
    return {"brightness": brightness(io.BytesIO(await photo.read()))}


@pytest.mark.parametrize("view", [flask_view, fastapi_endpoint])
def test_an_upload(view):
    call = {"photo": png(pixels(0))}
    file = onnxhub.convert(view, calls=[{"files": call} if view is flask_view else call]).model
    ours = onnxhub.run(file, [png(x) for x in IMAGES[:3]])["brightness"]
    assert ours.tolist() == pytest.approx([brightness(io.BytesIO(png(x))) for x in IMAGES[:3]])


def test_functions_of_tf_image():
    def predict(image):
        scaled = tf.image.convert_image_dtype(np.asarray(Image.open(io.BytesIO(image))), tf.float32)
        scores = tf.squeeze(NETWORK(tf.expand_dims(tf.image.resize(scaled, (40, 36)), 0)))
        return np.append(tf.nn.softmax(scores).numpy() + tf.sigmoid(scores).numpy(), tf.argmax(scores))

    assert_close(pairs(predict, images=IMAGES[:3]))


def test_a_package_for_python_takes_bytes_and_paths(tmp_path):
    converted(lambda image: brightness(io.BytesIO(image))).save(tmp_path / "light.onnx")
    (tmp_path / "a.png").write_bytes(png(IMAGES[0]))
    assert not command(tmp_path, "package", "light.onnx", "--for", "python").returncode
    calls = f"[{{'image': '../a.png'}}, {{'image': {png(IMAGES[1])!r}}}]"
    (tmp_path / "light-python/use.py").write_text(
        f"import self_test, handler\nprint(handler.Handler().call_many({calls}))"
    )
    done = subprocess.run(
        [sys.executable, "use.py"], cwd=tmp_path / "light-python", capture_output=True, text=True, check=True
    )
    assert json.loads(done.stdout.splitlines()[-1]) == pytest.approx(
        [brightness(io.BytesIO(png(x))) for x in IMAGES[:2]]
    )
