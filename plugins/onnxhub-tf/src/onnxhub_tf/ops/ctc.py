"""Connectionist temporal classification: the loss, and the two decoders."""

import math

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub_tf.ops.operands import arange, filled, long, move_axis, reshape, size, sizes, summed
from onnxhub_tf.ops.reductions import log_add
from onnxhub_tf.ops.sparse import packed_left, sparse_to_dense
from onnxhub_tf.ops.table import converts

NEVER = -math.inf
# An odd factor that spreads a prefix's labels over all 64 bits of its name.
_MIXER = 0x9E3779B97F4A7C15 - 2**64


def _shifted(x: Value, by: int, filler: float) -> Value:
    """The columns moved to the right, or to the left if `by` is negative."""
    padded = x.op.Pad(x, [0, max(by, 0), 0, max(-by, 0)], filler)
    return (padded[:, :-by] if by > 0 else padded[:, -by:]).refine(x.shape)


def _is_repeat(labels: Value) -> Value:
    return labels.op.Equal(labels, _shifted(labels, 1, -1))


def _states(op: Builder, labels: Value, kept: Value, blank: Value) -> Value:
    """Each row's kept labels with a blank around each, then blanks up to the longest row."""
    indices, values, shape = packed_left(op, labels, kept)
    return sparse_to_dense(op, indices * [1, 2] + [0, 1], shape * [1, 2] + [0, 1], values, blank)


