"""TFRecord files, under their older names."""

from headrace import _missing
from headrace._data.records import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator

__all__ = ["TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "tf_record_iterator"]
__getattr__ = _missing.explain(__name__)
