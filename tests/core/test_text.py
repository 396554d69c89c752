import collections
import random
import re
import unicodedata

import numpy as np
import onnxruntime
import pytest
from sklearn.utils import murmurhash3_32

import onnxhub
from onnxhub.errors import UnsupportedError
from onnxhub.ir import TensorType
from onnxhub.ml import Layout, lookup, parse_estimator, text
from onnxhub.plugins import Registry, register, unregister

_rng = random.Random(0)
TEXTS = ["".join(_rng.choices("aaAZéÉ1_  '-.!\t\n北ΣΣİﬁ한\u0301ʰ😀", k=_rng.randrange(14))) for _ in range(1500)]
BATCHES = {"random": TEXTS, "all empty": ["", ""], "one": ["Ab c"], "none": []}


class Function:
    """A model that is a function of texts."""

    def __init__(self, build):
        self.build = build

    def transform(self, texts):
        raise NotImplementedError


@pytest.fixture(scope="module", autouse=True)
def plugin():
    registry = Registry("texts", api=1)
    registry.converter(Function)(lambda op, model, x: model.build(x))
    layout = Layout(tensor=TensorType("string", ["N"]))
    registry.front_end(Function)(lambda scope, model: parse_estimator(scope, model, layout=layout))
    register(registry)
    yield
    unregister(registry)


def run(build, texts):
    model = onnxhub.convert(Function(build), verify=False).model
    assert "StringNormalizer" not in {node.op_type for node in model.graph.node}
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": np.array(texts, object)})[0]


def tokens(build, texts):
    return [list(filter(None, row)) for row in run(lambda x: build(x).padded(), texts)]


def unaccented(given):
    return "".join(c for c in unicodedata.normalize("NFKD", given) if not unicodedata.combining(c))


MAPS = {
    "lower": (text.lower, str.lower),
    "accents": (text.strip_accents, unaccented),
    "ascii": (
        lambda x: text.strip_accents(x, ascii_only=True),
        lambda t: unaccented(t).encode("ascii", "ignore").decode(),
    ),
    "replace": (
        lambda x: text.replace_characters(x, {"!": "", "a": "北北"}),
        lambda t: t.replace("!", "").replace("a", "北北"),
    ),
    "join": (lambda x: text.join(text.characters(x).padded()), str),
    "hash": (text.murmur3, murmurhash3_32),
    "matches": (lambda x: text.matches(x, r"\w+\s.*"), lambda t: bool(re.fullmatch(r"\w+\s.*", t))),
}


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("name", MAPS)
def test_a_map_of_texts_equals_pythons(name, batch):
    ours, pythons = MAPS[name]
    assert run(ours, BATCHES[batch]).tolist() == list(map(pythons, BATCHES[batch]))


@pytest.mark.parametrize("name", ["lower", "accents", "ascii"])
def test_every_character_of_every_script_is_mapped(name):
    assigned = [chr(code) for code in range(0x110000) if unicodedata.category(chr(code)) not in ("Cs", "Cn", "Co")]
    texts = ["".join(assigned[start : start + 50]) for start in range(0, len(assigned), 50)]
    assert run(MAPS[name][0], texts).tolist() == list(map(MAPS[name][1], texts))


@pytest.mark.parametrize(
    "pattern",
    r"""(?u)\b\w\w+\b \w{1,} \S+ \b[a-zA-Z]{2,}\b [^\W\d_]+ \b\w+(?:'\w+)?\b \b[\w'-]+\b \b\w[\w'-]+\b \b\w\w+\b|!|\.
    (?i)[a-z]+ (?a)\w+ (\w+) \b\w{2,4}\b \w+(?:-\w+)* \b\S+\b \w+|[^\w\s] \b\w*[a-z]\w*\b""".split(),  # noqa: SIM905
)
def test_tokens_equal_findall(pattern):
    assert tokens(lambda x: text.find_tokens(x, pattern), TEXTS) == [re.findall(pattern, t) for t in TEXTS]


@pytest.mark.parametrize(
    "pattern", [r"\w*", r"\w+?", r"a|ab", r"#(\w+)", r"\w+(?=!)", r"^\w+", r"\w\b\W", r"\w+|\S+", "("]
)
def test_a_pattern_whose_tokens_could_differ_is_refused(pattern):
    with pytest.raises(UnsupportedError, match="token pattern"):
        run(lambda x: text.find_tokens(x, pattern).padded(), [])


def test_any_pattern_is_refused_or_right():
    rng, accepted = random.Random(1), 0
    atoms = [r"\w", r"\w", r"\S", "a", "'", r"[\w'-]", r"\d", r"(?:'\w+)", "(?:a|')"]
    for _ in range(150):
        parts = [
            "".join(rng.choice(atoms) + rng.choice(["", "+", "+", "*", "?", "{2,}"]) for _ in range(rng.randint(1, 3)))
            for _ in "ab"
        ]
        pattern = rng.choice([r"\b", ""]) + parts[0] + rng.choice([r"\b", ""]) + rng.choice(["", "", f"|{parts[1]}"])
        try:
            found = tokens(lambda x, pattern=pattern: text.find_tokens(x, pattern), TEXTS[:600])
        except UnsupportedError:
            continue
        accepted += 1
        assert found == [re.findall(pattern, t) for t in TEXTS[:600]], pattern
    assert accepted > 10


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("pattern", [r"(?u)\b\w\w+\b", r"\b\w+\b", r"\S+"])
def test_the_words_of_a_cleaned_text_are_looked_up_without_joining_it(pattern, batch):
    known = sorted({word for given in TEXTS[:300] for word in re.findall(pattern, given)})

    def places(x):
        found = text.find_tokens(text.strip(x), pattern, only_looked_up=True).without(known[:2])
        return found.changed(found.places_in(known) + 2).padded(0)

    kept = [[word for word in re.findall(pattern, given) if word not in known[:2]] for given in BATCHES[batch]]
    expected = [[known.index(word) + 2 if word in known else 1 for word in words] for words in kept]
    assert [list(filter(None, row)) for row in run(places, BATCHES[batch])] == expected
    nodes = onnxhub.convert(Function(places), verify=False).model.graph.node
    assert "StringConcat" not in {node.op_type for node in nodes}


@pytest.mark.parametrize("batch", BATCHES)
def test_stop_words_go_before_ngrams(batch):
    kept = [[word for word in t.split() if word != "a"] for t in BATCHES[batch]]
    expected = [["_".join(words[i : i + 3]) for i in range(len(words) - 2)] for words in kept]
    assert tokens(lambda x: text.find_tokens(x, r"\S+").without(["a"]).ngrams(3, "_"), BATCHES[batch]) == expected


@pytest.mark.parametrize("batch", BATCHES)
def test_term_counts(batch):
    def build(x):
        found = text.characters(x)
        return text.count_terms(found.rows, lookup(found.values.op, found.values, list("a北x")), found.count, 3)

    assert run(build, BATCHES[batch]).tolist() == [[collections.Counter(t)[c] for c in "a北x"] for t in BATCHES[batch]]
