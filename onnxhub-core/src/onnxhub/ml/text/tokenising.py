"""Finds tokens by a pattern, and tests them against one."""

from onnxhub.errors import UnsupportedError
from onnxhub.ir import Value
from onnxhub.ml.text import unjoined
from onnxhub.ml.text.code_points import known_points
from onnxhub.ml.text.patterns import in_re2_syntax, re2_agrees
from onnxhub.ml.text.pieces import pieces
from onnxhub.ml.text.regex import all_matches, first_matches
from onnxhub.ml.text.regex_syntax import Regex, tree_of
from onnxhub.ml.text.runs import find_runs
from onnxhub.ml.text.token_patterns import token_pattern
from onnxhub.ml.text.tokens import Tokens


def find_tokens(texts: Value, pattern: str, *, only_looked_up: bool = False) -> Tokens:
    """`re.findall(pattern, text)` for each text. A pattern outside the documented subset is refused.

    `only_looked_up` says that nothing but `places_in` and `without` will read the tokens, which is faster.
    """
    translated = token_pattern(pattern)
    tokens = Tokens.of(pieces(texts, translated.find))
    if translated.keep is not None:
        tokens = tokens.where(texts.op.RegexFullMatch(tokens.values, pattern=translated.keep))
    if only_looked_up and (cleaned := known_points(texts)) and (found_runs := find_runs(cleaned, pattern)):
        runs, rows, texts_count = found_runs
        return Tokens(tokens.values, rows, texts_count, runs)
    if unjoined.can_join(texts.op):
        return tokens
    found = all_matches(texts, Regex(pattern))
    points = unjoined.cut(found.points, found.starts, found.stops)
    if unjoined.points_in_place_of(texts):
        return Tokens(points.texts(), found.rows, found.points.count)
    unjoined.attach(tokens.values, lambda: points)
    return tokens


def matches(values: Value, pattern: str) -> Value:
    """`re.fullmatch(pattern, value)`, with Python's meaning of each class."""
    regex = Regex(pattern)
    if not re2_agrees(regex):
        raise UnsupportedError(
            rf"the pattern {pattern!r} cannot be converted: it has lookaround, a back reference, \b, $ or a huge count"
        )
    if unjoined.points_in_place_of(values):
        return first_matches(values, regex, "fullmatch")[0]
    return values.op.RegexFullMatch(values, pattern=in_re2_syntax(tree_of(regex)))
