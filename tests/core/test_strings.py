"""The string layer, held to Python's `str` and `re` and to RE2, on random texts and random patterns."""

import random
import re

import numpy as np
import pyarrow.compute
import pytest

from onnxhub.errors import UnsupportedError
from onnxhub.ml import text
from onnxhub.ml.text import cases, strings
from onnxhub.ml.text.regex import first_matches
from onnxhub.runtime.session import Session
from tests.core.graphs import build, lower, model_of

_rng = random.Random(0)
TEXTS = ["".join(_rng.choices("aaabbA1_  -.\né北", k=_rng.randrange(12))) for _ in range(300)]
TEXTS += ["ab " * 400, "a" * 16, "b" * 32]
UNUSUAL = ["".join(_rng.choices("aZ '-+ßΣΣİǆﬁ\u212a\u0301😀\x00\u00a0", k=_rng.randrange(7))) for _ in range(300)]
BATCHES = [TEXTS, UNUSUAL, ["", ""], ["  ", "a "], ["Ab c"], []]


def check(graph, python, batches=BATCHES):
    """`graph` gives a list of vectors, and `python` a list with one item for each."""
    session = Session(model_of(lower(build(lambda op, x: graph(x), np.array(TEXTS, object), free=1))))
    for batch in batches:
        results = session.run({"x0": np.array(batch, object)}).values()
        rows = [list(row) for row in zip(*(result.tolist() for result in results), strict=True)]
        for given, row in zip(batch, rows, strict=True):
            assert row == python(given), given


def listed(tokens):
    return text.join_tokens(tokens, "|")


METHODS = {
    "length": (text.lengths, len),
    "strip": (text.strip, str.strip),
    "lstrip": (lambda x: text.strip(x, "a-é", "left"), lambda s: s.lstrip("a-é")),
    "rstrip": (lambda x: text.strip(x, None, "right"), str.rstrip),
    "slice": (lambda x: text.substring(x, 1, -2), lambda s: s[1:-2]),
    "tail": (lambda x: text.substring(x, -3), lambda s: s[-3:]),
    "lower": (cases.lower_points, str.lower),
    "upper": (text.upper, str.upper),
    "title": (cases.title, str.title),
    "capitalize": (lambda x: cases.title(x, True), str.capitalize),
    "translate": (
        lambda x: cases.translate(x, lambda: {"a": "", "é": "e"}),
        lambda s: s.replace("a", "").replace("é", "e"),
    ),
    "center": (lambda x: strings.pad(x, 7, "both", "é"), lambda s: s.center(7, "é")),
    "even center": (lambda x: strings.pad(x, 6, "both"), lambda s: s.center(6)),
    "ljust": (lambda x: strings.pad(x, 6, "right"), lambda s: s.ljust(6)),
    "zfill": (lambda x: strings.pad(x, 5, "left", "0", True), lambda s: s.zfill(5)),
    "find": (lambda x: strings.find(x, "ab"), lambda s: s.find("ab")),
    "rfind": (lambda x: strings.find(x, "a", last=True), lambda s: s.rfind("a")),
    "words": (lambda x: listed(strings.words(x, 1)), lambda s: "|".join(s.split(None, 1))),
    "last word": (lambda x: strings.token_at(strings.words(x), -1)[0], lambda s: ["", *s.split()][-1]),
    "some words": (
        lambda x: listed(strings.sliced_tokens(strings.words(x), 1, -1)),
        lambda s: "|".join(s.split()[1:-1]),
    ),
    "rsplit": (lambda x: listed(text.regex_split(x, "a", 2, True)), lambda s: "|".join(s.rsplit("a", 2))),
    "doubles": (lambda x: text.regex_replace(x, r"(\w)\1+", r"\1"), lambda s: re.sub(r"(\w)\1+", r"\1", s)),
    "delete": (lambda x: text.regex_replace(x, r"[^a-z\s]", ""), lambda s: re.sub(r"[^a-z\s]", "", s)),
    "lowered twice": (
        lambda x: text.lower(text.regex_replace(cases.lower_points(x), "a", "É")),
        lambda s: s.lower().replace("a", "é"),
    ),
    "chained": (
        lambda x: text.lower(text.strip(text.regex_replace(x, "a", "É ", 2))),
        lambda s: s.replace("a", "É ", 2).strip().lower(),
    ),
}


@pytest.mark.parametrize("name", METHODS)
def test_method_matches_python(name):
    graph, python = METHODS[name]
    check(lambda x: [graph(x)], lambda s: [python(s)])


