"""Our side: asks the peer for cases, runs them in Headrace, and judges."""

import multiprocessing
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.graphs import Builder, fill_attr, fill_shape
from tests.peers.differential.comparing import plain
from tests.peers.differential.drawing import QUANTIZED, dtype_of
from tests.peers.differential.registry import drawer_of, is_known

# How the inputs are given. A program is compiled for the ranks of its feeds, so it takes a Reshape to hide those. The
# last way is the plain path, with unknown shapes.
WAYS = ["constant", "fed", "fed with unknown shapes", "fed with hidden ranks", "plain"]

_NO_KERNEL = re.compile(r"No OpKernel was registered|No registered '\w+' OpKernel")
_QUANTIZED_NUMBERS = dict(zip(QUANTIZED, [11, 12, 15, 16, 13], strict=True))


class Peer:
    """The near end of peer.py."""

    def __init__(self, python, folder):
        self._log = folder / "log"
        self._connection, far = multiprocessing.Pipe()
        settings = {"PYTHONPATH": str(Path(__file__).parents[3]), "TF_ENABLE_ONEDNN_OPTS": "0"}
        with far, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-B", "-m", f"{__package__}.peer", str(far.fileno()), folder],
                env=os.environ | settings | {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_USE_LEGACY_KERAS": "1"},
                pass_fds=[far.fileno()],
                stdout=log,
                stderr=log,
            )

    def close(self):
        self._connection.close()
        self._process.wait()

    def cases(self, op, seeds):
        """A list of (case, TensorFlow's outcome)."""
        pairs, second_try = [], False
        while len(pairs) < len(seeds):
            self._connection.send((op, seeds[len(pairs) :]))
            fresh = len(pairs)
            for _ in seeds[len(pairs) :]:
                case = self._receive()
                theirs = case if isinstance(case, ChildProcessError) else self._receive()
                if not isinstance(theirs, ChildProcessError):
                    pairs.append((case, theirs))
                    continue
                # An earlier case may have damaged its memory, so only a death in a new process counts.
                if second_try and len(pairs) == fresh:
                    assert case is not theirs, f"{theirs} while a case was drawn"
                    pairs.append((case, str(theirs)))
                second_try = True
                break
        return pairs

    def _receive(self):
        try:
            message = self._connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeError(f"TensorFlow's process has ended:\n{self._log.read_text()}") from None
        if isinstance(message, RuntimeError):
            raise message
        return message


def outcome(case, way):
    """A list of arrays, or the text of an error."""
    b, feeds = Builder(), {}
    for name, x in case.inputs.items():
        if number := _QUANTIZED_NUMBERS.get(dtype_of(x)):
            b.op("Const", name=name)
            attrs = b.graph_def.node[-1].attr
            fill_attr(attrs["dtype"], tf.DType(number))
            attrs["value"].tensor.dtype, attrs["value"].tensor.tensor_content = number, x.tobytes()
            fill_shape(attrs["value"].tensor.tensor_shape, x.shape)
        elif way == "constant":
            b.constant(x, name)
        elif way == "fed with hidden ranks":
            parts = {f"{name}/elements": x.ravel(), f"{name}/shape": np.int32(x.shape)}
            feeds |= {b.placeholder(key, part.dtype, [None]): part for key, part in parts.items()}
            b.op("Reshape", *parts, name=name)
        else:
            feeds[b.placeholder(name, x.dtype, x.shape if way == "fed" else None)] = x
    b.graph_def.MergeFromString(case.graph_def)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HEADRACE_OPTIMIZE", "0" if way == "plain" else "1")
            session = b.session(operation_timeout_in_ms=60_000)
        for target in case.setup:
            session.run(target, feeds)
        results = [plain(result) for result in session.run([case.fetches, case.targets], feeds)[0]]
    except (tf.errors.OpError, ValueError) as error:
        return str(error)
    for name, result in zip(case.fetches, results, strict=True):
        inferred = session.graph.get_tensor_by_name(name).shape
        assert inferred.is_compatible_with(result.shape), f"{name} has shape {result.shape}, but we inferred {inferred}"
    return results


def difference(case, theirs):
    """What is wrong with our outcomes, or None."""
    for way in WAYS:
        ours = None
        try:
            ours = outcome(case, way)
            with np.errstate(all="ignore"):
                _judge(case, ours, theirs)
        except AssertionError as error:
            if ours is None or not is_known(case, ours, theirs):
                return f"{case}\n  With inputs {way}: {error}"
    return None


def _judge(case, ours, theirs):
    if isinstance(theirs, str):
        assert isinstance(ours, str) or _NO_KERNEL.search(theirs), f"only TensorFlow refuses: {theirs[:400]}"
    else:
        assert not isinstance(ours, str), f"only we refuse: {ours}"
        drawer_of(case.op, case.seed).compare(case, ours, theirs)
