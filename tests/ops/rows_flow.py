"""Control flow and calls, which no row can describe. See tests/graph."""

ELSEWHERE = {
    *[prefix + name for name in ["While", "If", "Case"] for prefix in ["", "Stateless"]],
    *[prefix + name for name in ["Switch", "Merge", "Enter", "Exit", "NextIteration"] for prefix in ["", "Ref"]],
    *["LoopCond", "ControlTrigger", "PartitionedCall", "StatefulPartitionedCall"],
}
