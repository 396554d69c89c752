"""Everyday pandas and plain Python, converted as a function and compared with itself."""

import datetime  # noqa: F401 - the expressions use these
import re
import string
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.special  # noqa: F401

import onnxhub

rng = np.random.default_rng(0)


def choice(*values, gaps=0.0):
    return pd.Series(rng.choice(values, 80)).mask(rng.random(80) < gaps)


FRAME = pd.DataFrame(
    {
        "name": choice("Ash, Mr. Al", "Müller, Miss. Zoë", "O'Key, Dr. Jo Ann"),
        "city": choice("Paris", "New York", "Rome"),
        "cabin": choice("A1", "B22", "C103", gaps=0.4),
        "note": choice("The CAFÉ was sooo good! 10/10", "see http://a.example/x and #this", "it is a bad, bad film"),
        "price": choice("$1,200.50", "$7", "n/a"),
        "day": choice("31/12/2020", "01/03/2024", "29/02/2000"),
        "age": choice(*range(1, 80), gaps=0.2),
        "fare": rng.lognormal(3, 1, 80).round(2),
        "n": choice(0, 1, 2, 4),
        "maybe": choice(1, 20, 40, gaps=0.3).astype("Int64"),
        "old": choice("x", "Yé z", gaps=0.3).astype(object),
        "t": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, 80), "s"),
    }
)
LIMIT = 3
STOP = {"the", "a", "is", "it"}
SPELLING = {"sooo": "so", "film": "movie"}
LINK = re.compile(r"https?://\S+")
FARES = FRAME.groupby("city")["fare"].mean()
PAIRS = FRAME.groupby(["city", "n"], as_index=False)["fare"].max()


def clean(text):
    text = LINK.sub(" ", str(text).lower())
    text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = text.translate(str.maketrans("", "", string.punctuation)).split()
    words = [SPELLING.get(word, word) for word in words]
    return " ".join([word for word in words if word not in STOP and len(word) > 1])


def money(text):
    try:
        return float(text.replace("$", "").replace(",", ""))
    except ValueError:
        return np.nan


def title(name):
    found = re.search(r" ([A-Za-z]+)\.", name)
    return "none" if found is None else found.group(1)


def halves(name):
    last, first = name.split(",")
    return pd.Series({"last": last, "first": first.strip()})


def band(row):
    if pd.isna(row["age"]):
        return "unknown"
    if row.age < 16 and row.city in ("Paris", "Rome"):
        return f"young_{row.city}_{row.n}"
    return "rich" if row["fare"] > FARES[row.city] else "other"


def appended(X):
    out = []
    for _, row in X.iterrows():
        out.append(row["fare"] * 2 if row["n"] else 0)
    return out


def stored_by_row(X):
    X, out = X[["fare", "n"]].copy(), np.zeros(len(X))
    for i, row in X.iterrows():
        if row["n"] > 1:
            X.loc[i, "many"] = row["fare"]
        out[i] = row["fare"] + 1
    return X.assign(out=out)


def padded_dummies(X):
    X = pd.get_dummies(X[["city", "fare"]], columns=["city"], dtype=int)
    for name in ["city_Paris", "town_Oslo"]:
        if name not in X.columns:
            X[name] = 0
    return X[["fare", "city_Paris", "town_Oslo"]]


def checked(X):
    if X.empty or len(X) == 0 or not (X.fare >= 0).all():
        raise ValueError("a fare is negative")
    return np.log1p(X.fare)


def counted(text):
    hits = 0
    for word in text.split():
        if word in STOP:
            hits += 1
    return hits


def initials(text):
    joined = ""
    for word in text.split():
        joined = joined + word[:1]
    return joined


def shortened(text):
    word, words = "", []
    for word in text.split():
        word = word.lower()
        words += [word[:3]]
    return " ".join(words)


def as_function(code):
    return eval(f"lambda X: {code}") if isinstance(code, str) else code


