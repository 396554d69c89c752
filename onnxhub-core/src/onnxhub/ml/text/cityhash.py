"""CityHash64 in its first version, which CatBoost keeps, in integer arithmetic."""

import numpy as np

from onnxhub.ir import Builder, Step, Value
from onnxhub.ml.text.farmhash import K0, K1, K2, Fetch, word_reader
from onnxhub.ml.text.words import LOW, masked, mixed, rotated, xor

_K3 = 0xC949D7C7509E6557 - 2**64
_PAIR_FACTOR = 0x9DDFEA08EB382D69 - 2**64
_BLOCK = 64


def cityhash64(texts: Value) -> Value:
    """The hash of each string's UTF-8 bytes, as uint64 `[N]`."""
    op = texts.op
    fetch, length = word_reader(op, texts)
    result = op.constant(K2)
    for shortest, hashes in (
        (1, _up_to_3(fetch, length)),
        (4, _up_to_8(fetch, length)),
        (9, _up_to_16(op, fetch, length)),
        (17, _up_to_32(fetch, length)),
        (33, _up_to_64(fetch, length)),
        (65, _longer(op, fetch, length)),
    ):
        result = op.Where(length < shortest, result, hashes)
    return result.astype(np.uint64)


def _of_pair(low: Value, high: Value) -> Value:
    return mixed(xor(high, mixed(xor(low, high) * _PAIR_FACTOR)) * _PAIR_FACTOR) * _PAIR_FACTOR


def _up_to_3(fetch: Fetch, length: Value) -> Value:
    first, middle, last = (masked(word, 0xFF) for word in (fetch(0), fetch(length / 2), fetch(length - 1)))
    return mixed(xor((first + middle * 256) * K2, (length + last * 4) * _K3)) * K2


def _up_to_8(fetch: Fetch, length: Value) -> Value:
    return _of_pair(length + masked(fetch(0), LOW) * 8, masked(fetch(length - 4), LOW))


def _up_to_16(op: Builder, fetch: Fetch, length: Value) -> Value:
    last = fetch(length - 8)
    word, turn = (last + length).astype(np.uint64), op.Clip(length, 9, 16)
    low = op.BitShift(word, turn.astype(np.uint64), direction="RIGHT").astype(np.int64)
    high = op.BitShift(word, (64 - turn).astype(np.uint64), direction="LEFT").astype(np.int64)
    return xor(_of_pair(fetch(0), low + high), last)


def _up_to_32(fetch: Fetch, length: Value) -> Value:
    first, second = fetch(0) * K1, fetch(8)
    next_to_last, last = fetch(length - 16) * K0, fetch(length - 8) * K2
    low = rotated(first - second, 43) + rotated(last, 30) + next_to_last
    return _of_pair(low, first + rotated(xor(second, _K3), 20) - last + length)


def _up_to_64(fetch: Fetch, length: Value) -> Value:
    def half(seed: Value, second: Value, third: Value, fourth: Value) -> tuple[Value, Value]:
        total = seed + second + third
        turned = rotated(seed + fourth, 52) + rotated(seed, 37) + rotated(seed + second, 7) + rotated(total, 31)
        return total + fourth, turned

    head_sum, head_turned = half(fetch(0) + (length + fetch(length - 16)) * K0, fetch(8), fetch(16), fetch(24))
    tail_words = (fetch(length - back) for back in (24, 16, 8))
    tail_sum, tail_turned = half(fetch(16) + fetch(length - 32), *tail_words)
    both = mixed((head_sum + tail_turned) * K2 + (tail_sum + head_turned) * K0)
    return mixed(both * K0 + head_turned) * K2


def _of_32_bytes(fetch: Fetch, start: Value, seed: Value, other_seed: Value | int) -> list[Value]:
    first, second, third, fourth = (fetch(start + offset) for offset in (0, 8, 16, 24))
    opening = seed + first
    total = opening + second + third
    return [total + fourth, rotated(opening + other_seed + fourth, 21) + rotated(total, 44) + opening]


def _longer(op: Builder, fetch: Fetch, length: Value) -> Value:
    """The last 64 bytes seed a state of seven words, which then takes in the string block by block."""
    blocks = (length - 1) / _BLOCK

    def turn(block: Value, *state: Value) -> Step:
        x, y, z, v0, v1, w0, w1 = state
        start = block * _BLOCK
        x = xor(rotated(x + y + v0 + fetch(start + 16), 37) * K1, w1)
        y = xor(rotated(y + v1 + fetch(start + 48), 42) * K1, v0)
        z = rotated(xor(z, w0), 33)
        front, back = _of_32_bytes(fetch, start, v1 * K1, x + w0), _of_32_bytes(fetch, start + 32, z + w1, y)
        pairs = zip([z, y, x, *front, *back], state, strict=True)
        return Step([op.Where(block < blocks, new, old) for new, old in pairs])

    y = xor(fetch(length - 16), K1)
    front, back = _of_32_bytes(fetch, length - 64, length, y), _of_32_bytes(fetch, length - 32, length * K1, K0)
    z = xor(fetch(length - 56), K0) + mixed(front[1]) * K1
    state = [rotated(z + fetch(0), 39) * K1, rotated(y, 33) * K1, z, *front, *back]
    most = op.ReduceMax(op.Concat(blocks, [0], axis=0))
    x, y, z, v0, v1, w0, w1 = op.loop(turn, state, trips=most, keeps_shape=True)
    return _of_pair(_of_pair(v0, w0) + mixed(y) * K1 + z, _of_pair(v1, w1) + x)