def random_pattern(rng, depth=0, python=True):
    parts = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.random()
        if kind < 0.15:
            parts.append(
                rng.choice(["^", "$", r"\b", *[r"\B", r"\Z", "(?=a)", r"(?<!b)", r"(?!\s)", "(?<=a.)"] * python])
            )
            continue
        atom = rng.choice(["a", "b", "A", " ", ".", r"\w", r"\s", r"\S", r"\d", r"\W", "[ab]", "[^a]", "é", r"\."])
        if kind > 0.75 and depth < 2:
            options = "|".join(random_pattern(rng, depth + 1, python) for _ in range(rng.randint(1, 2)))
            atom = f"({rng.choice(['', '?:'])}{options})"
        parts.append(atom + rng.choice(["", "", "", "+", "*", "?", "+?", "*?", "{2}", "{1,2}", "{2,}"]))
    return "".join(parts)


def convertible(seed, python=True):
    """The first pattern of this seed that is inside the subset."""
    rng = random.Random(seed)
    while True:
        flags = rng.choice([0, 0, re.IGNORECASE, re.MULTILINE, re.DOTALL, re.ASCII]) * python
        regex = text.Regex(random_pattern(rng, python=python), flags, "python" if python else "re2")
        try:
            build(lambda op, x, regex=regex: text.regex_replace(x, regex, "-"), np.array(TEXTS, object))
        except UnsupportedError:
            continue
        return regex


@pytest.mark.parametrize("seed", [*range(30), *(pytest.param(n, marks=pytest.mark.slow) for n in range(30, 130))])
def test_a_random_pattern_matches_python(seed):
    regex = convertible(seed)
    pattern, group = regex.compiled, regex.compiled.groups
    template = rf"<\g<{group}>é\n"

    def graph(x):
        modes = ("search", "match", "fullmatch")
        found = [text.regex_search(x, regex, mode) for mode in modes]
        found += [first_matches(x, regex, mode)[0] for mode in modes]
        lists = [] if group else [listed(text.regex_split(x, regex)), listed(text.regex_findall(x, regex))]
        return [*found, *text.regex_extract(x, regex, group), text.regex_replace(x, regex, template), *lists]

    def python(s):
        match = pattern.search(s)
        part = match and match[group]
        lists = [] if group else ["|".join(pattern.split(s)), "|".join(pattern.findall(s))]
        found = [bool(match), bool(pattern.match(s)), bool(pattern.fullmatch(s))]
        return [*found, *found, part or "", part is not None, pattern.sub(template, s), *lists]

    check(graph, python, [TEXTS[:300], ["", ""], []])


@pytest.mark.parametrize("pattern", [r"\w+", r"\s*", r"[[:punct:]]", r"\bab?$", r"(a|\W)+?b", r"[^\S\n]+"])
def test_the_re2_dialect_matches_re2(pattern):
    def re2(s):
        return [pyarrow.compute.replace_substring_regex(s, pattern, "-").as_py()]

    check(lambda x: [text.regex_replace(x, text.Regex(pattern, dialect="re2"), "-")], re2, [TEXTS, UNUSUAL])


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(ab)\1", "back reference"),
        (r"a++", "possessive"),
        (r"(a*)*", "can match nothing"),
        (r"a*?", "prefers to match nothing"),
        (r"(ab){99}", "over 32 times"),
        (r"(a", "unterminated"),
    ],
)
def test_a_pattern_outside_the_subset_is_refused(pattern, cause):
    with pytest.raises(UnsupportedError, match=cause):
        build(lambda op, x: text.regex_replace(x, pattern, "-"), np.array(TEXTS, object))


@pytest.mark.parametrize(
    ("pattern", "agrees"),
    [
        *[(pattern, True) for pattern in (r"(?i)é(b|\d)+?", r"^a.\Z", r"(?m)^a+$", r"(a*)*b", r"(ab ){40}", r"\w{99}")],
        *[(pattern, False) for pattern in (r"a$", r"\ba", r"a(?!b)", r"(\w)\1", r"a{1001}", r"\w{900}")],
    ],
)
def test_a_search_is_one_node_where_re2_agrees(pattern, agrees):
    assert text.re2_agrees(text.Regex(pattern)) == agrees
    assert (len(build(lambda op, x: text.regex_search(x, pattern), np.array(TEXTS, object))) == 1) == agrees
    texts = [*TEXTS[:300], "ab " * 400]
    check(lambda x: [text.regex_search(x, pattern)], lambda s: [bool(re.search(pattern, s))], [texts, UNUSUAL])
