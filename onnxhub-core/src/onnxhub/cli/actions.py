"""What the commands do: each calls the library and prints its result.

The library is imported only after the arguments have been checked, so that a wrong one is refused at once.
"""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from onnxhub.cli.places import check_places, check_replaceable, check_streams, default_output, page_beside, variant_path
from onnxhub.cli.terminal import say, show
from onnxhub.errors import MismatchError, OnnxHubError, UsageError
from onnxhub.files import files_read, split_key, staged
from onnxhub.options import Options, TableFormat, make_options, split_list
from onnxhub.plugins.discovery import plugins
from onnxhub.report import size_text

if TYPE_CHECKING:
    from onnxhub.pipeline.conversion import Conversion
    from onnxhub.report import Report


def _request(models: Sequence[str], given: dict[str, Any]) -> tuple[list[str], Options]:
    """The path of the model, or of each in a chain, and the options."""
    in_flags = _paths_in_flags(given)
    paths = [*models, *in_flags]
    if not paths:
        raise UsageError("give one model: a file or folder, as in `onnxhub convert model.pkl`")
    if in_flags and len(paths) > 1:
        raise UsageError(f"give one model: {' and '.join(paths)} were given")
    return paths, make_options(given, plugins().options())


def _paths_in_flags(given: dict[str, Any]) -> list[str]:
    """A plugin's flag may stand for MODEL."""
    return [given[name] for name, option in plugins().options().items() if option.source and given.get(name)]


@contextlib.contextmanager
def _reporting(page: str | Path | None, title: str, file: Path) -> Iterator[Callable[[Report], None]]:
    """Gives a function that writes the page, and writes it for a failed comparison too."""

    def write(report: Report) -> None:
        if page:
            from onnxhub.cli.html_report import render

            with staged(Path(page)) as place:
                place.write_text(render(title, str(file), report), encoding="utf-8")

    try:
        yield write
    except MismatchError as error:
        write(error.report)
        raise


def convert(
    models: Sequence[str], output: str | None, sample: str | None, page: str | None, as_json: bool, **given: Any
) -> None:
    paths, options = _request(models, given)
    target = Path(output) if output else default_output([split_key(path)[0] for path in paths], options)
    check_places([target, page], files_read(paths, sample, options))
    from onnxhub.opsets.plan import make_plan
    from onnxhub.pipeline.conversion import convert_loaded
    from onnxhub.pipeline.load import load_model

    make_plan(options)  # a wrong request is refused before a long load
    loaded = load_model(paths, sample, options)
    variants = _variants(loaded.model, options)
    results: dict[Path, Conversion] = {}
    for suffix, changes in (variants or {"": {}}).items():
        file = variant_path(target, suffix, results)
        own_options = dataclasses.replace(options, plugin={**options.plugin, **changes})
        own_page = page_beside(page, target, file)
        check_places([file, own_page], loaded.files)
        with _reporting(own_page, loaded.title, file) as write_page:
            results[file] = convert_loaded(loaded, own_options, timed=bool(page))
            write_page(results[file].report)

    # No file is written until all have been verified.
    for file in results:
        if file != target or not output:
            check_replaceable(file, loaded.source_file)
    for file, result in results.items():
        result.save(file)
    data = [{"file": str(file), "bytes": file.stat().st_size, **r.report.as_dict()} for file, r in results.items()]
    texts = [result.report.summary(f"{file}  {size_text(file.stat().st_size)}, ") for file, result in results.items()]
    show(as_json, data if variants else data[0], "\n".join(texts))
    if any(result.report.partial for result in results.values()):
        raise click.exceptions.Exit(1)


def _variants(model: object, options: Options) -> Mapping[str, Mapping[str, object]] | None:
    """If a plugin wants several files written: the suffix of each, and the plugin options that make it."""
    answers = plugins().ask("onnxhub_variants", model=model, options=options)
    return next((variants for _, variants in answers), None)


def inspect(models: Sequence[str], sample: str | None, as_json: bool, **given: Any) -> None:
    from onnxhub.api.inspect import inspect_model
    from onnxhub.report import as_data

    paths, options = _request(models, given)
    found = inspect_model(paths, sample, options)
    show(as_json, as_data(found), found.text())
    if not found.opsets:
        raise click.exceptions.Exit(1)


