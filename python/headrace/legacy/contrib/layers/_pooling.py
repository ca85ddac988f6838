"""Max and average pooling."""

from collections.abc import Callable
from typing import Any

import headrace as tf
from headrace.legacy.contrib.framework import add_arg_scope
from headrace.legacy.contrib.layers._parts import is_channels_first
from headrace.legacy.contrib.layers.utils import collect_named_outputs, n_positive_integers

__all__ = ["avg_pool2d", "avg_pool3d", "max_pool2d", "max_pool3d"]


def _pooling(kind: str, rank: int, function: Callable[..., tf.Tensor]) -> Callable[..., Any]:
    def pool(
        inputs: Any, kernel_size: Any, stride: Any = 2, padding: str = "VALID", data_format: str | None = None,
        outputs_collections: Any = None, scope: str | None = None,
    ) -> Any:  # fmt: skip
        spatial = "DHW"[-rank:]
        layout = f"NC{spatial}" if is_channels_first(data_format) else f"N{spatial}C"
        window, strides = n_positive_integers(rank, kernel_size), n_positive_integers(rank, stride)
        with tf.name_scope(scope, f"{kind}Pool{rank}D", [inputs]) as name:
            outputs = function(inputs, window, strides, padding.upper(), layout, f"{kind}Pool{'3D' * (rank == 3)}")
            return collect_named_outputs(outputs_collections, name, outputs)

    pool.__name__ = pool.__qualname__ = f"{kind.lower()}_pool{rank}d"
    return add_arg_scope(pool)


avg_pool2d, avg_pool3d = _pooling("Avg", 2, tf.nn.avg_pool2d), _pooling("Avg", 3, tf.nn.avg_pool3d)
max_pool2d, max_pool3d = _pooling("Max", 2, tf.nn.max_pool2d), _pooling("Max", 3, tf.nn.max_pool3d)
