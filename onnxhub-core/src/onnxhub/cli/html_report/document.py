"""The page's sections."""

from collections.abc import Iterable, Sequence
from importlib import resources

from onnxhub.cli.html_report.figures import MOST_STEPS, differences, operator_graph
from onnxhub.cli.html_report.markup import Markup
from onnxhub.cli.html_report.markup import element as e
from onnxhub.report import OutputCheck, Port, Report, Verification, shape_text, size_text

_HEAD = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    lines = (e("tr", *(e("td", cell) for cell in row)) for row in rows)
    return e("div", e("table", e("tr", *(e("th", title) for title in header)), *lines), class_="scroll")


def _seconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.2f} s"


def _histograms(title: str, checks: Sequence[OutputCheck]) -> list[Markup]:
    if not checks:
        return []
    figures = []
    for check in checks:
        caption = f"{check.name}: rows" if check.exact else f"{check.name}: rows by their largest difference"
        figures.append(e("figure", differences(check), e("figcaption", caption)))
    return [e("h2", title), e("div", *figures, class_="figures")]


def _worst_rows(verification: Verification) -> list[Markup]:
    if not verification.worst:
        return []
    rows = []
    for row in verification.worst:
        inputs = ", ".join(f"{name} = {value}" for name, value in row.inputs.items())
        gap = e("span", f"{row.gap:.2g}", class_="bad" if row.differs else "")
        rows.append((row.output, f"{row.batch}, row {row.row}", inputs, row.actual, row.expected, gap))
    header = ("Output", "Where", "Inputs", "ONNX file", verification.framework, "Difference")
    return [e("h2", "Worst rows"), _table(header, rows)]


def _latency(verification: Verification) -> list[Markup]:
    if not verification.latency:
        return []
    rows = []
    for timing in verification.latency:
        speed_up = f"{timing.source_seconds / timing.file_seconds:.1f}×"
        rows.append((f"{timing.rows:,}", _seconds(timing.source_seconds), _seconds(timing.file_seconds), speed_up))
    method = "The best of three warm runs for all outputs, with each side's default threads."
    header = ("Rows", verification.framework, "onnxruntime", "Speed-up")
    return [e("h2", "Latency"), _table(header, rows), e("p", method, class_="soft")]


def _saving(verification: Verification) -> list[Markup]:
    saving = verification.saving
    if saving is None:
        return []
    rows = [
        ("Size", size_text(saving.bytes_before), size_text(saving.bytes_after)),
        (f"Time for {saving.rows:,} rows", _seconds(saving.seconds_before), _seconds(saving.seconds_after)),
        ("Loss", "none", str(verification.loss_figure)),
    ]
    return [e("h2", "Before and after"), _table(("", "Full precision", "This file"), rows)]


def _ports(report: Report) -> list[Markup]:
    rows = []
    for side, ports in (("in", report.inputs), ("out", report.outputs)):
        rows += [(side, port.name, f"{port.dtype}[{shape_text(port.shape)}]") for port in ports]
    return [e("h2", "Inputs and outputs"), _table(("", "Name", "Type"), rows)]


def _operators(report: Report) -> list[Markup]:
    title = "Operators"
    if len(report.steps) > MOST_STEPS:
        title = f"The first {MOST_STEPS} of {len(report.steps):,} operators"
    graph = operator_graph(report.steps, report.verification.culprit)
    return [e("h2", title), e("div", graph, class_="scroll tall")]


def _feed(port: Port) -> str:
    shape = tuple(dim if isinstance(dim, int) else 1 for dim in port.shape or ())
    array = f'np.full({shape}, "", object)' if port.dtype == "string" else f'np.zeros({shape}, "{port.dtype}")'
    return f"    {port.name!r}: {array},"


def snippet(file: str, report: Report) -> str:
    lines = ["import numpy as np", "import onnxruntime", "", f"session = onnxruntime.InferenceSession({file!r})"]
    lines += ["feeds = {  # put your rows here", *map(_feed, report.inputs), "}"]
    return "\n".join([*lines, f"outputs = session.run({[port.name for port in report.outputs]!r}, feeds)"])


def render(title: str, file: str, report: Report) -> str:
    """The whole page."""
    verification = report.verification
    versions = [f"{domain} {version}" for domain, version in report.opsets.items()]
    versions.append(f"IR {report.ir_version}")
    if report.runtime:
        versions.append(f"onnxruntime {report.runtime} or later")
    body = [
        e("h1", f"{title} → {file}"),
        e("p", "\n".join(verification.lines()), class_=f"verdict {verification.status.replace(' ', '-')}"),
        e("p", ", ".join(versions), class_="soft"),
        e("ul", *(e("li", notice) for notice in report.notices)),
        *_ports(report),
        *_histograms("Differences", verification.outputs),
        *_saving(verification),
        *_histograms("What less precision costs", verification.loss),
        *_worst_rows(verification),
        *_latency(verification),
        *_operators(report),
        e("h2", "Run it"),
        e("pre", snippet(file, report)),
    ]
    style = Markup(resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    return f"{_HEAD}{e('title', f'onnxhub: {title}')}{e('style', style)}\n{e('main', *body, lang='en')}\n"
