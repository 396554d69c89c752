"""What the stemmers share: a step is a table of endings, of which the first that a word has is replaced.

An ending may have to lie in a region of the word. Region 0 is all that follows the first vowel. R1 follows the first
consonant behind a vowel, and R2 is the R1 of R1.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

IS_INTERPRETED = True


class Ending(NamedTuple):
    pattern: str
    """What the word ends in."""
    span: int
    """How many of its last letters must lie in the region. If they do not, the step leaves the word as it is."""
    cut: int
    """How many letters go."""
    added: str = ""
    region: int = 1


class Step:
    """Endings that are treated alike share one pattern, since each pattern is a node of the graph."""

    def __init__(self, *groups: Iterable[Ending]) -> None:
        """The groups are tried in order, and within each the ending with the longest span comes first."""
        alike: list[Ending] = []
        for group in groups:
            patterns: dict[Ending, list[str]] = {}
            for ending in sorted(group, key=lambda ending: -ending.span):
                patterns.setdefault(ending._replace(pattern=""), []).append(ending.pattern)
            alike += [ending._replace(pattern="|".join(options)) for ending, options in patterns.items()]
        endings = [Ending("", 0, 0), *reversed(alike)]
        self._patterns = [re.compile(f"(?s:.*(?:{ending.pattern}))") for ending in endings[1:]]
        _, self._spans, self._cuts, self._added, self._regions = zip(*endings, strict=True)

    def change(self, word: str, sizes: Sequence[int]) -> tuple[int, str]:
        """How many letters go from the end of a word whose regions have these sizes, and what takes their place."""
        found = 0
        for place, pattern in enumerate(self._patterns, 1):
            if pattern.fullmatch(word):
                found = place
        if self._spans[found] > sizes[self._regions[found]]:
            found = 0
        return self._cuts[found], self._added[found]


def replacements(table: str, region: int = 1) -> list[Ending]:
    """From a table such as `"ational>ate ness"`, in which an ending without an arrow just goes."""
    pairs = [item.partition(">")[::2] for item in table.split()]
    return [Ending(old, len(old), len(old), new, region) for old, new in pairs]


def changed(word: str, cut: int, added: str = "") -> str:
    return word[: len(word) - cut] + added


def region_sizes(word: str, before: re.Pattern[str]) -> list[int]:
    """The pattern has a group that ends where each of the three regions starts."""
    found = before.match(word)
    starts = [found.end(group) if found else -1 for group in (1, 2, 3)]
    return [len(word) - start if start >= 0 else 0 for start in starts]
