"""The class that all distributions derive from, users' own too."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.joining import concat
from headrace._arrays.shapes import reshape, shape, size
from headrace._build import constant, convert_to_tensor, static_shape
from headrace._distributions.divergence import kl_divergence
from headrace._dtypes import DType
from headrace._math.pointwise import equal, exp, log, log1p, sqrt, square
from headrace._math.reductions import reduce_prod
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike


@dataclasses.dataclass(frozen=True)
class ReparameterizationType:
    """Says whether gradients flow from samples to the parameters."""

    rep_type: str


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")

# What a subclass leaves out is worked out from another of its methods.
_SUBSTITUTES: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "log_prob": ("prob", log),
    "prob": ("log_prob", exp),
    "log_cdf": ("cdf", log),
    "cdf": ("log_cdf", exp),
    "log_survival_function": ("cdf", lambda p: log1p(-p)),
    "survival_function": ("cdf", lambda p: 1 - p),
    "variance": ("stddev", square),
    "stddev": ("variance", sqrt),
}


class Distribution:
    """A batch of distributions. A sample's shape is the one asked for, then `batch_shape`, then `event_shape`.

    A subclass defines the methods that it can, with an underscore before their names: `_log_prob(value)`, `_mean()`,
    `_batch_shape()` and so on, and `_sample_n(n, seed)`.
    """

    def __init__(
        self,
        dtype: DType,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: Mapping[str, Any] | None = None,
        graph_parents: Sequence[Tensor] | None = None,
        name: str | None = None,
    ) -> None:
        self._dtype, self._reparameterization_type = dtype, reparameterization_type
        self._validate_args, self._allow_nan_stats = validate_args, allow_nan_stats
        self._parameters = {key: value for key, value in (parameters or {}).items() if key not in ("self", "__class__")}
        self._graph_parents = list(graph_parents or ())
        with name_scope(name or type(self).__name__, values=self._graph_parents) as scope:
            self._name = scope

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that it was made from."""
        return dict(self._parameters)

    @property
    def reparameterization_type(self) -> ReparameterizationType:
        return self._reparameterization_type

    @property
    def validate_args(self) -> bool:
        return self._validate_args

    @property
    def allow_nan_stats(self) -> bool:
        return self._allow_nan_stats

    @property
    def batch_shape(self) -> TensorShape:
        return TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        return TensorShape(self._event_shape())

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        return type(self)(**self._parameters | override_parameters_kwargs)

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return self._sizes(self.batch_shape, "batch_shape_tensor", name)

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        return self._sizes(self.event_shape, "event_shape_tensor", name)

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        with self._name_scope(name):
            return equal(size(self.batch_shape_tensor()), 0)

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        with self._name_scope(name):
            return equal(size(self.event_shape_tensor()), 0)

    def sample(self, sample_shape: TensorLike = (), seed: int | None = None, name: str = "sample") -> Tensor:
        with self._name_scope(name):
            sizes = reshape(as_type(sample_shape, _dtypes.int32), [-1])
            flat = self._hook("sample_n")(reduce_prod(sizes), seed)
            samples = reshape(flat, concat([sizes, shape(flat)[1:]], 0))
            samples.set_shape(static_shape(sizes).concatenate(self.batch_shape).concatenate(self.event_shape))
            return samples

    def log_prob(self, value: TensorLike, name: str = "log_prob") -> Tensor:
        return self._call("log_prob", name, value)

    def prob(self, value: TensorLike, name: str = "prob") -> Tensor:
        return self._call("prob", name, value)

    def log_cdf(self, value: TensorLike, name: str = "log_cdf") -> Tensor:
        return self._call("log_cdf", name, value)

    def cdf(self, value: TensorLike, name: str = "cdf") -> Tensor:
        return self._call("cdf", name, value)

    def log_survival_function(self, value: TensorLike, name: str = "log_survival_function") -> Tensor:
        return self._call("log_survival_function", name, value)

    def survival_function(self, value: TensorLike, name: str = "survival_function") -> Tensor:
        return self._call("survival_function", name, value)

    def quantile(self, value: TensorLike, name: str = "quantile") -> Tensor:
        return self._call("quantile", name, value)

    def entropy(self, name: str = "entropy") -> Tensor:
        return self._call("entropy", name)

    def mean(self, name: str = "mean") -> Tensor:
        return self._call("mean", name)

    def mode(self, name: str = "mode") -> Tensor:
        return self._call("mode", name)

    def variance(self, name: str = "variance") -> Tensor:
        return self._call("variance", name)

    def stddev(self, name: str = "stddev") -> Tensor:
        return self._call("stddev", name)

    def covariance(self, name: str = "covariance") -> Tensor:
        return self._call("covariance", name)

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        with self._name_scope(name):
            return kl_divergence(self, other, self.allow_nan_stats)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        with self._name_scope(name):
            return self.entropy() + self.kl_divergence(other)

    def __repr__(self) -> str:
        shapes = f"batch_shape={self.batch_shape} event_shape={self.event_shape}"
        return f"<tf.distributions.{type(self).__name__} '{self.name}' {shapes} dtype={self.dtype.name}>"

    def _batch_shape(self) -> TensorShape:
        return TensorShape(None)

    def _event_shape(self) -> TensorShape:
        return TensorShape(None)

    @contextlib.contextmanager
    def _name_scope(self, name: str) -> Iterator[None]:
        with name_scope(self._name, values=self._graph_parents), name_scope(name):
            yield

    def _sizes(self, known: TensorShape, method: str, name: str) -> Tensor:
        with self._name_scope(name):
            return constant(known.as_list(), _dtypes.int32) if known.is_fully_defined() else self._hook(method)()

    def _hook(self, method: str) -> Callable[..., Tensor]:
        own: Callable[..., Tensor] | None = getattr(self, f"_{method}", None)
        if own is not None:
            return own
        if method in _SUBSTITUTES:
            other, convert = _SUBSTITUTES[method]
            if hasattr(self, f"_{other}"):
                return lambda *values: convert(self._hook(other)(*values))
        raise NotImplementedError(f"{method} is not implemented: {type(self).__name__}")

    def _call(self, method: str, name: str, *values: TensorLike) -> Tensor:
        with self._name_scope(name):
            return self._hook(method)(*(convert_to_tensor(x, name="value", preferred_dtype=self.dtype) for x in values))
