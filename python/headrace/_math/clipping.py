"""Clipping by value and by norm. IndexedSlices stay sparse, and their rows are clipped as they stand."""

from collections.abc import Iterable
from typing import Any

from headrace._build import convert_to_tensor, is_tensor, op
from headrace._math import pointwise
from headrace._math.casts import cast
from headrace._math.reductions import reduce_sum
from headrace._scopes import name_scope
from headrace._tensor import IndexedSlices, Tensor, TensorLike


def _values(t: TensorLike) -> Tensor:
    return convert_to_tensor(t.values if isinstance(t, IndexedSlices) else t, name="t")


def _like(t: TensorLike, values: Tensor) -> Any:
    return IndexedSlices(values, t.indices, t.dense_shape) if isinstance(t, IndexedSlices) else values


def _listed(t_list: Iterable[TensorLike]) -> list[TensorLike]:
    if is_tensor(t_list) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a sequence of tensors, not {t_list!r}")
    return list(t_list)


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Any:
    """The bounds are broadcast to the shape of `t`."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t)
        clipped = pointwise.maximum(pointwise.minimum(values, clip_value_max), clip_value_min, scope)
        values.shape.assert_is_compatible_with(clipped.shape)
        return _like(t, clipped)


def clip_by_norm(t: TensorLike, clip_norm: TensorLike, axes: TensorLike = None, name: str | None = None) -> Any:
    """Scales `t` down until its L2 norm over `axes` is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t)
        squares = reduce_sum(pointwise.square(values), axes, keepdims=True)
        # The root is kept away from 0, where its gradient would be NaN.
        positive = squares > 0
        norm = op("SelectV2", positive, pointwise.sqrt(op("SelectV2", positive, squares, 1)), squares)
        scaled = values * clip_norm
        values.shape.assert_is_compatible_with(scaled.shape)
        return _like(t, pointwise.realdiv(scaled, pointwise.maximum(norm, clip_norm), scope))


def clip_by_average_norm(t: TensorLike, clip_norm: TensorLike, name: str | None = None) -> Any:
    """Scales `t` down until its L2 norm divided by its number of elements is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        return clip_by_norm(t, cast(op("Size", t), t.dtype) * clip_norm, name=scope)


def global_norm(t_list: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """The L2 norm of all the elements together. None is passed over."""
    tensors = [t for t in _listed(t_list) if t is not None]
    with name_scope(name, "global_norm", tensors):
        squares = [reduce_sum(pointwise.square(_values(t))) for t in tensors]
        return pointwise.sqrt(op("AddN", squares or [0.0]), "global_norm")


def clip_by_global_norm(
    t_list: Iterable[TensorLike], clip_norm: TensorLike, use_norm: TensorLike = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """Scales all by one factor, and returns them with their former global norm. None stays None.

    A norm that is not finite turns everything into NaN, so that it does not go unnoticed.
    """
    tensors = _listed(t_list)
    norm = global_norm(tensors, name) if use_norm is None else use_norm
    with name_scope(name, "clip_by_global_norm", [tensors, clip_norm]) as scope:
        norm = convert_to_tensor(norm)
        clip_norm = convert_to_tensor(clip_norm, dtype_hint=norm.dtype)
        scale = clip_norm * pointwise.minimum(1 / norm, 1 / clip_norm) + (norm - norm)

        def scaled(t: TensorLike, place: int) -> Any:
            values = _values(t)
            return _like(t, pointwise.multiply(values, cast(scale, values.dtype), f"{scope}_{place}"))

        return [None if t is None else scaled(t, place) for place, t in enumerate(tensors)], norm
