"""Accumulators and queues have state, so they have no rows: see test_replica_ops.py."""

DENSE = ["ConditionalAccumulator"]
DENSE += [f"Accumulator{verb}" for verb in ["ApplyGradient", "TakeGradient", "SetGlobalStep", "NumAccumulated"]]

ELSEWHERE = {prefix + name for name in DENSE for prefix in ["", "Resource"]}
ELSEWHERE |= {f"Sparse{name}" for name in DENSE[:3]}
ELSEWHERE |= {"FIFOQueueV2", *(f"Queue{verb}V2" for verb in ["Enqueue", "EnqueueMany", "Dequeue", "Close", "Size"])}