@pytest.mark.parametrize(
    "code",
    [
        "X.note.apply(clean)",
        "X.price.map(money)",
        "X.name.apply(title)",
        "X.name.apply(halves)",
        "X.note.apply(shortened)",
        "X.note.apply(counted)",
        "X.note.apply(initials)",
        "X.fare.apply(lambda f: sum(1 if f > k else 0 for k in range(9)))",
        "X.apply(lambda row: f'{row.city}'.strip(), axis=1)",
        "X.apply(band, axis=1)",
        "(X.city < 'Q') | (X.cabin >= X.city)",
        "X.t.dt.to_period('M').astype(str) + X.t.dt.to_period('Q').astype(str)",
        "(X.t - X.t.dt.to_period('Q').dt.start_time).dt.days + X.t.dt.to_period('M').astype('int64')",
        "X.eval('each = fare / (n + 1)').eval('log(each + 1) * (age < 18 | city in [\"Rome\"]) + @LIMIT')",
        "scipy.special.boxcox1p(X.fare, 0.15) + scipy.special.inv_boxcox(scipy.special.boxcox(X.fare, 0), 0.5)",
        "X.fare.round(1).astype(str)",
        "[X.loc[i, 'fare'] * X['n'].iloc[i] for i in range(len(X))]",
        "pd.DataFrame([{'twice': 2 * row['fare'], 'city': row['city']} for row in X.to_dict('records')])",
        "[row.fare if row.city == 'Rome' else -1 for row in X.itertuples()]",
        "FARES.loc[X.city].values",
        stored_by_row,
        appended,
        padded_dummies,
        checked,
        "X.note.str.replace(r'(\\w)\\1+', r'\\1', regex=True).str.title().str[:12].str.strip()",
        "X.old.str.upper().str.pad(6, 'both', '*').str.cat(X.city, sep='/', na_rep='?')",
        "X.note.str.findall(r'#(\\w+)').str.join(',') + X.name.str.rsplit(' ', n=1, expand=True)[0]",
        "X.cabin.str.extract(r'(?P<deck>[A-Z])(?P<room>\\d+)').assign(room=lambda d: d.room.astype(float))",
        "np.where(X.old.str.contains('^y', case=False).fillna(False), X.old.str.len(), -1)",
        "X.old.fillna('none') if X.old.dtype == 'object' and X.city.dtype != int else X.city",
        "((X.maybe > 30) | (X.n > 1)).fillna(True).astype(int)",
        "X.cabin.fillna('') + ' ' + X.old.fillna('')",
        "X.note.apply(lambda s: sum(c.isupper() for c in s) + max(map(len, set(s.split())), default=0))",
        "X.note.apply(lambda s: any(word in s.lower() for word in ['good', 'great']))",
        "X.note.str.split().apply(lambda words: ' '.join(w[:3] for w in words if w.isalpha()))",
        "pd.DataFrame({'a': [1 if a > 18 else 0 for a in X.age], 'b': ['y' if f > 9 else 'n' for f in X.fare]})",
        "[f'{c}-{n:02d}' for c, n in zip(X.city, X.n)]",
        "X.city.apply(lambda c: {'Paris': 'FR', 'Rome': 'IT'}.get(c, 'other'))",
        "X.n.apply(lambda n: ['none', 'one', 'many'][min(max(n, 0), 2)])",
        "pd.to_datetime(X.day, format='%d/%m/%Y', errors='coerce').dt.strftime('%b %Y, %a')",
        "X.day.apply(lambda s: datetime.datetime.strptime(s, '%d/%m/%Y').weekday())",
        "(X.t.dt.floor('h') + pd.to_timedelta(X.n, unit='D')).dt.day_name() + X.t.dt.year.astype(str)",
        "X.merge(PAIRS, on=['city', 'n'], how='left', suffixes=('', '_top'))[['fare', 'fare_top']]",
        "X[['city']].join(FARES, on='city').fare",
        "pd.get_dummies(pd.cut(X.age, [0, 18, 99], labels=['child', 'adult']), prefix='is', drop_first=True)",
        "np.where(X.old.str.contains('x'), 1, 0)",
        "X.note.apply(lambda s: len([word for word in s.split() if word.istitle()]))",
        "X.name.str.partition(', ').add_prefix('part').assign(plain=X.old.str.normalize('NFKD'))",
        "X[['age', 'fare']].transform(np.log1p).rsub(1).assign(kinds=X[['age', 'n', 'fare']].nunique(axis=1))",
        "X.fare.case_when([(X.age < 18, 0), (lambda fare: fare > 50, 50), (X.n > 1, X.fare / 2)])",
        "pd.to_datetime(X.n * 1800 - 5400, unit='s').dt.round('h').dt.hour + X.t.dt.round('15min').dt.minute",
        "X.note.str.get_dummies(' ').reindex(columns=['bad', 'is', 'a bad', 'CAFÉ', 'unseen'], fill_value=0)",
        "X.old.str.get_dummies().reindex(columns=['x', 'Yé z'], fill_value=0)",
        "np.interp(X.age, [10, 20, 60], [0, 1, 0.5])",
        "(X.t + pd.DateOffset(weeks=1, hours=5)).dt.day",
        "X[['age', 'fare']].idxmax(axis=1) + X[['city', 'n']].astype(str).agg('_'.join, axis=1)",
    ],
    ids=lambda code: getattr(code, "__name__", code)[:50],
)
def test_code_matches_itself(code):
    assert onnxhub.convert(as_function(code), FRAME).report.verification.status == "same"


