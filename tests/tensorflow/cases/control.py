"""Branches, loops and lists."""

import tensorflow as tf
from tensorflow.python.ops import list_ops

from tests.tensorflow.parity import (
    ANYTHING,
    SIGNED,
    case,
    floats,
    i32,
    raw,
)

X, CUBE = floats(4, 3), floats(4, 3, 2)


def loop(count, body, *state, loose=False):
    invariants = {"shape_invariants": [tf.TensorShape([]), *[tf.TensorShape(None)] * len(state)]} if loose else {}
    return tf.while_loop(lambda i, *_: i < count, lambda i, *s: (i + 1, *body(i, *s)), [0, *state], **invariants)[1:]


def length(x):
    return tf.shape(x)[0]


def written(x, place, size=None, **options):
    array = tf.TensorArray(x.dtype, length(x) if size is None else size, **options)
    return loop(length(x), lambda i, a: [a.write(place(i), x[i])], array)[0]


def kept_rows(x):
    def body(i, kept):
        return [tf.cond(x[i, 0] > 0, lambda: kept.write(kept.size(), x[i]), lambda: kept)]

    return loop(length(x), body, tf.TensorArray(x.dtype, 0, dynamic_size=True))[0].stack()


def twice(x):
    holds = x[0, 0] < 9
    y = tf.cond(holds, lambda: x * 3, lambda: x)
    return tf.cond(holds, lambda: tf.cond(holds, lambda: y + 1, lambda: y), lambda: x)


def triangle(x):
    array = tf.TensorArray(x.dtype, length(x), infer_shape=False, clear_after_read=False)
    (array,) = loop(length(x), lambda i, a: [a.write(i, x[: (i * 2 + 1) % 4])], array)
    return array.concat(), array.read(2), array.read(1)


def reads_own_writes(x):
    array = tf.TensorArray(x.dtype, length(x) + 1, clear_after_read=False).write(0, x[0])
    return loop(length(x), lambda i, a: [a.write(i + 1, a.read(i) * x[i])], array)[0].stack()


def scattered(x):
    array = tf.TensorArray(x.dtype, length(x), clear_after_read=False).scatter([3, 0, 2, 1], x)
    parts = tf.TensorArray(x.dtype, 3, infer_shape=False, clear_after_read=False).split(x, [1, 0, 3])
    return array.gather([1, 3]), array.size(), parts.read(2), parts.concat()


def stack_machine(x):
    (stack,) = loop(
        length(x),
        lambda i, s: [raw.TensorListPushBack(input_handle=s, tensor=x[i])],
        list_ops.empty_tensor_list(None, x.dtype),
    )
    rest, top = list_ops.tensor_list_pop_back(stack, x.dtype)
    resized = [raw.TensorListResize(input_handle=rest, size=size) for size in (1, 6)]
    return top, list_ops.tensor_list_length(rest), [list_ops.tensor_list_stack(r, x.dtype) for r in resized]


def fresh_lists(x):
    inputs = {"tensor": x, "indices": [5, 0, 2, 1], "element_shape": -1}
    lists = raw.TensorListScatter(**inputs), raw.TensorListScatterV2(**inputs, num_elements=8)
    blank = list_ops.tensor_list_reserve(tf.shape(x), 2, x.dtype)
    joined = raw.TensorListConcat(input_handle=list_ops.tensor_list_from_tensor(x, None), element_dtype=x.dtype)
    return [list_ops.tensor_list_stack(tensors, x.dtype) for tensors in (*lists, blank)], joined


# These also run as TF1 graphs, where they are frames and TensorArrays.
BOTH = {
    "cond": case(
        lambda x: [tf.cond(c, lambda: (x + 1, x[0]), lambda: (x * 2, x[1])) for c in (x[0, 0] > 9, x[0, 0] < 9)], X
    ),
    "cond of constants": case(lambda x: tf.cond(x[0, 0] > 9, lambda: tf.constant(1), lambda: tf.constant(2)), X),
    "cond that guards a fault": case(
        lambda x: tf.cond(length(x) > 9, lambda: tf.gather(x, length(x) * 2), lambda: x[0]), X
    ),
    "conds in a row on one predicate": case(twice, X),
    "case": case(lambda x: tf.case([(x[0, 0] > 9, lambda: x), (x[0, 0] > -9, lambda: -x)], lambda: x * 2), X),
    "while": case(lambda x: loop(3, lambda i, a, b: (b * x, a + 1), x, x), X, types=SIGNED),
    "while that never runs": case(lambda x: loop(length(x) - 9, lambda i, a: [a * 2], x), X),
    "while on values": case(lambda x: tf.while_loop(lambda a: tf.reduce_max(a) < 99, lambda a: [a * 2], [x]), X),
    "while that grows": case(lambda x: loop(3, lambda i, a: [tf.concat([a, x], 0)], x, loose=True), X),
    "while with a limit": case(
        lambda x: tf.while_loop(lambda a: a[0, 0] < 1e9, lambda a: [a + 1], [x], maximum_iterations=4), X
    ),
    "nested loops": case(lambda x: loop(3, lambda i, a: loop(i + 1, lambda j, b: [b + x[j]], a), x), X),
    "loop in a branch": case(lambda x: tf.cond(x[0, 0] < 9, lambda: loop(2, lambda i, a: [a * x], x)[0], lambda: x), X),
    "map": case(lambda x: tf.map_fn(lambda row: tf.map_fn(lambda item: item[::-1], row), x), CUBE, types=ANYTHING),
    "scan": case(lambda x: [tf.scan(lambda a, b: a / 2 + b, x, reverse=r) for r in (False, True)], CUBE),
    "fold": case(lambda x: tf.foldr(lambda a, b: a / 2 + b, x), CUBE),
    "array written backwards": case(lambda x: written(x, lambda i: length(x) - 1 - i).stack(), CUBE, types=ANYTHING),
    "array with holes": case(lambda x: written(x, lambda i: i * 2, 9, element_shape=[3]).stack(), X),
    "array longer than the loop": case(lambda x: written(x, lambda i: i, 6, element_shape=[3]).stack(), X),
    "array that grows": case(lambda x: written(x, lambda i: i, 0, dynamic_size=True).stack(), X),
    "array written in a branch": case(kept_rows, X),
    "array of several shapes": case(triangle, X),
    "array that is read back": case(reads_own_writes, X),
    "array scattered and split": case(scattered, X),
}

CASES = {
    **BOTH,
    "switch_case": case(
        lambda x, at: [tf.switch_case(at[i], [lambda k=k: x * k for k in range(5)]) for i in range(4)],
        X,
        i32([0, 3, -1, 7]),
    ),
    "branches of different ranks": case(lambda x: tf.cond(x[0, 0] > 9, lambda: x, lambda: x[0]), X),
    "complex loop": case(lambda x: loop(2, lambda i, z: [z * z], tf.complex(x, -x / 2)), X),
    "list as a stack": case(stack_machine, X),
    "fresh lists": case(fresh_lists, CUBE),
}
