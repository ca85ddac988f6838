"""Losses for each example, computed from logits so that large ones lose nothing."""

import math
from typing import Any

from headrace._arrays.arguments import either
from headrace._arrays.sizes import rank_of, size_along
from headrace._basics import stop_gradient
from headrace._build import convert_to_tensor, node, op
from headrace._math.casts import cast
from headrace._nn.arguments import without_halves
from headrace._scopes import control_dependencies, name_scope
from headrace._tensor import Tensor, TensorLike


def _require(labels: TensorLike, logits: TensorLike, sentinel: Any = None) -> None:
    if labels is None or logits is None or sentinel is not None:
        raise ValueError("Give both `labels` and `logits`, and preferably by name")


def _alike(labels: TensorLike, logits: TensorLike) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(logits, name="logits")
    z = convert_to_tensor(labels, name="labels", dtype_hint=x.dtype)
    if not z.shape.is_compatible_with(x.shape):
        raise ValueError(f"logits and labels must have the same shape, but have {x.shape} and {z.shape}")
    return z, x


def _as_rows(x: Tensor) -> Tensor:
    return x if x.shape.rank == 2 else op("Reshape", x, [-1, size_along(x, -1)])


def _move_last(x: Tensor, axis: TensorLike) -> Tensor:
    rank = rank_of(x)
    axis = axis % rank
    return op("Transpose", x, op("ConcatV2", [op("Range", 0, axis, 1), op("Range", axis + 1, rank, 1), [axis]], 0))


def sigmoid_cross_entropy_with_logits(
    labels: TensorLike = None, logits: TensorLike = None, name: str | None = None, *, _sentinel: Any = None
) -> Tensor:
    _require(labels, logits, _sentinel)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        z, x = _alike(labels, logits)
        # Each side of 0 has the form in which nothing large cancels. Unlike abs, a choice has the right slope at 0.
        positive = x >= 0
        linear = op("SelectV2", positive, 1 - z, -z) * x
        return op("AddV2", linear, op("Softplus", op("SelectV2", positive, -x, x)), name=scope)


def weighted_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    pos_weight: TensorLike = None,
    name: str | None = None,
    targets: TensorLike = None,
) -> Tensor:
    """The sigmoid cross-entropy, with the loss for positive labels multiplied by `pos_weight`."""
    labels = either(labels=labels, targets=targets)
    _require(labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        z, x = _alike(labels, logits)
        return op("AddV2", (1 - z) * op("Softplus", x), pos_weight * z * op("Softplus", -x), name=scope)


def softmax_cross_entropy_with_logits_v2(
    labels: TensorLike, logits: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """The labels of each example must add up to 1. The gradient flows into them too."""
    axis = either(axis=axis, dim=dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        x = without_halves(logits)
        z = cast(labels, x.dtype)
        if axis is not None and axis != -1:
            if isinstance(axis, int) and x.shape.rank is not None and not -x.shape.rank <= axis < x.shape.rank:
                raise ValueError(f"axis {axis} is out of range for logits of shape {x.shape}")
            x, z = _move_last(x, axis), _move_last(z, axis)
        loss = op("SoftmaxCrossEntropyWithLogits", _as_rows(x), _as_rows(z), name=scope)
        if x.shape.rank != 2:
            loss = op("Reshape", loss, op("Shape", x)[:-1])
        loss.set_shape(x.shape[:-1])
        return loss if x is logits else op("Cast", loss, DstT=logits.dtype)


def softmax_cross_entropy_with_logits(
    labels: TensorLike = None,
    logits: TensorLike = None,
    dim: TensorLike = -1,
    name: str | None = None,
    axis: TensorLike = None,
    *,
    _sentinel: Any = None,
) -> Tensor:
    """No gradient flows into the labels."""
    _require(labels, logits, _sentinel)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        labels = stop_gradient(labels, "labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels, logits, dim if axis is None else axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike = None, logits: TensorLike = None, name: str | None = None, *, _sentinel: Any = None
) -> Tensor:
    """Each label is the number of a class, and the classes are the last axis of the logits."""
    _require(labels, logits, _sentinel)
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]):
        z, x = convert_to_tensor(labels), convert_to_tensor(logits)
        if x.shape.rank == 0 or not z.shape.is_compatible_with(x.shape[:-1]):
            raise ValueError(f"labels of shape {z.shape} must have all but the last axis of logits of shape {x.shape}")
        if x.shape.rank == 2:
            return op("SparseSoftmaxCrossEntropyWithLogits", x, z, name=name)
        # Flattening would hide shapes that differ but have as many elements.
        sizes, wanted = op("Shape", z), op("Shape", x)[:-1]
        message = ["The labels have shape", sizes, "but the logits are for", wanted]
        settled = z.shape.is_fully_defined() and x.shape[:-1].is_fully_defined()
        with control_dependencies(
            [] if settled else [node("Assert", op("All", op("Equal", sizes, wanted), 0), message)]
        ):
            loss = op("SparseSoftmaxCrossEntropyWithLogits", _as_rows(x), op("Reshape", z, [-1]), name=name)
        loss = op("Reshape", loss, sizes)
        loss.set_shape(z.shape.merge_with(x.shape[:-1]))
        return loss


def log_poisson_loss(
    targets: TensorLike, log_input: TensorLike, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """The full loss includes log(targets!), by Stirling's formula."""
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        z, x = _alike(targets, log_input)
        loss = op("Exp", x) - x * z
        if not compute_full_loss:
            return loss
        small = (z >= 0) & (z <= 1)
        safe = op("SelectV2", small, 1, z)
        stirling = safe * op("Log", safe) - safe + 0.5 * op("Log", 2 * math.pi * safe)
        return loss + op("SelectV2", small, 0, stirling)
