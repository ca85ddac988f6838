"""Where the replicas of a SyncReplicasOptimizer add up their gradients for one variable."""

from typing import Any

from headrace import _dtypes
from headrace._arrays import concat, ones, shape
from headrace._build import constant, node, op
from headrace._math.casts import cast
from headrace._scopes import control_dependencies, on_task_of
from headrace._tensor import IndexedSlices, Operation, Tensor
from headrace._variables.variable import Variable


class Accumulator:
    """It is in its variable's task, where all replicas find it by name."""

    def __init__(self, variable: Variable, sparse: bool) -> None:
        self._variable, self._sparse = variable, sparse
        self._dtype = variable.dtype.base_dtype
        attrs: dict[str, Any] = {"dtype": self._dtype, "shared_name": variable.name + "/grad_accum"}
        with on_task_of(variable.device), control_dependencies(None):
            if sparse:
                self._handle = op("SparseConditionalAccumulator", shape=[], reduction_type="SUM", **attrs)
            else:
                self._handle = op("ResourceConditionalAccumulator", shape=variable.shape, **attrs)

    def add(self, grad: Tensor | IndexedSlices, step: Tensor) -> Operation:
        """It is dropped if the accumulator is beyond that step."""
        if not isinstance(grad, IndexedSlices):
            with on_task_of(self._variable.device):
                return node("ResourceAccumulatorApplyGradient", self._handle, step, grad)
        # The op's own mean of a row is over the gradients that have it. For the mean over all, row -1 counts them.
        indices = concat([constant([-1], _dtypes.int64), cast(grad.indices, _dtypes.int64)], 0)
        rows = concat([ones(concat([[1], shape(grad.values)[1:]], 0), self._dtype), grad.values], 0)
        with on_task_of(self._variable.device):
            no_shape = constant([], _dtypes.int64)
            return node(
                "SparseAccumulatorApplyGradient", self._handle, step, indices, rows, no_shape, has_known_shape=False
            )

    def mean(self, count: int) -> Tensor | IndexedSlices:
        """It waits for at least so many gradients, and takes the accumulator to the next step."""
        whole = self._variable.shape
        with on_task_of(self._variable.device):
            if not self._sparse:
                return op("ResourceAccumulatorTakeGradient", self._handle, count, dtype=self._dtype)
            indices, sums, _ = node("SparseAccumulatorTakeGradient", self._handle, count, dtype=self._dtype).outputs
            rows = sums[1:] / sums[:1]
            if whole.rank is not None:
                rows.set_shape([None, *whole.as_list()[1:]])
            sizes = constant(whole.as_list(), _dtypes.int64) if whole.is_fully_defined() else None
            return IndexedSlices(rows, indices[1:], sizes)

    def set_step(self, step: Tensor) -> Operation:
        with on_task_of(self._variable.device):
            return node(f"{'' if self._sparse else 'Resource'}AccumulatorSetGlobalStep", self._handle, step)
