"""Non-max suppression. A box is two opposite corners, [y1, x1, y2, x2], and picked boxes come by falling score."""

import math
from typing import NamedTuple

from headrace import _dtypes
from headrace._arrays.joining import concat
from headrace._arrays.shapes import reshape, shape
from headrace._build import convert_to_tensor, node, op
from headrace._functional import map_fn
from headrace._math.reductions import reduce_prod
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


class CombinedNonMaxSuppression(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the picked boxes."""
    with name_scope(name, "non_max_suppression", [boxes, scores]):
        return op("NonMaxSuppressionV3", boxes, scores, max_output_size, iou_threshold, score_threshold)


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The indices and the scores. With a positive `soft_nms_sigma`, an overlap only lowers a box's score."""
    with name_scope(name, "non_max_suppression_with_scores", [boxes, scores]):
        limits = (max_output_size, iou_threshold, score_threshold, soft_nms_sigma)
        indices, picked_scores, _ = node("NonMaxSuppressionV5", boxes, scores, *limits).outputs
        return indices, picked_scores


def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`overlaps` is [boxes, boxes], by any measure."""
    with name_scope(name, "non_max_suppression_overlaps", [overlaps, scores]):
        return op(
            "NonMaxSuppressionWithOverlaps", overlaps, scores, max_output_size, overlap_threshold, score_threshold
        )


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,  # noqa: ARG001 - these three are hints for speed
    canonicalized_coordinates: bool = False,  # noqa: ARG001
    tile_size: int = 512,  # noqa: ARG001
) -> tuple[Tensor, Tensor]:
    """The indices, and how many of them are valid. With padding, the boxes may have batch axes."""

    def suppress(one: tuple[TensorLike, TensorLike]) -> tuple[Tensor, Tensor]:
        limits = (max_output_size, iou_threshold, score_threshold)
        indices, count = node(
            "NonMaxSuppressionV4", *one, *limits, pad_to_max_output_size=pad_to_max_output_size
        ).outputs
        return indices, count

    with name_scope(name, "non_max_suppression_padded", [boxes, scores]):
        boxes = convert_to_tensor(boxes, name="boxes")
        if (boxes.shape.rank or 2) <= 2:
            return suppress((boxes, scores))
        if not pad_to_max_output_size:
            raise ValueError("'pad_to_max_output_size' must be True for a batch of boxes")
        batch = shape(boxes)[:-2]
        flat = [reduce_prod(batch), shape(boxes)[-2]]
        indices, counts = map_fn(suppress, (reshape(boxes, [*flat, 4]), reshape(scores, flat)), (_dtypes.int32,) * 2)
        return reshape(indices, concat([batch, [max_output_size]], 0)), reshape(counts, batch)


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: TensorLike,
    max_total_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> CombinedNonMaxSuppression:
    """Suppresses within each class. `boxes` is [batch, boxes, 1 or classes, 4] and `scores` [batch, boxes, classes]."""
    with name_scope(name, "combined_non_max_suppression", [boxes, scores]):
        limits = (max_output_size_per_class, max_total_size, iou_threshold, score_threshold)
        found = node(
            "CombinedNonMaxSuppression", boxes, scores, *limits, pad_per_class=pad_per_class, clip_boxes=clip_boxes
        )
        return CombinedNonMaxSuppression(*found.outputs)
