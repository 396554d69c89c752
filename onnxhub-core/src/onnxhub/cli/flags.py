"""The flags that commands share, and those that plugins add."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(path_type=str)


def _stack(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), function)


def _joined(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> str | None:
    return ",".join(given) or None


def _list(*names: str, metavar: str = "NAMES", help: str) -> Decorator:
    """A list may be given with commas, or by repeating the flag."""
    return click.option(*names, metavar=metavar, multiple=True, callback=_joined, help=help)


common: Decorator = _stack(
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    click.option("-v", "--verbose", is_flag=True, help="Log each step."),
    click.option("--debug", is_flag=True, help="Show tracebacks. ONNXHUB_DEBUG=1 does too."),
)
table: Decorator = _stack(
    click.option("--delimiter", metavar="CHAR", help="Of a text table. Default: found from its head."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. Default: found from its head."),
    click.option("--encoding", metavar="NAME", help="Of a text file. Default: UTF-8, UTF-16 or Windows-1252."),
    click.option("--na-values", metavar="WORDS", help="The cells that mean missing. Default: those of pandas."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names. Default: found."),
)
source: Decorator = _stack(
    click.option("--sample", type=FILE, metavar="FILE", help="Rows that refine the input types, and are verified."),
    click.option("--calls", type=FILE, metavar="FILE", help="For a function of one request: its arguments, by row."),
    table,
    _list("--inputs", help="NAME, NAME[1,224,224,3] or NAME=float32[N,4]."),
    _list("--outputs", help="Outputs, or methods of an estimator."),
    click.option(
        "--labels", metavar="FILE", help="A saved LabelEncoder or list, or names with commas: the classes' names."
    ),
    click.option("--missing-string", metavar="TEXT", help='The string that means "missing". Default: the empty one.'),
    click.option("--sparse-input", is_flag=True, help="A zero means what an absent entry means to the model."),
    _list("--trust", metavar="MODULE", help="Let a pickle use this module."),
    click.option("--trust-all", is_flag=True, help="Let the model's file run any code."),
    click.option(
        "--import", "imports", type=FILE, metavar="FILE.py", multiple=True, help="Your own classes or converters."
    ),
    _list("--extra-opset", "--extra_opset", "extra_opset", metavar="DOMAIN:N", help="The version of another domain."),
)
expected: Decorator = click.option(
    "--expected", type=FILE, metavar="FILE", help="Answers that were recorded for the sample, to compare with."
)
source_python: Decorator = click.option(
    "--source-python",
    type=FILE,
    metavar="PYTHON",
    help="Run the source in this Python, with the release that saved it.",
)
report: Decorator = click.option(
    "--report", "page", type=FILE, metavar="FILE.html", help="Write a page about the comparison."
)
compilation: Decorator = _stack(
    click.option("--opset", type=int, metavar="N", help="7 to the newest that onnxruntime loads. Default: 21."),
    _list("--target", help="Runtimes that the file must run on: see `onnxhub targets`."),
    click.option(
        "--precision", type=click.Choice(["float32", "float16", "mixed_float16"]), help="Compute in narrower floats."
    ),
    click.option("--quantize", type=click.Choice(["int8"]), help="Give convolutions and large layers integer weights."),
    click.option("--max-loss", type=float, metavar="X", help="The most that less precision may cost, such as 0.01."),
    click.option(
        "--optimize-for",
        type=click.Choice(["latency", "throughput", "batches"]),
        help="For trees: one row at a time, batches on many threads, or large batches on each thread.",
    ),
    click.option("--pack-inputs", is_flag=True, help="Take a table as two inputs, numbers and strings."),
    click.option("--zipmap", is_flag=True, help="Give probabilities as one map per row."),
    _list("--rename-inputs", help="New names for all inputs, in order."),
    _list("--rename-outputs", help="New names for all outputs, in order."),
    _list("--inputs-as-nchw", help="Take these images channels first."),
    _list("--outputs-as-nchw", help="Give these images channels first."),
    click.option(
        "--verify/--no-verify", default=True, help="Compare the file's answers with the source's. Default: on."
    ),
    click.option("--require-verify", is_flag=True, help="Fail if the answers could not be compared."),
)


class WithPluginFlags(click.Command):
    """Asks the plugins for their flags only when this command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *own, help_flag = super().get_params(ctx)
        return [*own, *self._plugin_flags, help_flag]

    @functools.cached_property
    def _plugin_flags(self) -> list[click.Parameter]:
        from onnxhub.plugins.discovery import flags_of, plugins

        kinds: dict[str, dict[str, Any]] = {
            "text": {},
            "path": {"type": FILE},
            "int": {"type": int},
            "flag": {"is_flag": True, "default": None},
            "list": {"multiple": True, "callback": _joined},
        }
        taken = {flag for parameter in self.params for flag in (*parameter.opts, parameter.name)}
        flags: list[click.Parameter] = []
        for name, option in plugins().options().items():
            spellings = [flag for flag in flags_of(option) if flag not in taken]
            if spellings and name not in taken:
                flags.append(click.Option([*spellings, name], help=option.help, **kinds[option.kind]))
        return flags
