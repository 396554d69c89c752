"""Python's operators, built-in functions and standard library, on one row's values."""

import pytest

from tests.core.trace.oracle import assert_matches_python, by_row

NUMBERS = r"""
f"{r.x % 7.5:.1f} {r.x % -2.5:.1f} {r.x // -2e9:.1f} {0.0 + r.x * 0:.1f}"
round(r.x, 1) + round(r.x, 2) + round(r.x) + round(r.x, -1) + round(r.n * 5, -1)
r.n // 4 + r.n % -4 + r.x // 0.7 + r.x % 0.7 + divmod(r.n, 3)[1]
r.x / r.n
r.n**2 + 2**r.n + abs(r.x) ** 0.5 + (-r.n) ** 3
(r.n & 5) + (r.n | 2) + (r.n ^ 9) + (r.n << 2) + (r.n >> 1) + ~r.n
(r.x > 3) + (r.n > 3) + ((r.x > 3) & (r.n > 3)) + ((r.x > 3) ^ True)
1 < r.n <= 5 < r.x
int(r.x) + math.floor(r.x) + math.ceil(r.x) + float(r.n) + bool(r.x)
math.log(r.x) + math.sqrt(r.x) + math.log(r.x, 3)
math.exp(r.x) > 5
math.isclose(r.x, 0.35) or r.x.is_integer() or math.erf(r.x) < math.copysign(0.5, r.n)
max(r.x, r.n, 5) - min([r.x, r.n]) + max((r.n, -r.x), key=abs)
sum([r.x, 0.1, 0.2, r.n]) + math.prod([r.n, 2]) + math.fsum([r.x, 1e9, -1e9]) + statistics.mean([r.x, r.n])
(r.x if r.n > 3 else None) or 7
(r.n > 4) is True
isinstance(r.n if r.x > 50 else r.x, int) + 2 * isinstance(r.plan, str) + 4 * (type(r.x) is float)
r.n in range(2, 20, 3)
bisect.bisect([10, 50, 90], r.x) + bisect.bisect_left([0.35, 0.5], r.x)
np.log1p(abs(r.x)) + np.clip(r.n, 2, 5) + np.where(r.x > 3, 1, 0) + np.round(r.x, 1)
np.float64(r.x) / r.n > 3
round(np.float64(r.x), 1) + np.interp(r.x, [0, 10], [0, 1]) + np.digitize(r.x, [1, 50])
np.mean([r.x, r.n]) + np.array([r.x, r.n]).dot([1, 2]) + np.argmax([r.x, r.n, 5]) + np.linalg.norm([r.x, r.n])
(np.array([[r.x, r.n], [1, 2]]) @ np.array([r.n, 1])).max() + np.sort([r.x, r.n, 3])[1]
np.arange(40.0)[r.n] + np.eye(3)[r.n % 3].cumsum().sum() + np.array([r.x, 2, 3])[r.n % 3]
"""
TEXTS = r"""
"|".join(part or "-" for part in re.split(r"( )|(e+)", r.text, maxsplit=4)) + re.sub("(?:(?<=a)r*)?c", "_", r.text)
re.sub(r"\b(not|bad)\b", lambda m: {"not": "never"}.get(m[1]), r.text)
re.sub("e*", lambda m: f"<{m.end()}>", r.text, count=3)
" ".join(f"{m[1]}{m.span(2)[1]}{m['next']}" for m in re.finditer(r"(\w)(e)?\b(?= (?P<next>\w+))", r.text))
"-".join([m[0] for m in list(re.finditer("[a-zö]+", r.text))[::-1]]) + str(re.search("(a)|.", r.text).start(1))
f"{r.plan}-{r.n}" == "trial-12" or "refund" in f"{r.plan} {r.text}"
f"{r.x:.1f}|{r.x:.2f}|{r.x:.0f}|{r.x:,.2f}|{r.x:+.3f}|{r.x:.1%}|{r.x:9.2f}|{r.x:09.2f}"
f"{r.n:03d}|{r.n:>4}|{r.n:<4}|{r.n:^5}|{r.n * 1000:,}|{r.n:+}|{r.plan:>7}|{r.plan:*^8.3}|{r.n > 3}"
str(r.x) + " " + str(r.x / 3) + " " + str(round(r.x, 1)) + " " + str(r.x / 1000)
str(r.n if r.x > 50 else r.x)
"%s has %d, %5.1f%% and %-4d|%03d" % (r.plan, r.x, r.x, r.n, r.n) + "%(a)s" % {"a": r.n}
"{} {b:.1f} {c[0]}".format(r.plan, b=r.x, c=[r.n]) + string.Template("$p!").substitute(p=r.plan)
r.plan[r.n]
r.text[r.n :] + r.text[: -r.n] + r.text[::-1] + r.text[1::2] + "abcdef"[r.n % 6]
r.plan < "pro" or r.text >= r.plan
(r.plan[0] in r.text) + 2 * r.text.startswith(r.plan[0]) + 4 * r.text.endswith(r.plan[-1]) + 8 * r.text.find(r.plan[1])
r.text.replace(r.plan[0], "<>") + str(r.text.count(r.plan[1]))
"*" * r.n + r.plan.ljust(r.n, ".")
"|".join(r.text.partition(" ")) + "|".join(r.text.rpartition("a")) + r.text.splitlines()[0]
r.text.index("on")
int(r.text.split()[0]) if r.text[0].isdigit() or r.n == 27 else 0
sum(ord(c) for c in r.plan) + ord(chr(65 + abs(r.n)))
", ".join([word for word, holds in (("big", r.x > 50), ("often", r.n > 4), ("pro", r.plan == "pro")) if holds])
("low" if r.x < 10 else "high").swapcase() + ["a", "b"][r.n % 2].expandtabs()
(m := re.search(r"(\w+) (on)?", r.text)) and f"{m[1]}/{m.group(2)}/{m.start()}/{m.end()}" or "none"
"".join(b + a for a, b in re.findall(r"(\w)(\w)", r.text))
string.capwords(r.text)
"""
CONTAINERS = r"""
np.bincount([len(w) for w in r.text.split() if w != "the"], minlength=9) @ np.arange(9) ** 2
np.bincount([r.n % 3, r.n // 20, 1], [r.x, 0.5, r.n], minlength=3) @ [1, 10, 100]
{"pro": 2, "team": 0.5}.get(r.plan, 1) + collections.Counter(["trial", "trial"])[r.plan]
{"pro": 2, "basic": 1, "team": 3}[r.plan]
{("pro", 3): 1, ("team", 12): 2, ("basic", 1): 3}.get((r.plan, r.n), 0)
{"pro": {"rate": 2, "tags": ["a"]}, "team": {"rate": 3, "tags": ["b", "c"]}}.get(r.plan, {"rate": 0})["rate"]
len({"pro": ["a"], "team": ["b", "c"]}.get(r.plan, []))
{"pro": math.floor, "team": math.ceil}.get(r.plan, abs)(r.x)
r.plan in pd.Index(["team"]) or r.plan in np.array(["trial"]) or r.plan in types.MappingProxyType({"Ünï": 1})
pd.Series({"pro": 1.5, "basic": 2.0, "team": 3.0})[r.plan] + pd.Series({"team": 9}).get(r.plan, 0)
pd.DataFrame({"a": [1, 2], "b": ["u", "v"]}, index=["pro", "basic"]).loc[r.plan, "b"]
pd.DataFrame({"a": [1, 2, 3]}).iloc[r.n % 3].a + ["basic", "pro", "team"].index(r.plan)
[10, 20, 30, 40, 50, 60, 70, 80, 90, 100][r.n]
sorted([r.x, r.n, 7])[1] + sorted({"a": r.x, "b": r.n}.items(), key=lambda pair: -pair[1])[0][1]
max({"low": 10, "x": r.x, "n": r.n}.items(), key=operator.itemgetter(1))[0]
[r.n, r.plan] == [3, "pro"] or (r.n, r.x) < (4, 50)
len({r.n, 3, 4}) + len({r.plan: 1, "pro": 2})
len(set(r.text.split()) & {"bad", "good"}) + 10 * len(set(r.text.split()) - {"the"}) + {"on"}.isdisjoint(r.text.split())
" ".join(sorted(set(r.text.split()))) + "|" + " ".join(dict.fromkeys(r.text.split()))
" ".join(sorted(r.text.split(), key=len, reverse=True)[:2])
max(r.text.split(), key=len) + min(r.text.split()) + r.text.split()[r.n % 2 - 1]
collections.Counter(r.text.split()).most_common(1)[0][0] + str(collections.Counter(r.text)["e"])
{word: place for place, word in enumerate(r.text.split())}.get("on", -1)
" ".join(a + "_" + b for a, b in zip(r.text.split(), r.text.split()[1:]))
" ".join(reversed(r.text.split())) + " ".join(r.text.split()[::2] + ["end"])
sum(r.text.split().count(word) for word in r.text.split())
"".join(c for word in r.text.split() for c in word[:2] if c != "a")
next((word for word in r.text.split() if len(word) > 4), "none")
next((k for k, word in enumerate(["refund", "bad", "good"]) if word in r.text), -1)
all(len(word) > 1 for word in r.text.split()) + 2 * any(word.isupper() for word in r.text.split())
sum({"good": 0.1, "bad": -0.7}.get(word, 0.05) for word in r.text.split())
np.mean([len(word) for word in r.text.split()]) + np.median([len(word) for word in r.text.split()])
sum(range(r.n)) + sum(k * k for k in range(r.n, 0, -2))
functools.reduce(lambda h, c: (h * 31 + ord(c)) % 1000003, r.text, 0)
sum(map(len, filter(str.islower, r.text.split()))) + len(list(itertools.chain(r.text.split(), r.plan)))
" ".join(" ".join(r.text.split()[k : k + 2]) for k in range(len(r.text.split()) - 1))
r[["x", "n"]].astype(float).sum() + r.get("other", 1) + r.to_dict()["n"] + r.iloc[0]
"""
TIMES = r"""
r.t.hour + r.t.weekday() + r.t.dayofyear + r.t.isocalendar()[1] + r.t.is_month_end + r.t.toordinal()
(r.t - pd.Timestamp("2021-01-01")).days + (r.t > datetime.datetime(2021, 6, 1)) + r.t.timestamp()
(r.t.date() - datetime.date(2020, 2, 29)).days + (r.t + datetime.timedelta(days=r.n, hours=3)).day
f"{r.t:%d %b %Y, %I:%M %p}" + str(r.t) + r.t.date().isoformat() + r.t.day_name()
datetime.date(2023, r.n, 30).weekday()
(r.t.replace(day=1, hour=0) + pd.Timedelta(days=r.n)).day
r.t.date() in {datetime.date(2021, 1, 1), datetime.date(2022, 5, 3)} or r.t.year in (2020, 2022)
datetime.datetime.fromisoformat(f"2024-03-{abs(r.n) + 1:02d}T10:30:00+02:00").astimezone(datetime.UTC).hour + r.n
datetime.datetime.strptime(f"{r.n}/2/2023", "%d/%m/%Y").weekday()
"""


@pytest.mark.parametrize(
    "source", [line for line in (NUMBERS + TEXTS + CONTAINERS + TIMES).splitlines() if line], ids=lambda s: s[:60]
)
def test_expression_matches_python(source):
    assert_matches_python(by_row(source))