def test_polars_expressions_match_themselves():
    def features(frame):
        return frame.with_columns(
            (pl.col("fare") / (pl.col("n") + 1)).log1p().alias("each"),
            pl.when(pl.col("age") < 16).then(pl.lit("child")).otherwise(pl.col("city").str.to_lowercase()).alias("who"),
            pl.col("age").fill_null(30),
            deck=pl.col("cabin").str.slice(0, 1).fill_null("U"),
            late=pl.col("t").dt.hour() > 18,
        ).select("each", "who", "age", "deck", "late")

    frame = pl.from_pandas(FRAME[["fare", "n", "age", "city", "cabin", "t"]])
    assert onnxhub.convert(features, frame).report.verification.status == "same"


def test_a_raise_becomes_a_guard(tmp_path):
    onnxhub.convert(checked, FRAME).save(tmp_path / "fares.onnx")
    with pytest.raises(onnxhub.OnnxHubError, match="a fare is negative"):
        onnxhub.run(tmp_path / "fares.onnx", pd.DataFrame({"fare": [1.0, -1.0]}))


def test_empty_texts_in_a_sample_without_gaps_are_texts():
    frame = pd.DataFrame({"s": ["abc", ""]})
    assert onnxhub.convert(lambda X: X.s.str.len(), frame).report.verification.status == "same"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("X.fare - X.fare.mean()", "mean mixes the rows.*learn the figure in fit"),
        ("X.fare.rank()", "rank mixes the rows"),
        ("X.age.ffill()", "ffill mixes the rows"),
        ("pd.qcut(X.fare, 3)", "qcut mixes the rows"),
        ("X.city.astype('category').cat.codes", "taken from the batch"),
        ("pd.get_dummies(X[['city']])", "reindex"),
        ("X.note.str.get_dummies(' ')", "reindex"),
        ("X.merge(PAIRS, on='city', how='left')", "key stands twice"),
        ("X.merge(PAIRS, on=['city', 'n'])", "how='left'"),
        ("[f for f in X.fare if f > 1]", "drops rows"),
        ("X.city.apply(lambda c: c.swapcase())", "str.swapcase cannot be traced"),
        ("X.fare.clip(0, 1, nonsense=1)", "the argument nonsense of clip"),
        ("(X.t.dt.tz_localize('Europe/Paris') - X.t).dt.days", "None or UTC"),
    ],
)
def test_a_refusal_names_the_cause(code, cause):
    with pytest.raises(onnxhub.UnsupportedError, match=cause):
        onnxhub.convert(as_function(code), FRAME)


def test_a_difference_of_zoned_times_is_refused():
    zoned = pd.DataFrame({name: pd.date_range("2024-03-30", periods=3, tz="Europe/Paris") for name in "ab"})
    with pytest.raises(onnxhub.UnsupportedError, match="zone Europe/Paris"):
        onnxhub.convert(lambda X: (X.b - X.a).dt.total_seconds(), zoned)
