"""Optimizers, schedules, moving averages and summaries. Most of their names are in `tf.train` and `tf.summary`."""

from headrace.proto.event_pb2 import Event, HistogramProto, LogMessage, SessionLog, Summary, SummaryMetadata

__all__ = ["Event", "HistogramProto", "LogMessage", "SessionLog", "Summary", "SummaryMetadata"]
