import functools
import sys

import pytest

import headrace as tf


@pytest.mark.unsanitized("frames are larger")
@pytest.mark.parametrize("kind", ["cond", "while_loop"])
def test_nesting_works_up_to_its_limit_and_is_refused_past_it(session, kind, request):
    request.addfinalizer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(100_000)
    x = tf.placeholder(tf.float32, [])

    def nested(depth):
        if depth == 0:
            return x + 1
        if kind == "cond":
            return tf.cond(x > 0, lambda: nested(depth - 1), lambda: x)
        return tf.while_loop(lambda y: y < 2, lambda _: nested(depth - 1), [x])

    assert session.run(nested(2000), {x: 1}) == 2
    with pytest.raises(ValueError, match="nested more than 2000 levels deep"):
        nested(50_000)
