"""The fields of TFLite's tables in the order of their slots, as far as they are read. `_` is a retired one."""

MODEL = "version operator_codes subgraphs description buffers metadata_buffer metadata signature_defs"
SUB_GRAPH = "tensors inputs outputs operators"
OPERATOR = (
    "opcode_index inputs outputs builtin_options_type builtin_options custom_options custom_options_format "
    "mutating_variable_inputs intermediates large_custom_options_offset large_custom_options_size"
)
OPERATOR_CODE = "deprecated_builtin_code custom_code version builtin_code"
SIGNATURE_DEF = "inputs outputs signature_key _ subgraph_index"
METADATA = "name buffer"
TENSOR_MAP = "name tensor_index"
TENSOR = (
    "shape type buffer name quantization is_variable sparsity shape_signature has_rank variant_tensors external_buffer"
)
BUFFER = "data offset size"
QUANTIZATION_PARAMETERS = "min max scale zero_point details_type details quantized_dimension"
SPARSITY_PARAMETERS = "traversal_order block_map dim_metadata"
DIMENSION_METADATA = "format dense_size array_segments_type array_segments array_indices_type array_indices"
INT32_VECTOR = "values"

_ACTIVATION = "fused_activation_function"
_ASYMMETRIC = "asymmetric_quantize_inputs"
_STEPS = "padding stride_w stride_h"
_DILATIONS = "dilation_w_factor dilation_h_factor"
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")

OPTIONS = {
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV"), _ACTIVATION),
    **dict.fromkeys(
        ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), f"{_STEPS} filter_width filter_height {_ACTIVATION}"
    ),
    **dict.fromkeys(
        ("CONV_3D", "CONV_3D_TRANSPOSE"),
        f"padding stride_d stride_w stride_h {_ACTIVATION} dilation_d_factor {_DILATIONS}",
    ),
    **dict.fromkeys(_REDUCTIONS, "keep_dims"),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), "block_size"),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), "num_splits"),
    "BATCH_MATMUL": f"adj_x adj_y {_ASYMMETRIC}",
    "BIDIRECTIONAL_SEQUENCE_LSTM": f"{_ACTIVATION} cell_clip proj_clip merge_outputs time_major {_ASYMMETRIC}",
    "BIDIRECTIONAL_SEQUENCE_RNN": f"time_major {_ACTIVATION} merge_outputs {_ASYMMETRIC}",
    "BUCKETIZE": "boundaries",
    "CALL_ONCE": "init_subgraph_index",
    "CONCATENATION": f"axis {_ACTIVATION}",
    "CONV_2D": f"{_STEPS} {_ACTIVATION} {_DILATIONS}",
    "CUMSUM": "exclusive reverse",
    "DEPTHWISE_CONV_2D": f"{_STEPS} depth_multiplier {_ACTIVATION} {_DILATIONS}",
    "FAKE_QUANT": "min max num_bits narrow_range",
    "FULLY_CONNECTED": f"{_ACTIVATION} weights_format keep_num_dims {_ASYMMETRIC}",
    "GATHER": "axis batch_dims",
    "GELU": "approximate",
    "HASHTABLE": "table_id key_dtype value_dtype",
    "IF": "then_subgraph_index else_subgraph_index",
    "LEAKY_RELU": "alpha",
    "LOCAL_RESPONSE_NORMALIZATION": "radius bias alpha beta",
    "MIRROR_PAD": "mode",
    "ONE_HOT": "axis",
    "PACK": "values_count axis",
    "RESHAPE": "new_shape",
    "RESIZE_BILINEAR": "_ _ align_corners half_pixel_centers",
    "RESIZE_NEAREST_NEIGHBOR": "align_corners half_pixel_centers",
    "REVERSE_SEQUENCE": "seq_dim batch_dim",
    "SOFTMAX": "beta",
    "SQUEEZE": "squeeze_dims",
    "STRIDED_SLICE": "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset",
    "TRANSPOSE_CONV": f"{_STEPS} {_ACTIVATION}",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (
        f"{_ACTIVATION} cell_clip proj_clip time_major {_ASYMMETRIC} diagonal_recurrent_tensors"
    ),
    "UNIDIRECTIONAL_SEQUENCE_RNN": f"time_major {_ACTIVATION} {_ASYMMETRIC}",
    "UNPACK": "num axis",
    "VAR_HANDLE": "container shared_name",
    "WHILE": "cond_subgraph_index body_subgraph_index",
}
"""For each builtin op, the fields of its options."""
