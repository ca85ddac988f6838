"""Summaries, and the files from which TensorBoard reads them."""

from headrace import _missing
from headrace._train.event_files import FileWriter, FileWriterCache
from headrace._train.summaries import histogram, image, merge, merge_all, scalar, tensor_summary, text
from headrace.proto.event_pb2 import Event, SessionLog, Summary, TaggedRunMetadata

__all__ = [
    "Event", "FileWriter", "FileWriterCache", "SessionLog", "Summary", "TaggedRunMetadata", "histogram", "image",
    "merge", "merge_all", "scalar", "tensor_summary", "text",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
