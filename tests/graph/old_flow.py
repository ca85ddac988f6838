"""Writes branches and loops into a Builder, as TensorFlow 1 did."""


def node_of(tensor):
    return tensor.partition(":")[0]


def switch(b, value, predicate):
    """The false port and the true one."""
    port = b.op("Switch", value, predicate)
    return port, node_of(port) + ":1"


def cond(b, predicate, value, if_true, if_false, name=None):
    """Each function takes the value, and a control input that puts a constant into its branch."""
    pivots = ["^" + node_of(b.op("Identity", port)) for port in switch(b, predicate, predicate)]
    ports = switch(b, value, predicate)
    return b.op("Merge", if_false(ports[0], pivots[0]), if_true(ports[1], pivots[1]), name=name)


def inside(b, pivot, value):
    b.constant(value)
    b.graph_def.node[-1].input.append(pivot)
    return b.graph_def.node[-1].name


def loop(b, name, initial, test, step, invariants=()):
    """`test` and `step` take a pivot, the variables and the invariants. Returns the Exits."""
    fixed = [b.op("Enter", value, frame_name="frame", is_constant=True) for value in invariants]
    enters = [b.op("Enter", value, frame_name="frame") for value in initial]
    merges = [b.op("Merge", enter, f"{name}/next_{i}", name=f"{name}/merge_{i}") for i, enter in enumerate(enters)]
    go = b.op("LoopCond", test("^" + node_of(merges[0]), *merges, *fixed), name=f"{name}/go")
    ports = [switch(b, merge, go) for merge in merges]
    variables = [b.op("Identity", port) for _, port in ports]
    for i, value in enumerate(step("^" + node_of(variables[0]), *variables, *fixed)):
        b.op("NextIteration", value, name=f"{name}/next_{i}")
    return [b.op("Exit", port, name=f"{name}/exit_{i}") for i, (port, _) in enumerate(ports)]


def count_to(b, name, limit, total, add):
    """Loops `limit` times over `total = add(pivot, i, total)`, and returns the total."""
    zero = b.op("Sub", limit, limit)
    return loop(
        b,
        name,
        [zero, total],
        lambda _, i, __, n: b.op("Less", i, n),
        lambda pivot, i, so_far, _: [b.op("Add", i, inside(b, pivot, 1)), add(pivot, i, so_far)],
        [limit],
    )[1]
