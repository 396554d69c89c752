"""Functions of a row, as sources. Python itself is their oracle."""

SOURCES = """
# early returns and elif
def rule(r):
    if r.n == 0:
        return -1
    if r.x > 1000 and r.plan != "pro" or not r.n % 3:
        label = 1
    elif r.plan in ("team", "trial"):
        label = 2.5
    else:
        return r.x / r.n
    return label * 2

# None as a default
def rule(r):
    found = None
    if r.x > 50:
        found = r.plan
    elif r.n > 5:
        found = "often"
    return "nothing" if found is None else found.upper()

# a variable that is set on some paths
def rule(r):
    if r.n > 0:
        rate = 2
    return rate * r.x

# match
Point = collections.namedtuple("Point", "x y")
def rule(r):
    match Point(r.n, r.plan):
        case Point(0, _):
            return 1
        case (3 | 4, "pro"):
            return 2
        case Point(x=count, y="team") if count > 4:
            return count
    match r.text.split():
        case [word]:
            return len(word)
        case ["the", *rest]:
            return 10 + len(rest)
    match {"a": r.x, "b": r.n}:
        case {"a": float(value), **others} if value < 1:
            return value + others["b"]
    return -1

# try, except, else and finally
def rule(r):
    total = 0
    try:
        total += {"pro": 1, "basic": 2, "team": 3}[r.plan]
        total += 10 / r.n
        if r.x < 0:
            raise TypeError("negative")
    except KeyError:
        total -= 100
    except (ZeroDivisionError, TypeError) as error:
        total -= 200 if isinstance(error, TypeError) else 300
    else:
        total *= 2
    finally:
        total += 0.5
    return total

# an exception of the user's, raised again
class TooLarge(ValueError):
    def __init__(self, amount):
        super().__init__(f"{amount} is too large")
        self.amount = amount
def checked(x):
    if x > 80:
        raise TooLarge(x)
    return x
def rule(r):
    try:
        return checked(r.x)
    except TooLarge as error:
        if error.amount > 1e6:
            raise
        return -error.amount

# assert
def rule(r):
    assert r.n >= 0, "a count is negative"
    return r.n

# with
LOCK = threading.Lock()
@contextlib.contextmanager
def tolerant(log):
    try:
        yield 5
    except ZeroDivisionError:
        log.append(1)
class Scope:
    def __enter__(self):
        return self
    def __exit__(self, kind, error, trace):
        return kind is KeyError
def rule(r):
    log, total = [], 0
    with LOCK, np.errstate(all="ignore"), tolerant(log) as five:
        total += five / r.n
    with contextlib.suppress(IndexError):
        total += [1, 2, 3][r.n]
    with Scope():
        total += {"pro": 7}[r.plan]
    return total + 100 * len(log)

# closures
def counter():
    count = 0
    def step(by):
        nonlocal count
        if by > 3:
            count += by
        return count
    return step
def rule(r):
    step = counter()
    step(r.n)
    return step(r.x)

# classes, properties and inheritance
class Base:
    RATE = 2
    def __init__(self, amount):
        self._amount = amount
    @property
    def amount(self):
        return self._amount
    @amount.setter
    def amount(self, value):
        self._amount = max(value, 0)
    @classmethod
    def of(cls, r):
        return cls(r.x)
    def fee(self):
        return self.amount * self.RATE
    def __add__(self, other):
        return Base(self.amount + other.amount)
    def __lt__(self, other):
        return self.amount < other.amount
    def __str__(self):
        return f"<{self.amount:.1f}>"
class Cheap(Base):
    __slots__ = ("extra",)
    def fee(self):
        return super().fee() / 4
    @functools.cached_property
    def twice(self):
        return 2 * self.fee()
def rule(r):
    item = Cheap.of(r) if r.plan == "team" else Base.of(r)
    if r.n > 5:
        item.amount -= 30
        item.RATE = 3
    return f"{max(item + Base(1), Base(20))} {item.fee():.2f} {getattr(item, 'twice', 0):.2f}"

# dataclasses
@dataclasses.dataclass(frozen=True, order=True)
class Quote:
    net: float
    tags: list = dataclasses.field(default_factory=list)
    def __post_init__(self):
        if self.net < -5:
            raise ValueError("negative")
def rule(r):
    @dataclasses.dataclass(slots=True)
    class Local:
        n: int
        def half(self):
            return float(self.n) / 2
    quote = dataclasses.replace(Quote(r.x), net=r.x + 1)
    if r.n > 4:
        quote.tags.append("often")
    compared = (quote == Quote(1.5)) + (quote < Quote(9))
    return dataclasses.asdict(quote)["net"] + len(quote.tags) + Local(r.n).half() + compared

# enums
class Plan(str, enum.Enum):
    BASIC = "basic"
    PRO = "pro"
    TEAM = "team"
    @property
    def rate(self):
        return 2 if self is Plan.PRO else 1
class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2
def rule(r):
    level = Level.HIGH if r.x > 50 else Level.LOW
    plan = Plan(r.plan)
    return f"{plan.name} {plan.rate * level} {r.plan == Plan.TEAM} {level.name.lower()} {r.n > level}"

# decorators, caches and partials
def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        logging.getLogger("app").info("%s took %.2f", function.__name__, time.perf_counter() - start)
        print(f"{result!r} at {time.time()}")
        return result
    return wrapper
@functools.lru_cache
def rates():
    return {"team": 3}
@logged
def price(x, *, plan, extra=0):
    return x * rates().get(plan, 1) + extra
def rule(r):
    return functools.partial(price, extra=1)(r.x, **{"plan": r.plan})

# a loop over constants, with break, continue and else
def rule(r):
    total = 0
    for limit, rate in [(10, 0.1), (50, 0.2), (90, 0.4), (6000, 1)]:
        if r.n == 3:
            continue
        total += rate
        if r.x < limit:
            break
    else:
        total = -1
    return total

# a return from a loop over patterns
PATTERNS = {"money": r"refund|\\d+", "mood": r"good|bad"}
def rule(r):
    for kind, pattern in PATTERNS.items():
        if re.search(pattern, r.text):
            return kind + re.sub(pattern, "_", r.text)
    return "other"

# counters, flags and break over words
def rule(r):
    hits, found, last = 0, False, None
    for word in r.text.split():
        if word == "the":
            continue
        if word == "bad":
            found = True
            break
        hits += len(word)
        last = word
    return f"{hits} {found} {last}"

# the word before
def rule(r):
    score, before = 0.0, ""
    for word in r.text.split():
        if word in ("good", "bad"):
            score += (0.1 if word == "good" else -0.7) * (-1 if before == "not" else 1)
        before = word
    return score

# a state that the words change
def rule(r):
    run = longest = 0
    for word in r.text.split():
        run = run + 1 if word.islower() else 0
        if run > longest:
            longest = run
    return longest

# a count that ends the loop
def rule(r):
    kept, size = [], 0
    for place, word in enumerate(r.text.split()):
        if size > 8:
            break
        kept.append(word)
        if place % 2:
            kept.append("/")
        size += len(word)
    return "".join(kept)

# joining in a variable
def rule(r):
    initials = ">"
    for word in r.text.split():
        initials += word[0] + "."
    return initials

# raising and catching within a loop over words
def rule(r):
    total = 0
    for word in r.text.split():
        try:
            total += int(word)
        except ValueError:
            if word == "refund":
                raise
            if word == "on":
                return -total
    return total

# nested loops over data
def rule(r):
    pairs = 0
    for word in r.text.split():
        for letter in word:
            if letter in r.plan:
                pairs += 1
                break
    return pairs

# a generator
def long_words(text, least):
    for word in text.split():
        if word == "bad":
            return
        if len(word) >= least:
            yield word
    yield from ("end", "stop")
def rule(r):
    out = []
    for word in long_words(r.text, r.n):
        if word == "stop" and r.x > 50:
            break
        out.append(word)
    return " ".join(out)

# a bag of words
KNOWN = ["good", "bad", "on", "time"]
def rule(r):
    marks, counts, vector = [0] * len(KNOWN), dict.fromkeys(KNOWN, 0), np.zeros(4)
    for word in r.text.split():
        if word in KNOWN:
            marks[KNOWN.index(word)] = 1
            counts[word] += 1
            vector[KNOWN.index(word)] += 0.5
    return sum(m * 2**k for k, m in enumerate(marks)) + 100 * max(counts.values()) + vector @ np.arange(4)

# a while with a bound of its own
def rule(r):
    x, steps = r.x, 0
    while x > 1 and steps < 5:
        steps += 1
        if steps == r.n:
            continue
        x /= 3
    return x + steps

# a while that the data ends
def rule(r):
    n, steps, peak = abs(r.n) + 1, 0, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        peak = max(peak, n)
        steps += 1
        if peak > 200:
            return -steps
    return steps

# interest by the month
def rule(r):
    balance = r.x
    for _ in range(r.n):
        balance = balance * 1.01 - 2
    return balance

# lists that branches fill
def rule(r):
    reasons = []
    if r.x > 50:
        reasons.append("large")
    if r.n > 4:
        reasons += ["often", "known"]
    if r.plan == "trial":
        reasons.insert(0, "new")
    if "known" in reasons and r.x < 1:
        reasons.remove("known")
    first, *rest = reasons or ["none"]
    return f"{first} {len(rest)} {'+'.join(sorted(reasons))} {reasons[-1] if reasons else ''}"

# dicts that branches fill
def rule(r):
    fields = {"base": 1}
    if r.x > 50:
        fields["large"] = r.x
    fields[r.plan] = fields.get(r.plan, 0) + r.n
    fields.setdefault("pro", 7)
    if r.n > 6:
        del fields["base"]
    return ",".join(f"{key}={value:.0f}" for key, value in fields.items()) + str(fields.pop("team", None))

# sets and default dicts
def rule(r):
    seen, groups = {"pro"}, collections.defaultdict(list)
    seen.add(r.plan)
    if r.n > 4:
        seen |= {"team"}
    groups["a"].append(r.n)
    if r.x > 50:
        groups["a"].append(1)
    return len(seen) + 10 * ("team" in seen) + sum(groups["a"])

# two names for one list
def rule(r):
    small, large = [1], [2]
    chosen = large if r.x > 50 else small
    chosen.append(r.n)
    twin = copy.deepcopy({"k": chosen})
    twin["k"].append(100)
    return sum(small) * 1000 + sum(large) + len(twin["k"])

# a store through a view
def rule(r):
    grid = np.zeros((2, 3))
    row = grid[1]
    row[r.n % 3] = r.x
    grid[0, :2] += 1
    values = np.array([r.x, r.n, 1.0])
    values[1:][0] = 5
    return (grid * np.arange(6).reshape(2, 3)).sum() + values.sum()

# recursion that constants end
def depth(tree, r):
    if not isinstance(tree, dict):
        return tree
    return depth(tree["yes" if r[tree["on"]] > tree["above"] else "no"], r)
TREE = {"on": "x", "above": 50, "yes": {"on": "n", "above": 4, "yes": 1, "no": 2}, "no": 3}
def rule(r):
    return depth(TREE, r)

# a count of calls that is only logged
CALLS = collections.Counter()
RECENT = collections.deque(maxlen=5)
MODEL = None
def rule(r):
    global MODEL
    if r.n == 0:
        return 0
    if MODEL is None:
        MODEL = {"rate": 2}
    CALLS["all"] += 1
    RECENT.append(r.plan)
    logging.debug("call %d", CALLS["all"])
    return MODEL["rate"] * r.x

# containers that are filled in a loop over words, and read after it
def rule(r):
    found = []
    for word in r.text.split():
        facts, sizes = {}, []
        facts["word"] = word
        sizes.append(len(word))
        facts["sizes"] = sizes
        found.append(facts)
    return sum(x["sizes"][0] for x in found if x["word"] != "the")

# keywords that only some rows give
def price(base, extra=2, **others):
    return base + extra + others.get("gift", 0) + len(others)
def rule(r):
    given = {"base": r.x}
    if r.n > 3:
        given["extra"] = r.n
    if r.plan == "pro":
        given["gift"] = 100
    return price(**given) + len(dict(**given))

# a frame of one row
def rule(r):
    frame = pd.DataFrame([{"x": r.x, "plan": r.plan}])
    frame["half"] = frame["x"] / 2
    if frame.loc[0, "plan"] == "team":
        frame["half"] = 0
    dummies = pd.get_dummies(frame).reindex(columns=["half", "plan_pro"], fill_value=0)
    return dummies.astype(float).values[0].sum() + frame["x"].iloc[0] + len(frame)

# zip of one iterator with itself
def rule(r):
    numbers, words = iter([1, 2, r.n, 4, 5]), iter(r.text.split())
    return str(sum(a * b for a, b in zip(numbers, numbers))) + "".join(a + b[0] for a, b in zip(words, words))

# islice takes no more than it gives
def rule(r):
    numbers = iter([r.n, 2, 3])
    first = sum(itertools.islice(numbers, 2)) + 100 * sum(numbers)
    shares = itertools.islice((10 // (len(word) - 2) for word in r.text.split()), 1, 4, 2)
    return first + sum(shares) + len(list(itertools.islice(r.text.split(), r.n)))

# a whole mean of integers
def rule(r):
    return f"{statistics.mean([r.n, 3])} {statistics.fmean([r.n, 3])} {statistics.mean([r.n, 3.0])}"

# a keyword that is given twice
def rule(r):
    try:
        return dict(**{"a": r.n}, **{"b": 1})["a"] + dict(a=1, **{"a": r.n})["a"]
    except TypeError:
        return -r.n

# del of a variable that is not set
def rule(r):
    found = r.n
    if r.x > 50:
        del found
    del found
    return r.n

# keys that may be missing
def rule(r):
    kinds = [word if len(word) > 3 else None for word in r.text.split()]
    pairs = {(kind, r.plan) for kind in kinds}
    return len(set(kinds)) + 10 * collections.Counter(kinds)[None] + 100 * len(pairs)

# a dict that grows during a loop over it
def rule(r):
    counts = {"a": 1, "b": 2}
    try:
        for key in counts:
            if r.n > 4:
                counts[key + "x"] = 1
    except RuntimeError:
        return -1
    return len(counts)

# a set that grows during a loop over it
def rule(r):
    seen = {1, 2}
    for member in seen:
        seen.add(r.n)
    return len(seen)

# values that change during a loop over them
def rule(r):
    rates = {"a": 1, "b": 2}
    if r.x > 50:
        rates["c"] = 3
    total = 0
    for key, rate in rates.items():
        rates["b"] = r.n
        if "c" in rates:
            rates["c"] += rate
        total += rate
    return total

# views see later changes
RATES = {"a": 1}
def rule(r):
    rates = dict(RATES)
    keys, values = rates.keys(), rates.values()
    if r.n > 3:
        rates["b"] = r.x
    rates["a"] = r.n
    return len(keys) + sum(values) + 100 * ("b" in keys) + 1000 * isinstance(values, collections.abc.ValuesView)

# counts that are scaled in place
def rule(r):
    counts = dict(collections.Counter(r.text.split()))
    for word, count in counts.items():
        counts[word] = count * r.n
    return counts.get("the", -1)

# StopIteration within a generator
def rule(r):
    def firsts():
        yield next(iter([r.n] if r.n > 3 else []))
    try:
        return sum(firsts())
    except RuntimeError:
        return -1

# a generator with a handler is left early
def rule(r):
    def numbers():
        for word in r.text.split():
            try:
                yield 10 // (len(word) - 2)
            except ZeroDivisionError:
                continue
            finally:
                last = word
    try:
        return next(number for number in numbers() if number < r.n)
    except BaseException:
        return -1

# operators in place reach all who hold the container
def rule(r):
    items, members, counts = [r.n], {1, 2}, collections.Counter(a=1)
    held = items, members, counts
    items *= 2
    members ^= {r.n}
    counts += collections.Counter(a=2)
    return len(held[0]) + 10 * len(held[1]) + 100 * held[2]["a"]

# a tuple whose length depends on the data
def rule(r):
    start = tuple(r.text.split()[:2])
    is_known = start in {("the", "the"), ("on",), ("not", "good")}
    return is_known + 2 * (start[:1] == ("the",)) + 4 * isinstance(start, tuple) + 8 * (start == ["on"])

# cube roots of whole cubes
def rule(r):
    return math.floor(math.cbrt(r.n**3 * 125)) + 100 * np.floor(np.cbrt(r.n**3 * 27.0))

# norms of other orders
def rule(r):
    values = np.array([r.x, r.n, 0.0])
    return np.linalg.norm(values, 0) + 10 * np.linalg.norm(values[:2], -np.inf) + np.linalg.norm(values, 1)

# NaN in sorting and in isin
def rule(r):
    values = np.array([np.nan, np.inf, r.x])
    return np.argsort(values)[1] + 10 * np.isin(values, [np.nan, 0.5]).sum()

# an array whose length depends on the data
def rule(r):
    sizes = np.array([len(word) if word != "on" else 0.5 for word in r.text.split()])
    marks = np.array([len(word) if word != "a" else np.nan for word in r.text.split()])
    is_float = sizes.tolist()[0].__class__ is float
    total = (sizes[1:] % 2).sum() + (-sizes)[sizes > 3].sum() + 100 * np.argmax(marks)
    return total + 1000 * is_float + 2000 * isinstance(sizes, np.ndarray)

# integers beside floats become floats
def rule(r):
    return f"{np.array([r.n, r.x])[0]} {pd.Series({'n': r.n, 'x': r.x})['n']} {np.array([r.plan], 'U3')[0]}"

# the first row of a frame of one row
def rule(r):
    frame = pd.DataFrame([{"n": r.n, "x": r.x}])
    return f"{frame.iloc[0]['n']} {frame.loc[frame.index[0], 'n']} {frame.values.tolist()[0][0]} {pd.notna(r.plan)}"

# sorting a text that may be missing
def rule(r):
    return sorted([r.plan, "m"])[0]

# an integer that does not fit its array
def rule(r):
    return np.array([r.n], np.uint8)[0]

# the classes of a range and a frozenset
def rule(r):
    turns, members = range(r.n), frozenset([r.n])
    return isinstance(turns, range) + 2 * (turns == range(3)) + 4 * isinstance(members, frozenset)

# bisect in a list that is not sorted
def rule(r):
    return bisect.bisect([1, 5, 3, 9], r.n) + 10 * bisect.bisect_left([2, r.n, 7], 5)

# distances and running sums
def rule(r):
    return math.dist((r.x, r.n, 1), (0, 2, 3)) + list(itertools.accumulate([r.n, 2], initial=1))[-1]

# a Series of one row with a type
def rule(r):
    return str(pd.Series({"n": r.n}, dtype=float)["n"])
"""

CASES = {case.partition("\n")[0]: case.partition("\n")[2] for case in SOURCES.split("\n# ")[1:]}
