"""The page's sections."""

from collections.abc import Iterable, Sequence
from importlib import resources

from onnxhub.cli.html_report.figures import MOST_STEPS, differences, operator_graph
from onnxhub.cli.html_report.markup import Markup
from onnxhub.cli.html_report.markup import element as e
from onnxhub.report import Port, Report, Verification

_HEAD = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    lines = (e("tr", *(e("td", cell) for cell in row)) for row in rows)
    return e("div", e("table", e("tr", *(e("th", title) for title in header)), *lines), class_="scroll")


def _seconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.2f} s"


def _comparison(found: Verification) -> list[Markup]:
    parts = []
    for title, checks in (("Differences", found.outputs), ("What less precision costs", found.loss)):
        captions = (f"{c.name}: rows" if c.exact else f"{c.name}: rows by their largest difference" for c in checks)
        figures = [e("figure", differences(c), e("figcaption", text)) for c, text in zip(checks, captions, strict=True)]
        parts += [e("h2", title), e("div", *figures, class_="figures")] if figures else []
    if found.worst:
        rows = (
            (
                r.output,
                f"{r.batch}, row {r.row}",
                ", ".join(f"{k} = {v}" for k, v in r.inputs.items()),
                r.actual,
                r.expected,
                e("span", f"{r.gap:.2g}", class_="bad" if r.differs else ""),
            )
            for r in found.worst
        )
        parts += [
            e("h2", "Worst rows"),
            _table(("Output", "Where", "Inputs", "ONNX file", found.framework, "Difference"), rows),
        ]
    if found.latency:
        times = (
            (
                f"{t.rows:,}",
                _seconds(t.source_seconds),
                _seconds(t.file_seconds),
                f"{t.source_seconds / t.file_seconds:.1f}×",
            )
            for t in found.latency
        )
        parts += [e("h2", "Latency"), _table(("Rows", found.framework, "onnxruntime", "Speed-up"), times)]
        parts.append(
            e("p", "The best of three warm runs for all outputs, with each side's default threads.", class_="soft")
        )
    return parts


def _feed(port: Port) -> str:
    shape = tuple(dim if isinstance(dim, int) else 1 for dim in port.shape or ())
    array = f'np.full({shape}, "", object)' if port.dtype == "string" else f'np.zeros({shape}, "{port.dtype}")'
    return f"    {port.name!r}: {array},"


def snippet(file: str, report: Report) -> str:
    lines = ["import numpy as np", "import onnxruntime", "", f"session = onnxruntime.InferenceSession({file!r})"]
    lines += ["feeds = {  # put your rows here", *map(_feed, report.inputs), "}"]
    return "\n".join([*lines, f"outputs = session.run({[port.name for port in report.outputs]!r}, feeds)"])


def render(title: str, file: str, report: Report) -> str:
    found = report.verification
    versions = [f"{domain} {version}" for domain, version in report.opsets.items()] + [f"IR {report.ir_version}"]
    versions += [f"onnxruntime {report.runtime} or later"] if report.runtime else []
    ports = [
        (side, p.name, str(p).removeprefix(f"{p.name} "))
        for side, ps in (("in", report.inputs), ("out", report.outputs))
        for p in ps
    ]
    body = [
        e("h1", f"{title} → {file}"),
        e("p", "\n".join(found.lines()), class_=f"verdict {found.status.replace(' ', '-')}"),
        e("p", ", ".join(versions), class_="soft"),
        e("ul", *(e("li", notice) for notice in report.notices)),
        e("h2", "Inputs and outputs"),
        _table(("", "Name", "Type"), ports),
        *_comparison(found),
        e(
            "h2",
            "Operators"
            if len(report.steps) <= MOST_STEPS
            else f"The first {MOST_STEPS} of {len(report.steps):,} operators",
        ),
        e("div", operator_graph(report.steps, found.culprit), class_="scroll tall"),
        e("h2", "Run it"),
        e("pre", snippet(file, report)),
    ]
    style = Markup(resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    return f"{_HEAD}{e('title', f'onnxhub: {title}')}{e('style', style)}\n{e('main', *body, lang='en')}\n"
