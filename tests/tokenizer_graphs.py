"""Runs a tokenizer's graph, and makes the texts to run it on."""

import random

import numpy as np

from onnxhub.runtime.session import Session
from tests.core import graphs

_SPACED = (
    "the The a of unbelievably tokenization don't I'LL we've they're 'd's 1234567 3.14 e-mail ``quoted'' ... "
    "Müller café Cafe\u0301 ΟΔΟΣ İstanbul Straße Привет 两个黄鹂 こんにちは ｶﾞ 한국어 مرحبا नमस्ते สวัสดี Việt "
    "½ ﬁ\u0301 ｆｕｌｌ 👩\u200d👧 🇩🇪 ™\ufe0f \r\n aaaaaaa ======= ##ing ▁ \0"
)
WORDS = (*_SPACED.split(" "), "x" * 101)
RANGES = (
    *((0x20, 0x7F), (0x61, 0x7B), (0, 0x20), (0x7F, 0x250), (0x300, 0x370), (0x370, 0x530), (0x590, 0x700)),
    *((0x900, 0xE80), (0xF00, 0x1200), (0x1E00, 0x2000), (0x2000, 0x2070), (0x2070, 0x3400), (0x4E00, 0x5000)),
    *((0xAC00, 0xD7A4), (0xF900, 0x10000), (0x1F300, 0x1FA00), (0x80, 0xD800), (0x10000, 0x30000), (0xE000, 0x110000)),
)
JOINTS = ("", "", " ", " ", " ", "  ", "\n", "\t ", "\u00a0", "'", ", ", "\u0301", "\u0323\u0302", "\u3000")


def random_texts(count, extra_words=(), seed=0):
    """Words and runs of characters of all scripts, with marks, controls and emoji. Some texts are empty."""
    chance = random.Random(seed)

    def part():
        kind = chance.random()
        if kind < 0.15 and extra_words:
            return chance.choice(extra_words)
        if kind < 0.5:
            return chance.choice(WORDS)
        bounds = chance.choice(RANGES)
        return "".join(chr(chance.randrange(*bounds)) for _ in range(chance.randrange(5)))

    return ["".join(part() + chance.choice(JOINTS) for _ in range(chance.randrange(10))) for _ in range(count)]


def encoder(tokenizer, columns=1, max_length=None, **options):
    """The function from lists of texts to the ids, the mask and the type ids, as onnxruntime gives them."""
    return text_function(lambda op, *x: list(tokenizer.encode(op, *x, max_length=max_length)), columns, **options)


def text_function(build, columns=1, **options):
    graph = graphs.build(build, *[np.array(["", ""], object)] * columns, free=1)
    session = Session(graphs.model_of(graphs.lower(graph, **options)))
    return lambda *texts: list(session.run(graphs.feeds(*(np.array(x, object) for x in texts))).values())


def unpadded(ids, mask, _=None):
    return [row[kept > 0].tolist() for row, kept in zip(ids, mask, strict=True)]
