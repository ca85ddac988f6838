"""Stateless random ops, which must give TensorFlow's very numbers."""

import numpy as np

from tests.peers.differential import array, draws, exactly, known


def seed(d):
    return d.tensor(d.index_type(), [2], special=d.chance())


def stream(d):
    """A seed; or a key, a counter and an algorithm. Some counters are about to carry."""
    if not d.name.endswith("V2"):
        return [seed(d)]
    key, *counter = d.random.integers(0, 2**64, 3, np.uint64)
    return [np.array([key]), np.array([d.pick([counter[0], np.uint64(2**64 - 5)]), counter[1]]), d.pick([1, 3])]


def shape(d):
    return array(d.shape(), d.index_type())


@draws("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg")
def key_and_counter(d):
    return d.op(d.name, seed(d))


@draws("StatelessRandomGetAlg")
def algorithm(d):
    return d.op(d.name)


@draws("StatelessRandomUniform StatelessRandomUniformV2", compare=exactly)
@draws("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2")
@draws("StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2")
def numbers(d):
    return d.op(d.name, shape(d), *stream(d), dtype=d.dtype("dtype"))


@draws("StatelessRandomUniformInt StatelessRandomUniformIntV2")
def integers(d):
    dtype = d.dtype("dtype")
    limits = np.sort(d.tensor(dtype, [2], special=True))
    return d.op(d.name, shape(d), *stream(d), array(limits[0], dtype), array(limits[1], dtype))


@draws("StatelessMultinomial")
def multinomial(d):
    return d.op(d.name, d.tensor(d.dtype(), [d.int(0, 4), d.int(1, 6)]), d.int(0, 9), seed(d))


@draws("RngReadAndSkip")
def read_and_skip(d):
    state = d.variable(d.tensor("int64", [3], special=True))
    return [d.op(d.name, state, 1, d.tensor("uint64", [], 0, 2**40)), d.read(state)]


SECOND = " ".join(f"Stateless{name}V2" for name in ["RandomNormal", "TruncatedNormal"]) + " StatelessRandomUniformV2"
SECOND += " StatelessRandomUniformIntV2 StatelessRandomUniformFullIntV2"
known(SECOND, "TensorFlow reads beyond the counter's end", ours="'counter' must hold two numbers")
known(SECOND, "TensorFlow does not look if it draws nothing", ours="only Philox", when=lambda case: 0 in case["shape"])
