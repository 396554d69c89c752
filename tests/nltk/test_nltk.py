"""Holds files to NLTK, on words and texts that neither the sample nor the verifier has made."""

import random
import re

import nltk
import numpy as np
import pandas as pd
import pytest
from nltk.corpus import stopwords
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import onnxhub
from onnxhub.trace.rules import rule_target
from onnxhub_nltk.patterns import for_re
from onnxhub_nltk.plugin import registry
from tests.core.trace.oracle import answers, session_of
from tests.nltk.texts import LEMMAS, texts, words

SAMPLE = pd.DataFrame({"text": ["The parcels came late. Why?", "hoping"]})
WORDS, TEXTS = words(20_000), texts(3_000)


def convert(function):
    return onnxhub.convert(lambda X: X["text"].apply(function), SAMPLE)


def assert_matches_nltk(function, rows):
    ours = answers(session_of(convert(function)), pd.DataFrame({"text": rows}))
    assert [(row, answer) for row, answer in zip(rows, ours, strict=True) if answer != function(row)] == []


@pytest.mark.parametrize(
    ("mode", "lowers"), [("NLTK_EXTENSIONS", True), ("MARTIN_EXTENSIONS", True), ("ORIGINAL_ALGORITHM", False)]
)
def test_porter(mode, lowers):
    stemmer = nltk.PorterStemmer(mode)
    assert_matches_nltk(lambda word: stemmer.stem(word, to_lowercase=lowers), WORDS)


def test_snowball():
    assert_matches_nltk(nltk.SnowballStemmer("english", ignore_stopwords=True).stem, WORDS)


def test_lemmatiser():
    lemmas = " ".join(LEMMAS.values()).split()
    endings = ["", "s", "ss", "es", "ies", "ves", "en", "ed", "ing", "er", "est"]
    forms = [lemma[: len(lemma) - cut] + ending for lemma in lemmas for cut in (0, 1, 2) for ending in endings]
    forms += ["mice", "geese", "oxen", "was", "ran", "running", "better", "bigger", "Parcels", *WORDS[:500]]
    lemmatizer = nltk.WordNetLemmatizer()
    assert [lemmatizer.lemmatize(word) for word in ("wolves", "axes", "oxen")] == ["wolf", "ax", "oxen"]

    def lemmas_of(word):
        by_data = lemmatizer.lemmatize(word, "v" if word.endswith("ed") else "n")
        return " ".join([by_data, *(lemmatizer.lemmatize(word, pos=pos) for pos in "nvars")])

    assert_matches_nltk(lemmas_of, [form for form in forms if form])


FROM_THE_BOOK = r"""(?x) (?:[A-Z]\.)+  # abbreviations
    | \w+(?:-\w+)* | \$?\d+(?:\.\d+)?%? | \.\.\. | [][.,;"'?():_`-]"""
TOKENISERS = {
    "wordpunct": nltk.wordpunct_tokenize,
    "whitespace": nltk.WhitespaceTokenizer().tokenize,
    "made in the call": lambda text: nltk.RegexpTokenizer(r"\b\w\w+\b").tokenize(text),
    "verbose": lambda text: nltk.regexp_tokenize(text, FROM_THE_BOOK),
    "gaps": lambda text: nltk.regexp_tokenize(text, r"[,.]\s*", gaps=True, discard_empty=False),
    "blank lines": nltk.blankline_tokenize,
    "bigrams": lambda text: [a + b for a, b in nltk.bigrams(text.split())],
    "ngrams": lambda text: map("_".join, nltk.ngrams(text.split(), 3, pad_left=True, left_pad_symbol="^")),
    "treebank": lambda text: nltk.TreebankWordTokenizer().tokenize(text, convert_parentheses=True),
    "words": nltk.word_tokenize,
    "sentences": lambda text: nltk.sent_tokenize(text, "german"),
    "stop words": lambda text: [word for word in text.split() if word.lower() not in stopwords.words("english")],
}


WITHIN_WORD_TOKENIZE = ("treebank", "sentences")


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=pytest.mark.slow) if x in WITHIN_WORD_TOKENIZE else x for x in TOKENISERS]
)
def test_tokeniser(name):
    tokenize = TOKENISERS[name]
    assert_matches_nltk(lambda text: "|".join(tokenize(text)), TEXTS)


def test_a_rewritten_pattern_has_the_same_matches():
    rng = random.Random(0)
    atoms = r"a K s \w \W \s \S \d [^\w\s] [[:punct:]] []a-] \p{Lu} \P{L} \. \x41 . (a|\d) (?:i|é) { \# \u0130"
    repeats = ["", "", "", "+", "*", "?", "+?", "{1,2}"]
    anchors = ["", "", "", "", " ", r"\b", r"\B", "^", "$", r"(?=\w)", r"(?<!\s)", "|"]
    rows = [
        "".join(rng.choices("aAkK\u212asſiI\u0130\u0131 é\u0301²\u0663_.-]{#\n\x1c\xa0\u200d", k=9)) for _ in range(100)
    ]
    for _ in range(150):
        parts = [rng.choice(anchors) + rng.choice(atoms.split()) + rng.choice(repeats) for _ in range(2)]
        parts.append(rng.choice(["", "", r"\w*+", "[a-s]++"]))
        theirs = nltk.redos.compile(rng.choice(["", "", "(?i)", "(?x)", "(?ms)", "(?a)"]) + "".join(parts))
        ours = for_re(theirs)
        assert [ours.findall(row) for row in rows] == [theirs.findall(row) for row in rows], theirs


def test_cleaning_before_a_model():
    stemmer = nltk.PorterStemmer()

    def clean(text):
        unwanted = set(stopwords.words("english"))
        tokens = nltk.wordpunct_tokenize(re.sub(r"\d+", " ", text).lower())
        return " ".join(stemmer.stem(token) for token in tokens if token.isalnum() and token not in unwanted)

    tfidf = TfidfVectorizer()
    model = LogisticRegression().fit(tfidf.fit_transform(map(clean, TEXTS[:100])), np.arange(100) % 2)

    def predict(X):
        return model.predict_proba(tfidf.transform([clean(text) for text in X["text"]]))[:, 1]

    rows = pd.DataFrame({"text": TEXTS[100:400]})
    assert answers(session_of(onnxhub.convert(predict, SAMPLE)), rows) == pytest.approx(predict(rows), abs=1e-12)


def test_every_rule_names_something():
    """NLTK's star imports hide some of its modules behind others of the same name."""
    assert [name for name in registry.onnxhub_rules(["nltk"]) if rule_target(name) is None] == []


class Gentle(nltk.PorterStemmer):
    def _step4(self, word):
        return word


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (Gentle().stem, "Gentle replaces NLTK's _step4"),
        (nltk.SnowballStemmer("german").stem, "only the Porter and the English Snowball stemmer"),
        (lambda text: nltk.pos_tag(text.split())[0][1], "pos_tag cannot be traced"),
        (lambda text: len(nltk.regexp_tokenize(text, "(?:parcel){e<=1}")), "cannot be converted, from '{e<=1}' on"),
        (lambda text: len(nltk.regexp_tokenize(text, r"(\w*)+")), r"the pattern '(\\w*)+' cannot be converted: it"),
        (lambda text: len(nltk.regexp_tokenize(text, "(?r)a")), "a flag that Python's re lacks"),
    ],
)
def test_a_refusal_names_the_cause(function, cause):
    with pytest.raises(onnxhub.UnsupportedError, match=re.escape(cause)):
        convert(function)
