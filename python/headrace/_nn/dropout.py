"""Dropout."""

import numbers

from headrace._arrays.arguments import either
from headrace._arrays.random import random_uniform
from headrace._arrays.sizes import size_along
from headrace._build import convert_to_tensor, op
from headrace._scopes import name_scope
from headrace._shapes import TensorShape, dimension_value
from headrace._tensor import Symbolic, Tensor, TensorLike


def dropout(
    x: TensorLike,
    keep_prob: TensorLike = None,
    noise_shape: TensorLike = None,
    seed: int | None = None,
    name: str | None = None,
    rate: TensorLike = None,
) -> Tensor:
    """Zeroes each element with probability `rate`, or `1 - keep_prob`, and scales the others up to keep the mean.

    One choice is made for each element of `noise_shape`, which is broadcast. None in it stands for the size of `x`.
    """
    given = either(rate=rate, keep_prob=keep_prob)
    if given is None:
        raise ValueError("dropout needs a rate or a keep_prob")
    with name_scope(name, "dropout", [x, given]):
        values = convert_to_tensor(x, name="x")
        if not values.dtype.is_floating:
            raise ValueError(f"x must be a tensor of floats, but is {values.dtype.name}")
        if isinstance(given, Symbolic):
            given = convert_to_tensor(given, values.dtype)
            given.shape.assert_has_rank(0)
        elif not isinstance(given, numbers.Real):
            raise ValueError(f"The rate or keep_prob must be a number or a scalar tensor, but is {given!r}")
        rate, keep_prob = (1 - given, given) if rate is None else (given, 1 - given)
        if not isinstance(given, Symbolic):
            if not 0 <= rate < 1:
                raise ValueError(f"rate must be in [0, 1) and keep_prob in (0, 1], but they are {rate} and {keep_prob}")
            if rate == 0:
                return values

        if isinstance(noise_shape, list | tuple | TensorShape):
            sizes = enumerate(map(dimension_value, noise_shape))
            noise_shape = [size_along(values, axis) if size is None else size for axis, size in sizes]
        noise = random_uniform(
            op("Shape", values) if noise_shape is None else noise_shape, dtype=values.dtype, seed=seed
        )
        result = op("SelectV2", noise >= rate, values * (1 / keep_prob), 0)
        result.set_shape(values.shape)
        return result
