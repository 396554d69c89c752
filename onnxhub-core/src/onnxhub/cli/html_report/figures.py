"""The page's two drawings, as SVG: the model's operators, and the differences of an output."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from onnxhub.cli.html_report.markup import Markup
from onnxhub.cli.html_report.markup import element as e
from onnxhub.report import OperatorSummary, OutputCheck

MOST_STEPS = 400
_WIDTH, _HEIGHT, _GAP, _LETTERS = 210, 54, 22, 30
_SMALLEST = -17


class Point(NamedTuple):
    x: int
    y: int


def _clipped(text: str) -> str:
    return text if len(text) <= _LETTERS else f"…{text[1 - _LETTERS :]}"


def operator_graph(steps: Sequence[OperatorSummary], culprit: str) -> Markup:
    """Each step stands one level below the lowest step that feeds it."""
    steps = steps[:MOST_STEPS]
    levels: list[int] = []
    for step in steps:
        levels.append(max((levels[place] + 1 for place in step.after), default=0))
    counts = Counter(levels)
    width = max(counts.values(), default=1) * (_WIDTH + _GAP)
    corners = _corners(levels, width)
    edges = []
    boxes = []
    for step, corner in zip(steps, corners, strict=True):
        edges += [_edge(corners[place], corner) for place in step.after]
        boxes.append(_box(step, corner, is_culprit=step.path == culprit))
    height = len(counts) * (_HEIGHT + _GAP)
    return e("svg", *edges, *boxes, width=width + 60, height=height, role="img", aria_label="The model's operators")


def _corners(levels: Sequence[int], width: int) -> list[Point]:
    """The top left corner of each box. Each level is centred."""
    counts = Counter(levels)
    placed: Counter[int] = Counter()
    corners = []
    for level in levels:
        margin = (width - counts[level] * (_WIDTH + _GAP) + _GAP) // 2
        corners.append(Point(margin + placed[level] * (_WIDTH + _GAP), 4 + level * (_HEIGHT + _GAP)))
        placed[level] += 1
    return corners


def _edge(upper_box: Point, lower_box: Point) -> Markup:
    start = Point(upper_box.x + _WIDTH // 2, upper_box.y + _HEIGHT)
    end = Point(lower_box.x + _WIDTH // 2, lower_box.y)
    # An edge that skips levels bows out, so that it is not hidden behind the boxes between.
    bow = _WIDTH * 0.8 if end.y - start.y > _GAP and start.x == end.x else 0
    curve = f"C{start.x + bow},{start.y + 14} {end.x + bow},{end.y - 14} {end.x},{end.y}"
    return e("path", d=f"M{start.x},{start.y} {curve}", class_="edge")


def _box(step: OperatorSummary, corner: Point, *, is_culprit: bool) -> Markup:
    lines = [step.kind, step.path, ", ".join(step.outputs)]
    texts = []
    for index, (line, style) in enumerate(zip(lines, ("kind", "soft", "soft"), strict=True)):
        texts.append(e("text", _clipped(line), x=corner.x + 10, y=corner.y + 17 + 15 * index, class_=style))
    style = "box bad" if is_culprit else "box"
    frame = e("rect", x=corner.x, y=corner.y, width=_WIDTH, height=_HEIGHT, rx=6, class_=style)
    return e("g", e("title", "\n".join(lines)), frame, *texts)


def differences(check: OutputCheck) -> Markup:
    """How many rows have a largest difference of each order of magnitude."""
    bins = _bins(check)
    tallest = max(*bins.values(), 1)
    further_right = sum(bins.values())
    parts = []
    for index, (label, count) in enumerate(bins.items()):
        further_right -= count
        is_bad = index > 0 and further_right < check.differing
        x = 6 + index * 56
        height = math.ceil(90 * count / tallest)
        parts.append(e("rect", x=x, y=110 - height, width=46, height=height, class_="bar bad" if is_bad else "bar"))
        parts.append(e("text", f"{count:,}", x=x + 23, y=105 - height, text_anchor="middle", class_="soft"))
        parts.append(e("text", label, x=x + 23, y=126, text_anchor="middle"))
    width = 12 + 56 * len(bins)
    return e("svg", *parts, width=width, height=134, role="img", aria_label=f"Differences in {check.name}")


def _bins(check: OutputCheck) -> dict[str, int]:
    if check.exact:
        return {"equal": check.rows - check.differing, "different": check.differing}
    bins = {"0": check.gaps.count(0)}
    orders = Counter(max(math.floor(math.log10(gap)), _SMALLEST) for gap in check.gaps if 0 < gap < math.inf)
    if orders:
        bins |= {f"1e{order}": orders[order] for order in range(min(orders), max(orders) + 1)}
    if unbounded := check.gaps.count(math.inf):
        bins["NaN"] = unbounded
    return bins
