"""Vectorisers in files that cannot join strings, against scikit-learn on texts of many scripts."""

import re

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

import onnxhub
from tests.core.graphs import build, feeds, lower, model_of, run
from tests.runtimes import run_feeds, run_on

WITHOUT_JOINS = ("1.8.1", "1.12.0", "1.15.1", "1.16.3")
SCRIPTS = """
The the THE quick Brown fox of and don't DON'T e-mail a I 42 x_1 ab ba AAB aba
Café CAFÉ cafe\u0301 Straße STRAẞE İstanbul ALİ ırmak ǅungla ﬁn \u212aelvin Ⱥⱥ ½ ² Ⅻ ™ ﷺ
ΟΔΟΣ οδος Σ ΣΑΣ Α'Σ ΑΣ'Α Α.Σ. Москва МОСКВА ЁЖ Երևան ᲗᲑᲘ ᏣᎳᎩ 𐐀𐐁 𝐀𝐁
北京 東京タワー ｶﾞ 서울 مرحبا שָׁלוֹם हिन्दी ภาษาไทย 😀 👩\u200d👧 \0 a\0b \x02 \x03 \U0010ffff
"""
WORDS = SCRIPTS.split()
GAPS = [" ", " ", " ", " ", "", "  ", ", ", "\n", "\t", "\u00a0", "\u3000", "'", "."]


def random_texts(seed, count):
    random = np.random.default_rng(seed)
    sizes = random.integers(0, 9, count)
    return ["".join(WORDS[random.integers(len(WORDS))] + random.choice(GAPS) for _ in range(size)) for size in sizes]


BATCHES = [
    [*random_texts(1, 150), *WORDS, "the " * 300, "É" * 1_100],
    *([text] for text in ("", " ", "a", "fox", "Σ", "the quick", "北京")),
    ["", ""],
]


def slow(*vectorisers):
    return [pytest.param(vectoriser, marks=pytest.mark.slow) for vectoriser in vectorisers]


def without_numbers(text):
    return re.sub(r"\d+", "0", text.lower().strip())


VECTORISERS = [
    TfidfVectorizer(ngram_range=(1, 2), stop_words=["the", "οδος"]),
    HashingVectorizer(n_features=64, strip_accents="unicode"),
    *slow(
        CountVectorizer(),
        CountVectorizer(lowercase=False),
        CountVectorizer(lowercase=False, ngram_range=(2, 3)),
        CountVectorizer(strip_accents="ascii", binary=True),
        CountVectorizer(strip_accents="unicode", lowercase=False, stop_words="english"),
        CountVectorizer(analyzer="char", ngram_range=(1, 3)),
        CountVectorizer(tokenizer=str.split, token_pattern=None),
        CountVectorizer(token_pattern=r"\w+(?:'\w+)?"),
        CountVectorizer(token_pattern=r"[\w']+|[.!?]"),
        CountVectorizer(token_pattern=r"\b([a-z]{2,4})\b"),
        CountVectorizer(token_pattern=r"\b[a-z]{2,4}\b", lowercase=False),
        CountVectorizer(token_pattern=r"\b[\w'-]+\b"),
        CountVectorizer(vocabulary=["fox", "café", "", "the quick"], ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, norm="l1", max_features=20),
        HashingVectorizer(n_features=1_000, ngram_range=(1, 2), norm=None),
        HashingVectorizer(n_features=64, lowercase=False),
        HashingVectorizer(n_features=64, analyzer="char", alternate_sign=False),
    ),
]


@pytest.mark.old_runtime
@pytest.mark.parametrize("vectoriser", VECTORISERS, ids=lambda vectoriser: " ".join(repr(vectoriser).split()))
def test_a_vectoriser_gives_the_answers_of_scikit_learn(vectoriser, request):
    vectoriser.fit(random_texts(0, 60))
    is_slow = request.node.get_closest_marker("slow")
    for release in WITHOUT_JOINS if is_slow else WITHOUT_JOINS[:1]:
        result = onnxhub.convert(vectoriser, target=f"onnxruntime:{release}", verify=False)
        for texts in BATCHES:
            (actual,) = run_on(release, result.model, texts).values()
            np.testing.assert_allclose(actual, vectoriser.transform(texts).toarray(), rtol=1e-12, err_msg=release)
        (nothing,) = run_feeds(release, result.model, {result.model.graph.input[0].name: np.empty(0, object)}).values()
        assert nothing.shape == (0, actual.shape[1])


@pytest.mark.slow
@pytest.mark.old_runtime
def test_a_traced_preprocessor_hands_on_its_code_points():
    vectoriser = CountVectorizer(preprocessor=without_numbers).fit(random_texts(0, 60))
    result = onnxhub.convert(vectoriser, target="onnxruntime:1.8", verify=False)
    for texts in BATCHES:
        (actual,) = run_on("1.8.1", result.model, texts).values()
        np.testing.assert_array_equal(actual, vectoriser.transform(texts).toarray())


def test_what_needs_a_joined_string_is_refused():
    vectoriser = CountVectorizer(analyzer="char_wb").fit(WORDS)
    with pytest.raises(onnxhub.UnsupportedError, match=r"CountVectorizer.*needs opset 20"):
        onnxhub.convert(vectoriser, opset=14)


def test_a_word_is_not_found_by_its_hash_alone():
    """Every unknown token is compared with the first word, and these differ from it in one letter or in length."""
    vectoriser = CountVectorizer(vocabulary=["abc", "b"])
    texts = ["ABC", "AB", "ABCB", "ABÇ", "ABC" * 9]
    (counts,) = onnxhub.run(onnxhub.convert(vectoriser, opset=17, verify=False).model, texts).values()
    assert counts.tolist() == [[1, 0], [0, 0], [0, 0], [0, 0], [0, 0]]


@pytest.mark.old_runtime
@pytest.mark.parametrize("pattern", ["a|ab", "a*", "", "(?s:.)", "[^a]+b?", "(?i)a.*?", "(?m)^a$"])
def test_a_full_match_without_the_op(pattern):
    texts = np.array([["", "a", "ab", "aa"], ["ba", "a\na", "é", "\0"], ["\n", "Ab", "a\n", "😀b"]], object)
    lowered = lower(build(lambda op, x: op.RegexFullMatch(x, pattern=pattern), texts, free=2), target="onnxruntime:1.8")
    for part in (texts, texts[:1, :1], texts[1:2, :1]):
        expected = [[bool(re.fullmatch(pattern, text)) for text in row] for row in part]
        assert run(lowered, part)[0].tolist() == expected
        assert [y.tolist() for y in run_feeds("1.8.1", model_of(lowered), feeds(part)).values()] == [expected]
