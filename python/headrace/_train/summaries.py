"""Summaries: string tensors that describe other tensors to TensorBoard.

Each is tagged with its name, within the present name scope and after its `family`, and is added to `collections`, by
default to SUMMARIES.
"""

import re
from collections.abc import Iterable
from typing import Any

from headrace import _dtypes
from headrace._build import convert_to_tensor, op
from headrace._scopes import GraphKeys, get_collection, name_scope
from headrace._tensor import Tensor, TensorLike
from headrace.proto.event_pb2 import SummaryMetadata

_Keys = Iterable[str] | None


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_./-]", "_", name).lstrip("/")


def _summary(
    op_type: str, name: str | None, family: str | None, collections: _Keys, *inputs: TensorLike, **attrs: Any
) -> Tensor:
    prefix = "" if family is None else _legal(family) + "/"
    with name_scope(prefix + _legal(name or op_type), values=inputs) as scope:
        summary = op(op_type, prefix + scope.rstrip("/"), *inputs, name=scope, **attrs)
    summary.graph.add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary


def scalar(name: str, tensor: TensorLike, collections: _Keys = None, family: str | None = None) -> Tensor:
    return _summary("ScalarSummary", name, family, collections, tensor)


def histogram(name: str, values: TensorLike, collections: _Keys = None, family: str | None = None) -> Tensor:
    """A NaN or an infinity among the values fails the run."""
    return _summary("HistogramSummary", name, family, collections, values)


def image(
    name: str, tensor: TensorLike, max_outputs: int = 3, collections: _Keys = None, family: str | None = None
) -> Tensor:
    """The first images of [batch, height, width, 1 or 3 or 4]. Floats are scaled to fit into bytes, image by image."""
    return _summary("ImageSummary", name, family, collections, tensor, max_images=max_outputs)


def tensor_summary(
    name: str,
    tensor: TensorLike,
    summary_description: str | None = None,
    collections: _Keys = None,
    summary_metadata: SummaryMetadata | None = None,
    family: str | None = None,
    display_name: str | None = None,
) -> Tensor:
    """The whole tensor, for the plugin that `summary_metadata` names."""
    given = b"" if summary_metadata is None else summary_metadata.SerializeToString()
    labels = SummaryMetadata(summary_description=summary_description, display_name=display_name)
    return _summary("TensorSummaryV2", name, family, collections, tensor, given + labels.SerializeToString())


def text(name: str, tensor: TensorLike, collections: _Keys = None) -> Tensor:
    """Strings, which TensorBoard shows as Markdown."""
    strings = convert_to_tensor(tensor, _dtypes.string)
    metadata = SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name="text"))
    return tensor_summary(name, strings, collections=collections, summary_metadata=metadata)


def merge(inputs: Iterable[Any], collections: _Keys = None, name: str | None = None) -> Tensor:
    """One summary with the values of all these. Two with the same tag fail the run."""
    summaries, name = list(inputs), name and _legal(name)
    with name_scope(name, "Merge", summaries):
        merged = op("MergeSummary", summaries, name=name)
    merged.graph.add_to_collections(collections or (), merged)
    return merged


def merge_all(key: str = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None) -> Tensor | None:
    """Merges the summaries of a collection. None if there are none."""
    summaries = get_collection(key, scope)
    return merge(summaries, name=name) if summaries else None
