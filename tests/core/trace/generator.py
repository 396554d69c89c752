"""Seeded random functions of a row, and rows made from their constants.

Every variable keeps one type, and the answer spells out all of them, so that a fault anywhere shows.
`python -m tests.core.trace.generator SEED` prints a function.
"""

import ast
import random
import re
import sys
import textwrap

import numpy as np
import pandas as pd

WORDS = ["red", "green", "blue", "no", "Ünï", "A1", "7", "42", "x-y", "STOP"]
DAYS = ["2020-02-29", "2021-01-01", "2022-12-31 23:59:59", "2023-07-15 12:00"]
VARIABLES = {"int": ["i", "j"], "float": ["a", "b"], "text": ["s", "u"], "bool": ["flag"], "time": ["when"]}
FIELDS = {"int": ["r.n"], "float": ["r.x"], "text": ["r.plan"], "bool": [], "time": ["r.t"]}

# In a template, <int> is an expression of that type, <INT> a constant, and <=int> a variable to store to.
EXPRESSIONS = {
    "int": """
        (<int> + <int>); (<int> - <INT>); (<int> * <int> % 97); (<int> // <STEP>); (<int> % -<STEP>); abs(<int>)
        max(<int>, <int>); min(<int>, <INT>, <int>); len(<text>); int(<bool>); round(<float>); math.floor(<float>)
        (<int> & 6); <time>.month; <time>.weekday(); (<time> - <TIME>).days; <text>.count(<TEXT>); <text>.find(<TEXT>)
        {<TEXT>: <INT>, <TEXT>: <int>}.get(<text>, <INT>); counts.get(<text>, -1); slots[<int> % 3]; box.count
        sum(len(w) for w in <words> if w != <TEXT>); len({w.lower() for w in <words>})
        bisect.bisect([0, 5, 50], <float>)
        sum([k * <int> for k in (<INT>, <INT>) if k < <int>]); sorted([<int>, <int>, <INT>])[1]; shifted(<int>)
    """,
    "float": """
        (<float> + <float>); (<float> - <int>); (<float> * 0.25); (<float> / <STEP>); (<float> % 7.5); (<int> / 8)
        round(<float>, 1); max(<float>, <FLOAT>); min(<float>, <float>); abs(<float>); math.sqrt(abs(<float>))
        Rates.TABLE.get(<text>, <FLOAT>); box.mean; Point(<float>, <int>).scaled(<STEP>).x
        (lambda v, by=<FLOAT>: v + by)(<float>); max((len(w) / 2 for w in <words>), default=<FLOAT>)
    """,
    "text": """
        <text>.upper(); <text>.lower(); (<text> + <text>)[:12]; <text>[1:]; <text>[-<STEP>:]; (<text> or <TEXT>)
        <text>.replace(<TEXT>, <TEXT>); <text>.strip("re"); str(<int>); "{}_{:03d}".format(<text>, <int>)[:12]
        ("%.1f" % <float>); <time>.strftime("%b%d"); "-".join(w[:2] for w in <words>)[:12]; Level(<int> % 3).name
        [<TEXT>, <text>, <TEXT>][<int> % 3]; max(<words>, key=len, default=<TEXT>); box.label
        next((w for w in <words> if len(w) > <STEP>), <TEXT>); f"{<=int>:+d}{<=text>:>4}"[:12]; f"{<=float>:.0%}"
    """,
    "bool": """
        (<int> < <int>); (<int> == <INT>); (<float> >= <FLOAT>); (<INT> <= <int> < <INT> + 9); (<text> == <TEXT>)
        (<text> < <text>); (<text> in (<TEXT>, <TEXT>)); (<TEXT> in <text>); (<text> not in Rates.TABLE); (not <bool>)
        (<bool> and <bool>); (<bool> or <bool>); <text>.startswith(<TEXT>); <text>.isdigit(); (<time> >= <TIME>)
        any(w == <text> for w in <words>); all(len(w) > 1 for w in <words>); (<TEXT> in <words>); (best is None)
        ((<int>, <text>) > (<INT>, <TEXT>)); (<int> in range(1, 20, 3))
    """,
    "time": """
        (<time> + datetime.timedelta(days=<int> % 400)); (<time> - datetime.timedelta(hours=<STEP>))
        max(<time>, <time>); <time>.replace(day=1)
    """,
    "words": "r.text.split(); r.text.lower().split(); r.text.split()[1:]; r.text.split()[::-1]; r.text.split('e')",
    "risky": """
        100 // <int>; int(<text>); (<INT>, <INT>, <INT>)[<int>]; counts[<text>]; len(<text>[<STEP>])
        round(math.sqrt(<float>)); len(best + ""); checked(<int>); [<TEXT>, <TEXT>].index(<text>)
    """,
}
TEMPLATES = {kind: re.split(r"\s*[;\n]\s*", text.strip()) for kind, text in EXPRESSIONS.items()}

