"""Seeded damage to a saved file, and what a reader owes it: a conversion or a clear refusal, never a crash.

Core reports a plugin's crash as an `OnnxHubError` too, so catching that class alone would take one for a refusal.
"""

import random

import onnxhub

TELLING_BYTES = b'0123456789-e \n=:"[{\0\1\x7f\xff'
"""Bytes that mean something in text, JSON and binary formats."""
_CRASH_MARKS = ("--debug", "failed with")


def is_refused(convert):
    """Calls `convert()`. Tells whether it refused, and fails the test if it crashed."""
    try:
        convert()
    except onnxhub.OnnxHubError as error:
        if any(mark in str(error) for mark in _CRASH_MARKS):
            raise AssertionError(f"a crash was reported in place of a refusal: {error}") from error
        return True
    return False


def mutants(original, count, *, alphabet=TELLING_BYTES, within=None, seed=0):
    """Copies with one to three of the first `within` bytes replaced. Every eighth is also cut short."""
    chance = random.Random(seed)
    reach = within or len(original)
    for turn in range(1, count + 1):
        content = bytearray(original)
        for _ in range(chance.choice([1, 1, 2, 3])):
            content[chance.randrange(reach)] = chance.choice(alphabet)
        if turn % 8 == 0:
            del content[chance.randrange(reach) :]
        yield bytes(content)


def count_refusals(path, contents, convert=None):
    """Puts each content in the place of the file, and converts. The file is left as it was found.

    `convert` takes no arguments. By default it converts `path` itself, without verification.
    """
    convert = convert or (lambda: onnxhub.convert(path, verify=False))
    original = path.read_bytes()
    refused = 0
    try:
        for content in contents:
            path.write_bytes(content)
            refused += is_refused(convert)
    finally:
        path.write_bytes(original)
    return refused


def assert_survives_mutation(path, count, convert=None, **damage):
    """Each of `count` mutants of the file converts or is refused, and some are refused. See `mutants` for `damage`."""
    refused = count_refusals(path, mutants(path.read_bytes(), count, **damage), convert)
    assert refused, "no mutant was refused, so the damage does not reach the reader"
