"""What traced code may call of NLTK. Its tokenisers are traced as they are, with rules for their patterns."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import nltk

from onnxhub import UnsupportedError
from onnxhub_nltk import porter, punkt, snowball
from onnxhub_nltk.patterns import for_re
from onnxhub_nltk.plugin import registry
from onnxhub_nltk.subclasses import refuse_overrides
from onnxhub_nltk.wordnet import load_lemmas

IS_INTERPRETED = True

_IS_BEFORE_3_9 = tuple(map(int, nltk.__version__.split(".")[:2])) < (3, 9)


def _by_re(method: str) -> Callable[..., Any]:
    return lambda pattern, *arguments, **options: getattr(for_re(pattern), method)(*arguments, **options)


for _method in ("search", "match", "fullmatch", "findall", "finditer", "split", "sub"):
    registry.rule(f"nltk.redos.TimedPattern.{_method}")(_by_re(_method))


@registry.rule("nltk.tokenize.punkt.PunktSentenceTokenizer.tokenize")
def split_sentences(tokenizer: Any, text: str, realign_boundaries: bool = True) -> list[str]:
    if _IS_BEFORE_3_9:
        raise UnsupportedError("Punkt can be traced from NLTK 3.9 on: upgrade NLTK")
    return punkt.sentences(tokenizer, text, realign_boundaries)


@registry.rule("nltk.stem.porter.PorterStemmer.stem")
def porter_stem(stemmer: Any, word: str, to_lowercase: bool = True) -> str:
    refuse_overrides(stemmer)
    return porter.stem(stemmer, word, to_lowercase)


@registry.rule("nltk.stem.snowball.EnglishStemmer.stem")
def snowball_stem(stemmer: Any, word: str) -> str:
    refuse_overrides(stemmer)
    return snowball.stem(stemmer, word)


@registry.rule("nltk.stem.wordnet.WordNetLemmatizer.lemmatize")
def lemmatize(lemmatizer: Any, word: str, pos: str = "n") -> str:
    if _IS_BEFORE_3_9:
        raise UnsupportedError("the WordNet lemmatiser can be traced from NLTK 3.9 on: upgrade NLTK")
    refuse_overrides(lemmatizer)
    for known in ("n", "v", "a", "r", "s"):
        if pos == known:
            return load_lemmas(known).get(word, word) if isinstance(word, str) else lemmatizer.lemmatize(word, known)
    raise KeyError(pos)


@registry.rule("nltk.ngrams")
def ngrams(
    sequence: Iterable[Any],
    n: int,
    *,
    pad_left: bool = False,
    pad_right: bool = False,
    left_pad_symbol: Any = None,
    right_pad_symbol: Any = None,
) -> Iterator[tuple[Any, ...]]:
    if n < 1:
        raise UnsupportedError("ngrams can be traced with an n of 1 or more")
    items = [*[left_pad_symbol] * (n - 1) * pad_left, *sequence, *[right_pad_symbol] * (n - 1) * pad_right]
    return zip(*[items[start:] for start in range(n)], strict=False)


_OTHER_LANGUAGES = [name.title() for name in nltk.SnowballStemmer.languages if name not in ("english", "porter")]


@registry.rule(
    "nltk.stem.lancaster.LancasterStemmer.stem",
    *(f"nltk.stem.snowball.{language}Stemmer.stem" for language in _OTHER_LANGUAGES),
)
def other_stem(stemmer: Any, word: str) -> str:
    raise UnsupportedError(
        f"{type(stemmer).__name__} cannot be traced, only the Porter and the English Snowball stemmer"
    )


@registry.rule("nltk.tag.pos_tag")
def pos_tag(tokens: list[str], tagset: str | None = None, lang: str = "eng") -> list[tuple[str, str]]:
    raise UnsupportedError("pos_tag cannot be traced: tag in the caller, or lemmatise with a fixed part of speech")
