"""Holds a graph to the source model, on the sample and on probes."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import onnx_ir as ir

from onnxhub.data.clock import read_clock
from onnxhub.errors import UsageError
from onnxhub.ir.graphs import all_nodes
from onnxhub.ir.types import FLOAT32, DType
from onnxhub.ir.writer import RANDOM_OPS
from onnxhub.program.program import exported, lowered_for_this_runtime
from onnxhub.program.source import SourceGraph
from onnxhub.report import Verification
from onnxhub.runtime.session import Session
from onnxhub.verify.batches import Batch, Feeds, Side, count_rows, in_parts, rows_at_once
from onnxhub.verify.by_row import RowByRowTest
from onnxhub.verify.clock import Stopwatch
from onnxhub.verify.comparison import coarsest, plain
from onnxhub.verify.diagnosis import first_divergence
from onnxhub.verify.differential import DifferentialTest, Mismatch
from onnxhub.verify.forest import Forest
from onnxhub.verify.hint_tracing import gather_hints
from onnxhub.verify.inner_values import InnerValues
from onnxhub.verify.probes import Probes
from onnxhub.verify.recorded import recorded_answers, rounding_of
from onnxhub.verify.sample_feeds import sample_feeds
from onnxhub.verify.schedule import ONE_ROW, Schedule, most_sample_rows
from onnxhub.verify.tree_paths import rows_along_paths
from onnxhub.verify.users_code import LineWatcher
from onnxhub.verify.verdict import verdict_of

_TABLE_BATCH_ROWS = 20_000
_DIAGNOSED_ROWS = 256


def _may_not_end(graph: ir.Graph) -> bool:
    """A loop with no limit, or a random draw, which a framework may repeat until it likes the result."""
    return any(
        node.op_type in RANDOM_OPS or (node.op_type == "Loop" and node.inputs[0] is None) for node in all_nodes(graph)
    )


class SourceCheck:
    """It reads the sample at once, so that a bad one is refused before a long compilation.

    With `timed`, latency is measured too. With `diagnose`, a mismatch is traced to an operator.
    """

    def __init__(self, source: SourceGraph, *, timed: bool = False, diagnose: bool = True) -> None:
        self.source = source
        self.context = source.context
        self.timed = timed
        self.diagnose = diagnose
        self.sample: Feeds | None = None
        self._hints = gather_hints(source.graph)
        if (sample := self.context.sample) is not None:
            self.sample = sample_feeds(self.context, source.graph)
            for note in sample.notes:
                self.context.notice(note)
        elif self.context.options.max_loss is not None:
            raise UsageError("--max-loss is measured on real rows: give some with --sample")
        elif self.context.options.expected is not None:
            raise UsageError("--expected holds the answers for a sample: give that too, with --sample")
        self.compared: list[Batch] = []
        """After `run`: the batches that both sides have answered."""
        self._missing_string = self.context.options.missing_string or ""
        self._rows_at_once = rows_at_once(source.graph)
        self._inner = InnerValues(source.graph, lambda graph: self.bounded(self.open(graph).run))

    @property
    def lifelike(self) -> list[Batch]:
        """The sample's batches, or else the first generated one."""
        return [batch for batch in self.compared if batch.sample_rows is not None] or self.compared[:1]

    def open(self, graph: ir.Graph) -> Session:
        """Loads an opset 21 graph."""
        return Session(exported(lowered_for_this_runtime(graph, self.context.options)))

    def bounded(self, graph: Side) -> Side:
        """The graph, run in bounded memory, and given the time if it reads the clock."""
        now = read_clock(self.context.interface.clocks)

        def run(feeds: Feeds) -> Mapping[str, object]:
            clock = {name: feeds.get(name, time) for name, time in now.items()}
            rows = {name: array for name, array in feeds.items() if name not in now}
            if not self.source.reference.tabular:
                return graph(rows | clock)
            return in_parts(lambda part: graph(part | clock), self._rows_at_once)(rows)

        return run

    def new_test(
        self, expected: Side, actual: Side, precisions: Mapping[str, DType], *, by_row: bool = False
    ) -> DifferentialTest:
        return (RowByRowTest if by_row else DifferentialTest)(
            expected,
            actual,
            precisions,
            self.source.reference.scores,
            doubted_rows=self._inner.doubted_rows(),
            missing_string=self._missing_string,
            most_probe_rows=self.context.most_probe_rows,
        )

    def run(self, graph: Side, precisions: Mapping[str, DType], *, file: Side) -> Verification:
        """`graph` is held to the source. `file` is what gets timed."""
        reference = self.source.reference
        forest = Forest.of(self.source.graph) if reference.tabular and reference.run else None
        test = self._test_against_source(graph, precisions)
        watcher = LineWatcher(
            self.context.code.functions.values() if self.context.options.source_python is None else ()
        )
        test.expected = watcher.watching(test.expected)
        test.expected_for_sample = test.expected_for_sample and watcher.watching(test.expected_for_sample)
        more = [sample_feeds(self.context, self.source.graph, other) for other in self.context.more_samples]
        self._schedule(test, forest).run(self.sample, more)
        self.compared = test.compared
        verification = verdict_of(test, self.source, self.sample)

        if test.mismatch and self.diagnose:
            self._name_culprit(test.mismatch, verification)
        if verification.status == "same" and forest:
            verification.leaves = forest.coverage(self._inner, [batch.feeds for batch in test.compared])
        if verification.status == "same":
            verification.code_lines = watcher.coverage
        watcher.stop()
        if verification.status != "not compared" and self.timed:
            timed = test.compared[:1] + [batch for batch in test.compared if batch.title == ONE_ROW]
            verification.latency = [test.latency(batch, file) for batch in timed]
        if verification.status != "different" and self.context.options.expected is not None:
            return self._with_recorded_answers(verification, graph, precisions)
        return verification

    def _test_against_source(self, graph: Side, precisions: Mapping[str, DType]) -> DifferentialTest:
        reference = self.source.reference
        if reference.run is None:  # the graph must still run
            return self.new_test(graph, graph, precisions)
        test = self.new_test(reference.run, graph, precisions, by_row=reference.by_row)
        test.expected_for_sample = reference.run_sample
        test.is_guard = reference.is_guard
        test.asks_file_first = self.context.code.has_open_loop
        test.probes_may_tie = bool(self.context.code.functions)
        test.tolerance = reference.tolerance
        if clocks := self.context.interface.clocks:
            stopwatch = Stopwatch(clocks)
            test.expected = stopwatch.timing(reference.run)
            test.actual = stopwatch.following(graph)
            if reference.run_sample:
                test.expected_for_sample = stopwatch.timing(reference.run_sample)
        return test

    def _schedule(self, test: DifferentialTest, forest: Forest | None) -> Schedule:
        tabular = self.source.reference.tabular
        probes = Probes(self.source.inputs, self._hints, tabular, self.context.interface)
        # Rows of a network may depend on each other, so both sides get the same small batches.
        batch_rows = _TABLE_BATCH_ROWS if tabular else max(self._rows_at_once, 16)
        paths = None if forest is None else functools.partial(rows_along_paths, forest, self._inner, probes)
        may_not_end = _may_not_end(self.source.graph)
        return Schedule(test, probes, batch_rows, paths, may_not_end, self.context.code, most_sample_rows(self.context))

    def _name_culprit(self, mismatch: Mismatch, verification: Verification) -> None:
        source = self.source
        if source.reference.steps is None:
            return
        feeds = mismatch.batch.feeds
        if source.reference.tabular and mismatch.rows is not None and len(mismatch.rows) == mismatch.batch.size:
            feeds = {name: array[mismatch.rows][:_DIAGNOSED_ROWS] for name, array in feeds.items()}
        culprit = first_divergence(
            self._inner, source.topology.operators, source.results, source.reference.steps, feeds, self._missing_string
        )
        if culprit is None:
            return
        verification.culprit = culprit.path
        verification.reason += f"\n  the first step that diverges is {culprit.path}"
        if culprit.title != culprit.path:
            verification.reason += f" ({culprit.title})"

    def _with_recorded_answers(self, found: Verification, graph: Side, precisions: Mapping[str, DType]) -> Verification:
        """They give the verdict if they differ, or if the source could not be run."""
        assert self.sample is not None
        has_fixed_batch = any(value.shape and isinstance(value.shape[0], int) for value in self.source.graph.inputs)
        first_rows = graph(self.sample if has_fixed_batch else {name: array[:1] for name, array in self.sample.items()})
        outputs = {name: plain(first_rows[name]) for name in precisions}
        classes = self.context.interface.classes or []
        count = count_rows(self.sample)
        answers = recorded_answers(self.context.options.expected, outputs, count, classes)

        # Nothing says in which precision they were computed or stored.
        test = self.new_test(graph, graph, {name: coarsest(precisions[name], FLOAT32) for name in answers})
        test.expected_for_sample = lambda rows: {name: array[rows] for name, array in answers.items()}
        test.slack = rounding_of(answers)
        test.tolerance = self.source.reference.tolerance
        self._schedule(test, None).run_sample(self.sample)
        recorded = verdict_of(test, self.source, self.sample, recorded=True)
        if recorded.status == "same" and found.status == "same":
            rows = min(count, most_sample_rows(self.context))
            self.context.notice(f"the file also gives the recorded {', '.join(answers)} on {rows:,} rows")
            return found
        return recorded