SIMPLE = [
    *(f"<={kind}> = <{kind}>" for kind in VARIABLES),
    "<=int> += <int> % 11",
    "<=float> -= <FLOAT>",
    "<=text> += <TEXT>[:1]",
    "i, j = j, <int>",
    "best = <text> if <bool> else None",
    "slots[<int> % 3] = <int>",
    "slots[-1] += 1",
    "counts[KEYS[<int> % 3]] += <STEP>",
    "if <=text> in counts:\n    counts['red'] = <int>",
    "notes.append(<text>)",
    "latest[<text>] = <int>",
    "tags.add(<text>)",
    "box.add(<float>)",
    "box.label = <text>",
    "<=int> = bump(<int>)",
    "<=text>, _, <=text> = <text>.partition(<TEXT>)",
]
# <block> is some statements, and <body> those of a loop.
BRANCHES = [
    "if <bool>:\n    <block>",
    "if <bool>:\n    <block>\nelif <bool>:\n    <block>\nelse:\n    <block>",
    "if <bool> and <bool>:\n    <leave>",
    "if (<=int> := <int>) > <INT>:\n    <block>\nelse:\n    <block>",
    "match <text>:\n    case 'red' | 'no':\n        <block>\n    case str(u) if <bool>:\n        <block>",
    "match <int> % 4, <bool>:\n    case 0, _:\n        <block>\n    case j, True:\n        <block>\n"
    "    case _:\n        <block>",
    "match <words>:\n    case [s]:\n        <block>\n    case [<TEXT>, *_, u]:\n        <block>",
    "match Point(<float>, <int>):\n    case Point(y=1 | 2):\n        <block>\n    case Point(a, y) if y > <INT>:\n"
    "        <block>",
    "try:\n    <block>\n    <=int> = <risky>\nexcept (ArithmeticError, LookupError, ValueError, TypeError):\n"
    "    <block>",
    "try:\n    <=int> = <risky>\n    <block>\nexcept ValueError:\n    <block>\nexcept Exception:\n    <block>\n"
    "else:\n    <block>\nfinally:\n    <simple>",
    "with contextlib.suppress(Exception):\n    <=int> = <risky>\n    <block>",
    "with box:\n    <block>\n    <=int> = <risky>",
    "with counted(box):\n    <block>",
]
UNROLLED_LOOPS = [
    "for <=int> in (<INT>, <INT>):\n    <body>",
    "for <=text>, <=float> in Rates.TABLE.items():\n    <body>\n    if <bool>:\n        break\nelse:\n    <block>",
    "turns = 0\nwhile turns < 2 and <bool>:\n    turns += 1\n    <body>",
]
DATA_LOOPS = [
    "for <=text> in <words>:\n    <body>",
    "for word in <words>:\n    if word == <TEXT>:\n        break\n    <=int> += len(word)\n    <body>\n"
    "else:\n    <block>",
    "for <=int>, <=text> in enumerate(<words>):\n    if <bool>:\n        continue\n    <body>",
    "for <=int> in range(<int> % 4):\n    <body>",
    "left = abs(<int>) % 200\nwhile left > 0:\n    left //= 3\n    <=int> += left % 5\n    if <bool>:\n        break",
]

