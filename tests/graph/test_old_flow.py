"""Switch, Merge and frames, as TensorFlow 1 wrote them."""

import itertools
import random

import numpy as np
import pytest

import headrace as tf
from tests.graph.old_flow import cond, count_to, inside, loop, node_of, switch
from tests.graphs import Builder

pytestmark = pytest.mark.usefixtures("both_paths")


def test_only_the_taken_branch_has_effects(b):
    b.op("VariableV2", name="v", dtype=tf.float32, shape=tf.TensorShape([]))
    b.op("Assign", "v", 1.0, name="init")
    p = b.placeholder("p", tf.bool, [])

    def bump(x, _):
        return b.op("AssignAdd", node_of(b.op("RefSwitch", "v", p)) + ":1", x)

    y = cond(b, p, b.constant(10.0), bump, lambda x, _: b.op("Neg", x), name="y")
    session = b.session()
    session.run("init")
    assert [session.run([y, "y:1"], {p: taken}) for taken in [False, True, True]] == [[-10, 0], [11, 1], [21, 1]]


def test_what_a_branch_waits_for_outside_runs_either_way(b):
    b.op("VariableV2", name="v", dtype=tf.float32, shape=tf.TensorShape([]))
    b.op("Assign", "v", 0.0, name="init")
    b.op("AssignAdd", "v", 1.0, name="count")
    p = b.placeholder("p", tf.bool, [])
    y = cond(b, p, "v", lambda v, _: b.op("Neg", v, "^count"), lambda v, _: b.op("Neg", v))
    session = b.session()
    session.run("init")
    session.run(y, {p: False})
    assert session.run(y, {p: True}) == -2


