"""Runs rows of the op table. The GPU bundle does so too."""

import numpy as np
import pytest

import headrace as tf
from tests.ops.table import Error, all_rows

ROWS = all_rows()


def run_row(row, inputs, **config):
    b, fetches, feeds = row.build(inputs)
    session = b.session(**config)
    if isinstance(row.expected, Error):
        with pytest.raises(row.expected.kind, match=f"{row.op} 'it': .*{row.expected.pattern}"):
            session.run(fetches, feeds)
        return
    for _ in range(2):  # the second run meets memory that the first one left
        results = session.run(fetches, feeds)
        row.check(results)
    for name, expected in zip(fetches, row.expected, strict=False):
        assert session.graph.get_tensor_by_name(name).shape.is_compatible_with(expected.shape)


def outcome(row, inputs):
    b, fetches, feeds = row.build(inputs)
    try:
        result = np.asarray(b.session(operation_timeout_in_ms=60_000).run(fetches, feeds)[0])
    except (tf.errors.OpError, ValueError) as error:
        return "an error that names the node" if f"{row.op} 'it'" in str(error) else str(error)
    return result.dtype, result.shape
