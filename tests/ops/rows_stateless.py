"""Stateless random ops, against Philox 4x32-10 as its paper gives it."""

import numpy as np

import headrace as tf
from tests.ops.table import Error, Row

ELSEWHERE = {"RngReadAndSkip"}  # see test_rare_state.py
WORD = 2**32


def philox(key, counter):
    """One block of four words. The key has 64 bits, and the counter 128."""
    k, c = [key % WORD, key // WORD], [counter // WORD**i % WORD for i in range(4)]
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * c[0], WORD), divmod(0xCD9E8D57 * c[2], WORD)
        c, k = (
            [high1 ^ c[1] ^ k[0], low1, high0 ^ c[3] ^ k[1], low0],
            [(k[0] + 0x9E3779B9) % WORD, (k[1] + 0xBB67AE85) % WORD],
        )
    return np.uint32(c)


def words(key, counter, blocks):
    return np.concatenate([philox(key, counter + block) for block in range(blocks)])


def normals(bits):
    u, v = (bits.reshape(-1, 2) % 2**23 / 2**23).T
    return (np.sqrt(-2 * np.log(u)) * [np.sin(2 * np.pi * v), np.cos(2 * np.pi * v)]).T.ravel()


def rows():
    seed = [7, -3]
    key, stream = philox(0x02461E293EC8F720, seed[0] + seed[1] % 2**64 * 2**64).view(np.uint64).tolist()
    keyed = np.uint64([key]), np.uint64([0, stream]), np.int32(1)
    yield Row("StatelessRandomGetKeyCounter", [seed], keyed[:2])
    yield Row("StatelessRandomGetKeyCounterAlg", [np.int64(seed)], keyed)
    yield Row("StatelessRandomGetAlg", [], 1)

    bits = words(key, stream * 2**64, 75)
    candidates = normals(bits[:16])
    for version, named in [("", [seed]), ("V2", keyed)]:
        yield Row(
            f"StatelessRandomUniform{version}", [[3, 100], *named], bits.reshape(3, 100) % 2**23 / 2**23, exact=True
        )
        yield Row(f"StatelessRandomNormal{version}", [[7], *named], candidates[:7], sums=True)
        yield Row(f"StatelessTruncatedNormal{version}", [[4], *named], candidates[abs(candidates) < 2][:4], sums=True)
        yield Row(f"StatelessRandomUniformInt{version}", [[9], *named, -2, 5], np.int32(bits[:9] % 7) - 2)
        yield Row(f"StatelessRandomUniformInt{version}", [[9], *named, 5, 5], Error("must be less than"))
        yield Row(f"StatelessRandomUniformFullInt{version}", [[150], *named], bits.view(np.uint64))

    # The low half of the counter carries into the high one.
    inputs = [[12], keyed[0], np.uint64([2**64 - 1, 5]), 3]
    yield Row("StatelessRandomUniformFullIntV2", inputs, words(key, 6 * 2**64 - 1, 3), dtype=tf.uint32)
    yield Row("StatelessRandomUniformV2", [[2], *keyed[:2], 2], Error("only Philox"))
    yield Row("StatelessRandomUniform", [[2], [1, 2, 3]], Error("'seed' must have shape"))

    # Of four equal classes, the top two of a double's 52 bits pick one.
    yield Row("StatelessMultinomial", [np.zeros([1, 4], np.float32), 8, seed], np.int64([bits[:16:2] % 2**20 >> 18]))