@pytest.mark.parametrize("decided", [False, True])
def test_a_mistake_in_the_other_branch_does_not_matter(b, decided):
    """As in a badly frozen graph, which assigns to what has become a constant."""
    p = b.op("PlaceholderWithDefault", False, shape=tf.TensorShape([]))
    y = cond(b, p, b.constant([1.0]), lambda x, _: b.op("AssignSub", x, x), lambda x, _: x)
    session = b.session()
    assert session.run(y, {} if decided else {p: False}) == [1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be a variable"):
        session.run(y, {p: True})


def test_a_tensor_in_a_branch_can_be_fetched_while_it_is_alive(b):
    p = b.placeholder("p", tf.bool, [])
    cond(b, p, b.constant(3.0), lambda x, _: b.op("Square", x, name="inner"), lambda x, _: x)
    session = b.session()
    assert session.run("inner:0", {p: True}) == 9
    assert session.run("inner", {p: False}) is None
    with pytest.raises(tf.errors.InvalidArgumentError, match="'inner:0' has no value, since its branch was not taken"):
        session.run("inner:0", {p: False})


def random_tangle(b, rng, predicates):
    """Switches and Merges in any order. Returns each tensor with a function that gives its value, or None if dead."""
    values = {b.placeholder("x", tf.float64, []): lambda feeds: feeds["x:0"]}
    tests = {p: lambda feeds, p=p: feeds[p] for p in predicates}

    def strict(function, *inputs):
        return lambda feeds: None if None in (given := [f(feeds) for f in inputs]) else function(*given)

    for _ in range(rng.randint(5, 25)):
        (x, f), (y, g) = rng.choices(list(values.items())[-6:], k=2)
        p, test = rng.choice(list(tests.items()))
        match rng.choice(["switch", "switch", "merge", "merge", "add", "test", "wait"]):
            case "switch":
                for side, port in enumerate(switch(b, x, p)):
                    values[port] = strict(lambda value, taken, side=side: value if taken == side else None, f, test)
            case "merge":
                values[b.op("Merge", x, y)] = lambda feeds, f=f, g=g: g(feeds) if f(feeds) is None else f(feeds)
            case "add":
                values[b.op("Add", b.op("Sin", x), y)] = strict(lambda x, y: np.sin(x) + y, f, g)
            case "test":
                tests[b.op("Less", x, np.float64(1))] = strict(lambda x: x < 1, f)
            case "wait":
                values[b.op("Cos", x, "^" + node_of(b.op("Identity", y)))] = strict(lambda x, _: np.cos(x), f, g)
    return values


def has_a_race(session, values, feeds):
    """A Merge may pass on either of two live inputs."""
    merges = [op.inputs for op in session.graph.get_operations() if op.type == "Merge" and op.outputs[0].name in values]
    return any(len({values[x.name](feeds) for x in inputs} - {None}) > 1 for inputs in merges)


@pytest.mark.parametrize("seed", range(60))
def test_any_tangle_of_switches_gives_what_dead_flags_would(seed):
    b = Builder()
    predicates = [b.placeholder(name, tf.bool, []) for name in "pqr"]
    values = random_tangle(b, random.Random(seed), predicates)
    session = b.session()
    for x, *truths in itertools.product([0.3, 1.7], *[[False, True]] * 3):
        feeds = {"x:0": x, **dict(zip(predicates, truths, strict=True))}
        if has_a_race(session, values, feeds):
            continue
        expected = {name: value(feeds) for name, value in list(values.items())[-4:]}
        for name, value in expected.items():
            if value is None:
                with pytest.raises(tf.errors.InvalidArgumentError, match="has no value"):
                    session.run(name, feeds)
        alive = {name: value for name, value in expected.items() if value is not None}
        assert session.run(dict(zip(alive, alive, strict=True)), feeds) == pytest.approx(alive)


def test_a_merge_may_have_many_unrelated_branches(b):
    x = b.placeholder("x", shape=[])
    ports = [switch(b, switch(b, x, b.op("Greater", x, i + 0.0))[1], b.op("Less", x, i + 1.0))[1] for i in range(40)]
    b.op("Merge", *ports, name="y")
    session = b.session()
    assert session.run(["y:0", "y:1"], {x: 23.5}) == [23.5, 23]
    with pytest.raises(tf.errors.InvalidArgumentError, match="has no value"):
        session.run("y:0", {x: -1})


@pytest.mark.parametrize("resource", [False, True])
def test_branches_are_differentiated(b, resource):
    shape = tf.TensorShape([2])
    w = b.op("VarHandleOp" if resource else "VariableV2", name="w", dtype=tf.float32, shape=shape)
    b.op("AssignVariableOp" if resource else "Assign", w, [2.0, 3.0], name="init")
    p, q, x = b.placeholder("p", tf.bool, []), b.placeholder("q", tf.bool, []), b.placeholder("x", shape=[2])

    def scaled(value, _):
        weights = switch(b, w, p)[1]
        weights = b.op("ReadVariableOp", weights, dtype=tf.float32) if resource else weights
        return cond(b, switch(b, q, p)[1], b.op("Mul", value, weights), lambda v, _: b.op("Square", v), lambda v, _: v)

    y = cond(b, p, x, scaled, lambda value, _: b.op("Sum", value, [0]))
    session = b.session()
    session.run("init")
    with session.graph.as_default():
        y, x, w = map(session.graph.get_tensor_by_name, [y, x, w])
        slopes = tf.gradients(y, [x, w])
        curve = tf.gradients(slopes[0], x)
    for truths, expected in {
        (False, True): [[1, 1], [0, 0], [0, 0]],
        (True, False): [[2, 3], [5, 7], [0, 0]],
        (True, True): [[40, 126], [100, 294], [8, 18]],
    }.items():
        np.testing.assert_array_equal(session.run(slopes + curve, {x: [5, 7], p: truths[0], q: truths[1]}), expected)


def test_a_merge_of_unrelated_switches_is_differentiated(b):
    x, p = b.placeholder("x", shape=[]), b.placeholder("p", tf.bool, [])
    y = b.op("Merge", b.op("Square", switch(b, x, p)[1]), b.op("Neg", switch(b, x, b.op("LogicalNot", p))[1]))
    session = b.session()
    with session.graph.as_default():
        (slope,) = tf.gradients(*map(session.graph.get_tensor_by_name, [y, x]))
    assert [session.run(slope, {x: 3, p: taken}) for taken in [True, False]] == [6, -1]


def test_loops_and_branches_nest_and_frames_may_share_a_name(b):
    def add_odd(_, j, total):
        odd = b.op("Cast", b.op("BitwiseAnd", j, inside(b, "^" + node_of(j), 1)), DstT=tf.bool)
        return cond(b, odd, total, lambda value, _: b.op("Add", value, switch(b, j, odd)[1]), lambda value, _: value)

    n, p = b.placeholder("n", tf.int32, []), b.placeholder("p", tf.bool, [])
    first = count_to(b, "outer", n, b.constant(0), lambda _, i, total: count_to(b, "inner", i, total, add_odd))

    def doubled(limit, pivot):
        return count_to(b, "later", limit, inside(b, pivot, 0), lambda pivot, _, t: b.op("Add", t, inside(b, pivot, 2)))

    y = cond(b, p, first, doubled, lambda value, _: value)
    session = b.session()
    for count in [0, 1, 7]:
        total = sum(j for i in range(count) for j in range(i) if j % 2)
        assert [session.run(y, {n: count, p: taken}) for taken in [False, True]] == [total, 2 * total]


@pytest.mark.parametrize(
    ("grow", "shape"),
    [
        (lambda b, pivot, x: b.op("ConcatV2", x, x, inside(b, pivot, 0)), (8,)),
        (lambda b, pivot, x: b.op("ExpandDims", x, inside(b, pivot, 0)), (1, 1, 1, 1)),
    ],
)
def test_a_loop_variable_may_change_its_shape(b, grow, shape):
    y = count_to(b, "loop", b.constant(3), b.constant([1.0]), lambda pivot, _, x: grow(b, pivot, x))
    assert b.session().run(y).shape == shape


def test_a_loop_may_carry_a_ref_round_and_write_through_it(b):
    b.op("VariableV2", name="v", dtype=tf.int32, shape=tf.TensorShape([]))
    b.op("Assign", "v", 1, name="init")
    y = count_to(b, "loop", b.constant(4), "v", lambda _, i, ref: b.op("AssignAdd", ref, i))
    carrying = {"v"}
    for node in b.graph_def.node:
        if node.input and node_of(node.input[0]) in carrying:
            carrying.add(node.name)
            node.op = "Ref" + node.op if node.op in ("Enter", "Merge", "Switch", "NextIteration", "Exit") else node.op
    session = b.session()
    session.run("init")
    assert [session.run(y), session.run(y), session.run("v:0")] == [7, 13, 13]


def summing(b):
    return count_to(b, "loop", b.placeholder("n", tf.int32, []), b.placeholder("x"), lambda _, __, x: b.op("Add", x, x))


def test_a_loop_survives_an_export_but_is_not_differentiated(b):
    y = summing(b)
    b.graph_def.CopyFrom(b.session().graph_def)
    session = b.session()
    assert session.run(y, {"n:0": 4, "x:0": 1}) == 16
    with session.graph.as_default(), pytest.raises(LookupError, match="old kind cannot be differentiated"):
        tf.gradients(*map(session.graph.get_tensor_by_name, [y, "x:0"]))
    for inner in ["loop/merge_0:0", "loop/go"]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="outside the loop that it is in"):
            session.run(inner, {"n:0": 4, "x:0": 1})


