"""Pillow's and OpenCV's functions, each held to its library over sizes, up and down."""

import base64
import io
import itertools

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import onnxhub
from tests.core.trace.oracle import session_of
from tests.media.oracle import IMAGES, assert_same_pixels, converted, pairs, pixels, png


def half(image):
    return image.resize((image.width // 2 + 1, image.height * 2))


def middle(image):
    side = min(image.size)
    left, top = (image.width - side) / 2, (image.height - side) / 2
    return image.crop((left, top, left + side, top + side)).resize((9, 9), Image.BILINEAR)


def thumbnail(image):
    image.thumbnail((40, 30), reducing_gap=None)
    return image


PILLOW = {
    **{how.name: lambda image, how=how: image.resize((32, 24), how) for how in Image.Resampling},
    "to a size of its own": half,
    "grey": lambda image: image.convert("L").resize((28, 28)).convert("RGB"),
    "fitted": lambda image: ImageOps.fit(ImageOps.grayscale(image), (20, 30), Image.LANCZOS, centering=(0.2, 1)),
    "fitted to the nearest": lambda image: ImageOps.fit(image, (20, 15), Image.NEAREST),
    "its middle": middle,
    "a thumbnail": thumbnail,
    "reduced": lambda image: image.reduce((3, 5)).reduce(2).resize((4, 3), reducing_gap=1),
    "cropped past its edges": lambda image: ImageOps.invert(image).crop((-3, 2, 40, 30)),
    "padded": lambda image: ImageOps.pad(image, (30, 24), color="teal", centering=(0.3, 0.5)).rotate(-90, expand=True),
    "turned": lambda image: ImageOps.mirror(image).transpose(Image.ROTATE_90).transpose(Image.TRANSVERSE),
}


@pytest.mark.parametrize("name", PILLOW)
def test_pillow(name):
    assert_same_pixels(lambda image: np.asarray(PILLOW[name](Image.open(io.BytesIO(image)))))


def colours(image):
    counts = cv2.calcHist(
        [cv2.cvtColor(image, cv2.COLOR_BGR2HSV)], [0, 1, 2], None, [8, 3, 4], [0, 180, 0, 256, 9, 200]
    )
    cv2.normalize(counts, counts)
    return counts.flatten()


OPENCV = {
    "nearest": lambda image: cv2.resize(image, (32, 24), interpolation=cv2.INTER_NEAREST),
    "linear": lambda image: cv2.resize(image, (32, 24)),
    "linear by factors": lambda image: cv2.resize(cv2.flip(image, 1), None, fx=1.5, fy=0.7),
    "grey": lambda image: cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (50, 50)),
    "HSV": lambda image: cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), cv2.COLOR_RGB2HSV),
    "a threshold": lambda image: cv2.threshold(cv2.bitwise_not(image), 127.5, 200, cv2.THRESH_BINARY_INV)[1],
    "a histogram": colours,
    "split and merged": lambda image: cv2.merge(cv2.split(image)[::-1]),
    "to a range": lambda image: cv2.normalize(image, None, -1, 1, cv2.NORM_MINMAX, cv2.CV_32F),
    "to bytes": lambda image: cv2.normalize(image[::2, ::3] // 3 + 9, None, 250, 3, cv2.NORM_MINMAX),
    "Otsu's threshold": lambda image: cv2.threshold(image[..., 1].copy(), 0, 255, cv2.THRESH_TRUNC + cv2.THRESH_OTSU)[
        1
    ],
    "a border": lambda image: cv2.copyMakeBorder(image, 1, len(image) // 2, 0, 3, cv2.BORDER_CONSTANT, value=(9, 300)),
    "a cropped blob": lambda image: cv2.dnn.blobFromImage(image, 0.5, (20, 16), 7, crop=True),
    "a grey blob": lambda image: cv2.dnn.blobFromImage(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), 0.5, (20, 16), 7),
    "a blob": lambda image: cv2.dnn.blobFromImage(image, 1 / 255, (20, 16), (104, 117, 123), swapRB=True),
}


def with_opencv(step):
    return lambda image: step(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR))


@pytest.mark.parametrize("name", OPENCV)
def test_opencv(name):
    assert_same_pixels(with_opencv(OPENCV[name]), decode=lambda rgb: rgb[..., ::-1].copy())


IN_FLOATS = {
    "area": lambda image: cv2.resize(image, (32, 24), interpolation=cv2.INTER_AREA),
    "cubic": lambda image: cv2.resize(image, (32, 24), interpolation=cv2.INTER_CUBIC),
    "from HSV": lambda image: cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), cv2.COLOR_HSV2BGR),
}


