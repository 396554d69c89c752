"""Each command's name, flags and help. The work is in `actions`."""

from __future__ import annotations

from typing import Any

import click

from onnxhub.cli import flags
from onnxhub.cli.flags import FILE, WithPluginFlags


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="onnxhub-core", prog_name="onnxhub")
def main() -> None:
    """Turns a trained model into one ONNX file that gives the same answers, and shows that it does.

    Exit status: 0 done, 1 refused, 2 wrong usage, 3 the answers differ.
    """


def _perform(action: str, *, verbose: bool, debug: bool, **given: Any) -> None:
    from onnxhub.cli.terminal import session

    with session(verbose, debug, given["as_json"]):
        from onnxhub.cli import actions

        getattr(actions, action)(**given)


@main.command(cls=WithPluginFlags)
@click.argument("models", metavar="MODEL...", type=FILE, nargs=-1)
@click.option("-o", "--output", type=FILE, metavar="OUT.onnx", help="Default: named after the model, and beside it.")
@flags.source
@flags.compilation
@flags.expected
@flags.source_python
@flags.report
@flags.common
def convert(**given: Any) -> None:
    """Convert MODEL, compare the answers, and write the ONNX file.

    Several models are a chain. FILE:KEY is an item of a pickled dict or tuple, and FILE.py:NAME a function.
    """
    _perform("convert", **given)


@main.command(cls=WithPluginFlags)
@click.argument("models", metavar="MODEL...", type=FILE, nargs=-1)
@flags.source
@flags.common
def inspect(**given: Any) -> None:
    """Show MODEL's operators, what is unsupported, and the opsets in reach."""
    _perform("inspect", **given)


@main.command(cls=WithPluginFlags)
@click.argument("paths", metavar="MODEL FILE.onnx", type=FILE, nargs=-1, required=True)
@flags.source
@flags.expected
@flags.source_python
@flags.report
@flags.common
def verify(**given: Any) -> None:
    """Compare the answers of MODEL and any ONNX file."""
    _perform("verify", **given)


@main.command()
@click.argument("file", metavar="FILE.onnx", type=FILE)
@click.argument("data", type=click.Path(path_type=str, allow_dash=True), default="-")
@click.option("-o", "--output", type=FILE, metavar="OUT", help="A .csv, .tsv, .jsonl or .parquet file to write.")
@click.option("--keep", metavar="COLUMNS", multiple=True, help="Columns of DATA to carry through, such as an id.")
@click.option("--escape/--no-escape", default=True, help="Keep spreadsheets from evaluating CSV cells. Default: on.")
@flags.table
@flags.common
def run(**given: Any) -> None:
    """Score the table DATA, or the standard input, with an ONNX file, and print CSV."""
    _perform("run", **given)


@main.command()
@click.argument("file", metavar="FILE.onnx", type=FILE)
@click.option("--for", "host", type=click.Choice(["python", "node", "http", "triton", "mlflow"]), required=True)
@click.option("-o", "--output", type=FILE, metavar="FOLDER", help="Default: FILE-HOST, beside the file.")
@flags.common
def package(**given: Any) -> None:
    """Write a folder that serves an ONNX file, with a self-test."""
    _perform("package", **given)


@main.command()
@click.argument("file", metavar="FILE.onnx", type=FILE)
@click.option("--host", default="127.0.0.1", help="The address to listen on. Default: loopback.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="Default: 8000. With 0, any that is free.")
@flags.common
def serve(**given: Any) -> None:
    """Serve an ONNX file over HTTP: POST /predict takes a record or a list of them."""
    _perform("serve", **given)


@main.command()
@flags.common
def plugins(**given: Any) -> None:
    """List each plugin's name, version, state and converter count."""
    _perform("list_plugins", **given)


@main.command()
@flags.common
def targets(**given: Any) -> None:
    """List the runtimes that --target can name."""
    _perform("list_targets", **given)


@main.command("new-plugin")
@click.argument("name")
@click.option("-o", "--output", type=FILE, metavar="FOLDER", help="Default: onnxhub-NAME.")
@flags.common
def new_plugin(**given: Any) -> None:
    """Write a plugin package to start from."""
    _perform("new_plugin", **given)


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@flags.common
def completion(**given: Any) -> None:
    """Print the script that completes commands in SHELL."""
    _perform("completion", group=main, **given)
