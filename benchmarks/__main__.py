"""Prints a Markdown table. Each ratio is the rival's cost over ours."""

import tempfile
import warnings
from pathlib import Path

import click

from benchmarks import (
    classic,
    forests,
    growth,
    guards,
    handlers,
    less_precision,
    memory,
    networks,
    onnx_files,
    packed,
    photos,
    service,
    small,
    spark,
    symmetric_trees,
)
from benchmarks.contest import play

CONTESTS = [classic.forest, classic.xgboost, classic.shallow_xgboost, classic.one_hot, classic.tf_idf]
CONTESTS += [
    networks.resnet_keras,
    networks.resnet_saved_model,
    networks.mobilenet,
    networks.mobilenet_tflite,
    networks.masked_gru,
    spark.spark,
    symmetric_trees.catboost,
]
OTHERS = [small.small, guards.guards, less_precision.int8, memory.memory, memory.long_text, growth.growth]
OTHERS += [forests.batches, forests.compiled_trees, forests.forms, forests.contributions]
OTHERS += [packed.packed, handlers.handlers, photos.photos, service.service]
OTHERS += [onnx_files.onnx_networks, onnx_files.onnx_forests]
OTHERS += [growth.branches, growth.verification, growth.wide_table, growth.start_up]
PARTS = {part.__name__: part for part in (*CONTESTS, *OTHERS)}
TREES = (classic.forest, classic.xgboost)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(names):
    warnings.simplefilter("ignore")
    print("| Measure | Ours | Rival | Ratio |\n|---|--:|--:|--:|")
    for part in map(PARTS.get, names or PARTS):
        print(f"| **{part.__doc__}** | | | |", flush=True)
        with tempfile.TemporaryDirectory() as name:
            made = part(Path(name))
            for title, ours, rival in (
                play(made, Path(name), ["latency", "throughput"] * (part in TREES)) if part in CONTESTS else made
            ):
                print(f"| {title} | {ours:,.3g} | {rival:,.3g} | {rival / ours:.2f} |".replace("e+03", "k"), flush=True)


main()
