"""The page's two drawings, as SVG: the model's operators, and the differences of an output."""

import math
from collections import Counter
from collections.abc import Sequence

from onnxhub.cli.html_report.markup import Markup
from onnxhub.cli.html_report.markup import element as e
from onnxhub.report import OperatorSummary, OutputCheck

MOST_STEPS = 400
_WIDTH, _HEIGHT, _GAP, _LETTERS = 210, 54, 22, 30
_SMALLEST = -17


def _clipped(text: str) -> str:
    return text if len(text) <= _LETTERS else f"…{text[1 - _LETTERS :]}"


def operator_graph(steps: Sequence[OperatorSummary], culprit: str) -> Markup:
    """Each step stands one level below the lowest step that feeds it."""
    steps, levels = steps[:MOST_STEPS], list[int]()
    for step in steps:
        levels.append(max((levels[place] + 1 for place in step.after), default=0))
    counts, placed = Counter(levels), Counter[int]()
    width = max(counts.values(), default=1) * (_WIDTH + _GAP)
    corners = []
    for level in levels:
        corners.append(
            (
                (width - counts[level] * (_WIDTH + _GAP) + _GAP) // 2 + placed[level] * (_WIDTH + _GAP),
                4 + level * (_HEIGHT + _GAP),
            )
        )
        placed[level] += 1
    edges, boxes = [], []
    for step, level, (x, y) in zip(steps, levels, corners, strict=True):
        for place in step.after:
            start, top, end = corners[place][0] + _WIDTH // 2, corners[place][1] + _HEIGHT, x + _WIDTH // 2
            # An edge that skips levels bows out, so that it is not hidden behind the boxes between.
            bow = _WIDTH * 0.8 * (level - levels[place] > 1 and start == end)
            edges.append(
                e("path", d=f"M{start},{top} C{start + bow},{top + 14} {end + bow},{y - 14} {end},{y}", class_="edge")
            )
        lines = [(step.kind, "kind"), (step.path, "soft"), (", ".join(step.outputs), "soft")]
        texts = [
            e("text", _clipped(text), x=x + 10, y=y + 17 + 15 * i, class_=style)
            for i, (text, style) in enumerate(lines)
        ]
        frame = e(
            "rect", x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=6, class_="box bad" if step.path == culprit else "box"
        )
        boxes.append(e("g", e("title", "\n".join(text for text, _ in lines)), frame, *texts))
    height = len(counts) * (_HEIGHT + _GAP)
    return e("svg", *edges, *boxes, width=width + 60, height=height, role="img", aria_label="The model's operators")


def differences(check: OutputCheck) -> Markup:
    """How many rows have a largest difference of each order of magnitude."""
    if check.exact:
        bins = {"equal": check.rows - check.differing, "different": check.differing}
    else:
        orders = Counter(max(math.floor(math.log10(gap)), _SMALLEST) for gap in check.gaps if 0 < gap < math.inf)
        span = range(min(orders), max(orders) + 1) if orders else range(0)
        bins = {"0": check.gaps.count(0), **{f"1e{order}": orders[order] for order in span}}
        bins |= {"NaN": unbounded} if (unbounded := check.gaps.count(math.inf)) else {}
    tallest, parts = max(*bins.values(), 1), []
    for index, (label, count) in enumerate(bins.items()):
        x, height = 6 + index * 56, math.ceil(90 * count / tallest)
        is_bad = index and sum(list(bins.values())[index + 1 :]) < check.differing
        parts.append(e("rect", x=x, y=110 - height, width=46, height=height, class_="bar bad" if is_bad else "bar"))
        parts.append(e("text", f"{count:,}", x=x + 23, y=105 - height, text_anchor="middle", class_="soft"))
        parts.append(e("text", label, x=x + 23, y=126, text_anchor="middle"))
    return e(
        "svg", *parts, width=12 + 56 * len(bins), height=134, role="img", aria_label=f"Differences in {check.name}"
    )
