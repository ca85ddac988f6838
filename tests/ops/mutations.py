"""Damages rows of the op table: other values, shapes, types and attrs."""

import copy

import numpy as np

import headrace as tf
from tests.ops.table import Error, rand

# No size here gives a tensor of gigabytes, which would fit in some machines and not in others.
NUMBERS = [0, 1, 2, 3, 5, -1, -2, -3, 64, -(2**31), 2**44, 2**63 - 1, -(2**63)]
TYPES = [np.float32, np.float64, np.float16, np.int32, np.int64, np.uint8, np.int8, bool, np.complex64]


def mutate(row, random):
    """A copy of the row with one to three changes, and no expectation."""

    def pick(items):
        return items[random.integers(len(items))]

    def number():
        return pick(NUMBERS[:8]) if random.random() < 0.7 else pick(NUMBERS)

    def change_input(x):
        choice = random.integers(6)
        if x.dtype.kind == "i" and x.size and choice < 4:
            x = x.copy()
            x.flat[random.integers(x.size)] = np.int64(number()).astype(x.dtype)
            return x
        shape = list(x.shape)
        if choice == 4 or not shape:
            shape = shape[1:] if shape and random.random() < 0.5 else [*shape, pick([0, 1, 2])]
        else:
            shape[random.integers(len(shape))] = pick([0, 1, 1, 2, 3, 9])
        return np.full(shape, b"s", object) if x.dtype == object else rand(*shape, dtype=x.dtype)

    def change_attr(value):
        if isinstance(value, bool):
            return not value
        if isinstance(value, int):
            return number()
        if isinstance(value, list):
            place = random.integers(len(value) + 1)
            item = float(number()) if value and isinstance(value[0], float) else number()
            return [*value[:place], item, *value[place + 1 :]]
        return tf.as_dtype(pick(TYPES)) if isinstance(value, tf.DType) else pick(["SAME", "VALID", "EXPLICIT", 0.0])

    row = copy.copy(row)
    row.inputs, row.attrs = list(row.inputs), dict(row.attrs)
    for _ in range(pick([1, 1, 1, 2, 3])):
        choice = random.random()
        if row.attrs and choice < 0.3:
            name = pick(list(row.attrs))
            row.attrs[name] = change_attr(row.attrs[name])
        elif row.inputs and choice < 0.4:
            old, new = pick(row.inputs).dtype, pick(TYPES)
            row.inputs = [rand(*x.shape, dtype=new) if x.dtype == old else x for x in row.inputs]
        elif row.inputs:
            place = random.integers(len(row.inputs))
            row.inputs[place] = change_input(row.inputs[place])
    row.expected = [None]
    return row


def mutants(rows, seed, each):
    """`each` mutants of every op that has inputs and outputs."""
    random, by_op = np.random.default_rng(seed), {}
    for row in rows:
        if row.inputs and row.expected and not isinstance(row.expected, Error) and row.inputs[0].size < 5000:
            by_op.setdefault(row.op, []).append(row)
    return [mutate(rows[random.integers(len(rows))], random) for rows in by_op.values() for _ in range(each)]