def verify(paths: Sequence[str], sample: str | None, page: str | None, as_json: bool, **given: Any) -> None:
    *models, file = paths
    if not (models or _paths_in_flags(given)):
        raise UsageError("give the model and the ONNX file, as in `onnxhub verify model.pkl model.onnx`")
    sources, options = _request(models, given)
    check_places([page], [*files_read(sources, sample, options), file])
    from onnxhub.api.verify import verify_file

    with _reporting(page, Path(sources[-1]).name, Path(file)) as write_page:
        report = verify_file(sources, Path(file), sample, options, timed=bool(page))
        write_page(report)
    show(as_json, {"file": file, **report.as_dict()}, report.summary(f"{file}  "))


def run(
    file: str, data: str, output: str | None, keep: Sequence[str], escape: bool, as_json: bool, **given: Any
) -> None:
    table_format = TableFormat.of(given)
    check_places([output], [file] if data == "-" else [file, data])
    if data == "-" and sys.stdin.isatty():
        raise UsageError("give a table, as in `onnxhub run model.onnx rows.csv`, or pipe one in")
    path = Path(output) if output else None
    check_streams(path, data)
    from onnxhub.data.writers import writer_for
    from onnxhub.process import collector_paused
    from onnxhub.serving.scoring import Scorer

    scorer = Scorer(file)
    check_places([output], [Path(file).parent / name for name in scorer.file.weight_files])
    # Rows hold no cycles, and the collector would take a third of the time.
    with _output_stream(path) as stream, collector_paused():
        writer = writer_for(stream, path, as_json=as_json, escape=escape)
        for scores in scorer.score(data, split_list(",".join(keep)), table_format):
            writer.write(scores)
        notes = writer.finish()
    for note in (*scorer.notes.lines(), *notes):
        say(f"note: {note}", error=True)


@contextlib.contextmanager
def _output_stream(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with staged(path) as place, place.open("wb") as stream:
        yield stream


def package(file: str, host: str, output: str | None, as_json: bool) -> None:
    from onnxhub.serving.packaging import write_package

    folder = Path(output) if output else Path(file).with_name(f"{Path(file).stem}-{host}")
    commands = write_package(Path(file), host, folder)
    text = "\n  ".join([f"wrote {folder}; to test it on the serving host, in that folder:", *commands])
    show(as_json, {"folder": str(folder), "next": commands}, text)


def serve(file: str, host: str, port: int, as_json: bool) -> None:
    if as_json:
        raise UsageError("serve prints no report, so it takes no --json")
    from onnxhub.serving import service

    service.serve(Path(file), host, port)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def list_plugins(as_json: bool) -> None:
    from onnxhub.plugins import install_hint

    found = []
    for plugin in plugins().found.values():
        count = plugin.count_converters()
        found.append(
            {
                "name": plugin.name,
                "package": plugin.package,
                "version": plugin.version,
                "converters": count,
                "state": plugin.fault or "ok",
            }
        )
    rows = [[str(item[key]) for key in ("name", "version", "converters", "state")] for item in found]
    empty = f"no plugin is installed; for scikit-learn: {install_hint('sklearn')}"
    show(as_json, found, _table([["name", "version", "converters", "state"], *rows]) if rows else empty)


def list_targets(as_json: bool) -> None:
    from onnxhub.targets.profiles import all_targets

    found = [
        {"name": t.name, "aliases": list(t.aliases), "description": t.description, "ceilings": dict(t.ceilings)}
        for t in all_targets()
    ]
    found.append(
        {
            "name": "onnxruntime:VERSION",
            "aliases": [],
            "description": "The ceilings and kernels of a release from 1.0 on",
            "ceilings": {},
        }
    )
    show(
        as_json,
        found,
        _table([[", ".join([str(item["name"]), *item["aliases"]]), str(item["description"])] for item in found]),
    )


def new_plugin(name: str, output: str | None, as_json: bool) -> None:
    from onnxhub.cli.scaffold import write_plugin

    folder, commands = write_plugin(name, Path(output) if output else None)
    show(
        as_json,
        {"folder": str(folder), "next": commands},
        "\n  ".join([f"wrote {folder}; to install and test it:", *commands]),
    )


def completion(group: click.Group, shell: str, as_json: bool) -> None:
    from click.shell_completion import get_completion_class

    if (kind := get_completion_class(shell)) is None:
        raise OnnxHubError(f"the installed click cannot complete in {shell}")
    script = kind(group, {}, "onnxhub", "_ONNXHUB_COMPLETE").source()
    show(as_json, {"script": script}, script)