@pytest.mark.parametrize("name", IN_FLOATS)
def test_what_opencv_computes_in_floats_is_a_level_apart_in_few_pixels(name):
    found = pairs(with_opencv(IN_FLOATS[name]), decode=lambda rgb: rgb[..., ::-1].copy())
    gaps = np.concatenate([abs(ours - theirs.astype(int)).ravel() for ours, theirs in found])
    assert gaps.max() <= 1
    assert gaps.mean() < 0.002


def saved(array, kind, mode="RGB"):
    Image.fromarray(array).convert(mode).save(content := io.BytesIO(), kind)
    return content.getvalue()


LARGE = [pixels(seed, size) for seed, size in enumerate([(200, 200), (333, 97), (81, 415), (350, 501), (9, 400)])]


def thumbnail_first(image):
    opened = Image.open(io.BytesIO(image))
    opened.thumbnail((20, 16))
    return np.asarray(opened.convert("RGB"))


def thumbnail_of_a_copy(image):
    converted = Image.open(io.BytesIO(image)).convert("RGB")
    converted.thumbnail((20, 16), Image.LANCZOS, reducing_gap=1.5)
    return np.asarray(converted)


@pytest.mark.parametrize("function", [thumbnail_first, thumbnail_of_a_copy])
def test_a_thumbnail_of_a_large_image(function):
    """Pillow first averages blocks, and has a JPEG that is not loaded yet decoded smaller."""
    conversion = converted(function)
    model, session = conversion.model, session_of(conversion)
    for array in (*LARGE, *IMAGES):
        np.testing.assert_array_equal(session.run(None, {"image": array[None]})[0][0], function(png(array)))
    for array, form in itertools.product(LARGE, [("JPEG", "RGB"), ("JPEG", "L"), ("PNG", "RGBA"), ("GIF", "P")]):
        (ours,) = onnxhub.run(model, saved(array, *form))["prediction"]
        np.testing.assert_array_equal(ours, function(saved(array, *form)))


def test_a_thumbnail_fails_where_the_code_needs_both_a_jpegs_size_and_its_draft():
    def function(image):
        opened = Image.open(io.BytesIO(image))
        if max(opened.size) > 50:
            opened.thumbnail((40, 40))
        return np.asarray(opened.resize((30, 30)))

    model = converted(function).model
    (ours,) = onnxhub.run(model, saved(LARGE[1], "JPEG"))["prediction"]
    np.testing.assert_array_equal(ours, function(saved(LARGE[1], "JPEG")))
    with pytest.raises(onnxhub.OnnxHubError, match="call thumbnail right after"):
        onnxhub.run(model, saved(LARGE[0], "JPEG"))


def test_a_photo_is_turned_upright_by_the_decoder():
    def function(image):
        return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(image))).resize((4, 4)))

    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(IMAGES[0]).save(photo := io.BytesIO(), "JPEG", exif=exif)
    (ours,) = onnxhub.run(converted(function).model, photo.getvalue())["prediction"]
    np.testing.assert_array_equal(ours, function(photo.getvalue()))


def test_an_array_of_any_size():
    assert_same_pixels(lambda image: np.array(Image.fromarray(image).resize((8, 8))) / 255, carry=np.asarray)


def test_an_image_of_pillows_own():
    assert_same_pixels(lambda image: np.array(image.resize((8, 8)), np.float32), carry=Image.fromarray)


def test_a_text_in_base64():
    def function(image):
        with Image.open(io.BytesIO(base64.b64decode(image))) as opened:
            return np.array(opened.convert("RGB")).mean(axis=(0, 1))

    assert_same_pixels(function, carry=lambda x: base64.b64encode(png(x)).decode(), images=IMAGES[:4])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda image: image.rotate(30), "rotate of an image cannot be traced"),
        (lambda image: image.info["dpi"], "info of an image cannot be traced"),
        (lambda image: Image.new("RGB", (9, 9)).paste(image, (0, 0)), "paste cannot be traced"),
        (lambda image: image.convert("HSV"), "not to HSV"),
        (lambda image: image.resize((8, 8), box=(0, 0, 4, 4), reducing_gap=2), "reducing_gap"),
    ],
)
def test_what_is_not_covered_is_refused_by_name(step, message):
    with pytest.raises(onnxhub.UnsupportedError, match=rf"test_images.py, line \d+: .*{message}"):
        converted(lambda image: np.asarray(step(Image.open(io.BytesIO(image)))))
