"""From a decoded photo to its class's name, beside the function that does that with Pillow and Keras."""

import numpy as np
from PIL import Image

import onnxhub
from benchmarks.contest import session
from benchmarks.timing import medians, whole_process

_LOAD = "import sys, numpy, onnxruntime; file = onnxruntime.InferenceSession(sys.argv[1])"
_RUN = "file.run(None, {'photo': numpy.full((1, 3000, 4000, 3), 99, numpy.uint8)})"
_RESIZE = "from PIL import Image; Image.new('RGB', (4000, 3000), 'grey').resize((224, 224))"


def _photo(height, width):
    noise = np.random.default_rng(0).integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    return np.asarray(Image.fromarray(noise).resize((width, height)))


def photos(folder):
    """A photo of 640 by 480 through MobileNetV2, beside the function"""
    import keras

    keras.utils.set_random_seed(0)
    model, names = keras.applications.MobileNetV2(weights=None), [f"class {number}" for number in range(1000)]

    def prepare(photo):
        small = Image.fromarray(photo).resize((224, 224))
        return keras.applications.mobilenet_v2.preprocess_input(np.array(small, np.float32))

    def classify(photo):
        return names[model.predict(prepare(photo)[None], verbose=0)[0].argmax()]

    photo = _photo(480, 640)
    for title, function in {"the preprocessing, ms": prepare, "the class's name, ms": classify}.items():
        conversion = onnxhub.convert(function, calls=[{"photo": photo}, {"photo": _photo(64, 48)}])
        conversion.save(folder / "photo.onnx")
        loaded = session(conversion.model.SerializeToString(), 1)
        sides = [lambda file=loaded: file.run(None, {"photo": photo[None]}), lambda own=function: own(photo)]
        ours, theirs = medians(sides, seconds=0.3)
        yield title, 1000 * ours, 1000 * theirs
    _, ours = whole_process("-c", f"{_LOAD}; {_RUN}", folder / "photo.onnx")
    _, theirs = whole_process("-c", _RESIZE)
    yield "12 megapixels, peak MB, beside Pillow's resize alone", ours / 1e6, theirs / 1e6
