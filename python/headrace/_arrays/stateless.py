"""Random tensors that depend on a seed alone, which is a tensor of two integers. They hold TensorFlow's numbers."""

from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_sizes
from headrace._build import convert_to_tensor, op
from headrace._dtypes import as_dtype
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike

Algorithm = str | int | None


def _draw(kind: str, shape: TensorLike, seed: TensorLike, alg: Algorithm, *limits: Tensor, **attrs: Any) -> Tensor:
    if alg not in (None, "auto_select", "philox", 1, 3):
        raise ValueError(f"alg is {alg!r}, but only 'philox' and 'auto_select' are supported")
    return op(f"Stateless{kind}", as_sizes(shape), convert_to_tensor(seed, name="seed"), *limits, **attrs)


def stateless_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = _dtypes.float32,
    name: str | None = None,
    alg: Algorithm = "auto_select",
) -> Tensor:
    """From `minval` up to `maxval`, which is left out. Integers take any value if both are None."""
    dtype = as_dtype(dtype)
    if dtype.is_integer and (minval is None) != (maxval is None):
        raise ValueError(f"For {dtype.name}, give both minval and maxval, or pass None for both")
    with name_scope(name, "stateless_random_uniform", [shape, seed, minval, maxval]) as scope:
        if dtype.is_integer and minval is None:
            return _draw("RandomUniformFullInt", shape, seed, alg, dtype=dtype, name=scope)
        low = convert_to_tensor(minval, dtype, "min")
        high = convert_to_tensor(1 if maxval is None else maxval, dtype, "max")
        if dtype.is_integer:
            return _draw("RandomUniformInt", shape, seed, alg, low, high, name=scope)
        return op("AddV2", _draw("RandomUniform", shape, seed, alg, dtype=dtype) * (high - low), low, name=scope)


def _bell_shaped(kind: str, default_name: str) -> Callable[..., Tensor]:
    def draw(
        shape: TensorLike,
        seed: TensorLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: Any = _dtypes.float32,
        name: str | None = None,
        alg: Algorithm = "auto_select",
    ) -> Tensor:
        with name_scope(name, default_name, [shape, seed, mean, stddev]) as scope:
            return op("AddV2", _draw(kind, shape, seed, alg, dtype=dtype) * stddev, mean, name=scope)

    return draw


stateless_normal = _bell_shaped("RandomNormal", "stateless_random_normal")
stateless_truncated_normal = _bell_shaped("TruncatedNormal", "stateless_truncated_normal")


def stateless_multinomial(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    output_dtype: Any = _dtypes.int64,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "stateless_multinomial", [logits, seed]):
        return op("StatelessMultinomial", logits, num_samples, seed, output_dtype=output_dtype)


def stateless_categorical(
    logits: TensorLike, num_samples: TensorLike, seed: TensorLike, dtype: Any = _dtypes.int64, name: str | None = None
) -> Tensor:
    return stateless_multinomial(logits, num_samples, seed, dtype, name or "stateless_categorical")


def split(seed: TensorLike, num: TensorLike = 2, alg: Algorithm = "auto_select") -> Tensor:
    """`num` new seeds, as rows."""
    seed = convert_to_tensor(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


def fold_in(seed: TensorLike, data: TensorLike, alg: Algorithm = "auto_select") -> Tensor:
    """A new seed for each value of the integer `data`."""
    data = convert_to_tensor(data)
    return op("Pack", [stateless_uniform([], seed, None, None, data.dtype, alg=alg), data], name="stack")
