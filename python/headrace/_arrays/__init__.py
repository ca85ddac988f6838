"""Shapes, slices, random tensors and assertions."""

from headrace._arrays.generators import *
from headrace._arrays.indexing import *
from headrace._arrays.joining import *
from headrace._arrays.matrices import *
from headrace._arrays.random import *
from headrace._arrays.reordering import *
from headrace._arrays.shapes import *

__all__ = [
    "batch_gather", "batch_to_space", "batch_to_space_nd", "bitcast", "boolean_mask", "broadcast_dynamic_shape",
    "broadcast_static_shape", "broadcast_to", "concat", "depth_to_space", "diag", "diag_part", "dynamic_partition",
    "dynamic_stitch", "expand_dims", "extract_image_patches", "eye", "fill", "gather", "gather_nd", "get_seed",
    "invert_permutation", "lin_space", "linspace", "matrix_band_part", "matrix_diag", "matrix_diag_part",
    "matrix_set_diag", "matrix_transpose", "meshgrid", "multinomial", "newaxis", "one_hot", "ones", "ones_like", "pad",
    "parallel_stack", "random_crop", "random_gamma", "random_normal", "random_poisson", "random_shuffle",
    "random_uniform", "range", "rank", "repeat", "required_space_to_batch_paddings", "reshape", "reverse",
    "reverse_sequence", "reverse_v2", "roll", "scatter_nd", "sequence_mask", "set_random_seed", "shape", "shape_n",
    "size", "slice", "space_to_batch", "space_to_batch_nd", "space_to_depth", "sparse_to_dense", "split", "squeeze",
    "stack", "strided_slice", "tensor_scatter_add", "tensor_scatter_nd_add", "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update", "tensor_scatter_sub", "tensor_scatter_update", "tile", "transpose", "truncated_normal",
    "unstack", "where", "where_v2", "zeros", "zeros_like",
]  # fmt: skip
