"""Kullback-Leibler divergences, which are looked up by the classes of the two distributions."""

from collections.abc import Callable
from typing import Any

from headrace._arrays.checks import Assert
from headrace._basics import identity, with_dependencies
from headrace._math.pointwise import is_nan
from headrace._math.reductions import reduce_any
from headrace._scopes import name_scope
from headrace._tensor import Tensor

Divergence = Callable[..., Tensor]
_divergences: dict[tuple[type, type], Divergence] = {}


class RegisterKL:
    """Decorates `function(a, b, name=None)`, which then serves these two classes and their subclasses."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._classes = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Divergence) -> Divergence:
        if not callable(kl_fn):
            raise TypeError(f"kl_fn must be callable, not {kl_fn!r}")
        if self._classes in _divergences:
            raise ValueError(f"KL({self._classes[0].__name__} || {self._classes[1].__name__}) is registered already")
        _divergences[self._classes] = kl_fn
        return kl_fn


def _nearest(a: type, b: type) -> Divergence:
    """The function that is fewest steps of inheritance away. At a tie, the one nearest to `a`."""
    found = [
        (up_a + up_b, up_a, _divergences[base_a, base_b])
        for up_a, base_a in enumerate(a.__mro__)
        for up_b, base_b in enumerate(b.__mro__)
        if (base_a, base_b) in _divergences
    ]
    if not found:
        raise NotImplementedError(f"No KL({a.__name__} || {b.__name__}) is registered: see RegisterKL")
    return min(found)[2]


def kl_divergence(
    distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    function = _nearest(type(distribution_a), type(distribution_b))
    with name_scope("KullbackLeibler", values=getattr(distribution_a, "_graph_parents", ())):
        with name_scope(name, "kl"):
            result = function(distribution_a, distribution_b, name=name)
        if allow_nan_stats:
            return identity(result, "kl")
        complaint = f"The divergence between {distribution_a.name} and {distribution_b.name} is NaN"
        checked: Tensor = with_dependencies([Assert(~reduce_any(is_nan(result)), [complaint])], result, "checked_kl")
        return checked
