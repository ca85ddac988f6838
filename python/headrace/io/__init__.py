"""Files."""

from headrace import _missing
from headrace._files.paths import write_graph
from headrace._text.encoding import decode_base64, decode_compressed, decode_raw, encode_base64, read_file, write_file
from headrace.io import gfile

__all__ = ["gfile", "write_graph"]
__all__ += ["decode_base64", "decode_compressed", "decode_raw", "encode_base64", "read_file", "write_file"]
__getattr__ = _missing.explain(__name__)
