"""int8 files beside our own float files."""

from functools import partial

import numpy as np

import onnxhub
from benchmarks.contest import runner, session
from benchmarks.networks import application
from benchmarks.timing import medians


def transformer(width, tokens=128, blocks=4):
    """An encoder. BERT's width is 768, and MiniLM's 384."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    ids = keras.Input((tokens,), dtype="int32")
    x = layers.Embedding(8000, width)(ids)
    for _ in range(blocks):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, width // 12)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))
    return keras.Model(ids, x), np.random.default_rng(0).integers(0, 8000, (4, tokens), "int32")


def resnet():
    model, _ = application("ResNet50")
    return model, np.random.default_rng(1).uniform(0, 255, (4, 224, 224, 3)).astype("float32")


def int8(folder):
    """int8, against our float file"""
    models = {"ResNet50, one image": resnet}
    models |= {f"transformer of width {width}, 128 tokens": partial(transformer, width) for width in (768, 384)}
    for title, make in models.items():
        model, rows = make()
        results = [onnxhub.convert(model, rows, verify=False, **options) for options in ({"quantize": "int8"}, {})]
        files = [result.model.SerializeToString() for result in results]
        yield f"{title}, file, MB", *(len(content) / 1e6 for content in files)
        seconds = medians([runner(session(content, 1), rows[:1]) for content in files])
        yield f"{title}, 1 thread, ms", *(1000 * s for s in seconds)
