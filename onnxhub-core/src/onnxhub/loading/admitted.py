"""The exact names that any pickle may use: containers, arrays, frames and pure functions.

None of them opens a file, imports a module or evaluates text, whatever arguments a pickle gives it.
"""

import importlib

import numpy as np

_NUMPY_CORE = {
    "multiarray": "_reconstruct scalar",
    "_multiarray_umath": "_reconstruct scalar where concatenate dot",
    "numeric": "_frombuffer",
}
_LISTED = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list object range set slice str tuple "
    "Ellipsis abs max min round sum",
    "_codecs": "encode",
    "collections": "Counter OrderedDict defaultdict deque",
    "copyreg": "_reconstructor __newobj__",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "functools": "partial",
    "operator": "itemgetter",
    "_operator": "itemgetter",
    "pathlib": "Path PosixPath PurePosixPath PureWindowsPath",
    "pathlib._local": "Path PosixPath PurePosixPath PureWindowsPath",
    "re": "_compile",
    "numpy": "ndarray matrix dtype bool bool_ int8 int16 int32 int64 intc longlong uint8 uint16 uint32 uint64 float16 "
    "float32 float64 str_ bytes_ object_ datetime64 timedelta64 number integer floating signedinteger "
    "amax amin around array asarray clip max mean median min nan_to_num nanmean nanmedian ravel reshape round "
    "squeeze std sum where",
    "numpy.ma": "MaskedArray",
    "numpy.ma.core": "MaskedArray MaskedConstant _mareconstruct",
    "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
    "numpy.random._generator": "Generator",
    "numpy.random._mt19937": "MT19937",
    "numpy.random._pcg64": "PCG64 PCG64DXSM",
    "numpy.random._philox": "Philox",
    "numpy.random._sfc64": "SFC64",
    "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    "numpy.random.mtrand": "RandomState",
    **{f"numpy.{core}.{module}": names for core in ("core", "_core") for module, names in _NUMPY_CORE.items()},
    **{f"scipy.sparse._{form}": f"{form}_array {form}_matrix" for form in ("bsr", "coo", "csc", "csr", "dia", "lil")},
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy._external.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "scipy.interpolate._interpolate": "interp1d",
    "pandas": "ArrowDtype BooleanDtype Categorical CategoricalDtype CategoricalIndex DataFrame DatetimeIndex "
    "Float32Dtype Float64Dtype Index Int8Dtype Int16Dtype Int32Dtype Int64Dtype NA RangeIndex Series StringDtype",
    "pandas.arrays": "ArrowStringArray BooleanArray DatetimeArray FloatingArray IntegerArray StringArray",
    "pandas._libs.arrays": "__pyx_unpickle_NDArrayBacked",
    "pandas._libs.internals": "_unpickle_block",
    "pandas._libs.missing": "NA",
    "pandas._libs.tslibs.nattype": "_nat_unpickle __nat_unpickle",
    "pandas._libs.tslibs.timedeltas": "_timedelta_unpickle",
    "pandas._libs.tslibs.timestamps": "_unpickle_timestamp",
    "pandas.core.arrays.boolean": "BooleanArray BooleanDtype",
    "pandas.core.arrays.categorical": "Categorical",
    "pandas.core.arrays.datetimes": "DatetimeArray",
    "pandas.core.arrays.floating": "Float32Dtype Float64Dtype FloatingArray",
    "pandas.core.arrays.integer": "Int8Dtype Int16Dtype Int32Dtype Int64Dtype IntegerArray",
    "pandas.core.arrays.string_": "StringArray StringDtype",
    "pandas.core.arrays.string_arrow": "ArrowStringArray",
    "pandas.core.dtypes.dtypes": "CategoricalDtype",
    "pandas.core.frame": "DataFrame",
    "pandas.core.indexes.base": "Index _new_Index",
    "pandas.core.indexes.category": "CategoricalIndex",
    "pandas.core.indexes.datetimes": "DatetimeIndex _new_DatetimeIndex",
    "pandas.core.indexes.range": "RangeIndex",
    "pandas.core.internals.managers": "BlockManager SingleBlockManager",
    "pandas.core.series": "Series",
    # pandas keeps its strings in Arrow arrays.
    "pyarrow.lib": "_restore_array py_buffer type_for_alias",
}
_NAMES = {(module, name) for module, names in _LISTED.items() for name in names.split()}
_UFUNC_HOMES = {
    "numpy",
    "numpy.core._multiarray_umath",
    "numpy._core._multiarray_umath",
    "scipy.special",
    "scipy.special._ufuncs",
    "scipy.special._special_ufuncs",
}
_METHODS = {("builtins", "str.lower"), ("builtins", "str.split"), ("builtins", "str.strip")}


def is_admitted(module: str, name: str) -> bool:
    """Whether a pickle may use this name with no flag."""
    if (module, name) in _NAMES or (module, name) in _METHODS:
        return True
    if module not in _UFUNC_HOMES:
        return False
    home = np if module.startswith("numpy") else importlib.import_module("scipy.special")
    return isinstance(vars(home).get(name), np.ufunc)


def is_left_out(module: str, name: str) -> bool:
    """Whether this is a training aid that is unsafe to restore, and that no model needs to answer.

    Restoring one of a random search's distributions runs text from the file, and a cache makes folders.
    """
    if (module, name) == ("numpy", "vectorize"):
        return True
    return module.startswith("scipy.stats.") or module in ("joblib.memory", "joblib._store_backends")
