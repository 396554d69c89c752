"""Every SQL function in the manual, on awkward values, against a running Spark."""

import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import onnxhub
from onnxhub_spark.standalone import as_array
from tests.spark.conftest import FIXTURES
from tests.spark.test_folders import edit

REAL = "exp expm1 ln log log2 log10 log1p sqrt cbrt sin cos tan asin acos atan tanh degrees radians rint sign abs"
ITEMS = [f"{name}(x)" for name in (*REAL.split(), "floor", "ceil", "round", "isnan")]
ITEMS += re.split(
    r";\s*",
    r"""floor(cbrt(x)); floor(log10(x)); floor(log(10, x)); floor(log2(x)); round(x, 2); round(i, -1); round(l, -1);
    pi() * x; pow(x, y); pow(1, sqrt(x)); log(y, x); x % y; i % j; pmod(x, y); pmod(i, j); l DIV i; try_divide(i, j);
    i * j; i / 3.0; i % 2.5; abs(NULL); NULL + NULL; sqrt(x) = sqrt(y); sqrt(x) > y; x <=> y; (x > 0) IS NOT FALSE;
    x NOT IN (1, NULL); x NOT BETWEEN -1 AND y; if(x > 0, s, NULL); coalesce(x, y, i); nvl(x, 0); nvl2(x, y, i);
    nullif(x, y); nullif(s, 'a'); nanvl(sqrt(x), y); greatest(sqrt(x), y); least(i, l, NULL); trim(s); length(s);
    upper(s); lower(s); startswith(s, 'a'); endswith(s, 'b'); contains(s, '.'); s LIKE 'a\\_b'; s NOT LIKE '__';
    concat(s, i); cast(x AS int); cast(x AS bigint); cast(x AS tinyint); cast(sqrt(x) AS int); cast(l AS int);
    cast(x AS boolean); cast(x AS decimal(10, 2)) / 3; cast(cast(x AS decimal(12, 2)) AS int)""",
)
FLOATS = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1,
    -1,
    2.5,
    -2.5,
    2.675,
    1.005,
    1e-7,
    -8,
    64,
    1000,
    3e9,
    -3e9,
    1e19,
    np.inf,
    -np.inf,
    None,
]
INTEGERS = [0, 1, -1, 2, -3, 15, 25, -25, 300, -70_000, 2**31 - 1, -(2**31)]
TEXTS = ["a", " a ", "  ", "Straße", "İx", "a_b", "a.b", "ΟΔΟΣ", "😀é", "line\nbreak", "", None]


@pytest.mark.parametrize("null", ["<null>", ""])
def test_sql_gives_sparks_values(spark, saved, tmp_path, null):
    pools = {"x": FLOATS, "y": FLOATS, "i": INTEGERS, "j": INTEGERS, "l": [*INTEGERS, 2**62 + 1], "s": TEXTS}
    order = np.random.default_rng(0).permutation
    cells = {name: [pool[at % len(pool)] for at in order(80)] for name, pool in pools.items()}
    table = pa.table({name: pa.array(items, pa.int32() if name in "ij" else None) for name, items in cells.items()})
    items = [f"{item} AS c{at}" for at, item in enumerate(ITEMS)]
    folder = shutil.copytree(saved[4] / "sql_logic", tmp_path / "model")
    edit(folder, "", statement=f"SELECT {', '.join(items)} FROM __THIS__")
    model = onnxhub.convert(folder, table, verify=False, missing_string=null, spark_no_ansi=True).model
    ours = onnxhub.run(model, table)

    pq.write_table(table, tmp_path / "rows.parquet")
    lenient = spark.newSession()
    lenient.conf.set("spark.sql.ansi.enabled", False)
    rows = lenient.read.parquet(str(tmp_path / "rows.parquet")).selectExpr(*items).collect()
    for item, actual, expected in zip(ITEMS, ours.values(), zip(*rows, strict=True), strict=True):
        if actual.dtype.kind == "f":
            np.testing.assert_allclose(actual, as_array(expected, None), 1e-9, err_msg=item)
        else:
            assert actual.tolist() == [null if cell is None else cell for cell in expected], item


RAISING = re.split(
    r";\s*",
    """coalesce(i / j, 0); i % j; l DIV j; i + j; l * l; -i; cast(x AS int); cast(l AS int); cast(x AS decimal(3, 1));
    try_divide(i, j); if(j = 0, 0, i / j); CASE j WHEN 0 THEN 1 WHEN 1 THEN x / 0 ELSE i / j END; coalesce(x, i / j);
    j != 0 AND i / j > 1; j = 0 OR i / j > 1; x / j; floor(x * 1e10)""",
)
ANSI_ROWS = [(1, 0, 5, 1.5), (1, 1, 5, 1e12), (2**31 - 1, 2, 2**40, None), (-(2**31), 3, 1, 7.0), (4, 0, 1, None)]


@pytest.mark.parametrize("item", RAISING)
def test_the_file_fails_just_where_ansi_mode_does(spark, saved, tmp_path, item):
    types = {"i": pa.int32(), "j": pa.int32(), "l": pa.int64(), "x": pa.float64()}
    table = pa.table(list(map(list, zip(*ANSI_ROWS, strict=True))), schema=pa.schema(types))
    folder = shutil.copytree(saved[4] / "sql_logic", tmp_path / "model")
    edit(folder, "", statement=f"SELECT {item} AS c FROM __THIS__")
    model = onnxhub.convert(folder, table, verify=False).model

    def raises(function, *arguments):
        try:
            function(*arguments)
        except Exception as error:
            assert re.search("divides by zero|DIVIDE_BY|REMAINDER_BY|OVERFLOW|OUT_OF_RANGE", str(error))
            return True
        return False

    strict = spark.newSession()
    strict.conf.set("spark.sql.ansi.enabled", True)
    for place, row in enumerate(ANSI_ROWS):
        cells = ", ".join(
            "CAST(NULL AS double)" if cell is None else f"{cell}{kind}"
            for cell, kind in zip(row, ("", "", "L", "D"), strict=True)
        )
        query = f"SELECT {item} FROM VALUES ({cells}) AS t(i, j, l, x)"
        assert raises(onnxhub.run, model, table.slice(place, 1)) == raises(lambda q: strict.sql(q).collect(), query), (
            row
        )


def test_every_function_in_the_manual_is_tested():
    manual = (FIXTURES.parents[2] / "docs/spark.md").read_text()
    listed = re.findall(r"`([a-z]\w+)`", manual[manual.index("## SQL") : manual.index("## Limits")])
    assert not set(listed) - set(re.findall(r"(\w+)\(", " ".join(ITEMS)))
