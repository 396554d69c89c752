"""Strings and lookup tables."""

import functools

import numpy as np
import tensorflow as tf

from tests.tensorflow.parity import (
    case,
    f32,
    floats,
    i32,
    i64,
    raw,
    texts,
)

LINES = texts(["The Cat,, sat", "", " a\tdog\n ran,", "ÉΣ straße 😀!", ",", "x"])
GRID = LINES.reshape(2, 3)
EXTENSIONS = {"extra_opset": "ai.onnx.contrib:1"}


@functools.cache
def tables():
    with tf.init_scope():
        words = tf.lookup.KeyValueTensorInitializer([b"\xff", b"x", b"", b","], i64([4, 5, 6, 7]))
        numbers = tf.lookup.KeyValueTensorInitializer(i32([3, -1]), ["three", "é"])
        rows = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
        rows.insert(["x", ","], floats(2, 2))
        dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, empty_key=0, deleted_key=-1)
        dense.insert(i64([3, 8]), [0.5, 2.0])
        static = [tf.lookup.StaticHashTable(words, -1), tf.lookup.StaticHashTable(numbers, "?")]
        return [*static, rows, dense, tf.lookup.StaticVocabularyTable(words, 5)]


CASES = {
    "case": case(lambda x: [f(x, e) for f in (tf.strings.lower, tf.strings.upper) for e in ("", "utf-8")], GRID),
    "StringJoin": case(lambda x: [tf.strings.join([x, "é", x], "-"), x + x], GRID),
    "ReduceJoin": case(
        lambda x: [
            tf.strings.reduce_join(x, a, keep, "|")
            for a, keep in ((1, True), (0, False), ([0, 1], False), (None, False))
        ],
        GRID,
    ),
    "UnsortedSegmentJoin": case(lambda x: tf.strings.unsorted_segment_join(x, [2, 0, 2], 4, "|"), LINES.reshape(3, 2)),
    "StringLength": case(lambda x: [tf.strings.length(x, unit) for unit in ("BYTE", "UTF8_CHAR")], GRID),
    "Substr": case(
        lambda x: [
            tf.strings.substr(x, 0, 2, "UTF8_CHAR"),
            tf.strings.substr(x + "ab", -2, 9),
            tf.strings.substr(x[2], [1, 3], [-1, 2]),
        ],
        LINES,
    ),
    "StringStrip": case(tf.strings.strip, GRID),
    "StringSplitV2": case(lambda x: [tf.strings.split(x, *how) for how in ((), (",",), (",", 1), (", ",))], LINES),
    "split of nothing": case(
        lambda x: [tf.strings.split(x), tf.strings.split(x, ","), tf.strings.split(x[:0])], texts(["", ""])
    ),
    "StringSplit": case(
        lambda x: [raw.StringSplit(input=x, delimiter=", ", skip_empty=s) for s in (False, True)], LINES
    ),
    "bytes_split": case(tf.strings.bytes_split, LINES[:3]),
    "UnicodeDecode": case(
        lambda x: [
            tf.strings.unicode_decode_with_offsets(x, "UTF-8"),
            *(tf.strings.unicode_decode(x, "UTF-8", errors, 63, True) for errors in ("replace", "ignore")),
            tf.strings.unicode_split(x + "€\0", "UTF-8"),
        ],
        LINES,
    ),
    "UnicodeEncode": case(
        lambda x: [tf.strings.unicode_encode(x, "UTF-8", errors, 0xE9) for errors in ("replace", "ignore")],
        i32(
            [
                [0x41, 0x7F, 0x80, 0x7FF],
                [0x800, 0xFFFD, 0x10000, 0x10FFFD],
                [-1, 0xD800, 0x110000, 0],
                [0xFDD0, 0xFFFE, 0x1FFFF, 9],
            ]
        ),
    ),
    "StringNGrams": case(lambda x: tf.strings.ngrams(tf.strings.split(x), [1, 3, 2], "_"), LINES),
    "regex match": case(
        lambda x: [tf.strings.regex_full_match(x, r"\w*|.*ß.*"), raw.RegexFullMatch(input=x, pattern=".*,")], GRID
    ),
    "punctuation": case(lambda x: tf.strings.regex_replace(x, r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']', ""), GRID),
    "regex replace with stock ops": case(
        lambda x: [
            tf.strings.regex_replace(x, pattern, rewrite, everywhere)
            for pattern, rewrite in [(r"(\w)a", r"<\10\0\\>"), (r"[[:punct:]]|\s+$", ""), ("a*", "-")]
            for everywhere in (False, True)
        ],
        GRID,
    ),
    "StringToNumber": case(
        lambda x, n: [tf.strings.to_number(x), tf.strings.to_number(x, tf.float64), tf.strings.to_number(n, tf.int64)],
        texts(["1.5", "-2e3", " 7 ", "inf", ".1"]),
        texts(["12", "-9007199254740993"]),
    ),
    "AsString": case(tf.strings.as_string, floats(9) * 100, types=("float32", "int32", "int64", "bool")),
    "AsString rounded": case(
        lambda x: [tf.strings.as_string(x, p) for p in (0, 2)],
        f32([0.5, 1.5, -0.001, 9.999, 0.125, np.nan, np.inf, -np.inf]),
    ),
    "hashes": case(
        lambda x: [
            *(tf.strings.to_hash_bucket_fast(x, count) for count in (77, 2**63 - 1)),
            tf.strings.to_hash_bucket(x, 2**63 - 1),
            tf.strings.to_hash_bucket_strong(x, 2**63 - 1, [133, -(2**40)]),
        ],
        texts(
            [*LINES, *("".join(LINES).replace("x", "\0€") * 6)[:140], *(("0123456789é" * 20)[:n] for n in range(200))]
        ),
    ),
    "SparseCross": case(
        lambda x, n: [
            tf.sparse.cross_hashed([tf.sparse.from_dense(n), x[:, :1], n], 77),
            tf.sparse.cross_hashed([n, n[:, 1:]], hash_key=5),
        ],
        GRID,
        i64([[3, 0, -(2**60)], [0, 0, 7]]),
    ),
    "regex replace": case(
        lambda x, p: (
            [tf.strings.regex_replace(x, r"(\w)a", r"<\1>", everywhere) for everywhere in (False, True)]
            + [tf.strings.regex_replace(x, p[0], "é")]
        ),
        GRID,
        texts([r"\s+"]),
        **EXTENSIONS,
    ),
    "table of strings": case(lambda x: [tables()[0][x], tables()[0].size(), tables()[2][x]], GRID),
    "table of numbers": case(
        lambda x: [tables()[1][x], tables()[3][tf.cast(x[0] + 5, tf.int64)]], i32([[3, -2], [-1, 8]])
    ),
    "table with defaults by key": case(lambda x, d: tables()[2].lookup(x, d), LINES, floats(6, 2)),
    "table with hashed buckets": case(lambda x: tables()[4][x], GRID),
}