@converts("CTCLoss")
def ctc_loss(
    op: Builder,
    x: Value,
    indices: Value,
    values: Value,
    lengths: Value,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> list[Value]:
    """By the forward and backward variables of Graves. The second result is the gradient."""
    (time, batch, classes), lengths = sizes(x), long(lengths)[:, None]
    blank = op.constant(classes - 1, np.int64)
    widest = op.ReduceMax(op.Concat(indices[:, 1], [0], axis=0)) + 1
    labels = sparse_to_dense(op, indices, op.vector(batch, widest), long(values), op.constant(-1))
    fits = summed(long(labels >= 0), [1], keep=True) <= lengths
    if not ignore_longer_outputs_than_inputs:
        op.require(fits, "a row has more labels than steps")
    kept = (labels >= 0) & (labels < blank)
    kept = kept & ~_is_repeat(labels) if preprocess_collapse_repeated else kept
    states, last = _states(op, labels, kept, blank), summed(long(kept), [1], keep=True) * 2
    place, is_blank = arange(op, size(states, 1)), op.Equal(states, blank)
    may_skip = ~is_blank & ~op.Equal(states, _shifted(states, 2, -1)) if ctc_merge_repeated else ~is_blank
    logs = op.LogSoftmax(x.astype(np.float64), axis=2)
    spread = op.Expand(states, op.vector(time, 1, 1))
    emitted = op.GatherElements(logs, spread, axis=2)

    def stay(scores: Value) -> Value:
        return scores if ctc_merge_repeated else op.Where(is_blank, scores, NEVER)

    def forward(t: Value, alpha: Value) -> Step:
        skip = op.Where(may_skip, _shifted(alpha, 2, NEVER), NEVER)
        moved = log_add(log_add(stay(alpha), _shifted(alpha, 1, NEVER)), skip) + emitted[t]
        alpha = op.Where(t < lengths, moved, alpha)
        return Step([alpha], [alpha])

    def backward(turn: Value, beta: Value) -> Step:
        t = time - 1 - turn
        ahead = beta + emitted[t]
        skip = _shifted(op.Where(may_skip, ahead, NEVER), -2, NEVER)
        moved = log_add(log_add(stay(ahead), _shifted(ahead, -1, NEVER)), skip)
        return Step([op.Where(t < lengths, moved, beta)], [beta])

    zeros = op.full(op.Shape(states), 0, np.float64)
    start, end = (op.Where(wanted, zeros, NEVER) for wanted in (place < 1, (place >= last - 1) & (place <= last)))
    alpha, alphas = op.loop(forward, [start], trips=time, keeps_shape=True)
    betas = op.loop(backward, [end], trips=time, keeps_shape=True)[1][::-1]
    ends = op.GatherElements(_shifted(alpha, 1, NEVER), last, axis=1), op.GatherElements(alpha, last, axis=1)
    total, counts = log_add(*ends), fits & (lengths > 0)
    shares = op.Where(total > NEVER, op.Exp(alphas + betas - total), 0)
    gradient = op.ScatterElements(op.Exp(logs), spread, -shares, axis=2, reduction="add")
    gradient = op.Where(counts & (arange(op, time)[:, None, None] < lengths), gradient, 0)
    return [op.Where(counts, -total, 0)[:, 0].astype(x.dtype), gradient.astype(x.dtype)]


@converts("CTCLossV2")
def cudnn_loss(op: Builder, x: Value, indices: Value, values: Value, lengths: Value) -> list[Value]:
    """Here the blank is the first class."""
    loss, gradient = ctc_loss(
        op,
        op.Concat(x[..., 1:], x[..., :1], axis=2),
        indices,
        values - 1,
        lengths,
        preprocess_collapse_repeated=False,
        ctc_merge_repeated=True,
        ignore_longer_outputs_than_inputs=False,
    )
    return [loss, op.Concat(gradient[..., -1:], gradient[..., :-1], axis=2)]


@converts("CTCGreedyDecoder")
def greedy_decoder(op: Builder, x: Value, lengths: Value, *, merge_repeated: bool, blank_index: int) -> list[Value]:
    time, _, classes = sizes(x)
    scores = move_axis(x, 0, 1)
    best, is_running = op.ArgMax(scores, axis=2, keepdims=0), arange(op, time) < long(lengths)[:, None]
    kept = is_running & ~op.Equal(best, blank_index if blank_index >= 0 else classes + blank_index)
    cost = -summed(op.Where(is_running, op.ReduceMax(scores, [2], keepdims=0), 0), [1], keep=True)
    return [*packed_left(op, best, kept & ~_is_repeat(best) if merge_repeated else kept), cost]


def _count(flags: Value) -> Value:
    return summed(flags.astype(np.float32), [-1])


def _rows_at(x: Value, places: Value) -> Value:
    return x.op.GatherND(x, places[:, :, None], batch_dims=1)


def _may_grow(op: Builder, totals: Value, children: Value, parent: Value, label: Value, width: int) -> Value:
    """TensorFlow grows its prefixes best first, and each new one pushes the worst out of the beam. A prefix that is
    out by the time that its parent would grow it anew grows no more, however good its own children would be."""
    place, bar = np.arange(width), totals[:, :, None]
    best = op.TopK(children, op.vector(op.Min(op.size(children, 2), width)))
    siblings = (_rows_at(children, parent) > bar) & (arange(op, size(children, 2)) < label[:, :, None])
    earlier = op.Where(place < parent[:, :, None], _count(best[:, None] > bar[..., None]), 0)
    pushes = op.Where(op.Equal(place, parent[:, :, None]), _count(siblings)[:, :, None], earlier)
    ahead, is_exposed = _count(totals[:, None] > bar), (parent >= 0) & (parent < place)

    def settle(_: Value, grows: Value) -> Step:
        is_out = ahead + summed(op.Where(grows[:, None], pushes, 0), [2]) >= width
        still = ~(is_exposed & is_out & op.GatherElements(grows, parent, axis=1))
        return Step([still], condition=summed(_count(op.Xor(still, grows))) > 0)

    return op.loop(settle, [filled(is_exposed, True)], trips=width, keeps_shape=True)[0]


@converts("CTCBeamSearchDecoder")
def beam_search(
    op: Builder, x: Value, lengths: Value, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Value]:
    """Each prefix in the beam has a hash as its name, and its labels at the steps that added them."""
    time, batch, classes = sizes(x)
    logs, letters = op.LogSoftmax(x, axis=2), arange(op, classes - 1)

    def turn(t: Value, *state: Value) -> Step:
        by_blank, by_label, label, name, parent_name, paths = state
        total, step = log_add(by_blank, by_label), logs[t]
        is_parent = op.Equal(parent_name[:, :, None], name[:, None]) & (total > NEVER)[:, None]
        found = op.ArgMax(is_parent.astype(np.int32), axis=2, keepdims=0)
        parent = op.Where((_count(is_parent) > 0) & (total > NEVER), found, -1)
        is_same = op.Equal(label[:, :, None], letters)
        children = op.Where(is_same, by_blank[:, :, None], total[:, :, None]) + step[:, None, :-1]
        # A child that is in the beam already joins its own entry.
        inherited = op.GatherElements(_rows_at(children, parent), label[:, :, None], axis=2)[:, :, 0]
        by_label = log_add(by_label + op.GatherElements(step, label, axis=1), op.Where(parent >= 0, inherited, NEVER))
        by_blank = total + step[:, -1:]
        claims = op.Equal(parent[:, None], np.arange(beam_width)[:, None]).astype(np.float32)
        children = op.Where(claims @ is_same.astype(np.float32) > 0, NEVER, children)
        total = log_add(by_blank, by_label)
        children = op.Where(_may_grow(op, total, children, parent, label, beam_width)[:, :, None], children, NEVER)

        candidates = op.Concat(total, reshape(children, [batch, (classes - 1) * beam_width]), axis=1)
        scores, chosen = op.node("TopK", candidates, [beam_width])
        is_new, child = chosen >= beam_width, op.Max(chosen - beam_width, 0)
        source, letter = op.Where(is_new, child / (classes - 1), chosen), op.Mod(child, classes - 1)
        old = [op.GatherElements(part, source, axis=1) for part in (by_blank, by_label, label, name, parent_name)]
        new = [NEVER, scores, letter, (old[3] + letter + 1) * _MIXER + old[3] / 2**29, old[3]]
        is_written = is_new & ~op.Equal(letter, old[2]) if merge_repeated else is_new
        is_now = is_written[:, :, None] & op.Equal(arange(op, time), t)
        after = [op.Where(is_new, a, b) for a, b in zip(new, old, strict=True)]
        is_running = t < long(lengths)[:, None]
        kept = [op.Where(is_running, a, b) for a, b in zip(after, state, strict=False)]
        written = op.Where(is_now, letter[:, :, None], _rows_at(paths, source))
        return Step([*kept, op.Where(is_running[:, :, None], written, paths)])

    never, unset = op.full([batch, beam_width], NEVER, x.dtype), op.full([batch, beam_width], -1, np.int64)
    start = [op.Where(np.arange(beam_width) == 0, 0, never), never, unset, unset * 0, unset]
    blank_paths = op.full([batch, beam_width, time], -1, np.int64)
    by_blank, by_label, *_, paths = op.loop(turn, [*start, blank_paths], trips=time, keeps_shape=True)
    scores = log_add(by_blank, by_label)[:, :top_paths]
    op.require(~(scores <= NEVER), "the beam holds fewer paths than top_paths")
    decoded = [packed_left(op, paths[:, rank], paths[:, rank] >= 0) for rank in range(top_paths)]
    return [*(part for parts in zip(*decoded, strict=True) for part in parts), scores]
