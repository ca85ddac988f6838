"""Files."""

from headrace import _missing
from headrace._data.records import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator
from headrace._files.paths import write_graph
from headrace._image.files import (
    decode_and_crop_jpeg,
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from headrace._sparse.parsing import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    VarLenFeature,
    decode_csv,
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
    parse_tensor,
    serialize_tensor,
)
from headrace._text.encoding import (
    decode_base64,
    decode_compressed,
    decode_raw,
    encode_base64,
    matching_files,
    read_file,
    write_file,
)
from headrace.io import gfile

__all__ = [
    "decode_and_crop_jpeg", "decode_bmp", "decode_gif", "decode_image", "decode_jpeg", "decode_png", "encode_jpeg",
    "encode_png", "extract_jpeg_shape", "gfile", "is_jpeg", "write_graph",
]  # fmt: skip
__all__ += ["decode_base64", "decode_compressed", "decode_raw", "encode_base64", "read_file", "write_file"]
__all__ += [
    "FixedLenFeature", "FixedLenSequenceFeature", "SparseFeature", "VarLenFeature", "decode_csv", "parse_example",
    "parse_sequence_example", "parse_single_example", "parse_single_sequence_example", "parse_tensor",
    "serialize_tensor",
]  # fmt: skip
__all__ += ["TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "matching_files", "tf_record_iterator"]
__getattr__ = _missing.explain(__name__)