def test_a_loop_that_never_ends_meets_the_deadline(b):
    (y,) = loop(b, "loop", [b.constant(0)], lambda pivot, _: inside(b, pivot, True), lambda _, i: [i])
    with pytest.raises(tf.errors.DeadlineExceededError):
        b.session(operation_timeout_in_ms=20).run(y)


def rewire(name, place, source):
    def damage(nodes):
        nodes[name].input[place] = source

    return damage


def retype(name, op):
    return lambda nodes: setattr(nodes[name], "op", op)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (retype("loop/go", "Identity"), "there is no LoopCond"),
        (rewire("loop/exit_1", 0, "x"), "no Enter comes before it"),
        (rewire("loop/exit_1", 0, "loop/merge_1"), "must follow the first output of a loop variable's Switch"),
        (rewire("loop/merge_1", 0, "x"), "no Enter comes before it"),
        (rewire("loop/next_1", 0, "loop/exit_1"), "no Enter comes before it"),
        (lambda nodes: nodes["loop/next_1"].input.append("^Sub_2"), "inputs from both inside and outside"),
        (rewire("loop/next_1", 0, "loop/merge_0"), "is int32, but must be float32"),
    ],
)
def test_a_malformed_loop_is_refused(b, damage, message):
    y = summing(b)
    damage({node.name: node for node in b.graph_def.node})
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        b.session().run(y, {"n:0": 4, "x:0": 1})
