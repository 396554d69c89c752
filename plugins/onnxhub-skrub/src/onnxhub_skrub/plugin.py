"""The entry point. Every onnxhub command imports it, so it imports no framework."""

from typing import TYPE_CHECKING

from onnxhub.plugins import Registry

if TYPE_CHECKING:
    from onnxhub.plugins import Pickled

registry = Registry("skrub", api=1, lazy={"skrub": "onnxhub_skrub.converters"})

# A fitted transformer still holds the selectors that chose its columns. Each is a pure test of a column.
registry.admit(
    {
        "skrub._dataframe._common": "is_any_date is_bool is_categorical is_float is_integer "
        "is_numeric is_object is_string fill_nulls",
        "skrub._matching": "Matching OtherNeighbor RandomPairs SelfJoinNeighbor",
        "skrub._datetime_encoder": "_CircularEncoder _SplineEncoder",
        "skrub._squashing_scaler": "_MinMaxScaler",
        "skrub._table_vectorizer": "ShortReprDict _created_by_predicate",
        "skrub._utils": "LRUDict",
        "skrub.selectors._base": "All And Cols Filter Inv NameFilter Or Sub XOr",
        "skrub.selectors._selectors": "_cardinality_below _has_dtype _null_count_check _regex",
        "fnmatch": "fnmatchcase",
    }
)


@registry.upgrade
def upgrade(pickled: "Pickled") -> None:
    """A Joiner holds a string's bound `format`, which no pickle may look up. The string itself serves as well."""
    for record in pickled.records("skrub"):
        if record.name != "Joiner" or not isinstance(record.state, dict):
            continue
        match getattr(record.state.get("_right_cols_renaming"), "args", None):
            case (str(template), "format"):
                record.state["_right_cols_renaming"].replace(template)
