"""Reads the normalizer, the pre-tokenizer and the post-processor of a `tokenizer.json`."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence

from onnxhub.ml.text.regex_syntax import Regex
from onnxhub.ml.text.subwords import normalizers, oniguruma, unicode
from onnxhub.ml.text.subwords.character_maps import CharacterMap
from onnxhub.ml.text.subwords.charsmaps import Precompiled
from onnxhub.ml.text.subwords.normalizers import Normalizer, Prepend, Replace, Strip
from onnxhub.ml.text.subwords.packing import Slot, Template
from onnxhub.ml.text.subwords.pre_tokenizers import BEHAVIORS, ByteLevel, Metaspace, PreTokenizer, Split
from onnxhub.ml.text.subwords.settings import Settings
from onnxhub.ml.text.subwords.streams import table_of

_MOST_STEPS = 64


def _flattened(given: Settings, members: str) -> list[Settings]:
    """The steps of a Sequence, at any depth."""
    if not given.items:
        return []
    if given.get("type", str) != "Sequence":
        return [given]
    given.allow(members)
    steps = [step for part in given.parts(members) for step in _flattened(part, members)]
    if len(steps) > _MOST_STEPS:
        given.refuse(f"a Sequence of over {_MOST_STEPS} steps")
    return steps


def _pattern(given: Settings) -> Regex:
    pattern = given.part("pattern")
    if "String" in pattern.items:
        return oniguruma.literal(pattern.get("String", str))
    return oniguruma.translated(pattern.get("Regex", str))


def _bert(given: Settings) -> Sequence[Normalizer]:
    clean, chinese, lowercase = (given.get(name, bool) for name in ("clean_text", "handle_chinese_chars", "lowercase"))
    return [normalizers.bert(clean, chinese, given.get("strip_accents", bool, lowercase), lowercase)]


def _precompiled(given: Settings) -> Sequence[Normalizer]:
    try:
        content = base64.b64decode(given.get("precompiled_charsmap", str), validate=True)
    except ValueError:
        given.malformed("precompiled_charsmap is not base64")
    return [Precompiled.of(content)]


def _normal_form(given: Settings) -> Sequence[Normalizer]:
    return [normalizers.normal_form(given.get("type", str))]


_NORMALIZERS: dict[str, tuple[str, Callable[[Settings], Sequence[Normalizer]]]] = {
    "BertNormalizer": ("clean_text handle_chinese_chars strip_accents lowercase", _bert),
    **dict.fromkeys(("NFC", "NFD", "NFKC", "NFKD"), ("", _normal_form)),
    "Lowercase": ("", lambda _: [CharacterMap.of(unicode.changes("lower case"))]),
    "Nmt": ("", lambda _: [CharacterMap.of(unicode.changes("nmt"))]),
    "StripAccents": ("", lambda _: [CharacterMap.of({}, unicode.members("mark"))]),
    "Strip": ("strip_left strip_right", lambda s: [Strip(s.get("strip_left", bool), s.get("strip_right", bool))]),
    "Replace": ("pattern content", lambda s: [Replace(_pattern(s), s.get("content", str))]),
    "Prepend": ("prepend", lambda s: [Prepend(s.get("prepend", str))]),
    "Precompiled": ("precompiled_charsmap", _precompiled),
}
"""Each type's settings, and its reader."""


def read_normalizers(given: Settings) -> tuple[Normalizer, ...]:
    steps: list[Normalizer] = []
    for step in _flattened(given, "normalizers"):
        names, read = _NORMALIZERS[step.choice("type", _NORMALIZERS)]
        step.allow(names)
        steps += read(step)
    return tuple(steps)


def _at_spaces() -> Split:
    return Split(unicode.members("space"), "Removed")


def _at_punctuation(given: Settings) -> Split:
    return Split(unicode.members("punctuation"), given.choice("behavior", BEHAVIORS, "Isolated"))


def _digits(given: Settings) -> Sequence[PreTokenizer]:
    return [Split(unicode.members("numeric"), "Isolated" if given.get("individual_digits", bool) else "Contiguous")]


