"""Maps characters as Python does. The runtime's own StringNormalizer depends on the host's locale."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from onnxhub.ir import STRING, Value
from onnxhub.ml.lookups import lookup
from onnxhub.ml.text import unjoined
from onnxhub.ml.text.code_points import END, CodePoints, code_points
from onnxhub.ml.text.patterns import class_of
from onnxhub.ml.text.pieces import pieces
from onnxhub.ml.text.tokens import join


def replace_characters(texts: Value, replacements: Mapping[str, str]) -> Value:
    """`text.translate(...)`: each key is one character, and its value any string."""
    if not replacements:
        return texts
    result = join(replaced(_split(texts, replacements), replacements))
    unjoined.attach(result, lambda: _replaced_points(code_points(texts), replacements))
    return result


def _replaced_points(points: CodePoints, replacements: Mapping[str, str]) -> CodePoints:
    return unjoined.respelled(points.codes, replaced(points.alphabet, replacements))


def _ascii_points(points: CodePoints) -> CodePoints:
    return CodePoints(points.op.Compress(points.codes, points.codes <= END, axis=0), points.rare)


def lower_in_pieces(texts: Value) -> Value:
    """`text.lower()`."""
    parts = _split(texts, lower_case())
    return join(replaced(_with_final_sigmas(parts), lower_case()))


def strip_accents(texts: Value, *, ascii_only: bool = False) -> Value:
    """Decomposes (NFKD), then drops the combining marks, or all that is not ASCII."""
    if ascii_only:
        decomposed = replace_characters(texts, _ascii_forms())
        result = join(pieces(decomposed, r"[\x00-\x7F]+"))
        unjoined.attach(result, lambda: _ascii_points(code_points(decomposed)))
        return result
    return replace_characters(texts, _unaccented())


def _split(texts: Value, replacements: Mapping[str, str]) -> Value:
    """Each character that changes, and the runs between them: far fewer pieces than characters."""
    return pieces(texts, f"{class_of(replacements, negated=True)}+|(?s:.)")


def replaced(parts: Value, replacements: Mapping[str, str]) -> Value:
    op = parts.op
    found = lookup(op, parts, list(replacements), default=len(replacements))
    return op.Where(found < len(replacements), op.Gather(np.array([*replacements.values(), ""], object), found), parts)


def _with_final_sigmas(parts: Value) -> Value:
    """Σ becomes ς after a cased letter and before none, skipping marks such as apostrophes."""
    op = parts.op
    cased, skipped = sigma_context()
    margin = op.full([op.size(parts, 0), 2], "", STRING)
    wide = op.Concat(margin, parts, margin, axis=1)
    flat = op.Reshape(wide, [-1])
    places = op.Compress(op.Range(0, op.size(flat, 0), 1), op.Equal(flat, "Σ"), axis=0)
    # A capital is never skipped, so two pieces on each side are enough.
    after_letter = op.RegexFullMatch(flat[places - 2] + flat[places - 1], pattern=f"(?s:.*){cased}{skipped}*")
    before_letter = op.RegexFullMatch(flat[places + 1] + flat[places + 2], pattern=f"{skipped}*{cased}(?s:.*)")
    sigmas = op.Gather(np.array(["σ", "ς"], object), (after_letter & ~before_letter).astype(np.int64))
    marked = op.Reshape(op.ScatterElements(flat, places, sigmas, axis=0), op.Shape(wide))
    return marked[:, 2:-2].refine(parts.shape)


def _assigned() -> Iterator[str]:
    """The planes that hold any character with a case, a decomposition or a combining class."""
    return map(chr, itertools.chain(range(0xD800), range(0xE000, 0x30000), range(0xE0000, 0xE1000)))


def changes(change: Callable[[str], str]) -> dict[str, str]:
    return {character: changed for character in _assigned() if (changed := change(character)) != character}


@functools.cache
def lower_case() -> dict[str, str]:
    return changes(str.lower)


@functools.cache
def _unaccented() -> dict[str, str]:
    return changes(
        lambda text: "".join(itertools.filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", text)))
    )


@functools.cache
def _ascii_forms() -> dict[str, str]:
    return {key: value for key, value in _unaccented().items() if any(map(str.isascii, value))}


@functools.cache
def sigma_context() -> tuple[str, str]:
    """Python does not list these two classes, but shows them in how it lowers a sigma."""
    either = [character for character in _assigned() if f"A{character}Σ".lower().endswith("ς")]
    cased = {character for character in either if f"{character}Σ".lower().endswith("ς")}
    return class_of(cased), class_of(set(either) - cased)
