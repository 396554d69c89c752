"""The exact names that any pickle may use, and for what. Plugins add their own by vouching for them.

None of these opens a file, imports a module or evaluates text, whatever a pickle gives it.
"""

import importlib

import numpy as np

from onnxhub.loading.pickles.records import Record


def _names(table: dict[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset((module, name) for module, names in table.items() for name in names.split())


_FREQUENCIES = (
    "BusinessDay Day Hour Micro Milli Minute MonthBegin MonthEnd Nano QuarterBegin QuarterEnd Second Week YearBegin "
    "YearEnd"
)

_VALUES = _names(
    {
        "builtins": "bool bytes complex dict float frozenset int list object set str tuple Ellipsis "
        "abs max min round sum str.lower str.split str.strip",
        "collections": "Counter OrderedDict",
        "numpy": "bool bool_ int8 int16 int32 int64 intc longlong uint8 uint16 uint32 uint64 float16 float32 float64 "
        "str_ bytes_ object_ datetime64 timedelta64 number integer floating signedinteger "
        "amax amin around array asarray clip concatenate dot max mean median min nan_to_num nanmean nanmedian ravel "
        "reshape round squeeze std sum where",
        "pandas": "NA",
        "pandas._libs.missing": "NA",
        "scipy._external.array_api_compat.numpy._aliases": "asarray",
        "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    }
)
"""Pure functions, types and constants that a model may hold. So may it any ufunc. Loading calls none of them."""

CLASSES = _names(
    {
        "builtins": "object",
        "numpy.random._mt19937": "MT19937",
        "numpy.random._pcg64": "PCG64 PCG64DXSM",
        "numpy.random._philox": "Philox",
        "numpy.random._sfc64": "SFC64",
        "numpy.random.bit_generator": "SeedSequence",
        **{f"scipy.sparse._{form}": f"{form}_array {form}_matrix" for form in "bsr coo csc csr dia lil".split()},  # noqa: SIM905
        "scipy.interpolate._bsplines": "BSpline",
        "pandas": "ArrowDtype BooleanDtype Categorical CategoricalDtype CategoricalIndex DataFrame DatetimeIndex "
        "Float32Dtype Float64Dtype Index Int8Dtype Int16Dtype Int32Dtype Int64Dtype RangeIndex Series StringDtype "
        "DatetimeTZDtype IntervalIndex TimedeltaIndex UInt8Dtype UInt16Dtype UInt32Dtype UInt64Dtype",
        "pandas.arrays": "ArrowStringArray BooleanArray DatetimeArray FloatingArray IntegerArray StringArray "
        "TimedeltaArray",
        "pandas.core.arrays.boolean": "BooleanArray BooleanDtype",
        "pandas.core.arrays.categorical": "Categorical",
        "pandas.core.arrays.datetimes": "DatetimeArray",
        "pandas.core.arrays.floating": "Float32Dtype Float64Dtype FloatingArray",
        "pandas.core.arrays.integer": "Int8Dtype Int16Dtype Int32Dtype Int64Dtype IntegerArray "
        "UInt8Dtype UInt16Dtype UInt32Dtype UInt64Dtype",
        "pandas.core.arrays.string_": "StringArray StringDtype",
        "pandas.core.arrays.string_arrow": "ArrowStringArray",
        "pandas.core.arrays.timedeltas": "TimedeltaArray",
        "pandas.core.dtypes.dtypes": "CategoricalDtype DatetimeTZDtype",
        "pandas.core.frame": "DataFrame",
        "pandas.core.indexes.base": "Index",
        "pandas.core.indexes.category": "CategoricalIndex",
        "pandas.core.indexes.datetimes": "DatetimeIndex",
        "pandas.core.indexes.interval": "IntervalIndex",
        "pandas.core.indexes.multi": "MultiIndex",
        "pandas.core.indexes.range": "RangeIndex",
        "pandas.core.indexes.timedeltas": "TimedeltaIndex",
        "pandas.core.internals.managers": "BlockManager SingleBlockManager",
        "pandas.core.series": "Series",
        "pandas.tseries.offsets": _FREQUENCIES,
    }
)
"""Classes whose instances are made empty, and then given their state."""

CONSTRUCTORS = _names(
    {
        "collections": "Counter defaultdict deque",
        "datetime": "date datetime time timedelta timezone",
        "decimal": "Decimal",
        "functools": "partial",
        "operator": "itemgetter",
        "pathlib": "Path PurePosixPath PureWindowsPath",
        "re": "_compile",
        "numpy.ma.core": "MaskedConstant",
        "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
        "numpy.random.bit_generator": "__pyx_unpickle_SeedSequence",
        "pandas": "StringDtype",
        "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
        "pandas._libs.internals": "_unpickle_block",
        "pandas._libs.tslibs.nattype": "_nat_unpickle __nat_unpickle",
        "pandas._libs.tslibs.offsets": _FREQUENCIES,
        "pandas._libs.tslibs.timedeltas": "_timedelta_unpickle",
        "pandas._libs.tslibs.timestamps": "_unpickle_timestamp",
        "pandas.core.arrays.string_": "StringDtype",
        "pandas.core.indexes.base": "_new_Index",
        "pandas.core.indexes.datetimes": "_new_DatetimeIndex",
        "pandas.core.indexes.interval": "_new_IntervalIndex",
        "pandas.core.internals.managers": "BlockManager",
        # pandas keeps its strings in Arrow arrays.
        "pyarrow.lib": "_restore_array py_buffer type_for_alias",
    }
)
"""What building may call. Each makes a value from its arguments, and calls none of them."""

_MOVED_MODULES = {
    "_operator": "operator",
    "pathlib._local": "pathlib",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
    "numpy.core._multiarray_umath": "numpy",
    "numpy._core._multiarray_umath": "numpy",
    "numpy.core.umath": "numpy",
    "numpy.core.fromnumeric": "numpy",
    "scipy.special._ufuncs": "scipy.special",
    "scipy.special._special_ufuncs": "scipy.special",
    **{f"scipy.sparse.{form}": f"scipy.sparse._{form}" for form in ("bsr", "coo", "csc", "csr", "dia", "lil")},
}
_MOVED_NAMES = {
    ("numpy", "_reconstruct"): ("numpy._core.multiarray", "_reconstruct"),
    ("numpy", "scalar"): ("numpy._core.multiarray", "scalar"),
    ("numpy.random", "__RandomState_ctor"): ("numpy.random._pickle", "__randomstate_ctor"),
    ("pandas.core.indexes.numeric", "Float64Index"): ("pandas", "Index"),
    ("pandas.core.indexes.numeric", "Int64Index"): ("pandas", "Index"),
    ("pandas.core.indexes.numeric", "UInt64Index"): ("pandas", "Index"),
    # A path of another system cannot be made on this one.
    ("pathlib", "PosixPath"): ("pathlib", "Path"),
    ("pathlib", "WindowsPath"): ("pathlib", "Path"),
}


def current_name(module: str, name: str) -> tuple[str, str]:
    """One spelling for a name that Python, NumPy, SciPy or pandas has moved between releases."""
    module = _MOVED_MODULES.get(module, module)
    return _MOVED_NAMES.get((module, name), (module, name))


def is_value(module: str, name: str) -> bool:
    """Whether this is a pure function, a type or a constant that any model may hold."""
    if (module, name) in _VALUES:
        return True
    if module not in ("numpy", "scipy.special"):
        return False
    return isinstance(vars(importlib.import_module(module)).get(name), np.ufunc)


def is_training_aid(record: Record) -> bool:
    """Whether this is an object that is unsafe to restore, and that no model needs to answer.

    Restoring one of a random search's distributions runs text from the file, and a cache makes folders.
    """
    if record.kind == "name":
        return False
    return record.module.startswith("scipy.stats.") or record.module.endswith("joblib.memory")
