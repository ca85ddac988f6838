"""Branches, loops and calls, in their old and their functional forms."""

import numpy as np

from tests.peers.differential import draws, exactly


def factor(tf, stateful):
    """Reading a variable makes a branch, a loop or a call stateful."""
    return tf.Variable(np.float32(1.5), use_resource=True) if stateful else np.float32(1.5)


def with_gradient(d, tf, y, x):
    return [y, *tf.gradients(y, x)] if d.chance() else y


@draws("Case If Merge StatelessCase StatelessIf Switch")
def branch(d):
    def program(tf, x, choice):
        scale = factor(tf, not d.name.startswith("Stateless"))
        branches = [
            lambda: tf.sin(x) * scale,
            lambda: tf.reshape(x, [-1]),
            lambda: tf.cond(choice > 2, lambda: x, lambda: -x),
        ]
        y = (
            tf.switch_case(choice, branches)
            if d.name.endswith("Case")
            else tf.cond(choice < 1, *branches[:: d.int(1, 2)][:2])
        )
        return with_gradient(d, tf, y, x)

    return d.program(program, d.tensor("float32", d.shape()), d.int(-1, 3), old_flow=d.name in ("Merge", "Switch"))


@draws("Enter Exit LoopCond NextIteration StatelessWhile While")
def loop(d):
    def program(tf, x, count):
        scale = factor(tf, d.name != "StatelessWhile")

        def step(i, y):
            return i + 1, tf.cond(i % 2 > 0, lambda: tf.tanh(y) * scale, lambda: y + x * scale)

        def nested(i, y):
            return i + 1, tf.while_loop(lambda j, _: j <= i, step, (0, y))[1]

        return with_gradient(d, tf, tf.while_loop(lambda i, _: i < count, d.pick([step, nested]), (0, x))[1], x)

    x = d.tensor("float32", d.shape(), special=False)
    return d.program(program, x, d.int(0, 3), old_flow=not d.name.endswith("While"))


@draws("PartitionedCall StatefulPartitionedCall")
def call(d):
    def program(tf, x, y):
        scale = factor(tf, d.name.startswith("Stateful"))
        inner = tf.function(lambda a, b: (a * b * scale, tf.shape(a)), autograph=False)
        product, shape = tf.function(lambda a: inner(tf.exp(a), y), autograph=False)(x)
        return with_gradient(d, tf, product, x), shape

    shape = d.shape()
    return d.program(program, d.tensor("float32", shape), d.tensor("float32", d.broadcastable(shape)))


@draws("ControlTrigger Merge Switch", compare=exactly)
def switch(d):
    """The side that is not taken is dead, and fetching it is an error."""
    sides = d.op("Switch", d.tensor(d.dtype(op="Identity"), d.shape()), d.chance())
    merged = d.op("Merge", [d.op("Identity", sides[side]) for side in range(2)])
    return [merged, d.op("ControlTrigger")] if d.name != "Switch" or d.chance(0.7) else sides[d.int(0, 1)]


@draws("RefMerge RefSwitch")
def switch_of_ref(d):
    x = d.tensor("float32", d.shape())
    sides = d.op("RefSwitch", d.variable(x, resource=False), d.chance())
    return d.op("Identity", d.op("RefMerge", sides.outputs()))


@draws("RefEnter")
def loop_that_assigns(d):
    def program(tf, x, count):
        total = tf.Variable(np.zeros(x.shape, np.float32), use_resource=False)
        body = lambda i, y: (i + 1, y + tf.assign_add(total, x))  # noqa: E731
        return tf.while_loop(lambda i, _: i < count, body, (0, x), parallel_iterations=1)

    return d.program(program, d.tensor("float32", d.shape()), d.int(0, 3), old_flow=True)


@draws("RefExit RefNextIteration")
def loop_of_ref(d):
    def program(tf, x, count):
        ref = tf.Variable(x, use_resource=False)._ref()
        body = lambda i, ref, y: (i + 1, tf.raw_ops.RefIdentity(input=ref), y + ref)  # noqa: E731
        return [tf.identity(y) for y in tf.while_loop(lambda i, *_: i < count, body, (0, ref, x))]

    return d.program(program, d.tensor("float32", d.shape()), d.int(0, 3), old_flow=True)
