"""Accumulators and queues. What decides whether an op waits comes through an Identity, so that it is never spoiled."""

import numpy as np

from tests.peers.differential import draws

DTYPES = ["float16", "float32", "float64"]
DENSE = "ConditionalAccumulator AccumulatorApplyGradient AccumulatorTakeGradient AccumulatorSetGlobalStep"
DENSE += " AccumulatorNumAccumulated"


def whole_numbers(d, dtype, shape):
    """Their sums are exact in any type."""
    return d.random.integers(-9, 9, shape).astype(dtype)


@draws(DENSE, *(f"Resource{name}" for name in DENSE.split()))
def dense(d):
    prefix, dtype, shape = "Resource" * d.name.startswith("Resource"), d.pick(DTYPES), d.shape(max_rank=3)
    handle = d.op(f"{prefix}ConditionalAccumulator", dtype=dtype, shape=tuple(shape))
    d.op(f"{prefix}AccumulatorSetGlobalStep", handle, np.asarray(d.int(0, 2), np.int64))
    for step in [d.op("Identity", np.int64(99)), *(np.asarray(s, np.int64) for s in d.ints(d.int(1, 3), 0, 3))]:
        gradient = whole_numbers(d, dtype, shape)
        d.op(f"{prefix}AccumulatorApplyGradient", handle, step, gradient)
    count = d.op(f"{prefix}AccumulatorNumAccumulated", handle)
    return [count, d.op(f"{prefix}AccumulatorTakeGradient", handle, d.op("Identity", 1), dtype=dtype)]


@draws("SparseConditionalAccumulator SparseAccumulatorApplyGradient SparseAccumulatorTakeGradient")
def sparse(d):
    """TensorFlow takes each gradient's indices to rise."""
    dtype, shape = d.pick(DTYPES), [6, *d.shape(max_rank=2, empty=False)]
    handle = d.op("SparseConditionalAccumulator", dtype=dtype, shape=tuple(shape[: d.pick([0, 1, 3])]))
    for _ in range(d.int(1, 3)):
        indices = np.sort(d.random.choice(6, d.int(1, 4), replace=False))
        rows = whole_numbers(d, dtype, [len(indices), *shape[1:]])
        step, indices = d.op("Identity", np.int64(0)), d.op("Identity", indices)
        d.op("SparseAccumulatorApplyGradient", handle, step, indices, rows, np.int64(shape), has_known_shape=d.chance())
    return d.op("SparseAccumulatorTakeGradient", handle, d.op("Identity", 1), dtype=dtype)


@draws("FIFOQueueV2 QueueEnqueueV2 QueueEnqueueManyV2 QueueDequeueV2 QueueCloseV2 QueueSizeV2")
def queue(d):
    """TensorFlow dies of items without elements."""
    dtypes = [d.pick(["float32", "int64", "bool", "string"]) for _ in range(d.int(1, 2))]
    shapes = [tuple(d.shape(max_rank=2, empty=False)) for _ in dtypes]
    handle = d.op("FIFOQueueV2", component_types=dtypes, shapes=shapes)

    def items(*batch):
        return [d.tensor(dtype, [*batch, *shape]) for dtype, shape in zip(dtypes, shapes, strict=True)]

    d.op("QueueEnqueueManyV2", handle, items(d.int(0, 2)))
    d.op("QueueEnqueueV2", handle, items())
    d.op("QueueCloseV2", handle)
    taken = [d.op("QueueDequeueV2", handle, component_types=dtypes) for _ in range(d.pick([1, 1, 2]))]
    return [*taken, d.op("QueueSizeV2", handle)]