PRELUDE = """
KEYS = ("red", "green", "no")
Level = enum.Enum("Level", {"LOW": 0, "MID": 1, "TOP": 2})

class Rates:
    TABLE = {"blue": 1.5, "STOP": -0.25}

@dataclasses.dataclass(frozen=True)
class Point:
    x: float
    y: int
    def scaled(self, by):
        return Point(self.x / by, self.y) if self.y else self

class Box:
    def __init__(self):
        self.total, self.count, self.label = 0.0, 0, "new"
    def add(self, amount):
        self.total += amount
        self.count += 1
    @property
    def mean(self):
        return self.total / self.count if self.count else 0.0
    def __enter__(self):
        self.count += 1
    def __exit__(self, kind, error, traceback):
        self.label = "left" if kind is None else "failed"
        return kind is not KeyError

@contextlib.contextmanager
def counted(box):
    try:
        yield
    finally:
        box.count += 2

def checked(number):
    if number % 3 == 0:
        raise ValueError(f"{number} is out")
    return number

def rule(r):
    i, j, a, b, s, u, flag, when, best = r.n, 3, r.x, 0.5, r.plan, "no", False, r.t, None
    counts, slots, notes, box, calls = dict.fromkeys(KEYS, 0), [0, 1, 2], [], Box(), 0
    latest, tags = {}, set()
    def shifted(number):
        return number + j
    def bump(number):
        nonlocal calls
        calls += 1
        return number % 50 + calls
"""
ANSWER = """
    state = f"{i} {j} {a:.3f} {b:.3f} {s} {u} {flag} {when:%y%m%d%H} {best} {calls} {box.total:.2f} {box.count}"
    state += f" {len(latest)} {sum(latest.values())} {latest.get(r.plan)} {len(tags)} {'no' in tags}"
    return " ".join([state, box.label, *map(str, slots), *map(str, counts.values()), "/".join(notes)])
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def constant(self, kind):
        choices = {
            "INT": [-3, 0, 1, 2, 4, 7, 12, 30],
            "STEP": [1, 2, 3, 5],
            "FLOAT": [-2.5, 0.1, 0.35, 1.0, 2.675, 19.99, 250.0],
            "TEXT": WORDS,
            "TIME": DAYS,
        }
        literal = repr(self.random.choice(choices[kind]))
        return f"pd.Timestamp({literal})" if kind == "TIME" else literal

    def expression(self, kind, depth):
        if kind.isupper():
            return self.constant(kind)
        if kind.startswith("="):
            return self.random.choice(VARIABLES[kind[1:]])
        may_be_a_name = kind in VARIABLES and (kind != "bool" or depth < 0)
        if may_be_a_name and (depth <= 0 or self.random.random() < 0.3):
            return self.random.choice(VARIABLES[kind] + FIELDS[kind])
        if kind in VARIABLES and self.random.random() < 0.08:
            return self.filled(f"(<{kind}> if <bool> else <{kind}>)", depth - 1)
        return self.filled(self.random.choice(TEMPLATES[kind]), depth - 1)

    def filled(self, template, depth):
        return re.sub(r"<(=?[A-Za-z]+)>", lambda hole: self.expression(hole[1], depth), template)

    def statement(self, depth, in_loop):
        if depth <= 0 or self.random.random() < 0.35:
            return self.filled(self.random.choice(SIMPLE), 2)
        is_loop = self.random.random() < 0.4
        template = self.random.choice(UNROLLED_LOOPS + DATA_LOOPS if is_loop else BRANCHES)
        return "\n".join(self.line(line, depth - 1, in_loop) for line in template.splitlines())

    def line(self, line, depth, in_loop):
        inner = {
            "<block>": lambda: self.block(depth, in_loop),
            "<body>": lambda: self.block(depth, True),
            "<simple>": lambda: self.block(0, in_loop),
            "<leave>": lambda: self.leave(in_loop),
        }
        if line.strip() not in inner:
            return self.filled(line, 1)
        return textwrap.indent(inner[line.strip()](), line.partition("<")[0])

    def block(self, depth, in_loop):
        statements = [self.statement(depth, in_loop) for _ in range(self.random.choice([1, 1, 2]))]
        if depth > 0 and self.random.random() < 0.3:
            statements.append(self.filled("if <bool>:\n    ", 1) + self.leave(in_loop))
        return "\n".join(statements)

    def leave(self, in_loop):
        ways = ["return 'early ' + <text> + str(<int>)", "raise ValueError(<text>)"]
        return self.filled(self.random.choice(ways + ["break", "continue"] * 2 * in_loop), 1)

    def function(self):
        statements = [self.statement(2, False) for _ in range(self.random.randint(3, 5))]
        return PRELUDE + textwrap.indent("\n".join(statements), "    ") + ANSWER


def function(seed):
    """The source of `rule(r)`."""
    return Writer(seed).function()


def rows_for(source, seed, count=60):
    """Rows that hold the source's constants, and the numbers and times beside them."""
    rng = np.random.default_rng(seed)
    constants = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    numbers = np.array([x for x in constants if type(x) in (int, float)])
    numbers = np.unique([numbers, -numbers])
    words = [x for x in constants if x in WORDS] + ["other"]
    days = [x for x in constants if x in DAYS] or DAYS
    nudges = pd.to_timedelta(rng.choice([-1, 0, 1, 10**7], count), "s")
    return pd.DataFrame(
        {
            "x": rng.choice(numbers, count) + rng.choice([0, 0, -0.01, 0.5], count),
            "n": rng.choice(numbers[abs(numbers) < 60], count).astype(int) + rng.choice([-1, 0, 0, 1], count),
            "plan": rng.choice(words, count),
            "text": [" ".join(rng.choice(words, rng.integers(1, 6))) for _ in range(count)],
            "t": pd.to_datetime(rng.choice(days, count), format="ISO8601") + nudges,
        }
    )


if __name__ == "__main__":
    print(function(int(sys.argv[1])))
