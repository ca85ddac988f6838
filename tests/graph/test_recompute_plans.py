"""What recomputation saves and costs, as the plans of 64-layer networks tell it."""

import functools
import json
import os
import re
import subprocess
import sys

import pytest

import headrace as tf
from tests.graph.networks import NETWORKS

UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
# The results of loops and branches lie outside the arena, and an embedding's gradient is as large as the activations.
# The batch size is open, unless a shape is declared.
CASES = {name: (name, {}) for name in NETWORKS if name not in ("looped", "switched", "unrolled")} | {
    "static_dense": ("dense", {"declared": [512, 8]}),
    "static_dropout": ("dropout", {"declared": [512, 8]}),
}


def take_steps():
    """Of each case, without and with recomputation. A line that names the step follows its plans on stderr."""
    for case, (name, options) in CASES.items():
        with tf.Graph().as_default(), tf.Session() as session:
            loss, feeds = NETWORKS[name](layers=64, **options)
            steps = [tf.train.GradientDescentOptimizer(1e-3).minimize(loss, recompute=flag) for flag in (False, True)]
            for label, fetches in enumerate([tf.global_variables_initializer(), *([step, loss] for step in steps)]):
                session.run(fetches, feeds)
                print("ran", json.dumps([case, label]), file=sys.stderr, flush=True)


@functools.cache
def logs():
    command = [sys.executable, "-c", f"import {__name__} as plans; plans.take_steps()"]
    settings = {"HEADRACE_DEBUG": "2", "HEADRACE_OPTIMIZE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    log = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True).stderr
    return {tuple(json.loads(label)): text for text, label in re.findall(r"(.*?)^ran ([^\n]*)", log, re.S | re.M)}


def arena(log):
    return max(float(size) * UNITS[unit] for size, unit in re.findall(r"an arena of (\S+) (\w+)", log))


def products(log):
    return len(re.findall(r"^  \S*(?:MatMul|Conv2D)", log, re.M))


@pytest.mark.parametrize("case", CASES)
def test_the_arena_falls_to_30_percent(case):
    assert arena(logs()[case, 2]) <= 0.3 * arena(logs()[case, 1])


@pytest.mark.parametrize("case", CASES)
def test_at_most_a_third_more_products_run(case):
    kept, recomputed = (products(logs()[case, label]) for label in (1, 2))
    assert kept < recomputed <= kept * 4 / 3
