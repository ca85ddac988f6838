"""An optimizer whose gradients are the means over all ranks."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from headrace._build import convert_to_tensor
from headrace._graph import Graph
from headrace._scopes import control_dependencies, graph_of, name_scope
from headrace._tensor import IndexedSlices, Operation, Tensor
from headrace._train.optimizer import Optimizer, as_gradient
from headrace._train.wrapping import WrappingOptimizer
from headrace._variables.variable import Variable
from headrace.distribute._collectives import BUCKET_BYTES, Reducible, Started, in_buckets, start_reduction
from headrace.distribute._ranks import size

_Pairs = list[tuple[Any, Variable]]


class DistributedOptimizer(WrappingOptimizer):
    """Wraps an optimizer, so that all ranks apply the same update. Its variables and their names stay as they are.

    Gradients travel in buckets, which are closed once they hold `bucket_bytes`. Of a sparse one, each rank gets all the
    others' rows; with `sparse_as_dense` it is made whole first, which is less to send where most rows are in use.
    """

    def __init__(
        self, optimizer: Optimizer, *, bucket_bytes: int = BUCKET_BYTES, sparse_as_dense: bool = False
    ) -> None:
        super().__init__(optimizer)
        if operator.index(bucket_bytes) < 1:
            raise ValueError(f"bucket_bytes must be at least 1, not {bucket_bytes}")
        self._bucket_bytes, self._sparse_as_dense = bucket_bytes, sparse_as_dense
        self._alone = size() == 1

    def compute_gradients(self, *args: Any, **kwargs: Any) -> _Pairs:
        """As the wrapped optimizer's, but each is the mean over the ranks. To run one is a collective."""
        return self._averaged(list(self._optimizer.compute_gradients(*args, **kwargs)), skipped=set())

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        """A gradient that does not stem from `compute_gradients`, such as one of `tf.gradients`, is averaged here."""
        pairs = [(None if grad is None else as_gradient(grad, v), v) for grad, v in grads_and_vars]
        if pairs:
            pairs = self._averaged(pairs, skipped=_stemming_from_means(graph_of(pairs)))
        return self._optimizer.apply_gradients(pairs, global_step=global_step, name=name)

    def _averaged(self, pairs: _Pairs, skipped: set[Operation]) -> _Pairs:
        # The last variables usually get their gradients first.
        places = [i for i, (grad, _) in enumerate(pairs) if grad is not None and _values(grad).op not in skipped][::-1]
        if not places:
            return pairs
        with graph_of(pairs[places[0]]).as_default() as graph, name_scope("mean_gradients") as scope:
            local = [(self._densified(pairs[i][0]), pairs[i][1]) for i in places]
            means = [grad for grad, _ in local] if self._alone else self._means(local, scope[:-1])
        graph._attachments.setdefault("mean gradients", set()).update(_values(mean).op for mean in means)
        by_place = dict(zip(places, means, strict=True))
        return [(by_place.get(i, grad), variable) for i, (grad, variable) in enumerate(pairs)]

    def _densified(self, grad: Reducible) -> Reducible:
        return convert_to_tensor(grad) if self._sparse_as_dense else grad

    def _means(self, pairs: _Pairs, title: str) -> list[Reducible]:
        """A run does what a node waits for depth first. So each bucket starts before the next one's gradients are
        computed, none is awaited before all have started, and their order does not depend on what else is fetched.
        """
        buckets = in_buckets(pairs, self._bucket_bytes)
        started: list[Started] = []
        for number, places in enumerate(buckets):
            labels, grads = [pairs[i][1].op.name for i in places], [pairs[i][0] for i in places]
            with control_dependencies([before.op for before in started[-1:]]):
                started.append(start_reduction("mean", f"{title}, bucket {number}", labels, grads))
        means: dict[int, Reducible] = {}
        with control_dependencies([started[-1].op]):
            for places, bucket in zip(buckets, started, strict=True):
                means.update(zip(places, bucket.finish(), strict=True))
        return [means[i] for i in range(len(pairs))]


def _values(grad: Reducible) -> Tensor:
    return grad.values if isinstance(grad, IndexedSlices) else grad


def _stemming_from_means(graph: Graph) -> set[Operation]:
    found: set[Operation] = set(graph._attachments.get("mean gradients", ()))
    for op in graph.get_operations() if found else ():
        if any(tensor.op in found for tensor in op.inputs):
            found.add(op)
    return found
