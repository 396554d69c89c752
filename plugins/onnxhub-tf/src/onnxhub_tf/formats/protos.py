"""The few TensorFlow messages that we read, declared in a descriptor pool of our own.

Importing any of TensorFlow's protobuf modules imports all of TensorFlow. Fields left out here are skipped when parsing.
"""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from onnxhub import OnnxHubError

# A message of a class that is made at run time.
Message = Any

PACKAGE = "onnxhub_tf"

# The names of DataType, in the order of their numbers. A reference to a variable has its type's number plus 100.
DATA_TYPES = (  # noqa: SIM905
    "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16 QINT16 "
    "QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ "
    "FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN"
).split()

# Each field is "TYPE NAME NUMBER". *TYPE is repeated, {TYPE is a map from strings, and |TYPE is in the oneof "kind".
MESSAGES = {
    "SavedModel": "*MetaGraphDef meta_graphs 2",
    "MetaGraphDef": "MetaInfoDef meta_info_def 1, GraphDef graph_def 2, SaverDef saver_def 3,"
    "{CollectionDef collection_def 4, {SignatureDef signature_def 5, *AssetFileDef asset_file_def 6",
    "MetaInfoDef": "OpList stripped_op_list 2, *string tags 4, string tensorflow_version 5",
    "SaverDef": "string filename_tensor_name 1, string restore_op_name 3",
    "CollectionDef": "NodeList node_list 1, AnyList any_list 5",
    "NodeList": "*string value 1",
    "AnyList": "*Any value 1",
    "Any": "string type_url 1, bytes value 2",
    "SignatureDef": "{TensorInfo inputs 1, {TensorInfo outputs 2",
    "TensorInfo": "|string name 1, |CooSparse coo_sparse 4, |CompositeTensor composite_tensor 5",
    "CooSparse": "string values_tensor_name 1, string indices_tensor_name 2, string dense_shape_tensor_name 3",
    "CompositeTensor": "*TensorInfo components 2",
    "AssetFileDef": "TensorInfo tensor_info 1, string filename 2",
    "OpList": "*OpDef op 1",
    "OpDef": "string name 1, *ArgDef input_arg 2, *ArgDef output_arg 3, *AttrDef attr 4",
    "ArgDef": "string name 1, DataType type 3, string type_attr 4, string number_attr 5, string type_list_attr 6",
    "AttrDef": "string name 1, string type 2, AttrValue default_value 3",
    "GraphDef": "*NodeDef node 1, FunctionDefLibrary library 2",
    "NodeDef": "string name 1, string op 2, *string input 3, {AttrValue attr 5",
    "FunctionDefLibrary": "*FunctionDef function 1",
    "FunctionDef": "OpDef signature 1, *NodeDef node_def 3, {string ret 4, {string control_ret 6",
    "AttrValue": "|ListValue list 1, |bytes s 2, |int64 i 3, |float f 4, |bool b 5, |DataType type 6,"
    "|TensorShapeProto shape 7, |TensorProto tensor 8, |string placeholder 9, |NameAttrList func 10",
    "ListValue": "*bytes s 2, *int64 i 3, *float f 4, *bool b 5, *DataType type 6, *TensorShapeProto shape 7,"
    "*TensorProto tensor 8, *NameAttrList func 9",
    "NameAttrList": "string name 1",
    "TensorShapeProto": "*Dim dim 2, bool unknown_rank 3",
    "Dim": "int64 size 1",
    "TensorProto": "DataType dtype 1, TensorShapeProto tensor_shape 2, bytes tensor_content 4, *float float_val 5,"
    "*double double_val 6, *int32 int_val 7, *bytes string_val 8, *float scomplex_val 9, *int64 int64_val 10,"
    "*bool bool_val 11, *double dcomplex_val 12, *int32 half_val 13, *uint32 uint32_val 16, *uint64 uint64_val 17",
    "BundleHeaderProto": "int32 num_shards 1, int32 endianness 2",
    "BundleEntryProto": "DataType dtype 1, TensorShapeProto shape 2, int32 shard_id 3, int64 offset 4, int64 size 5,"
    "fixed32 crc32c 6, *TensorSliceProto slices 7",
    "TensorSliceProto": "*Extent extent 1",
    "Extent": "int64 start 1, |int64 length 2",
}

_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: Message, declaration: str) -> None:
    kind, name, number = declaration.split()
    mark, kind = (kind[0], kind[1:]) if kind[0] in "*{|" else ("", kind)
    label = _Field.LABEL_REPEATED if mark in ("*", "{") else _Field.LABEL_OPTIONAL
    field = message.field.add(name=name, number=int(number), label=label)
    if mark == "|":
        if not message.oneof_decl:
            message.oneof_decl.add(name="kind")
        field.oneof_index = 0
    if mark == "{":
        entry = message.nested_type.add(name=name.title().replace("_", "") + "OpConverter")
        entry.options.map_entry = True
        _add_field(entry, "string key 1")
        _add_field(entry, f"{kind} value 2")
        kind = f"{message.name}.{entry.name}"
    if kind.islower():
        field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if kind == "DataType" else _Field.TYPE_MESSAGE
        field.type_name = f".{PACKAGE}.{kind}"


@cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name=f"{PACKAGE}.proto", package=PACKAGE, syntax="proto3")
    types = file.enum_type.add(name="DataType")
    for number, name in enumerate(DATA_TYPES):
        types.value.add(name=f"DT_{name}", number=number)
        if number:
            types.value.add(name=f"DT_{name}_REF", number=number + 100)
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for declaration in fields.split(","):
            _add_field(message, declaration)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def new(kind: str) -> Message:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{PACKAGE}.{kind}"))()


def parse(kind: str, data: bytes, origin: object) -> Message:
    """A message from its binary form. `origin` names the data in an error."""
    message = new(kind)
    try:
        message.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise _not_a(kind, origin, error) from None
    return message


def read(kind: str, path: Path) -> Message:
    """A message from a file, binary or text, whatever its suffix says."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise OnnxHubError(f"cannot read {path}: {error.strerror}") from None
    if not looks_like_text(data):
        return parse(kind, data, path)
    try:
        return text_format.Parse(data.decode(), new(kind), allow_unknown_field=True)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise _not_a(kind, path, error) from None


def looks_like_text(data: bytes) -> bool:
    # Every binary node holds the tag 0x12 of its op, and every binary SavedModel that of its graphs.
    return not any(byte < 9 or 13 < byte < 32 for byte in data[:4096])


def _not_a(kind: str, origin: object, error: Exception) -> OnnxHubError:
    cause = " ".join(str(error).replace(f"{PACKAGE}.", "").split())[:120]
    return OnnxHubError(f"{origin} is cut short, damaged or not a TensorFlow {kind} ({cause}): save or copy it again")
