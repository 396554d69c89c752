"""The awkward strings that verification tries on columns which traced code takes apart."""

from onnxhub.ir.annotations import EDGE_TEXTS
from onnxhub.trace.flow.state import running
from onnxhub.trace.values.given import text_inputs

_AWKWARD = (
    *(" ", "a", "A b", "  two  spaces ", "tab\tand\nline\n", "ÉCOLE été", "Straße İ", "ΟΔΟΣ Σ", "北京 😀"),
    *("x\u00a0y", "a_b-c.d,e@f", "it's (1) [2]!?", "007", "-1.5", "1e3", " 12 ", "1,234.50", "$5", "long " * 40),
)
_MOST_WORDS = 20


def hint_edge_texts() -> None:
    """Each string that the code looks for is tried alone, twice, in capitals, and at both ends of a text."""
    texts = list(_AWKWARD)
    for word in [text for text in running().op.context.code.texts if text][:_MOST_WORDS]:
        texts += [word, word * 2, word.upper(), f"{word}a b", f"a b{word}", f"é{word}é", f"a {word} b{word}c"]
    for column in text_inputs():
        EDGE_TEXTS.set(column.raw, tuple(dict.fromkeys([*EDGE_TEXTS.get(column.raw), *texts])))
