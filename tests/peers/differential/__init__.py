"""The differential tester: it draws cases for every op, and compares what Headrace and TensorFlow make of them.

    ./dev test --peers tests/peers/test_differential.py -k 'Gather or TopK'

    HEADRACE_DIFF_COUNT=500   cases for each op
    HEADRACE_DIFF_SEED=17     the first case's seed; the others follow it. With a count of 1, this repeats one case.

A *drawer* is a function in a `cases_*.py` beside this file. It gets a `Draw` (see drawing.py), and returns the nodes or
outputs to compare. Drawers run in TensorFlow's process, so these files import NumPy and this package, and neither
engine. An op may have several drawers, which take turns.

    @draws("TopKV2")
    def top_k(d):
        x = d.tensor(d.dtype(), d.shape(min_rank=1))  # d.dtype() is one for which TensorFlow has a kernel
        return d.op("TopKV2", x, d.int(0, x.shape[-1]), sorted=True)

    @draws("AssignAddVariableOp AssignSubVariableOp")
    def update(d):
        x = d.tensor(d.dtype("dtype"), d.shape())
        variable = d.variable(x)
        d.op(d.name, variable, x)  # the op under test
        return d.read(variable)

    @draws("StatelessWhile")
    def loop(d):  # TensorFlow's own Python writes this graph
        return d.program(lambda tf, x: tf.while_loop(lambda x: x < 9, lambda x: x * 2, [x]), np.int32(d.int(1, 5)))

`d.op` takes a value for each input, a list for a list input, and attrs by keyword. A node stands for its first output,
and `node[i]` for another. Types are given by name, and those that the inputs settle are filled in. Stateful nodes all
run, in the order written. **For the op under test, the bools, choices and types that you leave out are drawn**; pass
None to keep the default.

Draw valid cases, mostly. One in four is then *spoiled*: a size, a rank, an index or an attr of the op under test is
changed. Both sides must refuse it, or else agree. TensorFlow runs a case once, with Grappler off. If it dies, that is
a refusal, and if it has no kernel, any outcome will do. Headrace runs the same GraphDef in each of `running.WAYS`.

Results are compared by `close()`. A drawer may name another of comparing.py, or any function of (case, ours, theirs)
that asserts: `@draws("RandomUniform", compare=by_moments)`.

Where the two rightly differ, say why, as narrowly as you can. All the conditions that you give must hold:

    known("Where", "TensorFlow refuses scalars", theirs="Unhandled input dimensions: 0")  # a pattern in its error
    known("AvgPoolGrad", "TensorFlow does not check", ours="but 'grad' has shape")  # a pattern in ours
    known("Round", "TensorFlow gives zeros", when=lambda case: case["x"].dtype.kind == "i")  # an input or an attr

conditions.py has the common values of `when`.
"""

from tests.peers.differential.comparing import by_moments, by_shape, close, exactly, in_float32
from tests.peers.differential.conditions import has_empty, has_nan, not_finite, spoiled
from tests.peers.differential.drawing import COMPLEXES, FLOATS, INTEGERS, ORDINARY, QUANTIZED, array
from tests.peers.differential.registry import draws, known

__all__ = [
    "COMPLEXES", "FLOATS", "INTEGERS", "ORDINARY", "QUANTIZED", "array", "by_moments", "by_shape", "close", "draws",
    "exactly", "has_empty", "has_nan", "in_float32", "known", "not_finite", "spoiled",
]  # fmt: skip