def _split(given: Settings) -> Sequence[PreTokenizer]:
    return [Split(_pattern(given), given.choice("behavior", BEHAVIORS), given.get("invert", bool))]


def _metaspace(given: Settings) -> Sequence[PreTokenizer]:
    scheme = given.choice("prepend_scheme", ("always", "first", "never"), "always")
    if not given.get("add_prefix_space", bool, True):
        scheme = "never"
    return [Metaspace(given.character("replacement"), scheme, given.get("split", bool, True))]


def _byte_level(given: Settings) -> Sequence[PreTokenizer]:
    return [ByteLevel(given.get("add_prefix_space", bool), given.get("use_regex", bool, True))]


_PRE_TOKENIZERS: dict[str, tuple[str, Callable[[Settings], Sequence[PreTokenizer]]]] = {
    "BertPreTokenizer": ("", lambda s: [_at_spaces(), _at_punctuation(s)]),
    "WhitespaceSplit": ("", lambda _: [_at_spaces()]),
    "Whitespace": ("", lambda _: [_at_spaces(), Split(unicode.members("word"), "Contiguous")]),
    "Punctuation": ("behavior", lambda s: [_at_punctuation(s)]),
    "CharDelimiterSplit": ("delimiter", lambda s: [Split(table_of(s.character("delimiter")), "Removed")]),
    "Digits": ("individual_digits", _digits),
    "Split": ("pattern behavior invert", _split),
    "Metaspace": ("replacement str_rep add_prefix_space prepend_scheme split", _metaspace),
    "ByteLevel": ("add_prefix_space trim_offsets use_regex", _byte_level),
}


def read_pre_tokenizers(given: Settings) -> tuple[PreTokenizer, ...]:
    steps: list[PreTokenizer] = []
    for step in _flattened(given, "pretokenizers"):
        names, read = _PRE_TOKENIZERS[step.choice("type", _PRE_TOKENIZERS)]
        step.allow(names)
        steps += read(step)
    return tuple(steps)


def read_templates(given: Settings) -> tuple[Template, Template]:
    """The templates for one text and for a pair."""
    known = ("ByteLevel", "BertProcessing", "RobertaProcessing", "TemplateProcessing")
    # ByteLevel changes only the offsets.
    steps = [step for step in _flattened(given, "processors") if step.choice("type", known) != "ByteLevel"]
    first, second = Slot(text=0), Slot(type_id=1, text=1)
    if not steps:
        return (first,), (first, second)
    if len(steps) > 1:
        given.refuse("more than one step that adds tokens")
    (step,) = steps
    if step.get("type", str) == "TemplateProcessing":
        step.allow("single pair special_tokens")
        return _template(step, "single", "A"), _template(step, "pair", "AB")
    step.allow("cls sep trim_offsets add_prefix_space")
    start, end = _special(step, "cls"), _special(step, "sep")
    single = (start, first, end)
    if step.get("type", str) == "BertProcessing":
        return single, (*single, second, Slot(type_id=1, ids=end.ids))
    return single, (*single, end, Slot(text=1), end)


def _special(given: Settings, name: str) -> Slot:
    ids = given.get(name, list)[1:]
    given.check_numbers(ids, name)
    if len(ids) != 1:
        given.malformed(f"{name} must be a token and its id")
    return Slot(ids=tuple(ids))


def _template(given: Settings, name: str, texts: str) -> Template:
    slots = []
    for item in given.parts(name):
        if "Sequence" in item.items:
            text = item.part("Sequence")
            slots.append(Slot(text.number("type_id"), text=texts.index(text.choice("id", list(texts)))))
        else:
            token = item.part("SpecialToken")
            ids = given.part("special_tokens").part(token.get("id", str)).get("ids", list)
            given.check_numbers(ids, "special_tokens")
            slots.append(Slot(token.number("type_id"), ids=tuple(ids)))
    if len(slots) > _MOST_STEPS or {slot.text for slot in slots} - {None} != set(range(len(texts))):
        given.refuse(f"a {name} template that leaves out a text, or has over {_MOST_STEPS} parts,")
    return tuple(slots)
