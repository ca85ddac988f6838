"""The encoder's first call at a new sequence length, as a multiple of a warm call at that length.

Each round makes a new session, and warms it up at another length, so that the weights are already prepared.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from typing import Any

import harness
from models import Feed, Workload, encoder
from tables import Table, microseconds, times

import headrace as tf

WARM_UP_LENGTH = 128
LENGTHS = (7, 64, 19, 200, 33, 100, 4, 48)  # in no order, with one that needs more memory than any before it
WARM_CALLS = 5


def timed(session: Any, workload: Workload, feed: Feed) -> float:
    start = time.perf_counter()
    session.run(workload.output, feed)
    return time.perf_counter() - start


def one_round(workload: Workload) -> list[tuple[float, float]]:
    """The seconds of the first call and of a warm one, for each feed but the one that warms up."""
    with tf.Session() as session:
        calls = [[timed(session, workload, feed) for _ in range(1 + WARM_CALLS)] for feed in workload.feeds]
    return [(first, statistics.median(warm)) for first, *warm in calls[1:]]


def measure(lengths: Sequence[int], width: int, layers: int, rounds: int) -> dict[int, tuple[float, float]]:
    workload = encoder(tf, (WARM_UP_LENGTH, *lengths), width, layers)
    by_length = zip(*(one_round(workload) for _ in range(rounds)), strict=True)
    return {
        length: (statistics.median(first for first, _ in pairs), statistics.median(warm for _, warm in pairs))
        for length, pairs in zip(lengths, by_length, strict=True)
    }


def main() -> None:
    parser = harness.new_parser("lengths", __doc__, rounds=7)
    parser.add_argument("lengths", nargs="*", type=harness.positive, default=LENGTHS, metavar="LENGTH")
    parser.add_argument("--width", type=harness.positive, default=384, help="a multiple of 32 (%(default)s)")
    parser.add_argument("--layers", type=harness.positive, default=6, help="(%(default)s)")
    args = parser.parse_intermixed_args()
    if len({WARM_UP_LENGTH, *args.lengths}) <= len(args.lengths):
        parser.error(f"a length is new only once, and {WARM_UP_LENGTH} is the one that warms up")
    if args.width % 32:
        parser.error("the width must be a multiple of 32, the size of a head")
    seconds = measure(args.lengths, args.width, args.layers, args.rounds)
    table = Table(["length", "first µs", "warm µs", "multiple"], map(str, seconds))
    print(table.head())
    for length, (first, warm) in sorted(seconds.items()):
        print(table.row(str(length), microseconds(first), microseconds(warm), times(first / warm)))
    multiples = [first / warm for first, warm in seconds.values()]
    print(f"\nThe median multiple is {times(statistics.median(multiples))}, and the largest {times(max(multiples))}.")


if __name__ == "__main__":
    main()
