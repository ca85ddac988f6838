"""Random programs, against what plain Python makes of them."""

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("both_paths")


@pytest.mark.parametrize("seed", range(20))
def test_each_read_sees_the_last_write_that_it_depends_on(session, seed):
    """The writes to one variable form a chain. All else is ordered at random, or not at all."""
    random = np.random.default_rng(seed)
    variables = [tf.Variable([i, -i], use_resource=bool(i % 2)) for i in range(4)]
    histories = [[np.array([i, -i])] for i in range(4)]
    last_writes = [[] for _ in variables]
    nodes = []  # a tensor, its value, and how many writes to each variable it depends on

    for _ in range(40):
        i, writes = random.integers(4), random.random() < 0.4
        before = [nodes[j] for j in random.integers(len(nodes), size=random.integers(3))] if nodes else []
        before += last_writes[i] if writes else []
        seen = np.max([[0] * 4] + [counts for _, _, counts in before], axis=0)
        value = histories[i][seen[i]]
        with tf.control_dependencies([tensor for tensor, _, _ in before]):
            if not writes:
                nodes.append((variables[i] * 3, value * 3, seen))
                continue
            given, change = (before[0][0] % 7, before[0][1] % 7) if before else ([1, 2], np.array([1, 2]))
            histories[i].append(value + change if (adds := random.random() < 0.5) else change)
            seen[i] += 1
            last_writes[i] = [((tf.assign_add if adds else tf.assign)(variables[i], given) + 0, histories[i][-1], seen)]
            nodes += last_writes[i]

    session.run(tf.global_variables_initializer())
    np.testing.assert_array_equal(session.run([tensor for tensor, _, _ in nodes]), [value for _, value, _ in nodes])
    np.testing.assert_array_equal(session.run(variables), [history[-1] for history in histories])


def program(random, depth):
    """A function of an API and a list of tensors, with loops and branches nested so deep."""
    kind, a, b, count = random.integers(4 if depth else 2), *random.integers(100, size=2), random.integers(4)
    first, second = (program(random, depth - 1) if kind > 1 else None for _ in range(2))

    def run(api, known):
        x, y = known[a % len(known)], known[b % len(known)]
        if kind < 2:
            return api.sin(x * y if kind else x + y[::-1])
        if kind == 2:
            return api.cond(x[0] > y[1], lambda: first(api, known), lambda: second(api, known) * x)

        def step(i, u, v):
            return i + 1, first(api, [*known, u, v]), second(api, [u, v, *known])

        _, u, v = api.while_loop(lambda i, *_: i < count, step, [0, x, y])
        return u * api.sin(v)

    return run


class Eager:
    sin = staticmethod(np.sin)

    @staticmethod
    def cond(condition, if_true, if_false):
        return if_true() if condition.real else if_false()

    @staticmethod
    def while_loop(condition, body, values):
        while condition(*values):
            values = body(*values)
        return values


@pytest.mark.parametrize("seed", range(25))
def test_nested_control_flow_has_the_right_value_and_gradient(session, seed):
    random = np.random.default_rng(seed)
    parts, at = [program(random, 3) for _ in range(3)], random.standard_normal((2, 2))

    def whole(api, x):
        known = [x[0], x[1]]
        for part in parts:
            known.append(part(api, known))
        return sum(known[2:])[0]

    x = tf.placeholder(tf.float64, [2, None] if seed % 2 else [2, 2])
    y = whole(tf, x)
    value, slope = session.run([y, tf.gradients(y, x)[0]], {x: at})
    # A tiny imaginary step gives a derivative without cancellation.
    expected = [whole(Eager, at + 1e-30j * step.reshape(2, 2)).imag * 1e30 for step in np.eye(4)]
    np.testing.assert_allclose([value, *slope.ravel()], [whole(Eager, at), *expected], rtol=1e-9, atol=1e-12)
